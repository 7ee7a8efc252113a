"""Instructions that hold a distance from themselves. Most are unique, so they are read from their bits."""

from __future__ import annotations

from callframe.arch.aarch64.effects.conditions import BY_NUMBER
from callframe.arch.aarch64.registers import LR, VALUE, ZERO, V
from callframe.arch.effects import EQUAL, LESS, NONE, PAGE, PC, Effect, Flow, Instruction, Op, opposite


def signed(field: int, bits: int) -> int:
    """The low bits of `field`."""
    sign = 1 << bits - 1
    return (field & 2 * sign - 1 ^ sign) - sign


def relative(word: int) -> Instruction | None:
    top = word >> 24
    if top & 0x7C == 0x14:
        flow, link = (Flow.CALL, LR) if top & 0x80 else (Flow.JUMP, NONE)
        return Instruction(4, flow=flow, link=link, displacement=4 * signed(word, 26))
    if top == 0x54:
        distance = 4 * signed(word >> 5, 19)
        if word & 15 >= len(BY_NUMBER):
            return Instruction(4, flow=Flow.JUMP, displacement=distance)
        return Instruction(4, flow=Flow.BRANCH, displacement=distance, condition=BY_NUMBER[word & 15])
    if top & 0x7C == 0x34:
        return _test_and_branch(word)
    if top & 0x1F == 0x10:
        distance, target = signed(word >> 5, 19) << 2 | top >> 5 & 3, _target(word)
        if top & 0x80:
            return Instruction(4, (Effect(Op.ADD, target, PAGE, constant=distance << 12, size=4),))
        return Instruction(4, (Effect(Op.ADD, target, PC, constant=distance),))
    return _literal(word) if top & 0x3B == 0x18 else None


def _target(word: int) -> int:
    return VALUE if word & 31 == 31 else word & 31


def _test_and_branch(word: int) -> Instruction:
    register = ZERO if word & 31 == 31 else word & 31
    effects: tuple[Effect, ...] = (Effect(Op.COMPARE, NONE, register, size=8 if word >> 31 else 4),)
    when_clear, distance = EQUAL, signed(word >> 5, 19)
    if word >> 25 & 1:
        bit, distance = word >> 26 & 32 | word >> 19 & 31, signed(word >> 5, 14)
        if bit in (31, 63):
            when_clear = opposite(LESS)
        else:
            masked = Effect(Op.AND, VALUE, register, constant=1 << bit)
            effects = (masked, Effect(Op.COMPARE, NONE, VALUE, size=8))
    condition = opposite(when_clear) if word >> 24 & 1 else when_clear
    return Instruction(
        4, effects, (register,), flow=Flow.BRANCH, displacement=4 * distance, condition=condition
    )


def _literal(word: int) -> Instruction:
    kind, distance = word >> 30, 4 * signed(word >> 5, 19)
    if kind == 3:
        return Instruction(4, flow=Flow.UNSUPPORTED if word >> 26 & 1 else Flow.NEXT)  # prfm
    if not word >> 26 & 1:
        op = Op.LOAD_SIGNED if kind == 2 else Op.LOAD
        return Instruction(4, (Effect(op, _target(word), PC, NONE, 1, distance, 8 if kind == 1 else 4),))
    lane = V + 2 * (word & 31)
    low = Effect(Op.LOAD, lane, PC, NONE, 1, distance, 8 if kind else 4)
    if kind == 2:
        return Instruction(4, (low, Effect(Op.LOAD, lane + 1, PC, NONE, 1, distance + 8, 8)))
    return Instruction(4, (low,), clobbers=(lane + 1,))
