"""The preserved registers that a local function has promised to restore, by saving them."""

from __future__ import annotations

from collections.abc import Collection

from callframe.analysis.conventions import Convention
from callframe.analysis.facts import Access, Call, Exit, Facts
from callframe.analysis.values import entry_register
from callframe.arch.effects import Flow, Op


def broken_promises(facts: Facts, convention: Convention) -> set[int]:
    """Those that it saves, and that are not intact at some exit.

    A helper may also spill an input that it got in such a register. That one it uses, and never restores.
    """
    entry = convention.entry
    states = [each.state.registers for each in facts.events(Exit) if each.sp == (facts.cfa, 0)]
    changed = {each for each in convention.preserved for state in states if state[each] != entry[each]}
    if not changed:
        return changed
    stores = (each for each in facts.events(Access) if each.action in ("write", "push"))
    saved = changed.intersection(
        entry_register(each.value) for each in stores if each.place[1] < _top(facts, each)
    )
    # The upper lane of a vector register goes with the lower.
    saved |= {each for each in changed if convention.cpu.number(convention.cpu.names[each]) in saved}
    return saved - inputs(facts, saved) if saved else saved


def _top(facts: Facts, store: Access) -> float:
    """Above this lies the caller's frame, where a helper may leave anything."""
    return facts.abi.shadow_space if store.place[0] is facts.cfa else float("inf")


def inputs(facts: Facts, registers: Collection[int]) -> set[int]:
    """Those registers whose values at entry it computes with, stores outside its frame or passes on."""
    found = {entry_register(each) for each in facts.escaped}
    for block in facts.blocks:
        for _, instruction, state in facts.replay(block):
            hides = any(each.op in (Op.XOR, Op.SUBTRACT) for each in instruction.effects)
            if not hides or instruction.flow is not Flow.NEXT:
                found.update(entry_register(state.registers[each]) for each in instruction.uses)
    for call in facts.events(Call):
        found.update(entry_register(call.state.registers[each]) for each in call.callee.summary.reads)
    return found.intersection(registers)
