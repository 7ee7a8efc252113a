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
from callframe.rules.shared.frame_sizes import from_frame_pointer
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.slots import later_read
from callframe.wording import counted

REMEDY = "make the frame large enough for all that it holds, and keep each offset below its size"


def stored_above(saved: str | None, offset: int, address: int) -> Problem:
    deed = f"{saved} is saved" if saved else "this store lands"
    marks = [Mark("cause", address, f"this is CFA{offset:+}, which belongs to the caller")]
    return Problem(
        saved or f"CFA{offset:+}", f"{deed} above the frame, over the caller's data", REMEDY, marks
    )


def risen(sp: str, distance: int, address: int) -> Problem:
    marks = [Mark("cause", address, "a signal or a call would now overwrite the caller's data")]
    message = f"{sp} rises {counted(distance, 'byte')} past its value at entry"
    return Problem(sp, message, f"lower {sp} to make a frame, and raise it only by as much", marks)


def _check(case: Case) -> Iterator[Outcome]:
    if case.facts.contract != "function" or case.is_runtime_routine:
        return
    saves = saves_above(case.facts, case.convention)
    stores = _stores_above(case) if case.is_exercise and case.facts.author != "compiler" else saves
    if stores and case.owes() and not _is_declared(case):
        end = _end_of_arguments(case)
        for store in (each for each in stores if each.place[1] + each.size > end):
            problem = stored_above(
                case.name(store.register) if store in saves else None, store.place[1], store.address
            )
            if _runs_on_from_an_argument(case, store, end):
                reason = "it saves a register over its last argument and beyond, where more of them may lie"
                yield Doubt(store.address, "private-convention", reason)
            else:
                yield from_frame_pointer(case, problem)
    for block, call in case.calls:
        for offset, size in () if call.tail else call.callee.summary.saves_above:
            place = (call.sp[0], call.sp[1] + offset)
            if read := later_read(block, call, place, size):
                yield _by_callee(case, call, place, read)
    yield from _rises(case)


def _runs_on_from_an_argument(case: Case, store: Access, end: int) -> bool:
    """A vector is wider than a slot, and a function need not read all its arguments."""
    reuses = case.abi.shadow_space < end and store.register not in case.cpu.general
    return (
        reuses
        and not case.is_exercise
        and any(
            each.place[1] < end <= each.place[1] + case.abi.word
            for each in _stores_above(case)
            if each.register not in case.cpu.general
        )
    )


def _stores_above(case: Case) -> list[Access]:
    stores = (each for each in case.facts.events(Access) if each.action == "write" and not each.indexed)
    return [each for each in stores if each.place[0] is case.facts.cfa and each.place[1] >= 0]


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


def _is_argument(case: Case, read: Access) -> bool:
    """A slot that is read is one, unless it holds a save, or in an exercise, anything that was put there."""
    earlier = (
        (each for each in _stores_above(case) if each.address < read.address) if case.is_exercise else ()
    )
    return not must_be_restored(read.value) and all(each.place != read.place for each in earlier)


def _end_of_arguments(case: Case) -> int:
    """A function owns its stack arguments. With no prototype, those are what it reads or removes."""
    facts, signature = case.facts, case.prototype
    reads = (
        each.place[1] + each.size
        for each in facts.events(Access)
        if each.action == "read" and each.place[0] is facts.cfa and _is_argument(case, each)
    )
    stated = [signature.stack_size] if signature else []
    seen = () if signature and not signature.variadic else reads
    ends = (*stated, *seen, *(each.pops or 0 for _, each in case.exits))
    return round_up(max((case.abi.shadow_space, *ends)), case.abi.word)


def _rises(case: Case) -> Iterator[Problem]:
    facts, at_entry = case.facts, -case.abi.return_address_size
    for block, move in facts.located(Move):
        if (
            move.after[1] <= at_entry
            or move.after[0] is not facts.cfa
            or not (case.is_exercise or block in facts.leading_to_exits)
        ):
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
            yield risen(case.abi.stack_pointer, move.after[1] - at_entry, move.address)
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
