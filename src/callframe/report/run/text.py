"""The result of `run` as text: the call tree, how the run ended, backtraces and the closing count."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from callframe.findings import Finding
from callframe.machine.guest.values import plain_text
from callframe.machine.limits import size_text
from callframe.machine.model import BacktraceEntry, Overflow, Run, Walk
from callframe.report.run.trace import trace_lines
from callframe.report.shared.finding_text import finding_lines, headline
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, cells, printable
from callframe.wording import counted

_METHODS = {"frame-pointer": "by frame pointers", "unwind": "by unwind tables"}
_PLACE_LABELS = {"step-limit": "it had come this far", "stack-overflow": "the stack runs out here"}


def console_text(text: str) -> str:
    """What a program printed, safe for a terminal. Its lines and tabs stay."""
    return re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text.replace("\r\n", "\n"))


def run_text(run: Run, terminal: Terminal, *, with_output: bool = True) -> str:
    parts: list[Sequence[str]] = []
    if with_output:
        parts += [[console_text(text).removesuffix("\n")] for text in (run.stdout, run.stderr) if text]
    if run.trace:
        parts.append(list(trace_lines(run, terminal)))
    found = [
        (finding.severity == "error", finding_lines(finding, run.path, readable_name(function), terminal))
        for finding, function in zip(run.findings, run.finding_functions, strict=True)
    ]
    parts += [lines for is_error, lines in found if is_error]
    if run.place and run.outcome != "violation":
        parts.append(_stop_lines(run, terminal))
    if run.backtrace:
        parts.append([terminal.paint("backtrace", "bold"), *backtrace_lines(run.backtrace, terminal)])
    parts += [list(_walk_lines(walk, terminal)) for walk in run.walks]
    parts += [lines for is_error, lines in found if not is_error]
    parts.append([*_result_lines(run, terminal), *terminal.wrap(summary(run))])
    return "\n" * bool(run.stdout and not with_output) + "\n\n".join("\n".join(part) for part in parts)


def summary(run: Run) -> str:
    profile = ", course profile" if run.profile == "course" else ""
    return (
        f"{counted(run.instructions, 'instruction')}, peak stack {counted(run.peak_stack, 'byte')}, "
        f"call depth {run.max_depth:,} ({run.abi}{profile})"
    )


def _result_lines(run: Run, terminal: Terminal) -> Iterator[str]:
    if run.passed:
        yield terminal.paint(printable(run.message), "bold")
    for buffer in run.buffers:
        if buffer.changed:
            yield printable(f"argument {buffer.position} is now {plain_text(buffer.value, '[]')}")


def _stop_lines(run: Run, terminal: Terminal) -> list[str]:
    assert run.place is not None
    step = replace(run.place, label=_PLACE_LABELS.get(run.outcome, "stopped here"))
    remedy = _overflow_remedy(run, run.overflow) if run.overflow else ""
    stop = Finding(
        run.outcome, "error", step.address, step.line, run.message, step.file, remedy, steps=(step,)
    )
    lines = finding_lines(stop, run.path, readable_name(run.stopped_in or ""), terminal)
    if run.overflow:
        lines += headline("depth", "bold", overflow_text(run.overflow), terminal._replace(color=False))
    return lines


def overflow_text(overflow: Overflow) -> str:
    text = counted(overflow.depth, "call")
    if overflow.bytes_per_level is None:
        return text
    cycle = " -> ".join(readable_name(name) for name in (*overflow.cycle, overflow.cycle[0]))
    return f"{text}, {counted(overflow.bytes_per_level, 'byte')} per level of {cycle}"


def _overflow_remedy(run: Run, overflow: Overflow) -> str:
    if overflow.skipped_guard:
        return "touch each page of a large frame on the way down, as -fstack-clash-protection does"
    larger = f"give it more than {size_text(run.stack_size)} with --stack-size"
    return f"see that the recursion reaches its base case, or {larger}" if overflow.cycle else larger


def backtrace_lines(
    entries: Sequence[BacktraceEntry], terminal: Terminal, right: int | None = None
) -> Iterator[str]:
    """From level `right` on, the entries are marked as wrong."""
    numbers = max(len(f"{entry.level:,}") for entry in entries) + 1
    names = max(cells(readable_name(entry.function)) for entry in entries)
    following = 0
    for index, entry in enumerate(entries):
        if entry.level > following:
            yield terminal.paint(
                f"  {'':{numbers}}  ... {counted(entry.level - following, 'more call')}", "dim"
            )
        name = readable_name(entry.function)
        line = f"  {f'#{entry.level:,}':<{numbers}}  {name}{' ' * (names - cells(name))}  {_where(entry)}"
        if entry.tail_calls:
            line += f"  (after {counted(entry.tail_calls, 'tail call')})"
        yield (
            terminal.paint(f"{line}  <- wrong", "red") if right is not None and entry.level >= right else line
        )
        following = entry.level + 1
        if entry.cycle is not None and (index + 1 == len(entries) or entries[index + 1].cycle != entry.cycle):
            length = following - entry.cycle
            what = "this call" if length == 1 else f"these {length} calls"
            yield terminal.paint(f"  {'':{numbers}}  ... {what} {entry.repeats - 1:,} more times", "dim")
            following = entry.cycle + length * entry.repeats


def _where(entry: BacktraceEntry) -> str:
    if entry.address is None:
        return "in the runtime"
    if entry.line:
        return printable(f"{entry.file}:{entry.line}")
    return printable(f"{entry.file}:{entry.address:#x}") if entry.file else "outside the code"


def _walk_lines(walk: Walk, terminal: Terminal) -> Iterator[str]:
    title = terminal.paint(f"backtrace {_METHODS[walk.method]}", "bold")
    if walk.problem is None:
        yield f"{title}: {terminal.paint('the same', 'green')}"
        return
    yield title
    yield from backtrace_lines(walk.backtrace, terminal, walk.right)
    yield from terminal.wrap(printable(walk.problem), "  why: ")


def opening_text(run: Run) -> str:
    """What the stepper and the page say at the first moment of a recording."""
    if not run.recording or not run.recording.start:
        return ""
    return f"the recording starts after {run.recording.start:,} instructions; --record-from moves it"


def ending_text(run: Run) -> str:
    """What the stepper and the page say at the last moment of a recording."""
    if run.recording and not run.recording.complete:
        reached = run.recording.start + len(run.recording.moments) - 1
        return (
            f"the recording ends after {reached:,} of {run.instructions:,} instructions; "
            "--record-from moves it, and --max-trace lengthens it"
        )
    label = run.findings[-1].rule if run.outcome == "violation" else run.outcome
    return printable(run.message if run.passed else f"{label}: {run.message}")
