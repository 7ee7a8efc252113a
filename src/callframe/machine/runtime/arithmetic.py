"""What compilers call where the processor has no instruction: wide division, shifts and soft float."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from callframe.machine.guest.floats import Real, is_negative
from callframe.machine.guest.image import Routine
from callframe.machine.guest.stops import Fault
from callframe.machine.runtime.host import Host

_SIGNED = {"si": "i", "di": "q", "ti": "t"}
_UNSIGNED = {"si": "u", "di": "Q", "ti": "T"}
_BITS = {"si": 32, "di": 64, "ti": 128}
_REALS = {"sf": "f", "df": "d", "tf": "x", "xf": "g"}
_MICROSOFT = {"div": "divdi3", "rem": "moddi3", "mul": "muldi3"}


def quotient(dividend: int, divisor: int) -> int:
    if divisor == 0:
        raise Fault("the program divides by zero")
    return abs(dividend) // abs(divisor) * (-1 if (dividend < 0) != (divisor < 0) else 1)


def _remainder(dividend: int, divisor: int) -> int:
    return dividend - divisor * quotient(dividend, divisor)


def _divide_with_remainder(size: int, host: Host, dividend: int, divisor: int, place: int) -> int:
    if place:
        host.memory.put_number(place, _remainder(dividend, divisor), size)
    return quotient(dividend, divisor)


def _real_operation(name: str, left: Real, right: Real) -> Real:
    if name == "sub":
        name, right = "add", -right
    operation: Callable[[Any, Any], Real] = {
        "add": operator.add,
        "mul": operator.mul,
        "div": operator.truediv,
    }[name]
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return operation(left, right)
    if name == "add" and (left == 0) != (right == 0):
        return left or right
    # Beside a zero, an infinity or a NaN, only the sign of an ordinary number matters.
    a, b = (each if isinstance(each, float) else -1.0 if each < 0 else 1.0 for each in (left, right))
    if name == "div" and b == 0:
        a, b, operation = a, math.copysign(math.inf, b), operator.mul
    result = operation(a, b)
    return math.nan if result != result else result


def _compare(unordered: int, left: Real, right: Real) -> int:
    return unordered if left != left or right != right else (left > right) - (left < right)


def _truncate(low: int, high: int, number: Real) -> int:
    if isinstance(number, float) and not math.isfinite(number):
        return low if is_negative(number) else high
    return max(low, min(int(number), high))


def _pure(function: Callable[..., Any], shape: str) -> Routine:
    return Routine(lambda host, *operands: function(*operands), shape)


def _integer(name: str) -> Routine | None:
    if found := re.fullmatch(r"(u?)(div|mod|mul)([sdt]i)3", name):
        letter = (_UNSIGNED if found[1] else _SIGNED)[found[3]]
        operations = {"div": quotient, "mod": _remainder, "mul": operator.mul}
        return _pure(operations[found[2]], f"{letter}:{letter}{letter}")
    if found := re.fullmatch(r"(u?)divmod([dt]i)4", name):
        letter = (_UNSIGNED if found[1] else _SIGNED)[found[2]]
        return Routine(partial(_divide_with_remainder, _BITS[found[2]] // 8), f"{letter}:{letter}{letter}p")
    if found := re.fullmatch(r"(ashl|ashr|lshr)([dt]i)3", name):
        letter, bits = (_SIGNED if found[1] == "ashr" else _UNSIGNED)[found[2]], _BITS[found[2]]
        shift = operator.lshift if found[1] == "ashl" else operator.rshift
        return _pure(lambda number, count: shift(number, count % bits), f"{letter}:{letter}i")
    if found := re.fullmatch(r"(clz|ctz|ffs|popcount|parity|bswap)([sdt]i)2", name):
        letter, bits = _UNSIGNED[found[2]], _BITS[found[2]]
        counts: dict[str, Callable[[int], int]] = {
            "clz": lambda number: bits - number.bit_length(),
            "ctz": lambda number: (number & -number).bit_length() - 1,
            "ffs": lambda number: (number & -number).bit_length(),
            "popcount": int.bit_count,
            "parity": lambda number: number.bit_count() & 1,
            "bswap": lambda number: int.from_bytes(number.to_bytes(bits // 8, "big"), "little"),
        }
        return _pure(counts[found[1]], f"{letter if found[1] == 'bswap' else 'i'}:{letter}")
    return None


def _real(name: str) -> Routine | None:
    if found := re.fullmatch(r"(add|sub|mul|div)([sdt]f)3", name):
        return _pure(partial(_real_operation, found[1]), "{0}:{0}{0}".format(_REALS[found[2]]))
    if found := re.fullmatch(r"(eq|ne|lt|le|gt|ge|unord)([sdt]f)2", name):
        shape = "w:" + 2 * _REALS[found[2]]
        if found[1] == "unord":
            return _pure(lambda left, right: int(left != left or right != right), shape)
        return _pure(partial(_compare, -1 if found[1][0] == "g" else 1), shape)
    if found := re.fullmatch(r"(?:extend|trunc)([sdtx]f)([sdtx]f)2", name):
        return _pure(operator.pos, f"{_REALS[found[2]]}:{_REALS[found[1]]}")
    if found := re.fullmatch(r"float(un)?([sdt]i)([sdtx]f)", name):
        return _pure(operator.pos, f"{_REALS[found[3]]}:{(_UNSIGNED if found[1] else _SIGNED)[found[2]]}")
    if found := re.fullmatch(r"fix(uns)?([sdtx]f)([sdt]i)", name):
        limit = 1 << _BITS[found[3]] - (not found[1])
        shape = f"{(_UNSIGNED if found[1] else _SIGNED)[found[3]]}:{_REALS[found[2]]}"
        return _pure(partial(_truncate, 0 if found[1] else -limit, limit - 1), shape)
    return None


def find(name: str) -> Routine | None:
    if found := re.fullmatch(r"_a(u?)ll(div|rem|mul)", name):
        routine = _integer(found[1] + _MICROSOFT[found[2]])
        return routine and routine._replace(pops=16)
    return _integer(name[2:]) or _real(name[2:]) if name.startswith("__") else None
