"""For stale-register: the low part of a lost register is set, and more than that is used."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callframe.analysis.domain.facts import Block, Call, Exit, Use
from callframe.analysis.domain.values import (
    CLOBBERED,
)
from callframe.arch.details import Narrow
from callframe.arch.effects import NONE, Effect, Instruction, Op
from callframe.rules.shared.case import Case, accesses_at, call_at
from callframe.rules.shared.formats import stack_arguments
from callframe.rules.shared.losses import Loss, is_set_in_vain, trace_losses
from callframe.rules.shared.slots import later_read

_ADDRESSED = (Op.LOAD, Op.LOAD_SIGNED, Op.STORE, Op.TOUCH, Op.FILL)
_MOST_BLOCKS = 32
_Valid = dict[int, int]
"""The registers whose upper bytes come from what was lost, each with how many low bytes do not."""


class _Reliance(NamedTuple):
    address: int
    is_sure: bool
    """Otherwise whoever gets the value may look at its low part only."""
    carriers: frozenset[int] = frozenset()


def partly_set(case: Case) -> Iterator[tuple[Loss, int, int]]:
    """Each loss, with the instruction that sets a part and the one that relies on the rest."""
    for block, found in case.facts.details(Narrow).items():
        for address, narrow in found:
            for register, size in narrow.writes:
                if block.before.registers[register] is CLOBBERED and register not in dict(narrow.reads):
                    yield from _examine(case, block, address, register, size)


def _examine(
    case: Case, block: Block, address: int, register: int, size: int
) -> Iterator[tuple[Loss, int, int]]:
    position = block.addresses.index(address)
    if any(register in case.code.operands(each)[1] for each in block.instructions[:position]):
        return
    reliance = _first_reliance(case, block, position + 1, {register: size})
    if reliance is None:
        return
    for loss in trace_losses(case, [(block, Use(address, register, CLOBBERED))]):
        callee = loss.call.callee
        if case.is_private(callee) and register not in callee.summary.loses:
            continue
        is_meant = is_set_in_vain(case, loss) and not (
            callee.summary.seen and register in case.convention.arguments
        )
        # Only a compiler copies all of a register for the sake of its low byte.
        is_copied = case.facts.author == "person" and bool(reliance.carriers - {register})
        if (
            (is_meant and reliance.is_sure)
            or is_copied
            or ((is_meant or reliance.is_sure) and not case.grants("unset-variable"))
        ):
            yield loss, address, reliance.address


def _first_reliance(case: Case, first: Block, start: int, valid: _Valid) -> _Reliance | None:
    work, seen, unsure = [(first, start, valid)], {first}, None
    for block, position, valid in work:
        for address, instruction in zip(
            block.addresses[position:], block.instructions[position:], strict=True
        ):
            if valid and _step(case, instruction, valid, block, address):
                return _Reliance(address, True)
        for event in block.events if valid else ():
            if isinstance(event, Call | Exit) and (found := _handed_over(case, event, valid)):
                if found.is_sure:
                    return found
                unsure = unsure or found
            if isinstance(event, Call):
                valid = {each: size for each, size in valid.items() if each in event.callee.summary.kept}
        fresh = (
            [each for each in block.successors if each not in seen]
            if valid and len(seen) < _MOST_BLOCKS
            else []
        )
        seen.update(fresh)
        work += [(each, 0, dict(valid)) for each in fresh]
    return unsure


def _handed_over(case: Case, event: Call | Exit, valid: _Valid) -> _Reliance | None:
    signature = event.callee.signature if isinstance(event, Call) else case.facts.signature
    if signature is None:
        carriers = case.convention.arguments if isinstance(event, Call) else case.convention.results[:1]
        passed = frozenset(valid.keys() & carriers)
        return _Reliance(event.address, False, passed) if passed else None
    placements = signature.parameters if isinstance(event, Call) else [signature.result]
    pieces = (piece for each in placements if each and each.kind != "aggregate" for piece in each.pieces)
    sizes = {lane: each.size for each in pieces for lane in case.convention.lanes([each.register or ""])}
    return (
        _Reliance(event.address, True)
        if any(sizes.get(each, 0) > size for each, size in valid.items())
        else None
    )


def _step(case: Case, instruction: Instruction, valid: _Valid, block: Block, address: int) -> bool:
    """Carry the lost bytes through one instruction, and say whether it relies on them."""
    narrow = next((each for each in instruction.details if type(each) is Narrow), Narrow((), ()))
    read_sizes, in_part = dict(narrow.reads), dict(narrow.writes)
    kept = {each: max(valid[each], size) for each, size in in_part.items() if each in valid}
    used = [
        valid[each] for each in instruction.uses if each in valid and read_sizes.get(each, 8) > valid[each]
    ]
    for effect in instruction.effects:
        size = min((valid[each] for each in (effect.left, effect.right) if each in valid), default=0)
        if size and (
            effect.op in _ADDRESSED
            or (effect.op is Op.COMPARE and effect is instruction.effects[-1] and effect.size > size)
        ):
            return True
        if (
            effect.op in (Op.STORE, Op.PUSH)
            and effect.size > valid.get(effect.target, 8)
            and not _is_spill(case, block, address)
        ):
            return True
        if effect.op not in (Op.STORE, Op.PUSH):
            valid.pop(effect.target, None)
            if (
                size
                and _carries(effect, size)
                and effect.target in (*case.cpu.general, *case.cpu.temporaries)
            ):
                valid[effect.target] = size
    for each in (*instruction.clobbers, *in_part, *case.cpu.temporaries):
        valid.pop(each, None)
    general = (each for each in instruction.clobbers if each in case.cpu.general and each not in in_part)
    valid.update(dict.fromkeys(general, min(used)) if used else {})
    valid.update(kept)
    return False


def _is_spill(case: Case, block: Block, address: int) -> bool:
    """It stores to the frame, and no argument of the coming call."""
    call, stores = call_at(block, block.addresses[-1]), accesses_at(block, address)
    if call is None or not stores or stores[0].place[0] is not call.sp[0]:
        return bool(stores)
    offset, taken = stores[0].place[1] - call.sp[1], stack_arguments(case, block, call)
    if taken is None:
        return (
            case.facts.author != "person"
            or stores[0].action == "push"
            or later_read(block, stores[0], stores[0].place, stores[0].size) is not None
        )
    return not any(offset + 1 in each for each in taken)


def _carries(effect: Effect, size: int) -> bool:
    """The outcome still depends on the bytes above so many."""
    if effect.op in (Op.COPY, Op.EXTEND):
        return effect.size > size
    if effect.op is Op.AND:
        return effect.right == NONE and not 0 <= effect.constant < 1 << 8 * size
    return not (
        effect.op is Op.MULTIPLY and effect.right == NONE and effect.constant % (1 << 8 * (4 - size)) == 0
    )
