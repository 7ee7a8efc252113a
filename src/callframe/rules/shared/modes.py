"""A mode of the CPU that is left on where control passes to other code. Two rules report one each."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.values import MODE_ON
from callframe.arch.effects import NONE
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.witness import Where, branches, origin


def left_on(case: Case, flag: int, claim: str, label: str, remedy: str) -> Iterator[Problem]:
    if flag == NONE:
        return
    places = [
        (block, call.address, f"the call to {case.callee_name(call)}")
        for block, call in case.calls
        if call.state.registers[flag] is MODE_ON
        and (call.callee.summary.calls_out or case.code.is_exported(call.callee.entry or 0))
    ]
    places += [
        (block, each.address, "this return")
        for block, each in case.exits
        if each.state.registers[flag] is MODE_ON and each.kind != "interrupt" and case.owes()
    ]
    for block, address, where in places:
        found = origin(case.facts, block, Where(flag), lambda value: value is MODE_ON, address)
        marks = [Mark("cause", found.address, label), *branches(found.path)] if found else []
        marks.append(Mark("exposure" if found else "cause", address, "it is still so here"))
        yield Problem(case.name(flag), f"{claim} at {where}", remedy, marks)
