"""Whether what some address leads to is a function, rather than data or the middle of another.

A function with a fault is still a function. What tells is how it starts, not whether it ends well.
"""

from __future__ import annotations

from itertools import chain
from operator import attrgetter

from callframe.analysis.code.labels import opens_with_text
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Call, Exit, Facts, Gap, Move
from callframe.analysis.domain.values import RETURN_ADDRESS
from callframe.analysis.solve.promises import inputs

_MOST_POPS = 1024


def is_plausible(facts: Facts, code: Code) -> bool:
    instructions = chain.from_iterable(map(attrgetter("instructions"), facts.blocks))
    if facts.contract != "interrupt" and any(map(attrgetter("unlikely"), instructions)):
        return False
    gaps, exits = {gap.kind for gap in facts.events(Gap)}, facts.events(Exit)
    if "unknown-instruction" in gaps or (exits and not any(_has_fitting_pops(facts, each) for each in exits)):
        return False
    acts = (
        _returns_once(facts)
        or _has_prologue(facts)
        or any(each.callee.entry in code.starts or each.callee.name for each in facts.events(Call))
    )
    if not acts and opens_with_text(code, facts.entry):
        return False
    if "runs-off" not in gaps and (not exits or any(_could_return(facts, each) for each in exits)):
        return True
    frame_pointer = code.cpu.number(facts.abi.frame_pointer)
    if _borrows_a_frame(facts) or inputs(facts, [frame_pointer], in_place=True):
        return False
    return _has_prologue(facts) or _returns_once(facts) or (not exits and _ends_in_filler(facts))


def only_unwinds(facts: Facts) -> bool:
    moves = facts.events(Move)
    return bool(moves) and all(
        each.after[0] is facts.cfa and each.after[1] > each.before[1] for each in moves
    )


def _borrows_a_frame(facts: Facts) -> bool:
    """It takes sp from a register that it has not set, as the code after a `catch` does."""
    bases = (move.after[0] for move in facts.events(Move) if move.after[0].kind == "switched")
    return any(isinstance(each, tuple) and each[0].kind == "entry" for base in bases for each in base.members)


def _ends_in_filler(facts: Facts) -> bool:
    return all(block.instructions[-1].padding for block, _ in facts.located(Gap))


def _returns_once(facts: Facts) -> bool:
    return any(each.target == RETURN_ADDRESS and each.sp == (facts.cfa, 0) for each in facts.events(Exit))


def _has_prologue(facts: Facts) -> bool:
    """The first thing that it does to sp is to lower it."""
    first = next(iter(facts.events(Move)), None)
    return first is not None and first.after[0] is facts.cfa and first.after[1] < first.before[1]


def _has_fitting_pops(facts: Facts, leaving: Exit) -> bool:
    pops = leaving.pops
    return not pops or (pops < _MOST_POPS and not pops % facts.abi.word)


def _could_return(facts: Facts, leaving: Exit) -> bool:
    """Data taken for code, and places in the middle of a function, come to exits that make no sense."""
    if (
        leaving.sp[0].kind == "merged"
        or RETURN_ADDRESS in facts.saved_outside_frame
        or facts.contract != "function"
    ):
        return True
    is_whole = leaving.target == RETURN_ADDRESS or leaving.sp[1] % facts.abi.word == 0
    return leaving.sp[0] is facts.cfa and leaving.sp[1] <= 0 and is_whole
