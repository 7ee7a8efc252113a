"""The sentences about a depth that its reports share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from callframe.report.shared.locations import from_here
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import printable
from callframe.stack_use.model import (
    Bound,
    DepthReport,
    EntryDepth,
    Evidence,
    HandlerDepth,
    HandlerStack,
    InterruptDepth,
    PathStep,
    Recursion,
    Unknown,
)
from callframe.wording import counted

RESERVED = "left unused by the kernel"
_WIDENED = " (only by a guessed target, so perhaps not real)"
_MOST_FAILURES = 10
_EVIDENCE: dict[Evidence, str] = {
    "stated": "stated",
    "vector": "in a trap vector",
    "return": "returns from an interrupt",
    "table": "in a table with a handler",
    "saves": "saves scratch registers",
    "cause": "reads the cause of a trap",
}
_LEAVES_BY = {
    "call": "",
    "tail": "tail call",
    "indirect": "indirect call",
    "indirect-tail": "indirect tail call",
}
_STACKS: dict[HandlerStack, str] = {
    "interrupted": "",
    "own": "runs on its own stack",
    "restarted": "starts the stack afresh",
    "unknown": "switches stacks",
    "main": "",
}


def amount(size: int, bound: Bound | None) -> str:
    """`at most 544`, `at least 80`, `unbounded (32)`."""
    if bound == "unbounded":
        return f"unbounded ({size:,})"
    return f"{bound.replace('-', ' ')} {size:,}" if bound else f"{size:,}"


def headline(entry: EntryDepth) -> str:
    size = counted(entry.bytes, "byte")
    if entry.bound == "unbounded":
        return f"is unbounded, and needs {size} before any recursion"
    return f"needs {entry.bound.replace('-', ' ')} {size}"


def some_names(names: Sequence[str], most: int) -> str:
    shown = ", ".join(map(readable_name, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def cycle_text(recursion: Recursion, most: int = 8) -> str:
    names = [readable_name(name) for name in recursion.cycle[:most]]
    if len(recursion.cycle) > most:
        names.append(f"({len(recursion.cycle) - most:,} more)")
    return " -> ".join([*names, names[0]])


def cycle_cost(recursion: Recursion) -> str:
    cost = f"{counted(recursion.bytes_per_level, 'byte')} a level"
    cost += _WIDENED * recursion.widened
    if recursion.levels_that_fit is None or recursion.stack is None:
        return cost
    verb = "fits" if recursion.levels_that_fit == 1 else "fit"
    return (
        f"{cost}; {counted(recursion.levels_that_fit, 'level')} {verb} in {counted(recursion.stack, 'byte')}"
    )


def failures(report: DepthReport, most: int | None = _MOST_FAILURES) -> Iterator[str]:
    failed = [entry for entry in report.entries if entry.verdict not in (None, "fits")]
    yield from map(_failure, failed[:most])
    if most is not None and len(failed) > most:
        yield f"and {len(failed) - most:,} more"


def _failure(entry: EntryDepth) -> str:
    assert entry.budget is not None
    name, limit = readable_name(entry.name), f"its limit of {counted(entry.budget, 'byte')}"
    if entry.verdict == "exceeded":
        least = "" if entry.bound == "at-most" and not entry.guessed else "at least "
        return f"{name} exceeds {limit} by {least}{entry.bytes - entry.guessed - entry.budget:,}"
    if entry.verdict == "may-exceed":
        return (
            f"{name} may exceed {limit} by up to {entry.bytes - entry.budget:,}, through a target that only "
            "fits the signature of a call; state the targets of that call under [indirect]"
        )
    if entry.bound == "unbounded":
        first = min(entry.recursions, key=lambda each: each.widened)
        cycle = cycle_text(first) + _WIDENED * first.widened
        return f"{name} is unbounded, so it may not keep {limit}: it reaches the recursion {cycle}"
    return f"{name} is not bounded, so it may not keep {limit}: {entry.unknowns[0].message}"


def handler_remarks(handler: HandlerDepth) -> str:
    """Why it counts, and how."""
    remarks = [_EVIDENCE[handler.evidence], _STACKS[handler.stack]]
    if handler.priority_overruled:
        remarks.append("enables interrupts despite its priority")
    elif handler.masked:
        remarks.append(
            "may let other interrupts in" if handler.enables_interrupts else "keeps other interrupts out"
        )
    return "; ".join(filter(None, remarks))


def reminders(report: DepthReport) -> Iterator[str]:
    """Where the code contradicts the facts."""
    if names := [each.name for each in report.handlers if each.priority_overruled]:
        yield (
            f"interrupts are enabled again in {some_names(names, 4)}, so handlers of the same priority are "
            "counted on top; if the interrupt controller holds those back, state masks = true"
        )


def own_steps(entry: EntryDepth) -> tuple[PathStep, ...]:
    """Without what the kernel reserves, which is shown by itself."""
    return (replace(entry.steps[0], bytes=entry.steps[0].bytes - entry.reserved), *entry.steps[1:])


def step_remarks(report: DepthReport, step: PathStep, nesting: int) -> str:
    function, times = report.functions[step.function], step.times * nesting
    remarks = [
        f"{times:,} x {step.bytes:,}" if times > 1 else "",
        "stated" if function.stated else "not in the inputs" if function.path is None else "",
        _LEAVES_BY[step.leaves_by] if step.leaves_by else "",
        f"{printable(from_here(step.file))}:{step.line}" if step.file else "",
    ]
    return ", ".join(filter(None, remarks))


def interrupt_remark(interrupt: InterruptDepth) -> str:
    if not interrupt.steps:
        return f"context of {readable_name(interrupt.name)}"
    if interrupt.restarts:
        return "sp is set back to the top"
    return "context" if interrupt.context else ""


def located(unknown: Unknown) -> str:
    message = unknown.message
    if unknown.kind == "unread-input":
        return message
    for symbol in sorted({unknown.function, unknown.subject}, key=len, reverse=True):
        message = message.replace(symbol, readable_name(symbol))
    place = f"{from_here(unknown.file)}:{unknown.line}" if unknown.file else f"{unknown.address:#x}"
    return f"{place}: {message}"
