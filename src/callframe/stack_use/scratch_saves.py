"""A handler that never returns still has a handler's prologue: it saves registers that no caller needs."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from itertools import islice

from callframe.abi import Abi
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Access, Call, Facts, Use
from callframe.analysis.domain.values import entry_register
from callframe.arch.effects import GOES_ON, NONE, Flow, Op
from callframe.graphs import reachable

_LONGEST_PROLOGUE = 96
"""Instructions."""
_LONGEST_INSTRUCTION = 16


def scratch_registers(code: Code, abi: Abi) -> frozenset[int]:
    """The integer registers that a function may change."""
    cpu = code.cpu
    others = (*(name for name, _ in abi.preserved), *abi.reserved, *filter(None, [abi.link_register]))
    return frozenset(cpu.general) - set(map(cpu.number, others)) - dict(cpu.constants).keys()


def _saved_at_once(code: Code, entry: int, scratch: frozenset[int]) -> dict[int, int]:
    """The scratch registers that are stored through sp as they came in, before any branch, and where."""
    saved, unchanged = {}, set(scratch)
    run = code.sweep(entry, entry + _LONGEST_PROLOGUE * _LONGEST_INSTRUCTION)
    for address, instruction in islice(run, _LONGEST_PROLOGUE):
        if instruction.flow is not Flow.NEXT:
            break
        for effect in instruction.effects:
            stores = effect.op in (Op.STORE, Op.PUSH) and effect.left == code.cpu.stack_pointer
            if stores and effect.target in unchanged:
                saved[effect.target] = address
        unchanged.difference_update(instruction.written())
    return saved


def _are_many(saved: Sized, abi: Abi) -> bool:
    """More than the arguments, which a variadic function stores; all three where there are only three."""
    return len(saved) > max(len(abi.integer_arguments), 2)


def may_save_scratch_registers(code: Code, entry: int, scratch: frozenset[int]) -> bool:
    """False if the instructions alone, with no analysis, rule out what the next function looks for."""
    saved = _saved_at_once(code, entry, scratch)
    if not saved or _are_many(saved, code.program.abi):
        return bool(saved)

    def following(address: int) -> Iterator[int]:
        if instruction := code.at(address):
            if instruction.flow in (Flow.BRANCH, Flow.JUMP) and instruction.via == NONE:
                yield address + instruction.displacement
            if instruction.flow in GOES_ON:
                yield address + instruction.size

    instructions = filter(None, map(code.at, reachable([entry], following)))
    return not any(each.flow in (Flow.CALL, Flow.RETURN) for each in instructions)


def saves_scratch_registers(facts: Facts, code: Code) -> bool:
    """A handler that calls saves them all. One that does not saves just those that it changes."""
    scratch = scratch_registers(code, facts.abi)
    saved = _saved_at_once(code, facts.entry, scratch)
    if not saved:
        return False
    if _are_many(saved, facts.abi):
        return True
    if facts.located(Call):
        return False
    changed = {each for block in facts.blocks for step in block.instructions for each in step.written()}
    used = {entry_register(use.value) for use in facts.events(Use)}
    accesses = facts.events(Access)
    slots = [each for each in accesses if saved.get(each.register) == each.address]
    return (
        saved.keys() <= changed - used
        and bool(slots)
        and not any(_overlap(slot, each) for slot in slots for each in accesses if each is not slot)
    )


def _overlap(slot: Access, other: Access) -> bool:
    (base, start), (other_base, other_start) = slot.place, other.place
    return base is other_base and other_start < start + slot.size and start < other_start + max(other.size, 1)
