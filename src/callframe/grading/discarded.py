"""Tells from a function's code that its calls of itself can have no effect."""

from __future__ import annotations

from callframe.analysis import Analysis
from callframe.arch.effects import Flow
from callframe.load.program import Program
from callframe.rules.shared.case import Case
from callframe.rules.shared.gates import gates_of
from callframe.rules.slip.chains import MOST_INSTRUCTIONS, Chains
from callframe.rules.slip.steps import STORES, Step
from callframe.settings import Settings


def recurs_in_vain(unit: Program, name: str) -> bool:
    """It changes nothing but registers and its frame, and no path uses what an inner call leaves in those."""
    analysis = Analysis(unit, Settings("course"))
    entries = list(analysis.find(name))
    if len(entries) != 1:
        return False
    case = Case(analysis, analysis.facts(entries[0]), owes=True, lenient=False)
    if not 0 < sum(len(each.addresses) for each in case.facts.blocks) <= MOST_INSTRUCTIONS:
        return False
    chains = Chains(case, gates_of(case.code), {})
    if not chains.recursions or not all(_is_contained(chains, each) for each in chains.steps):
        return False
    convention = case.convention
    kept = {*convention.preserved, convention.link, case.cpu.stack_pointer}
    changed = {register for each in chains.steps for register in each.writes if register < len(each.before)}
    restores = all(
        step.before[each] == convention.entry[each]
        for step in chains.steps
        for each in changed.intersection(convention.preserved)
        if step.returns
    )
    return restores and all(
        chains.is_dead(step, each) for step in chains.recursions for each in changed - kept
    )


def _is_contained(chains: Chains, step: Step) -> bool:
    """Nothing outside the activation can see what it does."""
    if step.is_open or step.hands_over:
        return not step.is_open and step in chains.recursions
    if step.effects(*STORES):
        stores = [each for each in step.accesses if each.action in ("write", "push")]
        cfa = chains.case.facts.cfa
        return bool(stores) and all(each.place[0] is cfa and each.place[1] < 0 for each in stores)
    return chains.is_quiet(step) or step.moves_sp or step.instruction.flow is not Flow.NEXT
