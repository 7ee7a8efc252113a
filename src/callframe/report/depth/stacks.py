"""The table of stacks, as the text and the page share it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callframe.report.shared.names import readable_name
from callframe.stack_use.model import DepthReport, StackDepth
from callframe.wording import counted

_KINDS = {"main": "main", "thread": "thread", "interrupt": "interrupts"}
_MOST_SHARES = 3


class StackRow(NamedTuple):
    stack: str
    size: str
    bound: str
    need: str
    margin: str
    verdict: str
    largest: str


HEADINGS = StackRow("stack", "size", "bound", "need", "margin", "", "shrink first")


def knows_stacks(report: DepthReport) -> bool:
    """Otherwise the table would only repeat the entries."""
    return any(each.kind != "entry" for each in report.stacks)


def stack_name(stack: StackDepth) -> str:
    name = readable_name(stack.need.name)
    if stack.kind == "interrupt" and stack.size_from not in (None, "budget"):
        name = readable_name(stack.size_from or name)
    return f"{_KINDS[stack.kind]} ({name})" if stack.kind in _KINDS else name


def stack_row(stack: StackDepth) -> StackRow:
    need, margin, (function, share) = stack.need, stack.margin, stack.largest
    is_sure = need.bound == "at-most"
    return StackRow(
        stack_name(stack),
        "?" if stack.size is None else f"{stack.size:,}",
        need.bound,
        f"{need.bytes:,}",
        "" if margin is None else f"{margin:,}" if is_sure else f"<={margin:,}",
        (need.verdict or ("short" if margin is not None and margin < 0 else "")).replace("-", " "),
        f"{readable_name(function)} {share:,}" if share else "",
    )


def stack_remarks(report: DepthReport) -> Iterator[str]:
    """Where the sizes come from that no call states, and what there is to gain."""
    for each in report.stacks:
        if each.kind == "main" and each.size is not None and each.size_from != "budget":
            yield f"the size of the main stack is from {each.size_from}, and is no budget"
        if saving := each.need.priorities_save:
            yield (
                f"any handler is taken to interrupt any other; their priorities under [interrupts] could "
                f"save {readable_name(each.need.name)} up to {counted(saving, 'byte')}"
            )
    guessing = [each for each in report.stacks if each.need.guessed and each.need.bound == "at-most"]
    if guessing:
        guessing.sort(key=lambda each: -each.need.guessed)
        shares = [f"{counted(each.need.guessed, 'byte')} to {stack_name(each)}" for each in guessing]
        rest = f", and less to {len(shares) - _MOST_SHARES:,} more" * (len(shares) > _MOST_SHARES)
        yield (
            f"guessed targets of calls add {', '.join(shares[:_MOST_SHARES])}{rest}; "
            "[indirect] can state the real ones"
        )
    spare = [each for each in report.stacks if each.kind == "task" and each.need.bound == "at-most"]
    most = max(spare, key=lambda each: each.margin or 0, default=None)
    if most is not None and (most.margin or 0) > 0 and len(spare) > 1:
        yield f"of the tasks, {stack_name(most)} can give back the most: {counted(most.margin or 0, 'byte')}"
