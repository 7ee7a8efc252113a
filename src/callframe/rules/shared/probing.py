"""Follows how far sp is below the lowest byte touched so far. Two rules report where that passes a page."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from callframe.abi import Abi
from callframe.analysis.domain.facts import Access, Block, Call, Exit, Move
from callframe.analysis.domain.values import Place, bounds, lineage
from callframe.analysis.solve.routines import walks_pages
from callframe.arch.details import BIT_INDEX
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.case import Case
from callframe.rules.shared.losses import definitions
from callframe.rules.shared.model import Mark, Problem

_SMALL_REALIGNMENT = 64
_VISITS_BEFORE_WIDENING = 3


class _Gap(NamedTuple):
    size: float
    """From sp up to the lowest byte touched. Negative where pages below sp have been probed."""
    cause: int = 0
    """The instruction that added most to it."""
    share: float = 0


def _drop(move: Move) -> float:
    """How far sp may have fallen."""
    before, after = move.before, move.after
    if after[0] is before[0]:
        return before[1] - after[1]
    switches = "switched" in (after[0].kind, lineage(before[0])[-1].kind)
    derived = after[0].parent == before
    goes_back_up = after[0] in lineage(before[0]) or (before[0].kind == "merged" and not derived)
    if switches or goes_back_up:
        return -inf
    if derived and after[0].kind == "realigned" and (after[0].limit or 0) <= _SMALL_REALIGNMENT:
        return 0
    root = before[0] if before[0] in lineage(after[0]) else None
    lowest, highest = bounds(after, root)[0], bounds(before, root)[1]
    return inf if lowest is None or highest is None else highest - lowest


def _is_size_probed(case: Case, move: Move) -> bool:
    """False if every probe routine that the function calls is surely given some other size."""
    probes = [call for call in case.facts.events(Call) if call.callee.summary.probe]
    sizes = [call.state.registers[case.cpu.probe_size] for call in probes if call.probed is None]
    from_arguments = all(isinstance(size, tuple) and size[0].kind == "entry" for size in sizes)
    unit = move.after[0].unit
    while unit is not None and unit.kind != "entry":
        unit = unit.parent[0] if unit.parent else None
    return (
        not sizes
        or not from_arguments
        or unit is None
        or any(isinstance(size, tuple) and size[0] is unit for size in sizes)
    )


def _guard(abi: Abi) -> int:
    return abi.guard_size or abi.page_size


def _adds_a_bit_index(case: Case, block: Block, move: Move) -> bool:
    """That is never negative, so sp rises."""
    sp = case.facts.stack_pointer
    sums = (each for each in case.code.instructions[move.address].effects if each.op is Op.ADD)
    index = next((each.right for each in sums if each.left == sp and each.constant >= 0 < each.scale), NONE)
    setters = (
        [case.code.at(each) for each in definitions(case, block, move.address, index)]
        if index != NONE
        else []
    )
    return bool(setters) and all(each and BIT_INDEX in each.details for each in setters)


def _height(place: Place, sp: Place) -> int | None:
    return place[1] - sp[1] if place[0] is sp[0] else None


def _through(case: Case, block: Block, gap: _Gap, skips: dict[int, tuple[int, float]]) -> _Gap:
    page, word = _guard(case.abi), case.abi.return_address_size
    if walks_pages(block, page) and not any(isinstance(event, Move | Access) for event in block.events):
        return _Gap(-inf)
    pushes = {each.address for each in block.events if isinstance(each, Access) and each.action == "push"}
    for event in block.events:
        if isinstance(event, Access) and event.action == "push":
            gap = gap._replace(size=gap.size + event.size)
        height: int | None = None
        if isinstance(event, Move):
            # A push touches the stack before its move is listed.
            drop = _drop(event) if event.address not in pushes else 0
            drop = 0 if drop == inf and _adds_a_bit_index(case, block, event) else drop
            if drop < 0 and gap.size > page:
                height = 0
            elif gap.size == -inf and drop == inf and not _is_size_probed(case, event):
                gap = _Gap(inf, event.address, inf)
            elif drop == -inf or (gap.size == -inf and drop > 0):
                gap = _Gap(0)
            else:
                larger = drop > gap.share
                gap = _Gap(
                    gap.size + drop, event.address if larger else gap.cause, drop if larger else gap.share
                )
        elif isinstance(event, Call) and event.callee.summary.probe:
            if gap.size > page:
                skips.setdefault(gap.cause, (event.address, gap.size))
            gap = _Gap(-inf if event.probed is None else min(gap.size, -event.probed))
        elif isinstance(event, Call | Exit):
            height = -word if isinstance(event, Call) and not event.tail else 0
            if isinstance(event, Call) and 0 < case.abi.unprobed_at_calls < gap.size <= page:
                skips.setdefault(gap.cause or event.address, (event.address, gap.size))
        elif (
            isinstance(event, Access)
            and event.action == "probe"
            and (event.indexed or event.place[0] is not event.sp[0])
        ):
            gap = _Gap(0)
        elif isinstance(event, Access) and event.action != "address" and not event.indexed:
            height = _height(event.place, event.sp)
        if height is not None and height < gap.size:
            if gap.size - height > page:
                skips.setdefault(gap.cause or event.address, (event.address, gap.size - height))
            gap = _Gap(height if word or not isinstance(event, Call) else min(gap.size, page))
    return gap


def skipped_pages(case: Case, remedy: str) -> Iterator[Problem]:
    facts, page = case.facts, case.abi.unprobed_at_calls or case.abi.page_size
    moves = facts.events(Move)
    if facts.contract == "private" or all(
        move.after[0] is facts.cfa and -move.after[1] < page for move in moves
    ):
        return
    if case.is_runtime_routine or (case.analysis.summary(facts.entry).irregular and not case.owes()):
        return
    arriving, visits = {facts.blocks[0]: _Gap(case.abi.unprobed_at_calls)}, dict.fromkeys(facts.blocks, 0)
    work = [facts.blocks[0]]
    skips: dict[int, tuple[int, float]] = {}
    while work:
        block = work.pop()
        gap = _through(case, block, arriving[block], skips)
        for successor in block.successors:
            if successor not in arriving or gap.size > arriving[successor].size:
                visits[successor] += 1
                grows = (
                    visits[successor] > _VISITS_BEFORE_WIDENING + len(facts.predecessors[successor])
                    and facts.sp(successor.before)[0].kind == "merged"
                )
                arriving[successor] = gap._replace(size=inf) if grows and gap.size > 0 else gap
                work.append(successor)
    for cause, (exposure, distance) in skips.items():
        yield page_skipped(case.abi, distance, cause, exposure, remedy)


def page_skipped(abi: Abi, distance: float, cause: int, exposure: int, remedy: str) -> Problem:
    amount = "an amount known only at run time" if distance == inf else f"{distance:,.0f} bytes"
    marks = [Mark("cause", cause, f"lowers {abi.stack_pointer} without touching the pages in between")]
    if exposure != cause:
        marks.append(Mark("exposure", exposure, "may land beyond the guard page"))
    message = f"the stack grows by {amount} in one step, which can skip the {_guard(abi):,}-byte guard page"
    if distance <= _guard(abi) and abi.unprobed_at_calls:
        message = (
            f"{amount} are untouched at a call, where the callee counts on {abi.unprobed_at_calls:,} at most"
        )
    return Problem("guard page", message, remedy, marks)
