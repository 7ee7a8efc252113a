"""The small C library that a guest gets. It reaches no file, clock or network of the host's."""

from __future__ import annotations

import re

from callframe.abi import Abi
from callframe.frame.names import undecorated
from callframe.machine.guest.image import Routine
from callframe.machine.runtime import apple, arithmetic, stdio, stdlib, strings, variables
from callframe.machine.runtime.routine import ROUTINES

__all__ = ["apple", "find_routine", "find_variable", "stdio", "stdlib", "strings"]

_SPELLINGS = re.compile(r"^__(isoc\d\d|mingw|ms)_|^_IO_|_unlocked$")


def find_routine(symbol: str, abi: Abi) -> Routine | None:
    name = undecorated(symbol, abi)
    # A listing from macOS or 32-bit Windows has `_printf` under any ABI.
    for spelling in (_SPELLINGS.sub("", name), symbol, name.removeprefix("_")):
        if routine := ROUTINES.get(spelling) or arithmetic.find(spelling):
            return routine
    return None


def find_variable(symbol: str, abi: Abi) -> int | None:
    return variables.ADDRESSES.get(symbol) or variables.ADDRESSES.get(undecorated(symbol, abi))
