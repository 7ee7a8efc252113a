"""The tree of calls that `run --trace` prints."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callframe.machine.model import Run, TracedCall
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, cells, printable
from callframe.wording import counted

_DEEPEST_INDENT = 16
"""Deeper calls are shown by their depth, since the tree would leave the screen."""
_LONGEST_RUN = 12
_UNICODE = ("\u251c\u2500 ", "\u2514\u2500 ", "\u2502  ", "\u21b3 ")
_ASCII = ("|- ", "`- ", "|  ", "=> ")


def call_text(call: TracedCall) -> str:
    return f"{readable_name(call.function)}({printable(', '.join(call.arguments))})"


def trace_lines(run: Run, terminal: Terminal) -> Iterator[str]:
    rows = list(_rows(run.trace, _UNICODE if terminal.unicode else _ASCII))
    stack_width = max(len("stack"), *(len(f"{call.stack:,}") for call in run.trace))
    yield terminal.paint(f"{'sp':<10}  {'stack':>{stack_width}}  call", "bold")
    for lead, call, skipped in rows:
        if skipped:
            yield terminal.paint(
                f"{'':{stack_width + 14}}... {counted(skipped, 'deeper call')}, none returned", "dim"
            )
            continue
        result = f" = {printable(call.result)}" if call.result is not None else ""
        remark = "  tail call, same frame" if call.tail else ""
        columns = f"{call.sp:#010x}  {call.stack:>{stack_width},}  {lead}"
        text = call_text(call)
        room = max(terminal.width - cells(columns + result + remark), 24)
        text = text if cells(text) <= room else f"{text[: room - 4]}...)"
        yield (
            terminal.paint(columns, "dim")
            + text
            + terminal.paint(result, "bold")
            + terminal.paint(remark, "cyan")
        )
    if run.untraced_calls:
        missed = counted(run.untraced_calls, "more call")
        yield f"... and {missed}; --max-trace raises the limit of {len(run.trace):,}"


def _rows(calls: Sequence[TracedCall], marks: Sequence[str]) -> Iterator[tuple[str, TracedCall, int]]:
    """Each call with the lines that lead to it. A long descent that never returns is cut short."""
    branch, last_branch, trunk, tail = marks
    has_sibling = [False] * len(calls)
    latest: dict[int, int] = {}
    for index, call in enumerate(calls):
        if not call.tail:
            parent = latest.get(call.depth - 1, -1)
            if latest.get(call.depth, -1) > parent:
                has_sibling[latest[call.depth]] = True
            latest[call.depth] = index
    descent = next((index for index in range(len(calls) - 1, 0, -1) if not _descends(calls, index)), 0)
    hidden = range(descent + _LONGEST_RUN, len(calls) - 2)
    trunks: list[str] = []
    for index, call in enumerate(calls):
        if not call.tail:
            trunks[call.depth - 1 :] = [trunk if has_sibling[index] else " " * len(trunk)]
        if index in hidden and len(hidden) > 1:
            if index == hidden[0]:
                yield "", call, len(hidden)
        elif call.depth > _DEEPEST_INDENT:
            yield "".join(trunks[1:_DEEPEST_INDENT]) + f"[{call.depth:,}] " + tail * call.tail, call, 0
        elif call.tail:
            yield "".join(trunks[1 : call.depth]) + tail, call, 0
        else:
            own = (branch if has_sibling[index] else last_branch) if call.depth > 1 else ""
            yield "".join(trunks[1 : call.depth - 1]) + own, call, 0


def _descends(calls: Sequence[TracedCall], index: int) -> bool:
    return not calls[index].returned and calls[index].depth == calls[index - 1].depth + 1
