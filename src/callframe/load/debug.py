"""A program's debug information, read only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.program import SourceLine, Variable
from callframe.unwind.memory import Memory

if TYPE_CHECKING:
    from callframe.load.lines import LineSequence, LineTable
    from callframe.load.variables import VariableTable


def unreadable(what: str, reason: str, path: str | None = None) -> CallframeError:
    advice = "rebuild the file, or do without it by 'objcopy --strip-debug'"
    return CallframeError(f"cannot read {what}, on which results depend: {reason}; {advice}", path)


class Dwarf:
    def __init__(
        self,
        read_section: Callable[[str], bytes],
        abi: Abi,
        memory: Memory,
        other_lines: Iterable[LineSequence] = (),
    ) -> None:
        self._other_lines = other_lines
        self.abi = abi
        self.memory = memory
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

    @cached_property
    def _lines(self) -> LineTable:
        from callframe.load.lines import LineTable, dwarf_sequences

        return LineTable(chain(dwarf_sequences(self.section_if_readable), self._other_lines), self.memory)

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
