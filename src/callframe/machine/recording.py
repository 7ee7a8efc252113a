"""A run that can be played both ways. Every value has a history, so any moment can be shown at once."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from callframe.frame.model import SlotKind
from callframe.load.value_types import ValueType

Style = Literal["word", "code", "real", "text"]
History = tuple[list[int], list[str]]
"""The moments at which something was written, and its text from each of them on."""


class SlotRow(NamedTuple):
    """A slot of a frame."""

    offset: int
    """From the CFA."""
    size: int
    kind: SlotKind
    label: str
    style: Style
    unit: int
    """The size of each number in it."""
    red_zone: bool = False
    type: int = 0
    """Where it is shown by the type of its variable and not by `style`, a number for that type."""
    given: bool = False
    """The caller has filled it."""


class Listed(NamedTuple):
    """An instruction."""

    address: int
    text: str
    function: str
    file: str | None
    line: int | None


class RecordedCall(NamedTuple):
    parent: int
    """-1 for the first call."""
    function: str
    title: str
    cfa: int
    layout: int
    depth: int
    first: int
    """Its first moment."""
    replaces: str | None
    """The function whose frame it took over by a tail call."""
    later: tuple[tuple[int, int], ...] = ()
    """Where it allocates at run time, the moments from which it has other layouts, each with that layout."""

    def layout_at(self, moment: int) -> int:
        return next((layout for first, layout in reversed(self.later) if first <= moment), self.layout)


class RecordedMoment(NamedTuple):
    """Just before an instruction runs; or, last of all, the end."""

    instruction: int
    call: int
    sp: int


class SlotValue(NamedTuple):
    row: SlotRow
    address: int
    text: str
    """Empty until this call, or one that it made, has written it."""
    fresh: bool


@dataclass(frozen=True)
class Recording:
    start: int
    """How many instructions ran before the first moment."""
    top: int
    """The address from which the stack in use is counted."""
    stack_pointer: str
    frame_pointer: str
    registers: Sequence[str]
    preserved: Sequence[str]
    used: Sequence[str]
    """The registers that the program's own instructions read or write."""
    code: Sequence[Listed]
    sources: Mapping[str, Sequence[str]]
    compiled: Sequence[str]
    """The sources whose lines are not instructions."""
    calls: Sequence[RecordedCall]
    layouts: Sequence[Sequence[SlotRow]]
    moments: Sequence[RecordedMoment]
    histories: Mapping[str, History]
    """By register; by `cell_key`; `lost`, the registers lost to calls; `event`; `output`, piecewise.

    `stream` has the number of the stream for each piece of `output`.
    """
    complete: bool
    """It reaches the end of the run."""
    guard: tuple[int, int] | None = None
    """The start and end of the guard page, above which the stack ends. None if the program has its own."""
    code_lines: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The lines of each source that have instructions, whether those ran or not."""
    types: Mapping[int, ValueType] = field(default_factory=dict)
    """By `SlotRow.type`."""

    def value(self, key: str, moment: int) -> tuple[int, str]:
        """The text at that moment, and the moment since which it stands: -1 if it was never written."""
        moments, texts = self.histories.get(key, ([], []))
        index = bisect_right(moments, moment) - 1
        return (moments[index], texts[index]) if index >= 0 else (-1, "")

    def output(self, moment: int) -> str:
        moments, texts = self.histories.get("output", ([], []))
        return "".join(texts[: bisect_right(moments, moment)])

    def depth(self, moment: int) -> int:
        return self.calls[self.moments[moment].call].depth

    def frames(self, moment: int) -> Iterator[tuple[RecordedCall, list[SlotValue]]]:
        """Innermost first, each with its cells from high addresses to low."""
        index, floor = self.moments[moment].call, self.moments[moment].sp
        innermost = True
        while index >= 0:
            call, cells = self.calls[index], []
            for row in self.layouts[call.layout_at(moment)]:
                address = call.cfa + row.offset
                since, text = self.value(cell_key(address, row), moment)
                written = since >= call.first or row.given
                if (row.kind == "padding" or not innermost) and address < floor < address + row.size:
                    # Only the upper part is the call's own just now.
                    part = row._replace(offset=floor - call.cfa, size=address + row.size - floor)
                    cells.append(SlotValue(part, floor, "", False))
                elif address + row.size > floor or (innermost and row.red_zone and written):
                    cells.append(
                        SlotValue(row, address, text if written else "", written and since == moment > 0)
                    )
            yield call, cells
            index, floor, innermost = call.parent, call.cfa, False


def cell_key(address: int, row: SlotRow) -> str:
    return f"{address}:{row.size}:{row.style}{row.unit}" + (f":{row.type}" if row.type else "")
