"""Findings about calls, and about the instructions between them."""

from __future__ import annotations

from callframe.findings import Severity
from callframe.machine.checks.findings import Mark, cause, context, exposure, register_text, violation
from callframe.machine.guest.calls import Activation, ExposedSlot, PastCall
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.memory import PAGE
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation
from callframe.wording import counted

_SHADOW_REMEDY = "reserve 32 bytes at the bottom of the frame, below all saved registers and locals"
_MODES = {
    "direction-flag": (
        "the direction flag is set",
        "sets the direction flag",
        "clear it with `cld` as soon as the backward copy is done",
    ),
    "mmx-state": (
        "the x87 registers are still in MMX use",
        "uses an MMX register",
        "run `emms` after the last MMX instruction",
    ),
}


def stale(guest: Guest, use: Decoded, name: str, caller: Activation, made: PastCall) -> Violation:
    callee, bit = made.callee.name, guest.cpu.bit[name]
    setter = max(
        (pair for pair in caller.writers(bit) if pair[0] < made.step), default=None, key=lambda pair: pair[0]
    )
    before, now = register_text(guest, name, made.before), register_text(guest, name)
    values = (
        f"it was {before} and is now {now}" if before != now else f"it is still {now}, but only by chance"
    )
    return violation(
        guest,
        "stale-register",
        name,
        f"{name} is used after the call to {callee}, which need not preserve it",
        values,
        "keep the value in a preserved register, "
        "or store it in the frame before the call and load it afterwards",
        context(setter[1], f"sets {name}") if setter else None,
        cause(made.instruction, f"{callee} {'may change' if made.opaque else 'changes'} {name}"),
        exposure(use, f"uses {name}"),
    )


def _last_move(guest: Guest, frame: Activation) -> Decoded | None:
    moves = frame.writers(guest.cpu.bit[guest.abi.stack_pointer])
    latest = max((pair for pair in moves if pair[1].flow == "next"), default=None, key=lambda pair: pair[0])
    return latest[1] if latest else None


def _last_change(guest: Guest, frame: Activation) -> Mark | None:
    move = _last_move(guest, frame)
    return context(move, f"the last change to {guest.abi.stack_pointer}") if move else None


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
) -> Violation:
    sp, alignment = guest.abi.stack_pointer, max(guest.abi.call_alignment, 16 if need else 0)
    off = counted(frame.cfa % alignment, "byte")
    return violation(
        guest,
        "stack-alignment",
        f"call, off by {frame.cfa % alignment}",
        f"{sp} must be a multiple of {alignment} at the call to {frame.function.name}, but is {off} past one",
        f"it is {frame.cfa:#x}",
        f"make the frame {off} larger",
        _last_change(guest, caller),
        cause(call, f"off by {off} here"),
        need,
        severity=severity,
    )


def _inherited(guest: Guest, needy: Decoded, alignment: int, off: int) -> Violation | None:
    """Where the stack was off by just this much on entry, an earlier call is to blame."""
    frames, index = guest.calls.frames, _first_misaligned(guest, alignment)
    if index == len(frames) or frames[-1].cfa % alignment != off or (call := frames[index].call) is None:
        return None
    need = exposure(needy, f"{frames[-1].function.name} relies on the alignment here")
    return _at_call(guest, call, frames[index], frames[index - 1], "error", need)


def misaligned_call(guest: Guest, call: Decoded, frame: Activation, severity: Severity) -> Violation:
    alignment = guest.abi.call_alignment
    inherited = _inherited(guest, call, alignment, frame.cfa % alignment) if severity == "error" else None
    return inherited or _at_call(guest, call, frame, guest.calls.top, severity, None)


def misaligned_access(guest: Guest, access: Decoded, address: int) -> Violation:
    off = counted(address % access.alignment, "byte")
    return _inherited(guest, access, access.alignment, address % access.alignment) or violation(
        guest,
        "stack-alignment",
        "vector access",
        f"this instruction needs an address that is a multiple of {access.alignment}, "
        f"and is given one {off} past it",
        f"it is {address:#x}",
        "move the slot or resize the frame, or use the unaligned form of the instruction",
        _last_change(guest, guest.calls.top),
        cause(access, f"off by {off} here"),
    )


def misaligned_body(guest: Guest, move: Decoded, after: int) -> Violation:
    sp, alignment = guest.abi.stack_pointer, guest.abi.call_alignment
    return violation(
        guest,
        "stack-alignment",
        "body",
        f"{sp} should stay a multiple of {alignment} between calls too",
        f"it becomes {after:#x}",
        f"move {sp} in steps of {alignment}: a signal handler or an unwinder can run at any instruction",
        cause(move, f"leaves {sp} misaligned"),
        severity="warning",
    )


def below(guest: Guest, access: Decoded, address: int, distance: int) -> Violation:
    abi = guest.abi
    limit = f"beyond the {abi.red_zone}-byte red zone" if abi.red_zone else f"and {abi.name} has no red zone"
    return violation(
        guest,
        "below-stack",
        "below",
        f"data lies {counted(distance, 'byte')} below {abi.stack_pointer}, {limit}",
        f"it is at {address:#x}",
        f"lower {abi.stack_pointer} before storing there, and raise it only after the last read",
        cause(access, "a signal or interrupt may overwrite this slot"),
    )


def destroyed(guest: Guest, load: Decoded, address: int, kept: ExposedSlot) -> Violation:
    assert kept.call is not None and kept.callee is not None
    slot, callee = f"{guest.abi.stack_pointer}{kept.height:+}", kept.callee.name
    values = f"it now holds {int.from_bytes(guest.memory.peek(address, kept.size), 'little'):#x}"
    marks = (
        context(kept.store, "stores it"),
        cause(kept.call, "may overwrite it"),
        exposure(load, "reads it afterwards"),
    )
    if kept.height < 0:
        claim = f"data at {slot} lies below the stack pointer across the call to {callee}"
        remedy = "make the frame large enough to hold it: the red zone is safe only between calls"
        return violation(guest, "below-stack", "across a call", claim, values, remedy, *marks)
    saved = kept.store.access.register if kept.store.access else None
    if saved in guest.calls.top.function.convention.widths:
        return no_shadow(guest, kept.call, kept.callee, f"the saved {saved}", values)
    claim = f"data at {slot} lies in the shadow space of the call to {callee}"
    return violation(guest, "shadow-space", "live data", claim, values, _SHADOW_REMEDY, *marks)


def no_shadow(guest: Guest, call: Decoded, callee: GuestFunction, victim: str, values: str) -> Violation:
    claim = f"the call to {callee.name} has no shadow space of its own: {victim} lies in those 32 bytes"
    mark = cause(call, "may overwrite the 32 bytes above the stack pointer")
    return violation(guest, "shadow-space", "missing", claim, values, _SHADOW_REMEDY, mark)


def unprobed(guest: Guest, address: int) -> Violation:
    access, stack = guest.code.at(guest.cpu.pc), guest.stack
    move = _last_move(guest, guest.calls.top)
    moves = [each for _, each in guest.calls.top.writers(guest.cpu.bit[guest.abi.stack_pointer])]
    large = [
        each
        for each in moves
        if each.sp and each.flow == "next" and (each.sp.base or each.sp.offset <= -PAGE)
    ]
    return violation(
        guest,
        "stack-probe",
        "guard page",
        f"the stack grows by {stack.committed - address:,} bytes in one step, "
        f"which can skip the {PAGE:,}-byte guard page",
        f"{address:#x} is touched, and the guard page ends at {stack.committed - PAGE:#x}",
        "call __chkstk (MinGW: ___chkstk_ms) with the size first, or touch each page on the way down",
        cause(
            next(iter(large), move or access),
            f"lowers {guest.abi.stack_pointer} without touching the pages in between",
        ),
        exposure(access, "may land beyond the guard page"),
    )


def mode_left_on(
    guest: Guest, rule: str, setter: Decoded, leaving: Decoded, callee: GuestFunction | None
) -> Violation:
    claim, label, remedy = _MODES[rule]
    where = f"the call to {callee.name}" if callee else "this return"
    marks = (cause(setter, label), exposure(leaving, "it is still so here"))
    severity: Severity = "warning" if rule == "mmx-state" else "error"
    return violation(guest, rule, rule, f"{claim} at {where}", "", remedy, *marks, severity=severity)


def reserved(guest: Guest, instruction: Decoded) -> Violation:
    name = guest.cpu.names(instruction.writes)[0]
    claim = f"{name} belongs to the system, and may not change even for a moment"
    remedy = "use another register: saving and restoring it is not enough"
    values = f"it holds {register_text(guest, name)}"
    return violation(
        guest, "reserved-register", name, claim, values, remedy, cause(instruction, f"changes {name}")
    )


def vector_count(guest: Guest, given: int, needed: int) -> Violation:
    """It is an error where the C library would lose an argument by it."""
    name = guest.calls.top.function.name
    return violation(
        guest,
        "variadic-call",
        name,
        f"{name} is variadic, but AL is not set for it",
        f"AL is {given}, and this call has {counted(needed, 'argument')} in vector registers",
        "put the number of vector registers that carry arguments in AL; with none, `xor eax, eax`",
        cause(guest.place, "AL may hold anything here"),
        severity="error" if given < needed else "warning",
    )
