"""The small C library that a guest gets. It reaches no file, clock or network of the host's."""

from __future__ import annotations

import re
from functools import cache

from callframe.abi import Abi
from callframe.frame.names import undecorated
from callframe.machine.guest import memory
from callframe.machine.guest.image import Routine
from callframe.machine.runtime import arithmetic, helpers, stdio, stdlib, strings, variables
from callframe.machine.runtime.routine import ROUTINES

__all__ = ["address_for", "find_routine", "stdio", "stdlib", "strings"]

_STUB_SIZE = 16
_SPELLINGS = re.compile(r"^__(isoc\d\d|mingw|ms)_|^_IO_|_unlocked$")


def find_routine(symbol: str, abi: Abi) -> Routine | None:
    return _find_routine(symbol, undecorated(symbol, abi), abi.cpu)


@cache
def _find_routine(symbol: str, name: str, cpu: str) -> Routine | None:
    # A listing from macOS or 32-bit Windows has `_printf` under any ABI.
    for spelling in (_SPELLINGS.sub("", name), symbol, name.removeprefix("_")):
        if routine := helpers.find(symbol, cpu) or ROUTINES.get(spelling) or arithmetic.find(spelling):
            return routine
    return None


def address_for(symbol: str, index: int, abi: Abi) -> int | None:
    """Where the runtime has this symbol, which is the program's import number `index`."""
    if find_routine(symbol, abi):
        return memory.STUBS + _STUB_SIZE * (index + 1)
    return variables.ADDRESSES.get(symbol) or variables.ADDRESSES.get(undecorated(symbol, abi))
