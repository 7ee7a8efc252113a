"""Registers and memory at one point of a function."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from callframe.analysis.domain.values import Place, Value

Cell = tuple[Value, int]
"""What was stored, and its size."""


class Comparison(NamedTuple):
    left: Value
    right: Value
    size: int


@dataclass(slots=True)
class State:
    """Never changed once it has been handed to a block or an event."""

    registers: list[Value]
    cells: dict[int, Cell]
    """By `base.key + offset`. Most slots that hold nothing of interest are left out."""
    relations: dict[Comparison, int]
    """What earlier branches have shown. Shared between states, so it is replaced rather than changed."""
    comparison: Comparison | None = None
    """What the condition flags hold."""
    compared: tuple[Value, int, Value] | None = None
    """The address, size and value of memory outside the stack that was just compared."""
    holding: int = 0
    """A bit for each condition that the flags are known to meet, on a CPU that has guards."""

    def copy(self) -> State:
        return State(
            self.registers.copy(),
            self.cells.copy(),
            self.relations,
            self.comparison,
            self.compared,
            self.holding,
        )

    def stored_at(self, place: Place) -> Value:
        cell = self.cells.get(place[0].key + place[1])
        return cell[0] if cell else None
