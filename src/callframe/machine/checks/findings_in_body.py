"""Findings about calls, and about the instructions between them."""

from __future__ import annotations

from collections.abc import Iterable

from callframe.abi.model import VectorCount
from callframe.arch.details import CALLS_ONLY, Marker
from callframe.findings import Severity
from callframe.machine.checks.findings import register_text, violation
from callframe.machine.guest.calls import Activation, ExposedSlot, LostValue
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.history import has_pushed
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.memory import PAGE
from callframe.machine.guest.processor import is_marker
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation
from callframe.rules import (
    below_stack,
    callers_frame,
    control_flow,
    direction_flag,
    frame_overrun,
    landing_pad,
    mmx_state,
    red_zone,
    reserved_register,
    shadow_space,
    stack_alignment,
    stack_probe,
    stale_register,
    unset_register,
    variadic_call,
)
from callframe.rules.shared.clobbered_slots import slot_marks
from callframe.rules.shared.helper_results import loss_marks
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.probing import page_skipped
from callframe.wording import counted


def _latest(writers: Iterable[tuple[int, Decoded]]) -> int | None:
    """The address of the one with the last step."""
    last = max(writers, default=None, key=lambda pair: pair[0])
    return last[1].address if last else None


def stale(guest: Guest, use: Decoded, loss: LostValue) -> Violation:
    name, caller, made = loss.name, loss.owner, loss.made
    callee, bit = made.callee.name, guest.cpu.bit[name]
    setter = _latest(pair for pair in caller.writers(bit) if pair[0] < made.step)
    before, now = register_text(guest, name, made.before), register_text(guest, name, loss.registers)
    values = (
        f"it was {before} and is now {now}" if before != now else f"it is still {now}, but only by chance"
    )
    marks = loss_marks(name, callee, setter, made.instruction.address, (), use.address, sure=not made.opaque)
    problem = stale_register.used_after_call(name, callee, marks)
    if setter is None and (result := _meant_as_result(guest, use, loss)):
        remedy = f"if {callee} leaves its result in {name}, return it in {result} instead, and read it there"
        problem = problem._replace(remedy=remedy)
    elif use.flow == "call" and name in guest.abi.integer_arguments[:1] and has_pushed(caller):
        problem = problem._replace(
            remedy=f"set {name} for this call: the first argument goes there, and not on the stack"
        )
    return violation(guest, stale_register.RULE, problem, values)


def _meant_as_result(guest: Guest, use: Decoded, loss: LostValue) -> str | None:
    """The right register, where the caller had nothing in this one to keep and the callee filled it."""
    cpu, abi, caller, made = guest.cpu, guest.abi, loss.owner, loss.made
    bit, frames = cpu.bit[loss.name], guest.calls.frames
    results = (abi.float_results or cpu.float_results) if loss.name in cpu.floats else abi.integer_results
    if not (made.callee.is_assembly and made.changed & bit) or is_marker(
        cpu.value_in(loss.registers, loss.name)
    ):
        return None
    if bit & caller.function.convention.arguments:
        outer = frames[: frames.index(caller)] if caller in frames else frames
        if guest.plan.start.arguments is not None or any(each.written & bit for each in outer):
            return None
    # One that is updated, or combined with the real result, is the caller's own sum or counter.
    is_own = use.writes & bit or use.reads & cpu.mask(results[:1])
    return None if is_own or loss.name in results else results[0]


def _moves(guest: Guest, frame: Activation) -> list[tuple[int, Decoded]]:
    return [pair for pair in frame.writers(guest.cpu.bit[guest.abi.stack_pointer]) if pair[1].flow == "next"]


def _first_misaligned(guest: Guest, alignment: int) -> int:
    """The index of the outermost frame in the unbroken row of misaligned ones on top."""
    frames = guest.calls.frames
    index = len(frames)
    while index > 1 and frames[index - 1].cfa % alignment:
        index -= 1
    return index


def _at_call(
    guest: Guest,
    call: Decoded,
    frame: Activation,
    caller: Activation,
    severity: Severity,
    need: Mark | None,
    needed: int = 0,
) -> Violation:
    sp, alignment = guest.abi.stack_pointer, max(guest.abi.call_alignment, needed)
    off = frame.cfa % alignment
    marks = stack_alignment.off_marks(sp, _latest(_moves(guest, caller)), call.address, off)
    problem = stack_alignment.at_call(
        sp, frame.function.name, alignment, off, [*marks, need] if need else marks
    )
    return violation(
        guest, stack_alignment.RULE, problem._replace(severity=severity), f"it is {frame.cfa:#x}"
    )


def _inherited(guest: Guest, needy: Decoded, alignment: int, off: int) -> Violation | None:
    """Where the stack was off by just this much on entry, an earlier call is to blame."""
    frames, index = guest.calls.frames, _first_misaligned(guest, alignment)
    if index == len(frames) or frames[-1].cfa % alignment != off or (call := frames[index].call) is None:
        return None
    need = stack_alignment.reliance_mark(needy.address, frames[-1].function.name)
    return _at_call(guest, call, frames[index], frames[index - 1], "error", need, alignment)


def misaligned_call(guest: Guest, call: Decoded, frame: Activation, severity: Severity) -> Violation:
    alignment = guest.abi.call_alignment
    inherited = _inherited(guest, call, alignment, frame.cfa % alignment) if severity == "error" else None
    return inherited or _at_call(guest, call, frame, guest.calls.top, severity, None)


def misaligned_access(guest: Guest, access: Decoded, address: int) -> Violation:
    off = address % access.alignment
    if inherited := _inherited(guest, access, access.alignment, off):
        return inherited
    move = _latest(_moves(guest, guest.calls.top))
    marks = stack_alignment.off_marks(guest.abi.stack_pointer, move, access.address, off)
    problem = stack_alignment.at_access(access.alignment, off, marks)
    return violation(guest, stack_alignment.RULE, problem, f"it is {address:#x}")


def misaligned_base(guest: Guest, access: Decoded, sp: int) -> Violation:
    name, alignment = guest.abi.stack_pointer, guest.abi.base_alignment
    if inherited := _inherited(guest, access, alignment, sp % alignment):
        return inherited
    move = _latest(_moves(guest, guest.calls.top))
    marks = stack_alignment.off_marks(name, move, access.address, sp % alignment)
    problem = stack_alignment.as_base(name, alignment, sp % alignment, marks)
    return violation(guest, stack_alignment.RULE, problem, f"it is {sp:#x}")


def misaligned_body(guest: Guest, move: Decoded, after: int) -> Violation:
    problem = stack_alignment.in_body(guest.abi.stack_pointer, guest.abi.call_alignment, move.address)
    return violation(guest, stack_alignment.RULE, problem, f"it becomes {after:#x}")


def below(guest: Guest, access: Decoded, address: int, distance: int) -> Violation:
    problem = below_stack.too_low(guest.abi, access.address, distance)
    return violation(guest, below_stack.RULE, problem, f"it is at {address:#x}")


def destroyed(guest: Guest, load: Decoded, address: int, kept: ExposedSlot) -> Violation:
    assert kept.call is not None
    slot = f"{guest.abi.stack_pointer}{kept.height:+}"
    values = f"it now holds {int.from_bytes(guest.memory.peek(address, kept.size), 'little'):#x}"
    if kept.callee is None:
        problem = red_zone.landed_on(slot, kept.store.address, kept.call.address, load.address)
        return violation(guest, red_zone.RULE, problem, values)
    callee = kept.callee.name
    marks = slot_marks(kept.store.address, kept.call.address, (), load.address)
    if kept.height < 0:
        return violation(guest, below_stack.RULE, below_stack.across_call(slot, callee, marks), values)
    saved = kept.store.access.register if kept.store.access else None
    if saved in guest.calls.top.function.convention.widths:
        return no_shadow(guest, kept.call, kept.callee, saved, values)
    return violation(guest, shadow_space.RULE, shadow_space.live_data(slot, callee, marks), values)


def no_shadow(
    guest: Guest, call: Decoded, callee: GuestFunction, saved: str | None, values: str
) -> Violation:
    return violation(
        guest, shadow_space.RULE, shadow_space.not_reserved(call.address, callee.name, saved), values
    )


def unprobed(guest: Guest, address: int) -> Violation:
    access, committed, moves = guest.cpu.pc, guest.stack.committed, _moves(guest, guest.calls.top)
    large = (each.address for _, each in moves if each.sp and (each.sp.base or each.sp.offset <= -PAGE))
    cause = next(large, _latest(moves) or access)
    problem = page_skipped(guest.abi, committed - address, cause, access, stack_probe.REMEDY)
    values = f"{address:#x} is touched, and the guard page ends at {committed - PAGE:#x}"
    return violation(guest, stack_probe.RULE, problem, values)


def mode_left_on(guest: Guest, setter: Decoded, leaving: Decoded, callee: GuestFunction | None) -> Violation:
    rule = mmx_state if setter.mode == "mmx" else direction_flag
    name = callee.name if callee else None
    return violation(
        guest, rule.RULE, rule.WORDING.problem(rule.RULE.name, setter.address, (), leaving.address, name)
    )


def reserved(guest: Guest, instruction: Decoded) -> Violation:
    name = guest.cpu.names(instruction.writes & guest.cpu.mask(guest.abi.reserved))[0]
    problem = reserved_register.written(name, instruction.address)
    return violation(guest, reserved_register.RULE, problem, f"it holds {register_text(guest, name)}")


def stored_above(guest: Guest, store: Decoded, saved: str | None, address: int) -> Violation:
    problem = callers_frame.stored_above(saved, address - guest.calls.top.cfa, store.address)
    return violation(guest, callers_frame.RULE, problem, f"it is at {address:#x}")


def falls_into(guest: Guest, last: Decoded) -> Violation:
    name, following = guest.functions.around(last.address), guest.functions.at(last.end).name
    is_entry = len(guest.calls.frames) == 1 and guest.plan.start.arguments is None
    problem = control_flow.falls_into(name, following, last.address, is_entry=is_entry)
    return violation(guest, control_flow.RULE, problem)


def call_for_return(guest: Guest, call: Decoded) -> Violation:
    name = guest.calls.top.function.name
    message = f"`{call.mnemonic} {call.link}` is a call, so it does not return from {name}"
    marks = [Mark("cause", call.address, f"sets {call.link} as it jumps")]
    remedy = f"return with `{guest.cpu.return_instruction}`"
    return violation(guest, control_flow.RULE, Problem(name, message, remedy, marks))


def unset_for_service(guest: Guest, call: Decoded, register: str, message: str, remedy: str) -> Violation:
    marks = [Mark("cause", call.address, f"reads {register}")]
    return violation(guest, unset_register.RULE, Problem(register, message, remedy, marks))


def wrong_register(guest: Guest, frame: Activation, wanted: str, given: str, setter: Decoded) -> Violation:
    assert frame.call is not None
    problem = unset_register.wrong_register(
        frame.function.name, wanted, given, setter.address, frame.call.address
    )
    return violation(guest, unset_register.RULE, problem)


def overrun(guest: Guest, start: int, size: int, victim: str, room: int) -> Violation:
    message = frame_overrun.covers(guest.calls.top.function.name, size, victim)
    mark = Mark("cause", guest.place.address, "runs past the buffer")
    values = f"the buffer at {start:#x} has room for at most {room}"
    return violation(
        guest, frame_overrun.RULE, Problem(victim, message, frame_overrun.REMEDY, [mark]), values
    )


def no_pad(guest: Guest, jump: Decoded, target: int, unfit: Marker | None) -> Violation:
    is_function = jump.flow == "call" or target in guest.functions.starts
    name = guest.functions.at(target).name if is_function else None
    problem = landing_pad.missing(guest.cpu.model, name, jump.address, target, by_jump=unfit is CALLS_ONLY)
    if unfit in guest.code.at(target).details:
        problem = landing_pad.with_kind(problem, unfit)
    return violation(guest, landing_pad.RULE, problem)


def _is_count_set(guest: Guest) -> bool:
    """The caller has put something there itself, and no call has changed it since."""
    frames, bit = guest.calls.frames, guest.cpu.bit[guest.abi.integer_results[0]]
    caller = frames[-1].before_tail_call or frames[-2]
    own = caller.last_writer(bit)
    return own is not None and all(made.step <= own[0] for made in caller.calls_made() if made.changed & bit)


def vector_count(guest: Guest, where: VectorCount, given: int, needed: int) -> Violation:
    """It is an error where the C library would lose an argument by it."""
    call, callee = guest.place.address, guest.calls.top.function.name
    if given < needed and _is_count_set(guest):
        return violation(
            guest, variadic_call.RULE, variadic_call.count_too_small(where, call, callee, given, needed)
        )
    problem = variadic_call.count_not_set(where, call, callee)
    problem = problem._replace(severity="error" if given < needed else "warning")
    arguments = counted(needed, "argument")
    values = f"{where.register.upper()} is {given}, and this call has {arguments} in vector registers"
    return violation(guest, variadic_call.RULE, problem, values)
