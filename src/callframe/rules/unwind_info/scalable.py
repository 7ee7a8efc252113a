"""For unwind-info: at each call, the rules that count in lengths of a vector hold for every length."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Access, Call
from callframe.analysis.domain.values import RETURN_ADDRESS, Value
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Problem
from callframe.unwind import model as unwind
from callframe.unwind.model import Location, Row

_Distance = tuple[int, int]
"""From the CFA, in bytes and in eighths of a vector's length."""


def wrong_scalable_rows(case: Case) -> Iterator[Problem]:
    if case.cpu.longest_vector is None or all(call.sp[0] is case.facts.cfa for _, call in case.calls):
        return
    for _, call in case.calls:
        row = None if call.tail else case.code.row_at(call.address)
        if row and (noun := _wrong_rule(case, call, row)):
            yield Problem(
                "scalable",
                f"the unwind table does not find {noun} in this frame of scalable size",
                "correct the expression in its `.cfi_escape`, or give the CFA by the frame pointer",
                [Mark("cause", call.address, "an unwinder here would go astray")],
            )
            return


def _distance(case: Case, place: Value) -> _Distance | None:
    offset = parts = 0
    while isinstance(place, tuple):
        base, offset = place[0], offset + place[1]
        if base is case.facts.cfa:
            return offset, parts
        if base.kind != "alloca" or base.unit is None or base.unit.address or base.unit.kind != "symbol":
            break
        place, parts = base.parent, parts - base.factor
    return None


def _stated(case: Case, call: Call, location: Location) -> _Distance | None:
    start: _Distance | None = (0, 0)
    if location.register is not None:
        lanes = case.cpu.lanes.get(location.register)
        start = _distance(case, call.state.registers[lanes[0]]) if lanes else None
    parts = location.scaled[1] if location.scaled else 0
    return start and (start[0] + location.offset, start[1] + parts)


def _wrong_rule(case: Case, call: Call, row: Row) -> str | None:
    """Other rows are for `RowChecker`, which skips all of one whose CFA is scalable."""
    if row.cfa.scaled and row.cfa.scaled[0] == "value" and _stated(case, call, row.cfa) not in (None, (0, 0)):
        return "the CFA"
    owed: dict[str, Value] = {
        name: case.convention.entry[case.cpu.number(name)] for name, _ in case.abi.preserved
    }
    for name, initial in (owed | {unwind.RETURN_ADDRESS: RETURN_ADDRESS}).items():
        location = row.saved.get(name)
        if location is None or not (location.scaled or (row.cfa.scaled and location.kind == "at")):
            continue
        saves = (
            each for each in case.facts.events(Access) if each.action == "write" and each.value == initial
        )
        slots, stated = {_distance(case, each.place) for each in saves}, _stated(case, call, location)
        if stated and slots and slots.isdisjoint((None, stated)):
            return "the return address" if initial == RETURN_ADDRESS else f"the caller's {name}"
    return None
