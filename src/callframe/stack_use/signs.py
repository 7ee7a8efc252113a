"""Whether an index can be negative, or can fall, from the instructions that set it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from callframe.analysis.domain.facts import Block, Facts
from callframe.arch.effects import NONE, Effect, Flow, Instruction, Op

_Operands = Callable[[Effect], tuple[int, ...] | None]
"""The registers of which the same must hold before an effect; None if it may not hold after it."""


def is_never_negative(facts: Facts, block: Block, address: int, register: int) -> bool:
    """On every path it comes from zero-extended values, masks and constants, by adding and scaling."""
    return _comes_from(facts, block, address, register, partial(_unless_negative, word=facts.abi.word))


def only_counts_up(facts: Facts, block: Block, address: int, register: int) -> bool:
    """On every path it is set to a constant, and then has positive constants added."""
    return _comes_from(facts, block, address, register, _unless_falling)


def _comes_from(facts: Facts, block: Block, address: int, register: int, operands: _Operands) -> bool:
    work = [(block, block.addresses.index(address), register)]
    seen = set(work)
    for block, end, register in work:
        position = next(
            (each for each in reversed(range(end)) if _sets(block.instructions[each], register)), None
        )
        if position is not None:
            sources = _sources(block.instructions[position], register, operands)
            if sources is None:
                return False
            earlier = [(block, position, each) for each in sources]
        elif block is facts.blocks[0]:
            return False
        else:
            earlier = [(each, len(each.addresses), register) for each in facts.predecessors[block]]
        work += [each for each in earlier if each not in seen]
        seen.update(earlier)
    return True


def _sets(instruction: Instruction, register: int) -> bool:
    return instruction.writes(register) or instruction.flow in (Flow.CALL, Flow.SYSTEM_CALL)


def _sources(instruction: Instruction, register: int, operands: _Operands) -> list[int] | None:
    if instruction.flow is not Flow.NEXT or register in instruction.clobbers:
        return None
    wanted = {register}
    for effect in reversed(instruction.effects):
        if effect.target in wanted and effect.op not in (Op.STORE, Op.PUSH):
            needed = operands(effect)
            if needed is None:
                return None
            wanted = (wanted - {effect.target}).union(needed) - {NONE}
    return sorted(wanted)


def _unless_falling(effect: Effect) -> tuple[int, ...] | None:
    if effect.op is not Op.ADD or effect.right != NONE:
        return None
    rises = effect.left == effect.target and effect.constant >= 0
    return (effect.left,) if effect.left == NONE or rises else None


def _unless_negative(effect: Effect, word: int) -> tuple[int, ...] | None:
    op, is_positive = effect.op, 0 <= effect.constant < 1 << 8 * word - 1
    if op is Op.BOUNDED or (op in (Op.COPY, Op.LOAD) and effect.size < word):
        return ()
    if effect.right == NONE and is_positive and (op is Op.AND or (op is Op.SHIFT_RIGHT and effect.constant)):
        return ()
    if op in (Op.ADD, Op.MULTIPLY, Op.COPY) and is_positive and effect.left >= NONE:
        return effect.left, effect.right
    return None
