"""Findings about arguments and results, floating-point state, and what a context switch carries."""

from __future__ import annotations

from callframe.abi.signature import Placement
from callframe.arch.details import FloatStack
from callframe.machine.checks.findings import register_text, violation
from callframe.machine.guest.calls import Activation, ControlChange, ResultAddress
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import NEW_STACK, Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation
from callframe.rules import (
    context_switch,
    entry_mode,
    float_control,
    integer_extension,
    result_pointer,
    x87_stack,
)
from callframe.rules.shared.model import Mark, Problem

_MOST_SHOWN = 8


def control_left(guest: Guest, leaving: Decoded, unit: int, change: ControlChange) -> Violation:
    assert change.setter is not None and change.work is not None
    control = guest.cpu.model.float_controls[unit]
    marks = [
        Mark("cause", change.setter.address, "changes it"),
        Mark("context", change.work.address, "works with that"),
    ]
    if guest.image.is_code(leaving.address):
        marks.append(Mark("exposure", leaving.address, "the caller goes on with the change"))
    resets = all(each.action == "reset" for each in change.setter.control_moves)
    message = float_control.left_changed(control)
    problem = Problem(control.name, message, control.remedy, marks, "warning" if resets else None)
    values = f"its control bits were {change.entry:#x} and are now {guest.cpu.float_control(unit):#x}"
    return violation(guest, float_control.RULE, problem, values)


def _stack_marks(guest: Guest, place: Decoded, label: str) -> list[Mark]:
    ran = sorted(guest.calls.top.seen.items(), key=lambda pair: pair[1])
    steps = [
        Mark("context", each.address, "pushes" if detail.pushes > 0 else "pops")
        for segment, _ in ran
        for each in segment.instructions
        for detail in each.details
        if type(detail) is FloatStack and detail.pushes
    ]
    return [*steps[-_MOST_SHOWN:], Mark("cause", place.address, label)]


def stacked_at_call(guest: Guest, call: Decoded, callee: GuestFunction, count: int) -> Violation:
    message, marks = x87_stack.at_call(count, callee.name), _stack_marks(guest, call, "here")
    return violation(guest, x87_stack.RULE, Problem("call", message, x87_stack.REMEDY_AT_CALL, marks))


def stacked_at_return(guest: Guest, leaving: Decoded, count: int, due: int) -> Violation:
    remedy = x87_stack.REMEDY if count > due else x87_stack.REMEDY_FOR_RESULT
    marks = _stack_marks(guest, leaving, "leaves with that")
    return violation(guest, x87_stack.RULE, Problem("return", x87_stack.at_return(count, due), remedy, marks))


def no_result_pointer(guest: Guest, leaving: Decoded, due: ResultAddress) -> Violation:
    name, marks = due.register, [Mark("cause", leaving.address, "the caller may use it")]
    problem = Problem(name, result_pointer.not_returned(name), result_pointer.remedy_for(name), marks)
    values = f"the result is at {due.address:#x}, and {name} is {register_text(guest, name)}"
    return violation(guest, result_pointer.RULE, problem, values)


def not_extended(
    guest: Guest, passer: Decoded, name: str, placement: Placement, callee: GuestFunction | None
) -> Violation:
    marks = [Mark("cause", passer.address, "it is passed on as it came")]
    if writer := guest.calls.top.last_writer(guest.cpu.bit[name]):
        marks = [
            Mark("cause", writer[1].address, "leaves other upper bits"),
            Mark("exposure", passer.address, "they are relied on from here"),
        ]
    where = f"the call to {callee.name}" if callee else "this return"
    message = integer_extension.not_extended(name, placement, where)
    problem = Problem(name, message, integer_extension.remedy_for(placement), marks)
    return violation(guest, integer_extension.RULE, problem, f"it is {guest.cpu.get(name):#x}")


def wrong_mode(guest: Guest, transfer: Decoded, target: int, mode: int) -> Violation:
    image, modes = guest.image, guest.cpu.model.modes
    problem = entry_mode.mismatch(image.name_of(target), target, modes[image.mode_at(target)], modes[mode])
    marks = [Mark("context", transfer.address, "leads there"), *problem.marks]
    if transfer.flow == "return" or target not in image.symbols:
        marks = [Mark("cause", transfer.address, f"enters it as {modes[mode].name} code")]
        problem = problem._replace(remedy="keep the lowest bit of the address as it was given")
    return violation(guest, entry_mode.RULE, problem._replace(marks=marks), f"it is {target | mode:#x}")


def _switch_marks(guest: Guest, leaving: Decoded) -> list[Mark]:
    _, switch = guest.calls.top.last_writer(NEW_STACK) or (0, leaving)
    return [
        Mark("cause", switch.address, "switches stacks"),
        Mark("exposure", leaving.address, "the other context goes on from here"),
    ]


def not_carried(guest: Guest, leaving: Decoded, resumed: Activation, name: str) -> Violation:
    is_saved = bool(resumed.inputs & guest.cpu.bit[name])
    problem = context_switch.not_carried(name, _switch_marks(guest, leaving), is_saved=is_saved)
    values = f"it was {register_text(guest, name, resumed.entry)} and is now {register_text(guest, name)}"
    return violation(guest, context_switch.RULE, problem, values)


def controls_left_out(guest: Guest, leaving: Decoded, units: list[int]) -> Violation:
    names = [guest.cpu.model.float_controls[each].name for each in units]
    return violation(
        guest, context_switch.RULE, context_switch.left_out(names, _switch_marks(guest, leaving))
    )
