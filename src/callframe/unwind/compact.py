"""Apple's compact unwind entries: one word that describes a function's body, and not its two ends."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from callframe.unwind.lsda import read_landing_pads
from callframe.unwind.memory import Cursor, FileMemory, corrupt
from callframe.unwind.model import LandingPad, Location, Row

Frame = tuple[Location, Mapping[str, Location]]
"""The CFA and the saves."""


class CompactFormat(NamedTuple):
    """One CPU's encodings."""

    dwarf_mode: int
    at_entry: Frame
    decode: Callable[[int, int, Cursor], Frame | None]
    """From the mode, the 24 bits below it and the function's code. None for a mode that there is not."""


def mode_of(encoding: int) -> int:
    """0 where the function has no unwind information."""
    return encoding >> 24 & 0xF


@dataclass(eq=False, slots=True)
class CompactEntry:
    start: int
    end: int
    encoding: int
    lsda: int | None
    _memory: FileMemory
    _form: CompactFormat
    parent: int | None = None
    format: Literal["compact"] = "compact"
    holds: Literal["in-body"] = "in-body"
    prologue_end: None = None
    system_frame: bool = False

    @property
    def refers_to_dwarf(self) -> bool:
        return mode_of(self.encoding) == self._form.dwarf_mode

    def rows(self) -> Sequence[Row]:
        if self.refers_to_dwarf:
            raise corrupt("a compact unwind entry refers to an FDE that is missing")
        code = self._memory.cursor(self.start, "a function")
        frame = self._form.decode(mode_of(self.encoding), self.encoding & 0xFFFFFF, code)
        if frame is None:
            raise corrupt(f"the compact unwind encoding {self.encoding:#010x} has no meaning")
        if self.parent is not None or frame == self._form.at_entry or self.end == self.start + 1:
            return [Row(self.start, *frame, signed=None)]
        # That a function starts here is all that the entry says of its prologue.
        return [Row(self.start, *self._form.at_entry, signed=None), Row(self.start + 1, *frame, signed=None)]

    def landing_pads(self) -> Sequence[LandingPad]:
        if self.lsda is None:
            return ()
        return read_landing_pads(
            self._memory.cursor(self.lsda, "an exception table"), self.start, self.end, 8
        )

    def funclets(self) -> Sequence[int]:
        return ()
