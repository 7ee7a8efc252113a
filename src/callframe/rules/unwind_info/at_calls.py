"""For unwind-info: holds an exception index, which claims to be right only there, against each call."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Move
from callframe.errors import CallframeError
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.unwind_info.rows import CFA, Mismatch, RowChecker
from callframe.rules.unwind_info.wording import disagreement, unreadable
from callframe.unwind.model import RETURN_ADDRESS


def wrong_at_calls(case: Case) -> Iterator[Problem]:
    program, checker = case.code.program, RowChecker(case)
    for _, call in case.calls:
        entry = program.exception_entry_at(call.address)
        if entry is None or call.tail or call.inlined or call.callee.helper:
            continue
        try:
            rows = entry.rows()
        except CallframeError as error:
            yield unreadable(case, error)
            return
        # An unwinder comes up from the callee, which has not kept the link register.
        state = call.state.copy()
        state.registers[case.convention.link] = None
        if rows and (mismatch := checker.mismatch(rows[0], state)):
            marks = [Mark("exposure", call.address, "an exception from here is unwound wrongly")]
            moves = [each.address for each in case.facts.events(Move) if each.after == call.sp]
            if mismatch.subject == CFA and moves:
                marks.insert(0, Mark("cause", moves[0], "the last change to sp"))
            else:
                marks = [marks[0]._replace(role="cause")]
            yield Problem(mismatch.subject, disagreement(mismatch), _remedy(case, mismatch), marks)
            return


def _remedy(case: Case, mismatch: Mismatch) -> str:
    subject, stated, actual, register = mismatch
    if subject != CFA:
        name = case.abi.link_register if subject == RETURN_ADDRESS else subject
        return (
            f"name {name} in the `.save` or `.vsave` for the instruction that pushes it, in the code's order"
        )
    if actual is None or stated is None or register != stated.register:
        return "keep a frame pointer, and say where it points with `.setfp`"
    if register != case.abi.stack_pointer:
        return f"`.setfp` and the directives before it should put the CFA at {register}{actual:+}"
    return f"`.save`, `.vsave` and `.pad` should add up to {actual} bytes at every call, not {stated.offset}"
