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
        """Uncompressed and relocated; empty if it is missing or broken."""
        if name not in self._sections:
            try:
                self._sections[name] = self._read_section(name)
            except CallframeError:
                self._sections[name] = b""
        return self._sections[name]

    @cached_property
    def _lines(self) -> LineTable:
        from callframe.load.lines import LineTable, dwarf_sequences

        return LineTable(chain(dwarf_sequences(self.section), self._other_lines), self.memory)

    @cached_property
    def _variables(self) -> VariableTable | None:
        if not self.section(".debug_info"):
            return None
        from callframe.load.dwarf import read_info
        from callframe.load.variables import VariableTable

        info = read_info(self)
        return VariableTable(info, self.abi) if info else None

    def line_at(self, address: int) -> SourceLine | None:
        return self._lines.line_at(address)

    def variables(self, function: int) -> Sequence[Variable]:
        return self._variables.variables(function) if self._variables else ()
