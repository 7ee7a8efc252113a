"""A mode of the CPU that is left on where control passes to other code. Two rules report one each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callframe.analysis.domain.facts import Block
from callframe.analysis.domain.values import MODE_ON
from callframe.arch.effects import NONE
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.witness import Where, branches, origin


class ModeWording(NamedTuple):
    claim: str
    label: str
    """Of the instruction that switches the mode on."""
    remedy: str

    def problem(
        self, subject: str, setter: int | None, path: Sequence[Mark], address: int, callee: str | None
    ) -> Problem:
        """It is still on at `address`, which calls `callee` or else returns."""
        marks = [] if setter is None else [Mark("cause", setter, self.label), *path]
        marks.append(Mark("exposure" if marks else "cause", address, "it is still so here"))
        where = "this return" if callee is None else f"the call to {callee}"
        return Problem(subject, f"{self.claim} at {where}", self.remedy, marks)


def left_on(case: Case, flag: int, wording: ModeWording) -> Iterator[Problem]:
    if flag == NONE:
        return
    places: list[tuple[Block, int, str | None]] = [
        (block, call.address, case.callee_name(call))
        for block, call in case.calls
        if call.state.registers[flag] is MODE_ON
        and (call.callee.summary.calls_out or case.code.is_exported(call.callee.entry or 0))
    ]
    places += [
        (block, each.address, None)
        for block, each in case.exits
        if each.state.registers[flag] is MODE_ON and each.kind != "interrupt" and case.owes()
    ]
    for block, address, callee in places:
        found = origin(case.facts, block, Where(flag), lambda value: value is MODE_ON, address)
        setter, path = (found.address, list(branches(found.path))) if found else (None, [])
        yield wording.problem(case.name(flag), setter, path, address, callee)
