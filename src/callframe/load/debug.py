"""A program's unwind tables, and its debug information, which is read only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.image import memory_of
from callframe.load.program import Program, Section, SourceLine, Symbol, Variable
from callframe.unwind.leftovers import without_leftovers
from callframe.unwind.memory import Cursor
from callframe.unwind.model import UnwindEntry

if TYPE_CHECKING:
    from elftools.dwarf.dwarfinfo import DWARFInfo

    from callframe.load.lines import LineSequence, LineTable
    from callframe.load.variables import VariableTable

_ONLY_FOR_LINES = (".debug_line", ".debug_aranges")
_EH_FRAME = (".eh_frame", ".eh_fram")
"""A PE image with no string table cuts section names to eight characters."""


def unreadable(what: str, reason: str, path: str | None = None) -> CallframeError:
    advice = "rebuild the file, or do without it by 'objcopy --strip-debug'"
    return CallframeError(f"cannot read {what}, on which results depend: {reason}; {advice}", path)


class Dwarf:
    def __init__(
        self,
        read_section: Callable[[str], bytes],
        abi: Abi,
        placed: Sequence[Section],
        other_lines: Iterable[LineSequence] = (),
    ) -> None:
        self._other_lines = other_lines
        self.symbols: Sequence[Symbol] = ()
        """Of a linked file. They tell the lines of code at address 0 from those of dropped code."""
        self.abi = abi
        self.memory = memory_of(placed)
        self._placed = placed
        self._read_section = read_section
        self._sections: dict[str, bytes] = {}

    def section(self, name: str) -> bytes:
        """Uncompressed and relocated; empty if it is missing. Raises CallframeError if it cannot be read."""
        if name not in self._sections:
            try:
                self._sections[name] = self._read_section(name)
            except CallframeError as error:
                raise unreadable(name, error.message) from None
        return self._sections[name]

    def section_if_readable(self, name: str) -> bytes:
        """For lines and the names of variables, on which no verdict rests."""
        try:
            return self.section(name)
        except CallframeError:
            return b""

    def unwind_entries(
        self, found: Iterable[UnwindEntry] = (), symbols: Sequence[Symbol] = ()
    ) -> list[UnwindEntry]:
        """`found`, then .eh_frame, then .debug_frame: of two entries for one function, the first is kept.

        `symbols` tell the entry of code at address 0 from those that a linker has left there.
        """
        tables = [
            (Cursor(section.data, ".eh_frame", base=section.address), False)
            for section in self._placed
            if section.name.partition("$")[0] in _EH_FRAME
        ]
        if debug_frame := self.section(".debug_frame"):
            tables.append((Cursor(debug_frame, ".debug_frame"), True))
        entries = {entry.start: entry for entry in found}
        for table, is_debug in tables:
            from callframe.unwind.dwarf import read_frames

            frames = read_frames(table, self.memory, self.abi, debug_frame=is_debug)
            named = ((each.address, each.size) for each in symbols if each.kind != "object")
            for entry in without_leftovers(frames, named):
                entries.setdefault(entry.start, entry)
        return sorted(entries.values(), key=attrgetter("start"))

    @cached_property
    def _lines(self) -> LineTable:
        from callframe.load.lines import LineTable, dwarf_sequences

        sequences = chain(dwarf_sequences(self.section_if_readable), self._other_lines)
        return LineTable(sequences, self.memory, self.symbols)

    @cached_property
    def _variables(self) -> VariableTable | None:
        if not self.section_if_readable(".debug_info"):
            return None
        from callframe.load.dwarf import read_info
        from callframe.load.variables import VariableTable

        info = read_info(self.section_if_readable, self.abi)
        return VariableTable(info, self.abi) if info else None

    def line_at(self, address: int) -> SourceLine | None:
        return self._lines.line_at(address)

    def variables(self, function: int) -> Sequence[Variable]:
        return self._variables.variables(function) if self._variables else ()


def dwarf_of(program: Program) -> Dwarf | None:
    debug = program.debug
    # A program built from text wraps its debug information, to give the lines of that text.
    while debug is not None and not isinstance(debug, Dwarf):
        debug = getattr(debug, "debug", None)
    return debug


def dwarf_info(program: Program) -> DWARFInfo | None:
    """None if the file has no DWARF. Its addresses are the program's own.

    A section that cannot be unpacked raises CallframeError. On corrupt DWARF, pyelftools raises errors of any
    type while the result is read.
    """
    from callframe.load.dwarf import read_info

    debug = dwarf_of(program)
    if debug is None:
        return None
    section, lenient = debug.section, debug.section_if_readable
    return read_info(lambda name: (lenient if name in _ONLY_FOR_LINES else section)(name), debug.abi)
