"""The page of `depth`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callframe.frame.model import FileFrames
from callframe.report.depth.words import (
    amount,
    cycle_cost,
    cycle_text,
    handler_remarks,
    headline,
    reminders,
    some_names,
)
from callframe.report.html.report import ReportPage
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import printable
from callframe.stack_use.model import DepthChanges, DepthReport, EntryDepth, HandlerDepth
from callframe.wording import counted

_MOST_STEPS = 200
_MOST_DOUBTS = 20
_MOST_CHANGES = 8
_MOST_HANDLERS = 4
_VERDICTS = {
    "fits": "within its budget of",
    "exceeded": "over its budget of",
    "not-bounded": "not known to keep its budget of",
}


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
    failing = sum(entry.verdict not in (None, "fits") for entry in report.entries)
    count = len(report.entries)
    summary = f"{counted(count, 'entry point')}, reaching {counted(len(report.functions), 'function')}"
    summary += f"; {failing:,} not within budget." if failing else "."
    return page.render(
        "depth",
        (function.path for function in report.functions if function.path),
        [summary, *_handlers(report), *([_changes(report.comparison)] if report.comparison else [])],
        [*reminders(report), *report.assumptions, *map(_handler, report.handlers), *report.notes],
        [_entry(entry) for entry in report.entries],
    )


def _handlers(report: DepthReport) -> Iterator[str]:
    if names := [each.name for each in report.handlers]:
        yield f"{counted(len(names), 'interrupt handler')}: {some_names(names, _MOST_HANDLERS)}."


def _handler(handler: HandlerDepth) -> str:
    size = amount(handler.bytes, handler.bound)
    return f"{readable_name(handler.name)} is a handler that takes {size} bytes: {handler_remarks(handler)}"


def _changes(comparison: DepthChanges) -> str:
    changes = [f"{readable_name(each.name)} {each.growth:+,}" for each in comparison.entries[:_MOST_CHANGES]]
    more = len(comparison.entries) - len(changes)
    return f"Since {comparison.old}: {', '.join(changes) or 'no entry has changed'}{', ...' if more else '.'}"


def _entry(entry: EntryDepth) -> dict[str, object]:
    doubts = list(_doubts(entry))
    more = len(doubts) - _MOST_DOUBTS
    if more > 0 or entry.abridged:
        doubts[_MOST_DOUBTS:] = [f"There are more: see callframe depth --entry {entry.name}"]
    paths = [entry.steps, *(interrupt.steps for interrupt in entry.interrupts)]
    return {
        "name": readable_name(entry.name),
        "bytes": entry.bytes,
        "bound": entry.bound,
        "headline": headline(entry),
        "budget": entry.budget,
        "fits": entry.verdict == "fits",
        "verdict": f"{_VERDICTS[entry.verdict]} {entry.budget:,}" if entry.verdict else "",
        "paths": [[step.function for step in steps[:_MOST_STEPS]] for steps in paths if steps],
        "shares": list(_shares(entry)),
        "doubts": [printable(doubt) for doubt in doubts],
    }


def _shares(entry: EntryDepth) -> Iterator[tuple[str, int, int | None]]:
    """A label, bytes and a function for each part of the worst case. The bytes add up to the entry's."""
    for step in entry.steps[:_MOST_STEPS]:
        times = f" \u00d7{step.times:,}" if step.times > 1 else ""
        yield readable_name(step.name) + times, step.bytes * step.times, step.function
    if rest := entry.steps[_MOST_STEPS:]:
        yield counted(len(rest), "more function"), sum(step.bytes * step.times for step in rest), None
    for interrupt in entry.interrupts:
        function = interrupt.steps[0].function if interrupt.steps else None
        afresh = ", from the top of the stack" * interrupt.restarts
        yield f"interrupt {readable_name(interrupt.name)}{afresh}", interrupt.bytes, function


def _doubts(entry: EntryDepth) -> Iterator[str]:
    for recursion in entry.recursions:
        yield f"Recursion: {cycle_text(recursion)} takes {cycle_cost(recursion)}."
    for unknown in entry.unknowns:
        yield f"Unknown, in {readable_name(unknown.function)}: {unknown.message}"
