"""DWARF expressions, reduced to a register plus an offset with at most one load."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import NamedTuple

from callframe.arch import architecture, registers_of
from callframe.unwind.memory import Cursor
from callframe.unwind.model import Location
from callframe.unwind.registers import dwarf_register

OPAQUE = Location("opaque")
_LONGEST = 64

_DEREF, _CONST1U, _CONST8S, _CONSTU, _CONSTS, _DUP, _DROP = 0x06, 0x08, 0x0F, 0x10, 0x11, 0x12, 0x13
_MINUS, _TIMES, _PLUS, _PLUS_UCONST = 0x1C, 0x1E, 0x22, 0x23
_LIT0, _LIT31, _BREG0, _BREG31, _BREGX = 0x30, 0x4F, 0x70, 0x8F, 0x92
_ON_CONSTANTS: dict[int, Callable[[int, int], int]] = {
    0x1A: operator.and_,
    _TIMES: operator.mul,
    0x21: operator.or_,
    0x24: lambda value, count: value << (count & 63),
    0x29: operator.eq,
    0x2A: operator.ge,
    0x2B: operator.gt,
    0x2C: operator.le,
    0x2D: operator.lt,
}


class _Sum(NamedTuple):
    """`base + offset`. The base is what a location holds, or None in a constant."""

    base: Location | None
    offset: int
    parts: int = 0
    """Plus so many eighths of a vector's length."""


def _load(value: _Sum) -> _Sum | None:
    if value.base is None or value.base.kind != "value":
        return None
    if value.parts:
        return _Sum(Location("opaque", value.base.register, value.offset, scaled=("at", value.parts)), 0)
    return _Sum(Location("at", value.base.register, value.offset), 0)


def _combine(code: int, left: _Sum, right: _Sum) -> _Sum | None:
    if code == _PLUS and not (left.base and right.base):
        return _Sum(left.base or right.base, left.offset + right.offset, left.parts + right.parts)
    if code == _MINUS and not right.base:
        return _Sum(left.base, left.offset - right.offset, left.parts - right.parts)
    if left.parts or right.parts:
        is_linear = code == _TIMES and not (left.base or right.base or (left.parts and right.parts))
        parts = left.parts * right.offset + right.parts * left.offset
        return _Sum(None, left.offset * right.offset, parts) if is_linear else None
    if code in _ON_CONSTANTS and not (left.base or right.base):
        return _Sum(None, int(_ON_CONSTANTS[code](left.offset, right.offset)))
    return None


def _step(cursor: Cursor, stack: list[_Sum], cpu: str, pc: int | None) -> _Sum | None:
    """What one operation pushes; None if that has no simple form."""
    code = cursor.byte()
    if _BREG0 <= code <= _BREG31 or code == _BREGX:
        number = cursor.uleb() if code == _BREGX else code - _BREG0
        if number == architecture(cpu).length_register:
            return _Sum(None, cursor.sleb(), 1)
        register = dwarf_register(cpu, number)
        if register in registers_of(cpu).PROGRAM_COUNTERS:
            return None if pc is None else _Sum(None, pc + cursor.sleb())
        return _Sum(Location("value", register), cursor.sleb())
    if _LIT0 <= code <= _LIT31:
        return _Sum(None, code - _LIT0)
    if _CONST1U <= code <= _CONST8S:
        size = 1 << (code - _CONST1U) // 2
        return _Sum(None, cursor.signed(size) if code & 1 else cursor.unsigned(size))
    if code in (_CONSTU, _CONSTS):
        return _Sum(None, cursor.uleb() if code == _CONSTU else cursor.sleb())
    if not stack:
        return None
    if code == _DUP:
        return stack[-1]
    top = stack.pop()
    if code == _DEREF:
        return _load(top)
    if code == _PLUS_UCONST:
        return top._replace(offset=top.offset + cursor.uleb())
    if not stack:
        return None
    return stack.pop() if code == _DROP else _combine(code, stack.pop(), top)


def evaluate(
    expression: bytes, cpu: str, *, from_cfa: bool = False, is_address: bool = False, pc: int | None = None
) -> Location:
    """Where the value is that `expression` computes or, if `is_address`, points to.

    A register's rule starts with the CFA on the stack (`from_cfa`). Only a PLT's rule needs `pc`.
    """
    if len(expression) > _LONGEST:
        return OPAQUE
    cursor = Cursor(expression, "a DWARF expression")
    stack = [_Sum(Location("value"), 0)] if from_cfa else []
    while cursor.more:
        pushed = _step(cursor, stack, cpu, pc)
        if pushed is None:
            return OPAQUE
        stack.append(pushed)
    result = (_load(stack[-1]) if is_address else stack[-1]) if stack else None
    if result is None or result.base is None:
        return OPAQUE
    if result.base.kind == "value" and result.parts:
        return Location("opaque", result.base.register, result.offset, scaled=("value", result.parts))
    if result.base.kind == "value":
        return result.base._replace(offset=result.offset)
    if result.parts or (result.base.scaled and result.offset):
        return OPAQUE
    return result.base._replace(kind="opaque", addend=result.offset) if result.offset else result.base
