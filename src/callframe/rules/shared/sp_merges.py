"""Where paths meet and disagree on sp: what it may be, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from callframe.analysis.domain.facts import Block, Exit, Facts, Move
from callframe.analysis.domain.merges import came_around
from callframe.analysis.domain.values import Base, Place, bounds, lineage
from callframe.rules.shared.case import Case
from callframe.rules.shared.frame_sizes import unmatched_loop, with_sizes
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem
from callframe.rules.shared.witness import path_from_entry, sp_moves
from callframe.wording import counted


def candidates(facts: Facts, place: Place, seen: set[Base]) -> Iterator[Place]:
    """The places that a merged stack pointer stands for."""
    base, offset = place
    if base.kind != "merged":
        yield place
    elif base not in seen:
        seen.add(base)
        for met in facts.merges[base]:
            yield from candidates(facts, (met[0], met[1] + offset), seen)


def drift(case: Case, merged: Base) -> int:
    """How far sp moves on one turn of the loop at this meeting point."""
    turns = (
        bounds(place, root)[1]
        for place in case.facts.merges[merged][1:]
        if (root := came_around(place, merged))
    )
    return next((turn for turn in turns if turn), 0)


def rising_for_ever(case: Case) -> Iterator[Outcome]:
    """A loop that frees stack on each turn, where no exit follows to show it."""
    facts = case.facts
    heads = {block.addresses[0] for block in facts.blocks if block not in facts.leading_to_exits}
    steps = [
        (place[0].address, base, place[1])
        for base, met in facts.merges.items()
        for place in met
        if base.address in heads and place[0].kind == "merged"
    ]
    for base, met in facts.merges.items():
        if base.address in heads and {"cfa", "switched"} <= {place[0].kind for place in met}:
            yield Doubt(base.address, "unknown-sp", "paths meet on different stacks, and no exit follows")
            return
    if all(rise <= 0 for _, _, rise in steps):
        return
    # The longest way to a meeting point stops growing within so many rounds, unless a cycle rises.
    heights, risen = Counter[int](), None
    for _ in range(len(facts.merges) + 1):
        before = heights.copy()
        for source, base, rise in steps:
            if heights[source] + rise > heights[base.address]:
                heights[base.address] = heights[source] + rise
                risen = (base, rise) if rise > 0 else risen
        if heights == before:
            return
    assert risen is not None
    if all(rise >= 0 for _, _, rise in steps):
        yield _in_a_loop(case, *risen, None)
    else:
        yield Doubt(risen[0].address, "unknown-sp", "a loop that no exit follows may free more than it takes")


def disagreement(case: Case, merged: Base, leaving: Exit | None) -> Outcome:
    drifts = {base: turn for base in case.facts.merges if (turn := drift(case, base))}
    if drifts and min(drifts.values()) < 0 and (max(drifts.values()) > 0 or _frees_around_a_loop(case.facts)):
        reason = "one loop takes stack and another frees it, and their counts are not known"
        return Doubt(merged.address, "unknown-sp", reason)
    first = _first_meeting(case.facts, merged)
    turn = next((turn for base, turn in drifts.items() if base.address == first.address), 0)
    return _in_a_loop(case, first, turn, leaving) if turn else _between_paths(case, first, leaving)


def _frees_around_a_loop(facts: Facts) -> bool:
    """sp comes back higher to a meeting point, by way of a later one such as the head of an inner loop."""
    met = ((merged, place) for merged, places in facts.merges.items() for place in places)
    return any(
        base.kind == "merged" and base.address > merged.address and rise > 0 for merged, (base, rise) in met
    )


def _first_meeting(facts: Facts, merged: Base) -> Base:
    """That is the cause. Later meeting points only inherit the disagreement."""
    seen = {merged}
    while earlier := [
        base
        for place in facts.merges[merged]
        for base in lineage(place[0])
        if base.kind == "merged" and base.address != merged.address and base not in seen
    ]:
        merged = earlier[0]
        seen.add(merged)
    return merged


def _exposure(case: Case, leaving: Exit) -> Mark:
    return Mark("exposure", leaving.address, f"{case.abi.stack_pointer} cannot be right here on every path")


def _in_a_loop(case: Case, merged: Base, turn: int, leaving: Exit | None) -> Problem:
    same_way = (
        move.address
        for move in case.facts.events(Move)
        if move.before[0].kind == "merged"
        and move.before[0].address == merged.address
        and (move.after[1] - move.before[1]) * turn > 0
    )
    marks = [Mark("cause", next(same_way, merged.address), "this is not undone within the loop")]
    if leaving:
        marks.append(_exposure(case, leaving))
    verb = "rises" if turn > 0 else "falls"
    message = f"{case.abi.stack_pointer} {verb} by {counted(abs(turn), 'byte')} on each turn of a loop"
    remedy = "free in each turn what that turn takes, or take it once before the loop"
    if case.is_exercise:
        remedy = unmatched_loop(case, merged, turn) or remedy
    if merged.address == case.facts.entry:
        message += f": it goes back to {case.code.label(merged.address)}, and runs the prologue again"
        remedy = "give the loop a label of its own after the prologue; to recur, use a call"
    return Problem("loop", message, remedy, marks)


def _between_paths(case: Case, merged: Base, leaving: Exit | None) -> Problem:
    facts, sp = case.facts, case.abi.stack_pointer
    fixed = sorted(place[1] for place in facts.merges[merged] if place[0] is facts.cfa)
    apart = f"{counted(fixed[-1] - fixed[0], 'byte')} apart" if len(fixed) > 1 else "at different places"
    path = _wrong_path(case, merged, leaving)
    marks = [mark for mark in sp_moves(path, sp) if mark.address not in path[-1].addresses]
    marks.append(Mark("cause", merged.address, f"paths meet here with {sp} {apart}"))
    if leaving and leaving.address != merged.address:
        marks.append(_exposure(case, leaving))
    message = f"paths meet with {sp} {apart}, and it is not set right afterwards"
    problem = Problem("paths", message, "make every path take and free the same", marks)
    return with_sizes(case, problem, path[:-1], leaving if leaving and leaving.sp[0] is merged else None)


def _wrong_path(case: Case, merged: Base, leaving: Exit | None) -> list[Block]:
    """The deepest path to the meeting point that leaves it wrong at the exit."""
    facts = case.facts

    def ends_balanced(place: Place) -> bool:
        return leaving is not None and place == (facts.cfa, -leaving.sp[1])

    meeting = next((block for block in facts.blocks if block.addresses[0] == merged.address), facts.blocks[0])
    arrivals = {facts.sp(block.after): block for block in facts.predecessors[meeting]}
    if not arrivals:
        return []
    wrong = min(arrivals, key=lambda place: (ends_balanced(place), place[1]))
    return [*path_from_entry(facts, arrivals[wrong]), meeting]
