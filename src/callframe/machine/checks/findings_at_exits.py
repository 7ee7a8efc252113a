"""Findings about what a function hands back: preserved registers, sp and the return address."""

from __future__ import annotations

from functools import partial

from callframe.arch import registers_of
from callframe.arch.cpu import Syntax
from callframe.machine.checks.findings import code_text, register_text, violation
from callframe.machine.checks.slot_history import Reload, Replayer, Store, trace_reload
from callframe.machine.guest.calls import Activation
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import SP, Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Violation
from callframe.rules import callee_saved, return_address, stack_balance
from callframe.rules.callee_saved import wording
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.witness import move_mark
from callframe.rules.stack_balance import argument_pops

_MOST_MOVES = 8


def _noun(leaving: Decoded) -> str:
    return "return" if leaving.flow == "return" else "tail call"


def _first_change(frame: Activation, bit: int, leaving: Decoded) -> tuple[Decoded, str | None]:
    """Also the callee, if the instruction is a call that did it."""
    if writers := frame.writers(bit):
        return writers[0][1], None
    calls = [made for made in frame.calls_made() if made.changed & bit]
    return (calls[-1].instruction, calls[-1].callee.name) if calls else (leaving, None)


def _reload(guest: Guest, replay: Replayer, frame: Activation, name: str) -> tuple[Decoded, Reload] | None:
    """If a load was the last to write this register, the history of its slot."""
    last = frame.last_writer(guest.cpu.bit[name])
    if (own := guest.place.load_of(name)) and own.loaded == name:  # The return itself loads it.
        last = guest.place_step, guest.place
    if last is None or not last[1].load_of(name):
        return None
    return last[1], trace_reload(replay, frame, name, *last)


def _first_store(frame: Activation, name: str) -> Decoded | None:
    ran = (each for segment in frame.seen for each in segment.instructions)
    return next((each for each in ran if each.store_of(name)), None)


def _mixed_slots(guest: Guest, name: str, load: Decoded, history: Reload) -> tuple[str, str] | None:
    """Where a register is saved and where it is loaded from, as written, if only the offsets differ."""
    save = history.save
    if save is None or save.address == history.address or load.sp or save.instruction.sp:
        return None
    stored, read = save.instruction.store_of(name), load.load_of(name)
    if not (stored and read and stored.at.base == read.at.base == SP):
        return None
    if save.address - stored.at.offset != history.address - read.at.offset:
        return None
    spell = partial(registers_of(guest.abi.cpu).memory_operand, guest.abi.stack_pointer)
    syntax: Syntax = "intel" if guest.plan.intel else "att"
    return spell(stored.at.offset, syntax), spell(read.at.offset, syntax)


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
    save = _first_store(frame, name)
    loaded = _reload(guest, replay, frame, name) if save or other else None
    is_swapped_pair = other and loaded and len(loaded[0].accesses) > 1
    if loaded and not is_swapped_pair and (slots := _mixed_slots(guest, name, *loaded)):
        other, diagnosis, store = None, wording.other_slot(name, *slots), None
    else:
        diagnosis, store = (
            (wording.swapped(other), None) if other else _diagnosis(name, widths[name], save, loaded)
        )
    names = [name, other] if other else [name]
    culprit, callee = (
        (store.instruction, store.routine) if store else _first_change(frame, cpu.bit[name], leaving)
    )
    marks = [wording.save_mark(save.address, name)] if save else []
    marks.append(wording.cause_mark(culprit.address, names, callee, in_slot=store is not None))
    marks += [Mark("context", loaded[0].address, diagnosis.last_write)] if loaded else []
    problem = wording.not_intact(names, diagnosis, marks, leaving.address, _noun(leaving))
    values = f"{name} was {register_text(guest, name, frame.entry)} and is now {register_text(guest, name)}"
    return violation(
        guest, callee_saved.RULE, problem, values if changed else "it has its old value only by chance"
    )


def _diagnosis(
    name: str, width: int, save: Decoded | None, loaded: tuple[Decoded, Reload] | None
) -> tuple[wording.Diagnosis, Store | None]:
    """Also the store that spoiled the save."""
    if save is None or loaded is None:
        return wording.not_restored(name) if save else wording.never_saved(name), None
    kept = min(each.size for each in (save.store_of(name), loaded[0].load_of(name)) if each)
    if kept < width:
        return wording.partly_restored(name, kept, width), None
    store = loaded[1].overwriter
    return wording.OVERWRITTEN if store else wording.wrong_slot(name), store


def unbalanced(guest: Guest, leaving: Decoded, cfa: int, target: int | None = None) -> Violation:
    """`cfa` is what the caller's sp would be."""
    frame, sp = guest.calls.top, guest.abi.stack_pointer
    marks = [
        move_mark(each.address, sp, each.sp.offset if each.sp.base == SP else None)
        for _, each in frame.writers(guest.cpu.bit[sp])
        if each.sp and (each.flow == "next" or each.accesses)
    ]
    del marks[_MOST_MOVES:-_MOST_MOVES]
    pushed = guest.abi.return_address_size
    values = f"it was {frame.cfa - pushed:#x} at entry and is {cfa - pushed:#x}"
    if pushed and target is not None:
        values += f", so the return goes to {code_text(guest, target)}"
    problem = stack_balance.off_by(sp, cfa - frame.cfa, marks, leaving.address, _noun(leaving))
    return violation(guest, stack_balance.RULE, problem, values)


def wrong_pops(guest: Guest, leaving: Decoded, owner: GuestFunction) -> Violation:
    sp, authority = guest.abi.stack_pointer, argument_pops.CONVENTION
    if guest.abi.callee_may_pop:
        authority = argument_pops.PROTOTYPE if owner.signature else argument_pops.NAME
    problem = argument_pops.pops_differ(
        sp, leaving.address, "return", leaving.pops, owner.pops or 0, authority
    )
    return violation(guest, stack_balance.RULE, problem)


def wrong_return(guest: Guest, replay: Replayer, leaving: Decoded, target: int) -> Violation:
    """Control goes back to `target`, which is not the caller."""
    frame, link = guest.calls.top, guest.abi.link_register
    if link is None:
        problem = _overwritten(leaving, trace_reload(replay, frame, None, guest.place_step, leaving).writer)
    elif (loaded := _reload(guest, replay, frame, link)) and loaded[1].overwriter:
        problem = _overwritten(leaving, loaded[1].overwriter)
    elif loaded and (save := loaded[1].save) and (slots := _mixed_slots(guest, link, *loaded)):
        problem = return_address.other_slot(
            link, *slots, save.instruction.address, loaded[0].address, leaving.address
        )
    else:
        problem = _link_lost(guest, link, leaving, loaded[0] if loaded else None)
    return violation(guest, return_address.RULE, problem, f"it goes to {code_text(guest, target)}")


def badly_signed(guest: Guest, leaving: Decoded, target: int) -> Violation:
    message = f"the return address is still signed at this {_noun(leaving)}, or has failed its authentication"
    remedy = "authenticate it with the key and the modifier that it was signed with"
    problem = Problem("signed", message, remedy, [Mark("cause", leaving.address, "faults")])
    return violation(guest, return_address.RULE, problem, f"it goes to {target:#x}")


def _link_lost(guest: Guest, link: str, leaving: Decoded, load: Decoded | None) -> Problem:
    frame, noun = guest.calls.top, _noun(leaving)
    first = next((each for _, each in frame.writers(guest.cpu.bit[link]) if not each.partial), leaving)
    ran = [each.address for segment in frame.seen for each in segment.instructions]
    save = _first_store(frame, link)
    if save and not load and first.address in ran[ran.index(save.address) :]:
        return return_address.never_reloaded(link, save.address, first.address, [], leaving.address, noun)
    made = (frame.made or {}).get(first.address)
    callee = made.callee.name if made else None
    marks = [return_address.reload_mark(load.address)] if load else []
    return return_address.link_lost(
        link, first.address, callee, marks, leaving.address, noun, reloaded=bool(load)
    )


def _overwritten(leaving: Decoded, writer: Store | None) -> Problem:
    store, routine = (writer.instruction.address, writer.routine) if writer else (None, None)
    return return_address.slot_overwritten(store, (), leaving.address, _noun(leaving), routine)
