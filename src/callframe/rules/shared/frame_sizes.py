"""Advice for a student whose frame is not freed as it was taken, or is overstepped."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.analysis.domain.facts import Block, Exit, Move
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Problem
from callframe.wording import counted


def with_sizes(case: Case, problem: Problem, path: Sequence[Block], leaving: Exit | None) -> Problem:
    """The path leads from the entry to that exit, or to where it meets another."""
    if not (case.is_exercise and leaving):
        return problem
    events = (each for block in path for each in block.events)
    moves = [each for each in events if type(each) is Move and each.address != leaving.address]
    if any(each.after[0] is not each.before[0] for each in moves):
        return problem
    changes = [each.after[1] - each.before[1] for each in moves]
    if leaving.sp[0] is not case.facts.cfa:
        changes += filter(None, [leaving.sp[1] - case.abi.return_address_size])
    taken, freed = -sum(each for each in changes if each < 0), sum(each for each in changes if each > 0)
    if taken == freed:
        return problem
    if len(changes) > 1 and changes[-1] == sum(changes[:-1]) < -case.abi.word:
        remedy = f"the last move takes {-changes[-1]} bytes more; to free them, change its sign"
    elif not taken:
        remedy = (
            "this path runs the epilogue, but not the prologue: "
            "take the frame before any branch, or return without freeing it"
        )
    elif not freed:
        remedy = f"this path never frees its {counted(taken, 'byte')}: run the epilogue on it too"
    else:
        remedy = f"this path takes {counted(taken, 'byte')} and frees {freed}: free exactly what was taken"
    return problem._replace(remedy=remedy)


def from_frame_pointer(case: Case, problem: Problem) -> Problem:
    """Its cause is a store above the frame, perhaps by an offset that lacks its sign."""
    pointer, store = case.convention.frame_pointer, case.code.at(problem.cause)
    if (
        case.is_exercise
        and store
        and any(each.left == pointer and each.constant > 0 for each in store.effects)
    ):
        return problem._replace(
            remedy=f"locals lie below {case.name(pointer)}: give this one a negative offset"
        )
    return problem
