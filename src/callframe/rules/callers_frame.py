"""callers-frame: a function keeps its saves and its stack pointer out of its caller's frame."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi.rounding import round_up
from callframe.analysis.domain.facts import Access, Call, Move
from callframe.analysis.domain.values import (
    RETURN_ADDRESS,
    Place,
    must_be_restored,
)
from callframe.analysis.solve.promises import saves_above
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.slots import later_read
from callframe.wording import counted

REMEDY = "make the frame large enough for every save, and keep each offset below its size"


def saved_above(register: str) -> str:
    return f"{register} is saved above the frame, over the caller's data"


def _check(case: Case) -> Iterator[Outcome]:
    if case.facts.contract != "function" or case.is_runtime_routine:
        return
    if (saves := saves_above(case.facts, case.convention)) and case.owes() and not _is_declared(case):
        end = _end_of_arguments(case)
        for save in (each for each in saves if each.place[1] + each.size > end):
            name = case.name(save.register)
            marks = [
                Mark("cause", save.address, f"this is CFA{save.place[1]:+}, which belongs to the caller")
            ]
            yield Problem(name, saved_above(name), REMEDY, marks)
    for block, call in case.calls:
        for offset, size in () if call.tail else call.callee.summary.saves_above:
            place = (call.sp[0], call.sp[1] + offset)
            if read := later_read(block, call, place, size):
                yield _by_callee(case, call, place, read)
    yield from _rises(case)


def _is_declared(case: Case) -> bool:
    """Then argument-access knows where the arguments end."""
    return case.prototype is not None and not case.prototype.variadic


def _by_callee(case: Case, call: Call, place: Place, read: Access) -> Problem:
    callee, slot = case.callee_name(call), case.slot(place, call.sp)
    marks = [
        Mark("cause", call.address, f"saves a register at {slot}"),
        Mark("exposure", read.address, "reads it afterwards"),
    ]
    return Problem(
        callee, f"{callee} saves a register above its own frame, over data of this function", REMEDY, marks
    )


def _end_of_arguments(case: Case) -> int:
    """A function owns its stack arguments. With no prototype, those are what it reads or removes."""
    facts, signature = case.facts, case.prototype
    reads = (
        each.place[1] + each.size
        for each in facts.events(Access)
        if each.action == "read" and each.place[0] is facts.cfa and not must_be_restored(each.value)
    )
    stated = [signature.stack_size] if signature else []
    seen = () if signature and not signature.variadic else reads
    ends = (*stated, *seen, *(each.pops or 0 for _, each in case.exits))
    return round_up(max((case.abi.shadow_space, *ends)), case.abi.word)


def _rises(case: Case) -> Iterator[Problem]:
    facts, at_entry = case.facts, -case.abi.return_address_size
    for block, move in facts.located(Move):
        if move.after[1] <= at_entry or move.after[0] is not facts.cfa or block not in facts.leading_to_exits:
            continue
        # `vfork` and its like hold their return address in a register for a while.
        keeps_link = not at_entry or any(
            each.action == "read" and each.value == RETURN_ADDRESS
            for each in facts.events(Access)
            if each.address <= move.address
        )
        if (
            move.after[1] > (_end_of_arguments(case) if keeps_link else at_entry)
            and not case.analysis.summary(facts.entry).irregular
        ):
            sp = case.abi.stack_pointer
            message = f"{sp} rises {counted(move.after[1] - at_entry, 'byte')} past its value at entry"
            remedy = f"lower {sp} to make a frame, and raise it only by as much"
            yield Problem(
                sp,
                message,
                remedy,
                [Mark("cause", move.address, "a signal or a call would now overwrite the caller's data")],
            )
            return


RULE = Rule(
    name="callers-frame",
    summary="A register is saved in the caller's frame, or sp rises into it.",
    explanation="""\
Above the stack pointer at entry, a function owns only its stack arguments and its shadow space. A save up
there is restored all the same, so the function itself works, and one of its caller's variables changes.

The usual causes are a frame that did not grow when a save was added, and a prologue and an epilogue whose
signs are swapped. With no prototype, the stack arguments are those that the function reads.""",
    abi="lp64d",
    wrong="""\
twice:
    addi sp, sp, -16
    sd s0, 16(sp)
    add s0, a0, a0
    mv a0, s0
    ld s0, 16(sp)
    addi sp, sp, 16
    ret""",
    right="""\
twice:
    addi sp, sp, -16
    sd s0, 8(sp)
    add s0, a0, a0
    mv a0, s0
    ld s0, 8(sp)
    addi sp, sp, 16
    ret""",
    check=_check,
    needs_sound_return=True,
)
