"""The page of `depth`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.frame.model import FileFrames
from callframe.report.depth.pointers import call_remarks
from callframe.report.depth.stacks import knows_stacks, stack_remarks, stack_row
from callframe.report.depth.text import depth_text
from callframe.report.depth.words import (
    RESERVED,
    amount,
    cycle_cost,
    cycle_text,
    handler_remarks,
    headline,
    interrupt_remark,
    located,
    own_steps,
    reminders,
    some_names,
    step_remarks,
)
from callframe.report.html.report import ReportPage
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, printable
from callframe.stack_use.model import (
    DepthChanges,
    DepthReport,
    EntryDepth,
    HandlerDepth,
    PathStep,
    StackDepth,
)
from callframe.wording import counted

_MOST_STEPS = 200
_MOST_DOUBTS = 20
_MOST_CHANGES = 8
_MOST_NAMES = 4
_MOST_CANDIDATES = 8
_TEXT_WIDTH = 110
_VERDICTS = {
    "fits": "within its budget of",
    "exceeded": "over its budget of",
    "may-exceed": "perhaps over its budget of",
    "not-bounded": "not known to keep its budget of",
}


class _Share(NamedTuple):
    label: str
    bytes: int
    function: int | None
    remark: str
    interrupt: bool = False


def depth_html(report: DepthReport, files: Sequence[FileFrames]) -> str:
    """The page has the functions in the report's order, so that calls can go by index."""
    page = ReportPage(files)
    for function in report.functions:
        frame = page.frame_at(function.path, function.address, function.name)
        origin = function.path or ("stated in the facts file" if function.stated else "external")
        page.add(
            function.name,
            f"{frame.abi}, {origin}" if frame else origin,
            function.address,
            frame,
            own=function.frame,
            depth=function.bytes,
            bound=function.bound,
            calls=[[call.function, call.offset, call.kind] for call in function.calls],
        )
    stacks = report.stacks if knows_stacks(report) else ()
    shown = [*report.entries, *(each.need for each in stacks if each.need not in report.entries)]
    over = sum(entry.verdict == "exceeded" for entry in report.entries)
    unsure = sum(entry.verdict in ("may-exceed", "not-bounded") for entry in report.entries)
    count = len(report.entries)
    summary = f"{counted(count, 'entry point')}, reaching {counted(len(report.functions), 'function')}"
    summary += f"; {over:,} over budget" * bool(over) + f"; {unsure:,} not known to fit" * bool(unsure) + "."
    return page.render(
        "depth",
        (function.path for function in report.functions if function.path),
        [
            summary,
            *_without_bound(report),
            *_handlers(report),
            *([_changes(report.comparison)] if report.comparison else []),
        ],
        [*report.assumptions, *map(_handler, report.handlers), *call_remarks(report)],
        [_entry(report, entry) for entry in shown],
        stacks=[(shown.index(each.need), stack_row(each), _filled(each)) for each in stacks],
        stack_remarks=[printable(each) for each in stack_remarks(report)],
        remarks=[
            *(f"Not read: {CallframeError(each.message, each.path, each.line)}" for each in report.errors),
            *(f"Note: {note}" for note in (*reminders(report), *report.notes)),
        ],
        whole_text=depth_text(report, Terminal(_TEXT_WIDTH)),
    )


def _filled(stack: StackDepth) -> float | None:
    """A lower bound that fits would look like good news."""
    is_told = stack.need.bound == "at-most" or (stack.margin or 0) < 0
    return round(stack.need.bytes / stack.size, 3) if stack.size and is_told else None


def _without_bound(report: DepthReport) -> Iterator[str]:
    for bound, lead in (("unbounded", "Unbounded"), ("at-least", "Only a lower bound")):
        if names := [each.name for each in report.entries if each.bound == bound]:
            yield f"{lead}: {some_names(names, _MOST_NAMES)}."


def _handlers(report: DepthReport) -> Iterator[str]:
    if names := [each.name for each in report.handlers]:
        yield f"{counted(len(names), 'interrupt handler')}: {some_names(names, _MOST_NAMES)}."


def _handler(handler: HandlerDepth) -> str:
    size = amount(handler.bytes, handler.bound)
    return f"{readable_name(handler.name)} is a handler that takes {size} bytes: {handler_remarks(handler)}"


def _changes(comparison: DepthChanges) -> str:
    changes = [f"{readable_name(each.name)} {each.growth:+,}" for each in comparison.entries[:_MOST_CHANGES]]
    more = len(comparison.entries) - len(changes)
    return f"Since {comparison.old}: {', '.join(changes) or 'no entry has changed'}{', ...' if more else '.'}"


def _entry(report: DepthReport, entry: EntryDepth) -> dict[str, object]:
    doubts = list(_doubts(entry))
    more = len(doubts) - _MOST_DOUBTS
    if more > 0 or entry.abridged:
        doubts[_MOST_DOUBTS:] = [f"There are more: see callframe depth --entry {entry.name}"]
    doubts += _hints(report, entry)
    paths = [own_steps(entry), *(interrupt.steps for interrupt in entry.interrupts)]
    return {
        "name": readable_name(entry.name),
        "bytes": entry.bytes,
        "bound": entry.bound,
        "headline": headline(entry),
        "budget": entry.budget,
        "fits": entry.verdict == "fits",
        "verdict": f"{_VERDICTS[entry.verdict]} {entry.budget:,}" if entry.verdict else "",
        "paths": [[step.function for step in steps[:_MOST_STEPS]] for steps in paths if steps],
        "rounds": [_rounds(steps) for steps in paths if steps],
        "shares": list(_shares(report, entry)),
        "doubts": [printable(doubt) for doubt in doubts],
    }


def _rounds(steps: Sequence[PathStep]) -> list[tuple[int, int]] | None:
    """For a path through a recursion, how often each step is on the stack, and the bytes from there on."""
    if len({step.function for step in steps}) == len(steps) and all(step.times == 1 for step in steps):
        return None
    rests = list(accumulate(step.bytes * step.times for step in reversed(steps)))[::-1]
    return [(step.times, rest) for step, rest in zip(steps[:_MOST_STEPS], rests, strict=False)]


def _shares(report: DepthReport, entry: EntryDepth) -> Iterator[_Share]:
    """The parts of the worst case, whose bytes add up to the entry's."""
    if entry.reserved:
        yield _Share("reserved", entry.reserved, None, RESERVED, True)
    yield from _path_shares(report, own_steps(entry), 1)
    for each in entry.interrupts:
        nested = f"active {each.nesting:,} times at once" if each.nesting > 1 else ""
        cost = f"{each.nesting:,} x {each.context:,}" if nested and each.context else ""
        remark = ", ".join(filter(None, (interrupt_remark(each), cost, nested)))
        yield _Share(f"interrupt {readable_name(each.name)}", each.context * each.nesting, None, remark, True)
        yield from (
            share._replace(interrupt=True) for share in _path_shares(report, each.steps, each.nesting)
        )


def _path_shares(report: DepthReport, steps: Sequence[PathStep], nesting: int) -> Iterator[_Share]:
    for step in steps[:_MOST_STEPS]:
        times = step.times * nesting
        label = readable_name(step.name) + (f" \u00d7{times:,}" if times > 1 else "")
        yield _Share(label, step.bytes * times, step.function, step_remarks(report, step, nesting))
    if rest := steps[_MOST_STEPS:]:
        size = nesting * sum(step.bytes * step.times for step in rest)
        yield _Share(counted(len(rest), "more function"), size, None, "")


def _hints(report: DepthReport, entry: EntryDepth) -> Iterator[str]:
    if report.address_taken and any(each.kind == "indirect-call" for each in entry.unknowns):
        names = some_names(report.address_taken, _MOST_CANDIDATES)
        yield f"Candidates for an indirect call, whose addresses are taken: {names}."
    if entry.recursions:
        yield "A limit under [recursion] in a facts file gives a bound."
    if entry.unknowns:
        yield "--starter prints a facts file in which to state what is unknown."


def _doubts(entry: EntryDepth) -> Iterator[str]:
    for recursion in entry.recursions:
        yield f"Recursion: {cycle_text(recursion)} takes {cycle_cost(recursion)}."
    for unknown in entry.unknowns:
        yield f"Unknown, in {readable_name(unknown.function)}: {located(unknown)}"
