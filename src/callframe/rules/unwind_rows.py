"""For unwind-info: holds one row of an unwind table against one state."""

from __future__ import annotations

from typing import NamedTuple

from callframe.analysis.state import State
from callframe.analysis.values import DEAD, RETURN_ADDRESS, SPAN, Value
from callframe.arch.effects import NONE
from callframe.rules.case import Case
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


class RowChecker:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._cfa = (case.facts.cfa, 0)
        self._numbers = {name: lanes[0] for name, lanes in case.cpu.lanes.items()}
        convention = case.convention
        self.watched = [
            (name, self._numbers[name], convention.entry[self._numbers[name]])
            for name, _ in case.abi.preserved
        ]
        self.watched.append((unwind.RETURN_ADDRESS, convention.link, RETURN_ADDRESS))

    def _address(self, location: Location, state: State) -> Value:
        if location.register is None:
            return self._cfa[0], location.offset
        value = (
            state.registers[self._numbers[location.register]] if location.register in self._numbers else None
        )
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
            elif content is DEAD and number != NONE and registers[number] == initial:
                continue  # It has been restored, and the row was not withdrawn.
            slot = next(
                (key for key, (value, _) in state.cells.items() if value == initial and abs(key) < SPAN // 2),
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
            value = state.registers[self._numbers[name]] if name in self._numbers and name else None
            if isinstance(value, tuple) and value[0] is self._cfa[0]:
                return Mismatch(CFA, stated, -value[1], name)
        return Mismatch(CFA, stated, None)
