"""The routines of the run-time ABI for Arm, and the helpers of GCC's Thumb-1 switches."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from functools import partial
from itertools import product

from unicorn.arm_const import UC_ARM_REG_APSR_NZCV

from callframe.abi import Abi
from callframe.abi.aarch32 import AAPCS32
from callframe.abi.helpers import Helper
from callframe.abi.rounding import round_up
from callframe.arch.arm.registers import THUMB
from callframe.machine.guest.floats import DOUBLE, SINGLE, Real
from callframe.machine.guest.image import Routine
from callframe.machine.guest.memory import THREAD
from callframe.machine.runtime import arithmetic, strings
from callframe.machine.runtime.host import Host

_REALS = {"f": "sf", "d": "df"}
_CONVERSIONS = list(product(_REALS.items(), {"i": "si", "l": "di"}.items(), ("", "u")))
_SAME = {
    **{r + name: f"{name}{real}3" for r, real in _REALS.items() for name in ("add", "sub", "mul", "div")},
    **{f"{real}cmpun": f"unord{mode}2" for real, mode in _REALS.items()},
    **{f"{r}2{u}{n}z": f"fix{u and 'uns'}{real}{whole}" for (r, real), (n, whole), u in _CONVERSIONS},
    **{f"{u}{n}2{r}": f"float{u and 'un'}{whole}{real}" for (r, real), (n, whole), u in _CONVERSIONS},
    "f2d": "extendsfdf2",
    "d2f": "truncdfsf2",
    "idiv": "divsi3",
    "uidiv": "udivsi3",
    "lmul": "muldi3",
    "llsl": "ashldi3",
    "llsr": "lshrdi3",
    "lasr": "ashrdi3",
}
"""Those that are libgcc's usual routines under another name."""
_TESTS = {"eq": operator.eq, "lt": operator.lt, "le": operator.le, "ge": operator.ge, "gt": operator.gt}
_ZERO, _CARRY = 1 << 30, 1 << 29


def _divide(size: int, host: Host, dividend: int, divisor: int) -> int:
    """The remainder follows the quotient."""
    quotient = arithmetic.quotient(dividend, divisor)
    rest = dividend - quotient * divisor
    host.further_results = {"r1": rest} if size == 4 else {"r2": rest, "r3": rest >> 32}
    return quotient


def _test(relation: Callable[[Real, Real], bool], host: Host, left: Real, right: Real) -> int:
    return int(relation(left, right))


def _compare_in_flags(is_double: bool, is_reversed: bool, host: Host) -> None:
    """Z if they are equal, and C unless the first is less."""
    r0, r1, r2, r3 = map(host.cpu.get, host.abi.integer_arguments)
    pair = map(DOUBLE.decode, (r0 | r1 << 32, r2 | r3 << 32)) if is_double else map(SINGLE.decode, (r0, r1))
    left, right = list(pair)[:: -1 if is_reversed else 1]
    host.cpu.write_id(UC_ARM_REG_APSR_NZCV, _ZERO * (left == right) | _CARRY * (not left < right))


def _read_thread_pointer(host: Host) -> None:
    host.cpu.set("r0", host.cpu.thread_pointer)
    host.guest.calls.top.written |= host.cpu.bit["r0"]
    host.guest.calls.stale &= ~host.cpu.bit["r0"]


def _switch(helper: Helper, host: Host) -> None:
    """The table follows the call, and the return goes to the case."""
    table, index = host.cpu.get("lr") & ~THUMB, host.cpu.get("r0")
    table, scale = (round_up(table, 4), 1) if helper.entry == 4 else (table, 2)
    entry = host.memory.read(table + index * helper.entry, helper.entry)
    case = table + scale * int.from_bytes(entry, "little", signed=helper.signed) & ~THUMB
    host.cpu.set("lr", case | THUMB)
    host.guest.calls.top.return_address = case


def _fill(host: Host, address: int, size: int, byte: int = 0) -> None:
    host.memory.fill(address, byte & 0xFF, size)


def _run_time_routine(name: str) -> Routine | None:
    if name in _SAME:
        return arithmetic.find(f"__{_SAME[name]}")
    if found := re.fullmatch(r"(u?)([il])divmod", name):
        letter = {"i": "iu", "l": "qQ"}[found[2]][len(found[1])]
        return Routine(partial(_divide, 4 if found[2] == "i" else 8), f"{letter}:{letter}{letter}")
    if found := re.fullmatch(r"([fd])cmp(eq|lt|le|ge|gt)", name):
        return Routine(partial(_test, _TESTS[found[2]]), "i:" + 2 * found[1])
    if found := re.fullmatch(r"c([fd])(r?)cmp(?:eq|le)", name):
        return Routine(partial(_compare_in_flags, found[1] == "d", bool(found[2])), None)
    if name in ("frsub", "drsub") and (forward := arithmetic.find(f"__{_SAME[name[0] + 'sub']}")):
        return forward._replace(body=lambda host, left, right: forward.body(host, right, left))
    if name in ("fneg", "dneg"):
        return Routine(lambda host, number: -number, f"{name[0]}:{name[0]}")
    if name in ("f2h", "d2h", "h2f"):
        return Routine(lambda host, number: number, f"{name[2]}:{name[0]}")
    if name in ("lcmp", "ulcmp"):
        shape = "i:QQ" if name[0] == "u" else "i:qq"
        return Routine(lambda host, left, right: (left > right) - (left < right), shape)
    if found := re.fullmatch(r"mem(cpy|move|set|clr)[48]?", name):
        body = _fill if found[1] in ("set", "clr") else strings.memmove
        return Routine(body, {"set": ":pzi", "clr": ":pz"}.get(found[1], ":ppz"))
    return Routine(_read_thread_pointer, None) if name == "read_tp" else None


def find_helper(symbol: str, abi: Abi) -> Routine | None:
    helper = abi.helpers.get(symbol)
    if helper and helper.kind == "case-table":
        return Routine(partial(_switch, helper), None)
    if symbol == "__tls_get_addr":  # The linker leaves this call in. It is given a module and an offset.
        return Routine(lambda host, index: THREAD + host.memory.number(index + 4), "p:p")
    symbol = re.sub(r"^__gnu_(\w2\w)_ieee$", r"__aeabi_\1", symbol)
    routine = _run_time_routine(symbol.removeprefix("__aeabi_")) if symbol.startswith("__aeabi_") else None
    # They take their reals in core registers under either convention.
    return routine and routine._replace(abi=AAPCS32)
