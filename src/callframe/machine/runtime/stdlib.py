"""Memory, numbers and ways to end, from <stdlib.h>, <assert.h> and <math.h>."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from callframe.machine.guest.floats import Real, to_float
from callframe.machine.guest.passing import to_bytes
from callframe.machine.guest.scalars import scalar
from callframe.machine.guest.stops import Exited, Fault
from callframe.machine.runtime import variables
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.routine import ROUTINES, serves
from callframe.machine.runtime.scanning import leading_integer, leading_real


@serves("malloc", "p:z")
def malloc(host: Host, size: int) -> int:
    return host.heap.allocate(size)


@serves("aligned_alloc", "p:zz")
def aligned_alloc(host: Host, alignment: int, size: int) -> int:
    return host.heap.allocate(size, alignment)


@serves("calloc", "p:zz")
def calloc(host: Host, count: int, size: int) -> int:
    address = host.heap.allocate(count * size)
    if address:
        host.memory.fill(address, 0, count * size)
    return address


@serves("realloc", "p:pz")
def realloc(host: Host, old: int, size: int) -> int:
    room = host.heap.size_of(old) if old else 0
    if old and size <= room:
        return old
    address = host.heap.allocate(size)
    if address and old:
        host.memory.write(address, host.memory.read(old, room))
        host.heap.free(old)
    return address


@serves("free", ":p")
def free(host: Host, address: int) -> None:
    if address:
        host.heap.free(address)


@serves("exit _exit _Exit ExitProcess", ":i")
def leave(host: Host, status: int) -> NoReturn:
    raise Exited(status)


@serves("abort", ":")
def abort(host: Host) -> NoReturn:
    raise Fault("the program calls abort")


@serves("__assert_fail _assert", ":s")
def assertion_failed(host: Host, claim: int) -> NoReturn:
    raise Fault(f"the assertion '{host.memory.string(claim).decode(errors='replace')}' fails")


@serves("__assert_func", ":siss")
def newlib_assertion_failed(host: Host, file: int, line: int, function: int, claim: int) -> NoReturn:
    assertion_failed(host, claim)


@serves("__stack_chk_fail __stack_chk_fail_local", ":")
def canary_died(host: Host) -> NoReturn:
    raise Fault("the stack protector finds its canary overwritten")


@serves("__main", ":")
def nothing(host: Host) -> None:
    """MinGW's main calls this to run constructors."""


@serves("__errno_location _errno __errno", "p:")
def errno(host: Host) -> int:
    return variables.ADDRESSES["errno"]


@serves("abs", "i:i")
@serves("labs", "l:l")
@serves("llabs", "q:q")
def absolute(host: Host, number: int) -> int:
    return abs(number)


def _to_integer(letter: str, host: Host, text: int, end: int = 0, base: int = 10) -> int:
    number, used = leading_integer(host.memory.string(text), base)
    if end:
        host.memory.put_number(end, text + used)
    ctype = scalar(letter, host.abi)
    limit = 1 << 8 * ctype.size - (ctype.kind == "signed")
    if ctype.kind == "signed":
        return max(-limit, min(number, limit - 1))
    return number if abs(number) < limit else -1


for _name, _letter in (("strtol", "l"), ("strtoul", "L"), ("strtoll", "q"), ("strtoull", "Q")):
    serves(_name, f"{_letter}:spi")(partial(_to_integer, _letter))
for _name, _letter in (("atoi", "i"), ("atol", "l"), ("atoll", "q")):
    serves(_name, f"{_letter}:s")(partial(_to_integer, "q"))


@serves("strtod", "d:sp")
@serves("strtof", "f:sp")
@serves("atof", "d:s")
def to_real(host: Host, text: int, end: int = 0) -> Real:
    number, used = leading_real(host.memory.string(text))
    if end:
        host.memory.put_number(end, text + used)
    return number


@serves("srand", ":u")
def srand(host: Host, seed: int) -> None:
    host.state["rand"] = seed


@serves("rand", "i:")
def rand(host: Host) -> int:
    """Knuth's 64-bit linear congruential generator. C promises no particular sequence."""
    host.state["rand"] = state = (int(host.state.get("rand", 1)) * 6364136223846793005 + 1) % (1 << 64)
    return state >> (49 if host.abi.system == "windows" else 33)


def _whole(rounding: Callable[[float], int], number: float) -> float:
    return math.copysign(rounding(number), number) if math.isfinite(number) else number


def _mathematical(function: Callable[..., float], host: Host, *operands: Real) -> float:
    numbers = [to_float(operand) for operand in operands]
    try:
        return function(*numbers)
    except OverflowError:
        return -math.inf if function is math.pow and numbers[0] < 0 and numbers[1] % 2 else math.inf
    except ValueError:
        if numbers[0] == 0 and function is not math.fmod:  # A pole.
            return math.inf if function is math.pow else -math.inf
        return math.nan


_PLAIN = ("sqrt", "fabs", "sin", "cos", "tan", "asin", "acos", "atan", "exp", "log", "log2", "log10")
_UNARY: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in _PLAIN},
    **{name: partial(_whole, getattr(math, name)) for name in ("floor", "ceil", "trunc")},
}
_BINARY: dict[str, Callable[..., float]] = {
    name: getattr(math, name) for name in ("pow", "fmod", "atan2", "hypot")
}
for _count, _functions in ((1, _UNARY), (2, _BINARY)):
    for _name, _function in _functions.items():
        for _suffix, _letter in (("", "d"), ("f", "f")):
            serves(_name + _suffix, f"{_letter}:{_letter * _count}")(partial(_mathematical, _function))


def sine_and_cosine(host: Host, angle: Real) -> tuple[Real, Real]:
    return ROUTINES["sin"].body(host, angle), ROUTINES["cos"].body(host, angle)


def _store_both(letter: str, host: Host, angle: Real, *places: int) -> None:
    """GCC calls this where a program needs both."""
    for place, number in zip(places, sine_and_cosine(host, angle), strict=True):
        host.memory.write(place, to_bytes(scalar(letter, host.abi), number))


serves("sincos", ":dpp")(partial(_store_both, "d"))
serves("sincosf", ":fpp")(partial(_store_both, "f"))
