"""shadow-space: a Microsoft x64 caller sets 32 bytes aside for its callee."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callframe.analysis.domain.facts import Call
from callframe.analysis.domain.values import RETURN_ADDRESS, entry_register, must_be_restored
from callframe.rules.shared.case import Case
from callframe.rules.shared.clobbered_slots import spoiled_slots
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule

_REMEDY = "reserve 32 bytes at the bottom of the frame, below all saved registers and locals"


def not_reserved(call: int, callee: str, saved: str | None) -> Problem:
    """What lies in its place is that saved register, or else the return address."""
    victim = f"the saved {saved}" if saved else "the return address"
    message = f"the call to {callee} has no shadow space of its own: {victim} lies in those 32 bytes"
    mark = Mark("cause", call, "may overwrite the 32 bytes above the stack pointer")
    return Problem("missing", message, _REMEDY, [mark])


def live_data(slot: str, callee: str, marks: Sequence[Mark]) -> Problem:
    message = f"data at {slot} lies in the shadow space of the call to {callee}"
    return Problem("live data", message, _REMEDY, marks)


def _is_at_risk(call: Call, height: int, size: int) -> bool:
    summary = call.callee.summary
    if not -size < height < call.callee.abi.shadow_space:
        return False
    if not summary.seen or summary.reach_by_convention:
        return True
    return any(offset < height + size and height < offset + length for offset, length in summary.overwrites)


def _check(case: Case) -> Iterator[Outcome]:
    calls = [call for _, call in case.calls if call.callee.abi.shadow_space and not call.tail]
    missing = False
    for call in calls:
        floor = call.sp[0].key + call.sp[1]
        victims = [
            value
            for key, (value, size) in sorted(call.state.cells.items())
            if must_be_restored(value) and _is_at_risk(call, key - floor, size)
        ]
        if RETURN_ADDRESS in victims or (victims and call.returns):
            saved = None if RETURN_ADDRESS in victims else case.name(entry_register(victims[0]))
            missing = True
            yield not_reserved(call.address, case.callee_name(call), saved)
    for spoiled in spoiled_slots(case) if calls and not missing else ():
        if spoiled.height >= 0:
            slot, callee = case.slot(spoiled.place, spoiled.call.sp), case.callee_name(spoiled.call)
            yield live_data(slot, callee, spoiled.marks)


RULE = Rule(
    name="shadow-space",
    summary="A Microsoft x64 call has no shadow space, or live data lies in it.",
    explanation="""\
On Microsoft x64 the 32 bytes just above sp at a call belong to the callee, even if it takes no arguments.
It may store anything there. Optimised callees often do not, so the fault tends to appear with a debug
build or a new version of a library.""",
    abi="win64",
    wrong="""\
notify:
    sub rsp, 8
    call flush
    add rsp, 8
    ret""",
    right="""\
notify:
    sub rsp, 40
    call flush
    add rsp, 40
    ret""",
    check=_check,
    rests_on_callees=True,
)
