"""A callee in sight changes a register, and its caller reads it: a result, or a value that was destroyed?"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

from callframe.analysis.domain.facts import Block, Call, Exit, Summary
from callframe.analysis.domain.values import CLOBBERED, Value, kind_of
from callframe.analysis.solve.outlined import is_outlined
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.losses import AT_ENTRY, Loss, is_set_in_vain, values_held
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem
from callframe.rules.shared.register_use import is_read, may_take, next_read, takes, treatments
from callframe.rules.shared.witness import branches

Reading = Literal["result", "destroyed", "unsure"]

_MOST_FORGOTTEN = 2
"""A helper that changes more preserved registers than this has a convention of its own."""


def reading(case: Case, loss: Loss) -> Reading:
    # Instructions list a vector register by its first lane.
    loss = loss._replace(register=case.cpu.number(case.name(loss.register)))
    call, register, convention = loss.call, loss.register, case.convention
    is_pair = register in case.cpu.pair_results and case.code.has_rust
    is_result_register = register in convention.results or is_pair
    held = values_held(case, loss)
    if not held or (is_result_register and held.keys() == {AT_ENTRY} and not case.course):
        return "result"
    if convention.link != NONE and call.callee.entry and case.is_private(call.callee):
        callee = case.analysis.facts(call.callee.entry)
        if is_outlined(callee, convention, case.code):
            return "result"
        # On these CPUs, compilers pass nothing in a preserved register.
        authors = {callee.author, case.facts.author}
        if register in convention.preserved and authors == {"compiler"}:
            return "destroyed"
        if register in convention.preserved and "person" not in authors and may_take(case, call, register):
            return "unsure"
    if may_take(case, call, register):
        # A course lets a callee use up its arguments. Elsewhere, one may move a pointer on for its caller.
        used_up = case.course and treatments(case, call, register) == {"stepped"}
        return "destroyed" if used_up else "result"
    is_preserved = register in convention.preserved
    if not (register in case.cpu.general or is_result_register or is_preserved):
        return "result"  # Vector code passes its results between helpers in any register.
    treated = treatments(case, call, register)
    is_worked_out = "computed" in treated
    if is_preserved and register not in case.cpu.general and _takes_vectors_privately(case, call):
        return "destroyed" if treated == {"scratch"} and is_set_in_vain(case, loss) else "result"
    if is_set_in_vain(case, loss):
        may_be_argument = is_result_register and (
            register in convention.arguments or not convention.arguments
        )
        if may_be_argument and treated != {"by-product"} and case.grants("ignored-argument"):
            return "result"
        return "unsure" if is_worked_out and _is_read_before(case, loss) else "destroyed"
    if is_result_register or (is_worked_out and not is_preserved):
        return "result"
    reader = call_at(loss.path[-1], loss.address)
    if any(_has_private_convention(case, each, register) for each in (call, reader) if each) or _divides(
        case, call
    ):
        return "result"
    if register not in case.cpu.general and _has_many_vector_operands(case, call):
        return "unsure"
    unsaved = set(convention.preserved).intersection(case.cpu.general).difference(call.callee.summary.kept)
    is_done_with = held.keys() == {AT_ENTRY} and (takes(case, case.facts.entry, register) or not case.owes())
    return "unsure" if is_worked_out or is_done_with or len(unsaved) > _MOST_FORGOTTEN else "destroyed"


def _has_many_vector_operands(case: Case, call: Call) -> bool:
    return case.facts.author == "person" and len(vectors_read(case, call.callee.summary)) > _MOST_FORGOTTEN


def vectors_read(case: Case, summary: Summary) -> set[int]:
    """Each by its first lane."""
    return {case.cpu.number(case.name(each)) for each in summary.reads}.difference(case.cpu.general)


def _is_read_before(case: Case, loss: Loss) -> bool:
    """On another path, the function does something with the value that it brings to the call."""
    held = values_held(case, loss).items()
    return any(each != AT_ENTRY and is_read(case, block, each, loss.register) for each, block in held)


def _divides(case: Case, call: Call) -> bool:
    """It does all that the contract of a runtime's routine with four results says, and has lost its name."""
    summary = call.callee.summary
    changed = {case.name(each) for each in case.cpu.general if each not in summary.kept}
    known = case.abi.helpers.values() if case.abi.system == "windows" and summary.pops else ()
    return not summary.calls_out and any(
        (set(each.changes), each.pops) == (changed, summary.pops) for each in known
    )


def undoes_a_step(case: Case, loss: Loss) -> bool:
    """A routine of the same file moves a pointer on, and the first thing done with it is to move it back."""
    callee, reader = loss.call.callee, case.code.instructions[loss.address]
    if (
        case.facts.author != "person"
        or case.is_exercise
        or not callee.summary.seen
        or loss.register in callee.summary.loses
    ):
        return False
    steps = [
        each
        for each in reader.effects
        if (each.op, each.target, each.left, each.right) == (Op.ADD, loss.register, loss.register, NONE)
    ]
    return (
        any(each.constant < -1 for each in steps)
        and not reader.sets_flags
        and may_take(case, loss.call, loss.register)
    )


def is_remainder(case: Case, loss: Loss) -> bool:
    """A nameless routine takes an operand in the register, and returns there what a runtime's division does.

    Only the path on which it gives up leaves the register to others.
    """
    call, name = loss.call, case.name(loss.register)
    if (
        call.callee.name
        or not case.is_private(call.callee)
        or not any(name in each.results for each in case.abi.helpers.values())
    ):
        return False
    exits = case.analysis.facts(call.callee.entry or 0).events(Exit) if call.callee.entry else ()
    returns = [each.state.registers[loss.register] for each in exits if each.kind == "return"]
    return any(each is not CLOBBERED for each in returns) and may_take(case, call, loss.register)


def _has_private_convention(case: Case, call: Call, register: int) -> bool:
    """The callee takes an input in a register of this kind that carries none, so results may be there too."""
    convention = case.convention
    unusual = {*case.cpu.general, *call.callee.summary.reads} - {*convention.arguments, *convention.untouched}
    if register in convention.preserved:
        unusual.intersection_update(convention.preserved)
    first_lanes = (each for each in unusual - {convention.link} if case.cpu.number(case.name(each)) == each)
    if any(may_take(case, call, each) for each in first_lanes):
        return True
    return register not in convention.preserved and _takes_vectors_privately(case, call)


def _takes_vectors_privately(case: Case, call: Call) -> bool:
    """A hand-written callee has operands in vector registers that carry no arguments, or changes many."""
    convention, cpu = case.convention, case.cpu
    if case.facts.author != "person" or case.course:
        return False
    preserved = {cpu.number(case.name(each)) for each in convention.preserved}.difference(cpu.general)
    read = vectors_read(case, call.callee.summary)
    if (
        read.difference(convention.arguments)
        or len(preserved.difference(call.callee.summary.kept)) > _MOST_FORGOTTEN
    ):
        return True
    return any(may_take(case, call, each) for each in sorted(preserved))


def suspect_reads(case: Case, registers: Iterable[int]) -> Iterator[tuple[Loss, Reading]]:
    """The reads of these registers after a callee in sight has changed them, but for those of results."""
    wanted = {case.cpu.number(case.name(each)): set[Block]() for each in registers} if case.calls else {}
    for block, call in case.calls:
        summary = call.callee.summary
        if call.tail or call.inlined or not (summary.seen or (case.course and call.callee.entry is not None)):
            continue
        for register in [
            each for each, value in summary.outputs if each in wanted and not _is_pc(case, each, value)
        ]:
            if _may_hold_a_value(case, call, register) and (
                found := next_read(case, block, register, wanted[register])
            ):
                loss = Loss(call, register, *found)
                if (how := reading(case, loss)) != "result":
                    yield loss, how


def _is_pc(case: Case, register: int, value: Value) -> bool:
    """Where calls push their link, code learns its own address from a helper, in any register."""
    is_meant = case.convention.link == NONE or register not in case.convention.preserved
    return is_meant and kind_of(value) == "return-address"


def _may_hold_a_value(case: Case, call: Call, register: int) -> bool:
    """A quick test, which spares most calls a closer look."""
    value = call.state.registers[register]
    if case.course or register in case.convention.preserved:
        return True
    return (
        value is not CLOBBERED
        and value != case.convention.entry[register]
        and register not in call.callee.summary.reads
    )


def marks_of(case: Case, loss: Loss) -> list[Mark]:
    name, callee = case.name(loss.register), case.callee_name(loss.call)
    definitions = values_held(case, loss).keys() - {AT_ENTRY}
    setter, seen = min(definitions, default=None), loss.call.callee.summary.seen
    return loss_marks(name, callee, setter, loss.call.address, branches(loss.path), loss.address, sure=seen)


def loss_marks(
    name: str, callee: str, setter: int | None, call: int, path: Iterable[Mark], use: int, *, sure: bool
) -> list[Mark]:
    marks = [] if setter is None else [Mark("context", setter, f"sets {name}")]
    marks.append(Mark("cause", call, f"{callee} {'changes' if sure else 'may change'} {name}"))
    return [*marks, *path, Mark("exposure", use, f"uses {name}")]


def doubt_about(case: Case, loss: Loss) -> Doubt:
    name, callee = case.name(loss.register), case.callee_name(loss.call)
    reason = f"{callee} replaces this function's value in {name}, which may or may not be meant as a result"
    return Doubt(loss.call.address, "private-convention", reason)


def destroyed_by_helpers(case: Case, registers: Iterable[int]) -> Iterator[Outcome]:
    """For callee-saved: a value that the function keeps in a preserved register does not survive a helper."""
    for loss, how in suspect_reads(case, registers):
        name, callee = case.name(loss.register), case.callee_name(loss.call)
        message = f"{name} is used after the call to {callee}, which changes it and does not put it back"
        remedy = f"save and restore {name} in {callee}, or keep the value in another register"
        yield (
            doubt_about(case, loss)
            if how == "unsure"
            else Problem(name, message, remedy, marks_of(case, loss))
        )
