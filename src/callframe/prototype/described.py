"""The functions that DWARF describes, by symbol."""

from callframe.load.program import Program
from callframe.prototype.certainty import Found


class Described:
    def __init__(self, program: Program, *, pointees: bool) -> None:
        self._program = program

    def find(self, symbol: str) -> Found | None:
        return None

    def contradicts(self, found: Found) -> bool:
        return False
