"""For unwind-info: holds one row of an unwind table against one state."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from callframe.analysis.domain.state import Cell, State
from callframe.analysis.domain.values import CLOBBERED_SLOT, HALF_SPAN, RETURN_ADDRESS, Value
from callframe.arch.effects import NONE
from callframe.rules.shared.case import Case
from callframe.unwind import model as unwind
from callframe.unwind.model import Location, Row

CFA = "CFA"


class Mismatch(NamedTuple):
    subject: str
    """CFA, the return address or a register."""
    stated: Location | None
    actual: int | None
    """For the CFA, its distance from `register`; otherwise the slot, counted from the CFA."""
    register: str | None = None
    """For the CFA, the register that `actual` counts from."""


class _Expected(NamedTuple):
    """The saves of a row as pickers and what they should pick, so that a state is quickly seen to fit."""

    unsaved: Callable[[Any], object]
    """Picks out the registers that the row leaves in place."""
    initial: object
    saved: Callable[[Any], object]
    """Picks out the cells that it names."""
    cells: object


def _picker(wanted: Mapping[int, object]) -> tuple[Callable[[Any], object], object]:
    pick: Callable[[Any], object] = itemgetter(*wanted) if wanted else lambda _: None
    return pick, pick(wanted)


class RowChecker:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._cfa = (case.facts.cfa, 0)
        self._lanes = case.cpu.lanes
        self._expected: dict[int, _Expected | None] = {}
        """By the identity of a row's saves, which the program keeps alive."""
        convention = case.convention
        self.watched = [
            (name, self._lanes[name][0], convention.entry[self._lanes[name][0]])
            for name, _ in case.abi.preserved
        ]
        self.watched.append((unwind.RETURN_ADDRESS, convention.link, RETURN_ADDRESS))

    def _register(self, name: str | None, state: State) -> Value:
        lanes = self._lanes.get(name or "")
        return state.registers[lanes[0]] if lanes else None

    def _address(self, location: Location, state: State) -> Value:
        if location.register is None:
            return self._cfa[0], location.offset
        value = self._register(location.register, state)
        return (value[0], value[1] + location.offset) if isinstance(value, tuple) else None

    def _content(self, location: Location, state: State) -> Value:
        address = self._address(location, state)
        if location.kind == "value" or not isinstance(address, tuple):
            return address
        value = state.cells.get(address[0].key + address[1], (None,))[0]
        return (
            (value[0], value[1] + location.addend) if location.addend and isinstance(value, tuple) else value
        )

    def mismatch(self, row: Row, state: State) -> Mismatch | None:
        """Nearly every row has the usual form and is right, which takes no search to see."""
        (kind, register, offset, _, _), saved = row.cfa, row.saved
        registers, lanes = state.registers, self._lanes.get(register or "")
        if lanes and kind == "value" and registers[lanes[0]] == (self._cfa[0], -offset):
            if id(saved) not in self._expected:
                self._expected[id(saved)] = self._expect(saved)
            if expected := self._expected[id(saved)]:
                unsaved, initial, slots, cells = expected
                try:
                    if unsaved(registers) == initial and slots(state.cells) == cells:
                        return None
                except KeyError:
                    pass
        return self._first_mismatch(row, state)

    def _expect(self, saved: Mapping[str, Location]) -> _Expected | None:
        """None unless every register is in place or in a slot at a fixed distance from the CFA."""
        unsaved: dict[int, Value] = {}
        slots: dict[int, Cell] = {}
        cpu = self._case.cpu
        for name, number, initial in self.watched:
            location = saved.get(name)
            if location is None or (number != NONE and location == Location("value", cpu.names[number])):
                unsaved[number] = initial
            elif location.kind == "at" and location.register is None and location.offset not in slots:
                slots[location.offset] = (initial, cpu.word if number == NONE else cpu.widths[number])
            else:
                return None
        return _Expected(*_picker(unsaved), *_picker(slots))

    def _first_mismatch(self, row: Row, state: State) -> Mismatch | None:
        cfa, saved = row.cfa, row.saved
        if saved[unwind.RETURN_ADDRESS].kind == "undefined" or (cfa.kind == "opaque" and cfa.addend is None):
            return None
        if self._content(cfa, state) != self._cfa:
            return self._wrong_cfa(cfa, state)
        registers = state.registers
        for name, number, initial in self.watched:
            location = saved.get(name)
            if location is None:
                if registers[number] == initial:
                    continue
            elif (
                location.kind in ("undefined", "opaque")
                or (content := self._content(location, state)) == initial
            ):
                continue
            elif content is CLOBBERED_SLOT and number != NONE and registers[number] == initial:
                continue  # It has been restored, and the row was not withdrawn.
            slot = next(
                (key for key, (value, _) in state.cells.items() if value == initial and abs(key) < HALF_SPAN),
                None,
            )
            # A value that is nowhere at all is for other rules to report, if it is ever missed.
            if slot is not None or (location is not None and number != NONE and registers[number] == initial):
                return Mismatch(name, location, slot)
        return None

    def _wrong_cfa(self, stated: Location, state: State) -> Mismatch:
        abi = self._case.abi
        for name in (
            stated.register if stated.kind == "value" else None,
            abi.stack_pointer,
            abi.frame_pointer,
        ):
            value = self._register(name, state)
            if isinstance(value, tuple) and value[0] is self._cfa[0]:
                return Mismatch(CFA, stated, -value[1], name)
        return Mismatch(CFA, stated, None)
