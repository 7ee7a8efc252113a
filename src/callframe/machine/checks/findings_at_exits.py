"""Findings about what a function hands back: preserved registers, sp and the return address."""

from __future__ import annotations

from callframe.machine.checks.findings import (
    Mark,
    cause,
    code_text,
    context,
    exposure,
    register_text,
    violation,
)
from callframe.machine.checks.slot_history import Reload, Replayer, Store, trace_reload
from callframe.machine.guest.calls import Activation
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import SP, Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation
from callframe.wording import counted

_MOST_MOVES = 8


def _noun(leaving: Decoded) -> str:
    return "return" if leaving.flow == "return" else "tail call"


def _overwrites(store: Store, what: str) -> str:
    return f"{store.routine} overwrites {what}" if store.routine else f"overwrites {what}"


def _first_change(frame: Activation, bit: int, what: str) -> tuple[Decoded, str] | None:
    if writers := frame.writers(bit):
        return writers[0][1], f"changes {what}"
    calls = [made for made in frame.calls_made() if made.changed & bit]
    return (calls[-1].instruction, f"{calls[-1].callee.name} changes {what}") if calls else None


def _reload(guest: Guest, replay: Replayer, frame: Activation, name: str) -> tuple[Decoded, Reload] | None:
    """If a load was the last to write this register, the history of its slot."""
    last = frame.last_writer(guest.cpu.bit[name])
    if last is None or last[1].access is None or not last[1].access.loads:
        return None
    return last[1], trace_reload(replay, frame, name, *last)


def not_preserved(guest: Guest, replay: Replayer, leaving: Decoded, owner: GuestFunction) -> Violation:
    cpu, frame, widths = guest.cpu, guest.calls.top, owner.convention.widths
    now = cpu.snapshot()
    suspects = cpu.names(frame.written & owner.convention.preserved)
    changed = [
        n for n in suspects if cpu.value_in(now, n, widths[n]) != cpu.value_in(frame.entry, n, widths[n])
    ]
    name = (changed or [each for each in suspects if not frame.inputs & cpu.bit[each]])[0]
    other = next(
        (n for n in changed if n != name and cpu.value_in(frame.entry, n) == cpu.value_in(now, name)), None
    )
    names = f"{name} and {other}" if other else name
    detail, remedy, marks = _diagnosis(guest, replay, name, widths[name], other)
    change = _first_change(frame, cpu.bit[name], names) or (leaving, f"changes {names}")
    if all(mark.role != "cause" for mark in marks):
        marks.insert(int(bool(marks) and marks[0].label.startswith("saves")), cause(*change))
    detail = f"{name} {detail[3:]}" if other else detail
    verb = "are" if other else "is"
    claim = f"{names} must be preserved, but {verb} not intact at this {_noun(leaving)}: {detail}"
    values = f"{name} was {register_text(guest, name, frame.entry)} and is now {register_text(guest, name)}"
    values = values if changed else "it has its old value only by chance"
    marks.append(exposure(leaving, f"the caller gets the wrong {names}"))
    return violation(guest, "callee-saved", names, claim, values, remedy, *marks)


def _diagnosis(
    guest: Guest, replay: Replayer, name: str, width: int, other: str | None
) -> tuple[str, str, list[Mark]]:
    frame = guest.calls.top
    stores = (each for segment in frame.seen for each in segment.instructions if each.access)
    save = next((each for each in stores if each.access and each.access.register == name), None)
    marks = [context(save, f"saves {name}")] if save else []
    loaded = _reload(guest, replay, frame, name) if save or other else None
    if other:
        marks += [context(loaded[0], f"gives it the caller's {other}")] if loaded else []
        remedy = "restore each register from the slot it was saved in: pops go in the reverse order of pushes"
        return f"it holds the caller's {other}", remedy, marks
    if save is None:
        remedy = (
            f"save {name} before changing it and restore it before every exit, or use a caller-saved register"
        )
        return "it is never saved", remedy, marks
    if loaded is None:
        return "it is saved, but not restored on this path", f"restore {name} on this path too", marks
    load, history = loaded
    kept = min(each.access.size for each in (save, load) if each.access)
    if kept < width:
        marks.append(context(load, "restores only a part"))
        return (
            f"only {kept} of its {width} bytes are restored",
            f"save and restore all {width} bytes of {name}",
            marks,
        )
    if (
        history.writer
        and history.save
        and history.writer != history.save
        and history.save.address == history.address
    ):
        marks.append(cause(history.writer.instruction, _overwrites(history.writer, f"the saved {name}")))
    marks.append(context(load, "reads something else"))
    remedy = f"restore {name} from where it was saved, and let nothing else write that slot"
    return "the slot it is restored from does not hold it", remedy, marks


def unbalanced(guest: Guest, leaving: Decoded, cfa: int, target: int | None = None) -> Violation:
    """`cfa` is what the caller's sp would be."""
    frame, sp = guest.calls.top, guest.abi.stack_pointer
    how = f"{counted(abs(cfa - frame.cfa), 'byte')} too {'high' if cfa > frame.cfa else 'low'}"
    moves = [each for _, each in frame.writers(guest.cpu.bit[sp]) if each.flow == "next" and each.sp]
    marks = [context(each, _move_text(each, sp)) for each in moves]
    del marks[_MOST_MOVES:-_MOST_MOVES]
    pushed = guest.abi.return_address_size
    values = f"it was {frame.cfa - pushed:#x} at entry and is {cfa - pushed:#x}"
    if pushed and target is not None:
        values += f", so the return goes to {code_text(guest, target)}"
    claim, remedy = f"{sp} is {how} at this {_noun(leaving)}", "free exactly what was taken, on every path"
    marks.append(cause(leaving, f"{sp} is {how} here"))
    return violation(guest, "stack-balance", f"{sp} {how}", claim, values, remedy, *marks)


def _move_text(instruction: Decoded, sp: str) -> str:
    move = instruction.sp
    if move is None or move.base != SP:
        return f"sets {sp}"
    return f"{'frees' if move.offset > 0 else 'takes'} {counted(abs(move.offset), 'byte')}"


def wrong_pops(guest: Guest, leaving: Decoded, owner: GuestFunction) -> Violation:
    wanted = owner.pops or 0
    why = "the convention"
    if guest.abi.callee_may_pop:
        why = "its prototype" if owner.signature else "its name"
    claim = f"this return removes {counted(leaving.pops, 'byte')} of arguments, but {why} says {wanted}"
    remedy = (
        f"return with `ret {wanted}`"
        if wanted
        else "return with a plain `ret`: the caller removes the arguments"
    )
    mark = cause(leaving, f"leaves the caller's {guest.abi.stack_pointer} wrong")
    return violation(guest, "stack-balance", "arguments", claim, "", remedy, mark)


def wrong_return(guest: Guest, replay: Replayer, leaving: Decoded, target: int) -> Violation:
    """Control goes back to `target`, which is not the caller."""
    frame, link = guest.calls.top, guest.abi.link_register
    values = f"it goes to {code_text(guest, target)}"
    if link is None:
        history = trace_reload(replay, frame, None, guest.place_step, leaving)
        return _overwritten(guest, leaving, history.writer, values)
    loaded = _reload(guest, replay, frame, link)
    remedy, marks = f"save {link} in the frame first, and load it back before leaving", []
    if loaded:
        load, (address, save, writer) = loaded
        if save and writer and save != writer and save.address == address:
            return _overwritten(guest, leaving, writer, values)
        marks = [context(load, "this does not load the whole return address back")]
        remedy = f"load {link} from the slot it was saved in, with the width of a register"
    writers = (each for _, each in frame.writers(guest.cpu.bit[link]))
    first = next((each for each in writers if not each.partial), leaving)
    made = (frame.made or {}).get(first.address)
    culprit = f"the call to {made.callee.name}" if made else "an instruction"
    claim = f"{link} is lost to {culprit}, and not restored before this {_noun(leaving)}"
    marks = [cause(first, f"overwrites {link}"), *marks, exposure(leaving, "does not go back to the caller")]
    return violation(guest, "return-address", link, claim, values, remedy, *marks)


def _overwritten(guest: Guest, leaving: Decoded, writer: Store | None, values: str) -> Violation:
    claim = f"the saved return address is overwritten before this {_noun(leaving)}"
    remedy = "keep stores inside the frame: check this offset against the size of the frame"
    goes = exposure(leaving, "goes to whatever was written there")
    blame = (
        cause(writer.instruction, _overwrites(writer, "the return address"))
        if writer
        else goes._replace(role="cause")
    )
    return violation(guest, "return-address", "overwritten", claim, values, remedy, blame, goes)
