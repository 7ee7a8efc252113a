"""What taking a branch, or not taking it, tells."""

from __future__ import annotations

from itertools import islice

from callframe.analysis.domain.facts import Block
from callframe.analysis.domain.state import Comparison, State
from callframe.analysis.domain.values import Value, kind_of
from callframe.arch.effects import (
    ABOVE,
    AGAINST_ZERO,
    ANY_RELATION,
    BELOW,
    EQUAL,
    GREATER,
    GREATER_ABOVE,
    GREATER_BELOW,
    LESS,
    LESS_ABOVE,
    LESS_BELOW,
    UNRELATED,
    Instruction,
    Op,
    opposite,
)

_MOST_RELATIONS = 24
_MOST_BOUNDS = 6
_LOWEST_ADDRESS = 1 << 16
_MIRRORS = {EQUAL: EQUAL, LESS_BELOW: GREATER_ABOVE, LESS_ABOVE: GREATER_BELOW}
_MIRRORS |= {mirror: relation for relation, mirror in _MIRRORS.items()}


def _mirrored(relations: int) -> int:
    """The same relations with the operands exchanged."""
    return sum(mirror for relation, mirror in _MIRRORS.items() if relations & relation)


def _relation(left: int, right: int, size: int) -> int:
    mask, sign = (1 << 8 * size) - 1, 1 << (8 * size - 1)
    left, right = left & mask, right & mask
    if left == right:
        return EQUAL
    return (LESS if left ^ sign < right ^ sign else GREATER) & (BELOW if left < right else ABOVE)


def _exact(value: Value) -> bool:
    return isinstance(value, int) or (value is not None and value[0].exact)


def _tells_of(condition: int, right: Value) -> bool:
    return condition != 0 and not condition & UNRELATED and (right == 0 or not condition & AGAINST_ZERO)


def meeting(state: State, condition: int) -> State | None:
    """The state if the flags meet a condition; None if they are known to meet its opposite.

    No condition is taken to imply another: few instructions set the flags as a comparison does.
    """
    if state.holding >> opposite(condition) & 1:
        return None
    holding = state.holding | 1 << condition
    return State(state.registers, state.cells, state.relations, state.comparison, state.compared, holding)


def outcome_compared(block: Block, state: State, word: int) -> Comparison | None:
    """A branch on the flags of an addition, as in `dec ecx; jnz`, compares the sum with zero."""
    condition = block.instructions[-1].condition
    if condition & UNRELATED or condition & LESS not in (0, LESS) or condition & GREATER not in (0, GREATER):
        return None  # It asks about the carry.
    later: list[Instruction] = []
    for instruction in reversed(block.instructions):
        if instruction.sets_flags:
            if not any(effect.op is Op.ADD for effect in instruction.effects):
                return None
            last = instruction.effects[-1]
            if last.op not in (Op.ADD, Op.COPY) or any(each.writes(last.target) for each in later):
                return None
            return Comparison(state.registers[last.target], 0, last.size or word)
        later.append(instruction)
    return None


def is_ruled_out(comparison: Comparison, condition: int, *, taken: bool) -> bool:
    """The branch compares two constants, and goes the other way."""
    left, right, size = comparison
    if not isinstance(left, int) or not isinstance(right, int):
        return False
    if not _tells_of(condition, right):
        return False
    return not (condition if taken else ~condition) & _relation(left, right, size)


def refined(
    state: State,
    comparison: Comparison | None,
    condition: int,
    *,
    taken: bool,
    stack_pointer: int,
    prune: bool,
) -> State | None:
    """The state on one edge of a branch, or None if that edge is never taken.

    Only comparisons with sp rule an edge out, unless `prune` is set: all code should be looked at.
    """
    if comparison is None:
        return state
    left, right, size = comparison
    if not _tells_of(condition, right) or not _exact(left) or not _exact(right):
        return state
    possible = (condition if taken else ~condition) & ANY_RELATION
    sp = state.registers[stack_pointer]
    if isinstance(left, tuple) and isinstance(right, tuple) and left[0].stack and right[0].stack:
        if sp not in (left, right) and not (prune and left[0] is right[0]):
            return state
        if left[0] is right[0]:
            return state if possible & _relation((1 << 62) + left[1], (1 << 62) + right[1], 8) else None
        other = right if sp == left else left
        if possible == EQUAL and (
            kind_of(sp) == "merged" or (other[0].kind, other[0].parent) == ("realigned", sp)
        ):
            state = state.copy()
            state.registers[stack_pointer] = other
        return state
    if isinstance(left, int):
        if isinstance(right, int):
            # Which of two addresses is the greater depends on the link, and another link may differ.
            are_addresses = min(left, right) >= _LOWEST_ADDRESS and max(left, right) < 1 << (8 * size - 1)
            is_settled = prune and not are_addresses
            return None if is_settled and not possible & _relation(left, right, size) else state
        left, right, possible = right, left, _mirrored(possible)
    key = Comparison(left, right, size)
    if prune:
        possible &= state.relations.get(key, ANY_RELATION)
        is_zero = right == 1 and not possible & ~BELOW
        if not possible or (is_zero and not state.relations.get(Comparison(left, 0, size), EQUAL) & EQUAL):
            return None
    elif not isinstance(right, int) or possible == EQUAL or (possible & ABOVE and possible & GREATER):
        return state
    most = _MOST_RELATIONS if prune else _MOST_BOUNDS
    relations = dict(islice(state.relations.items(), int(len(state.relations) >= most), None))
    relations[key] = possible
    return State(state.registers, state.cells, relations, state.comparison, state.compared, state.holding)
