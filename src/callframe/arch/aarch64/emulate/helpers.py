"""Stack probes, the cookie check, and the atomic operations that compilers call out of line."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from functools import partial

from callframe.abi import Abi
from callframe.abi.helpers import Helper
from callframe.machine.guest.floats import DOUBLE, SINGLE, Format, Real
from callframe.machine.guest.image import Routine
from callframe.machine.guest.memory import PAGE
from callframe.machine.guest.stops import Fault
from callframe.machine.runtime import stdlib, variables
from callframe.machine.runtime.host import Host

_UPDATES: dict[str, Callable[[int, int], int]] = {
    "swp": lambda old, given: given,
    "ldadd": operator.add,
    "ldclr": lambda old, given: old & ~given,
    "ldeor": operator.xor,
    "ldset": operator.or_,
}
_ATOMIC = re.compile(rf"_?__aarch64_(cas|{'|'.join(_UPDATES)})(1|2|4|8|16)_(?:relax|acq|rel|acq_rel|sync)")
_LETTERS = {1: "u", 2: "u", 4: "u", 8: "Q", 16: "T"}


def _probe(helper: Helper, host: Host) -> None:
    """Touches each page that the caller is about to take."""
    top = host.cpu.sp
    lowest = top - host.cpu.get(helper.register or "") * helper.unit
    for address in (*range(top - PAGE, max(lowest, 0), -PAGE), lowest):
        host.guest.stack.probe(address)


def _check_cookie(host: Host) -> None:
    if host.cpu.get("x0") != host.memory.number(variables.ADDRESSES["__security_cookie"]):
        raise Fault("the stack protector finds its cookie overwritten")


def _update(name: str, size: int, host: Host, given: int, address: int) -> int:
    old = host.memory.number(address, size)
    host.memory.put_number(address, _UPDATES[name](old, given), size)
    return old


def _compare_and_swap(size: int, host: Host, expected: int, desired: int, address: int) -> int:
    old = host.memory.number(address, size)
    if old == expected % (1 << 8 * size):
        host.memory.put_number(address, desired, size)
    return old


def _sine_and_cosine(layout: Format, host: Host, angle: Real) -> Real:
    """Apple's returns the two as a struct."""
    sine, cosine = stdlib.sine_and_cosine(host, angle)
    host.further_results = {"v1": layout.encode(cosine)}
    return sine


def find_helper(symbol: str, abi: Abi) -> Routine | None:
    helper = abi.helpers.get(symbol)
    if helper and helper.kind == "touches":
        return Routine(partial(_probe, helper), None)
    if symbol == "__security_check_cookie":
        return Routine(_check_cookie, None)
    if symbol in ("___sincos_stret", "___sincosf_stret"):
        layout, shape = (SINGLE, "f:f") if "sincosf" in symbol else (DOUBLE, "d:d")
        return Routine(partial(_sine_and_cosine, layout), shape)
    if found := _ATOMIC.fullmatch(symbol):
        name, size = found[1], int(found[2])
        if name == "cas":
            return Routine(partial(_compare_and_swap, size), "{0}:{0}{0}p".format(_LETTERS[size]))
        return Routine(partial(_update, name, size), "{0}:{0}p".format(_LETTERS[size]))
    return None
