"""How a run ended, as an outcome and in words."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.machine import bad_address
from callframe.machine.call.first_call import FirstCall
from callframe.machine.guest import memory
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import (
    BadAccess,
    Exited,
    Fault,
    Misaligned,
    NoCaller,
    Returned,
    RunStop,
    RuntimeExhausted,
    Unsupported,
    Violation,
)
from callframe.machine.limits import size_text
from callframe.machine.model import Outcome, Overflow, Value
from callframe.toolchain.rewrite.undefined import not_defined

_NULL_AREA = 0x10000


class Ending(NamedTuple):
    outcome: Outcome
    message: str
    value: Value = None
    overflow: Overflow | None = None


def describe(guest: Guest, stop: RunStop, first_call: FirstCall, call: str) -> Ending:
    """Raises CallframeError where the fault is not the program's."""
    ending = _ending(guest, stop, first_call, call)
    if ending.outcome in ("fault", "stack-overflow", "step-limit") and _is_false_start(guest, stop):
        start, _, cure = guest.notes.pop("start").partition("; ")
        what = ending.message.partition("; ")[0]
        return ending._replace(message=f"main never ran: the program {start}, and then {what}; {cure}")
    return ending


def _is_false_start(guest: Guest, stop: RunStop) -> bool:
    """What lies above main is a function, and no start-up code that goes on to main."""
    start, frames = guest.plan.start, guest.calls.frames
    ran = (each.address for frame in frames for segment in frame.seen for each in segment.instructions)
    if (
        start.passed_over is None
        or any(made.callee.address == start.passed_over for made in frames[0].calls_made())
        or start.passed_over in ran
    ):
        return False
    return isinstance(stop, NoCaller) or any(
        placed.start + target == start.address
        for placed in guest.image.placed
        if placed.executable
        for _, target in guest.code.decoder_of(placed).direct_calls()
    )


def _ending(guest: Guest, stop: RunStop, first_call: FirstCall, call: str) -> Ending:
    if isinstance(stop, Returned):
        result = first_call.result()
        return Ending(
            "returned", f"{call} = {result.text}" if result else f"{call} returned", result and result.value
        )
    if isinstance(stop, Exited):
        return Ending("exited", f"the program {stop.how or f'exited with status {stop.status}'}", stop.status)
    if isinstance(stop, Violation):
        return Ending("violation", stop.finding.message)
    if isinstance(stop, NoCaller):
        _refuse_low_memory(guest, f"{stop.message}, and so goes to 0x0")
        return Ending("fault", f"{stop.message}; end the program with the exit system call")
    if isinstance(stop, Misaligned):
        return Ending("fault", "; ".join([stop.message, *bad_address.explain_misaligned(guest, stop)]))
    if isinstance(stop, Fault):
        return Ending("fault", stop.message)
    if isinstance(stop, Unsupported):
        raise _refusal(guest, stop.message)
    if isinstance(stop, BadAccess):
        return _bad_access(guest, stop)
    if isinstance(stop, RuntimeExhausted):
        return Ending(
            "step-limit", "the runtime has done as much work for it as it may; --max-steps raises the limit"
        )
    if guest.place.spins:
        return Ending("step-limit", "the program never ends: this instruction jumps to itself")
    limit = guest.plan.limits.steps
    return Ending(
        "step-limit", f"still running at the limit of {limit:,} instructions; --max-steps raises it"
    )


def _refuse_low_memory(guest: Guest, what: str) -> None:
    """With every rule off, the simulator's own behaviour is asked for."""
    simulator = guest.image.simulator
    if simulator and simulator.code_at_zero and not guest.plan.rules:
        reason = f"{simulator.title} keeps the code there and goes on, but here it lies elsewhere"
        raise _refusal(guest, f"cannot run it: {what}; {reason}")


def _refusal(guest: Guest, message: str) -> CallframeError:
    step = guest.code.step(guest.place.address)
    if step.line is None:
        message = f"at {step.address:#x} in {guest.calls.top.function.name}: {message}"
    return CallframeError(message, step.file, step.line)


def _bad_access(guest: Guest, access: BadAccess) -> Ending:
    image, stack, address = guest.image, guest.stack, access.address
    name = guest.calls.top.function.name
    symbol = image.imports.get(address - address % memory.UNDEFINED_SPACING)
    if symbol and address < memory.STUBS:
        used = "called" if access.action == "jumps to" else "used"
        labels = [named.symbol.name for same in image.symbols.values() for named in same]
        if symbol not in labels and (message := not_defined(symbol, labels)).endswith("?"):
            raise _refusal(guest, message)
        raise _refusal(
            guest,
            f"'{image.plain_name(symbol)}' is {used}, but no input defines it and the runtime does not "
            "have it; add the file that defines it, and declare it global there",
        )
    if access.action != "jumps to" and _is_overflow(guest, address):
        return _overflow(guest, access)
    origin = bad_address.explain(guest, access)
    if address < _NULL_AREA:
        is_null = address == 0 or (address < memory.PAGE and not origin)
        what = "a null pointer" if is_null else "which is not mapped"
        if image.simulator and image.simulator.code_at_zero:
            _refuse_low_memory(guest, f"{name} {access.action} {address:#x}")
            what += f"; {image.simulator.title} would go on, as it keeps the code there"
    elif guest.memory.region_at(address):
        what = "which is not code" if access.action == "jumps to" else "which is read-only"
    elif 0 <= address - stack.end < memory.CALLER_AREA:
        what = "which is above the top of the stack"
    else:
        what = "which is not mapped"
    return Ending("fault", "; ".join([f"{name} {access.action} {address:#x}, {what}", *origin]))


def _is_overflow(guest: Guest, address: int) -> bool:
    """The access is under the stack and in a frame, and so no stray pointer's."""
    stack, sp, top = guest.stack, guest.cpu.sp, guest.calls.top
    near_sp = sp - memory.PAGE <= address or top.function.helper
    if not (near_sp and _NULL_AREA < address < stack.low):
        return False
    return address >= stack.guard or (_NULL_AREA <= sp < stack.low and stack.origin == stack.top)


def _overflow(guest: Guest, access: BadAccess) -> Ending:
    stack, address = guest.stack, access.address
    frames = [frame for frame in guest.calls.frames if not frame.function.helper]
    name = guest.calls.top.function.name
    [(busiest, count)] = Counter(frame.function for frame in frames).most_common(1)
    cycle: tuple[str, ...] = ()
    per_level = None
    if count > 1:
        own = [index for index, frame in enumerate(frames) if frame.function is busiest]
        cycle = tuple(frame.function.name for frame in frames[own[-2] : own[-1]])
        per_level = round((frames[own[0]].cfa - frames[own[-1]].cfa) / (count - 1))
    skipped = address < stack.guard
    touch, size = f"{access.action} {address:#x}", size_text(stack.size)
    if skipped:
        message = (
            f"{name} jumps over the guard page and {touch}, {stack.guard - address:,} bytes below it, "
            f"where a real process may have other data; the stack has {size}"
        )
    else:
        message = f"{name} {touch}, in the guard page below the stack of {size}"
    return Ending(
        "stack-overflow",
        "; ".join([message, *bad_address.explain_recursion(guest)]),
        None,
        Overflow(address, stack.guard, skipped, len(frames), cycle, per_level),
    )
