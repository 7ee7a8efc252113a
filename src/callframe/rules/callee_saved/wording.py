"""For callee-saved: says in what way a register was lost, and what to do about it."""

from __future__ import annotations

from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Exit
from callframe.analysis.domain.values import Value, entry_register, kind_of, must_be_restored
from callframe.rules.shared.case import Case, call_at, exit_noun
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.save_slips import save_slip
from callframe.rules.shared.witness import Origin, branches, last_write, mixed_slots
from callframe.wording import listed


class Diagnosis(NamedTuple):
    detail: str
    remedy: str
    last_write: str = ""
    """The label of the last write to the register."""


def never_saved(name: str) -> Diagnosis:
    remedy = (
        f"save {name} before changing it and restore it before every exit, or use a caller-saved register"
    )
    return Diagnosis("it is never saved", remedy)


def not_restored(name: str) -> Diagnosis:
    return Diagnosis("it is saved, but not restored on this path", f"restore {name} on this path too")


def partly_restored(name: str, kept: int, width: int) -> Diagnosis:
    remedy = f"save and restore all {width} bytes of {name}"
    return Diagnosis(f"only {kept} of its {width} bytes are restored", remedy, "restores only a part")


def swapped(other: str) -> Diagnosis:
    remedy = "restore each register from the slot it was saved in: pops go in the reverse order of pushes"
    return Diagnosis(f"it holds the caller's {other}", remedy, f"gives it the caller's {other}")


def wrong_slot(name: str) -> Diagnosis:
    remedy = f"restore {name} from where it was saved, and let nothing else write that slot"
    return Diagnosis("the slot it is restored from does not hold it", remedy, "reads something else")


def other_slot(name: str, saved_at: str, loaded_from: str) -> Diagnosis:
    detail = f"it is saved at {saved_at}, but loaded from {loaded_from}"
    return Diagnosis(detail, f"load {name} from {saved_at}", "reads something else")


def save_mark(address: int, name: str) -> Mark:
    return Mark("context", address, f"saves {name}")


def cause_mark(address: int, names: list[str], callee: str | None, *, in_slot: bool) -> Mark:
    deed = f"{'overwrites the saved' if in_slot else 'changes'} {listed(names)}"
    return Mark("cause", address, deed if callee is None else f"{callee} {deed}")


def not_intact(names: list[str], diagnosis: Diagnosis, marks: list[Mark], leaving: int, noun: str) -> Problem:
    """The diagnosis is of the first register."""
    subject, detail, several = listed(names), diagnosis.detail, len(names) > 1
    if not any(mark.role == "cause" and mark.address == leaving for mark in marks):
        marks = [*marks, Mark("exposure", leaving, f"the caller gets the wrong {subject}")]
    if several and detail.startswith("it "):
        detail = names[0] + detail.removeprefix("it")
    message = (
        f"{subject} must be preserved, but {'are' if several else 'is'} not intact at this {noun}: {detail}"
    )
    return Problem(subject, message, diagnosis.remedy, marks)


def _save(case: Case, register: int) -> Access | None:
    saves = (each for each in case.facts.events(Access) if each.action in ("write", "push"))
    return next((each for each in saves if entry_register(each.value) == register), None)


def _overwrites_save(register: int, found: Origin) -> bool:
    return not found.instruction.writes(register) and call_at(found.path[0], found.address) is None


OVERWRITTEN = Diagnosis(
    "the slot it is saved in is overwritten",
    "keep this store clear of the saved registers: check its offset and its size",
    "reads that back",
)


def _diagnosis(case: Case, register: int, value: Value, found: Origin) -> Diagnosis:
    name, other = case.name(register), entry_register(value)
    width = dict(case.abi.preserved).get(name, case.abi.word)
    save, written = _save(case, register), last_write(found.path, register)
    restores = written is not None and written.address != found.address and bool(written.accesses)
    high_lane = case.cpu.lanes[name][0] != register
    if (other == register and kind_of(value) == "narrowed") or (high_lane and _save(case, register - 1)):
        kept = value[0].width if isinstance(value, tuple) and other == register else 8
        return partly_restored(name, kept, width)
    if _overwrites_save(register, found):
        return OVERWRITTEN
    if restores and written and (slots := mixed_slots(case, save, written, register)):
        stores = (each for each in case.facts.events(Access) if each.action == "write" and each is not save)
        is_taken = save is not None and any(
            each.place == save.place and must_be_restored(each.value) and each.value != save.value
            for each in stores
        )
        slip = other_slot(name, *slots)
        return slip._replace(remedy=f"save {name} at {slots[1]}, where it is loaded") if is_taken else slip
    if other in case.convention.preserved and case.name(other) != name and save is not None:
        return swapped(case.name(other))
    if save is None:
        return never_saved(name)
    return wrong_slot(name) if restores else not_restored(name)


def described(case: Case, leaving: Exit, found: Origin, registers: list[int]) -> Problem:
    register, names = registers[0], list(dict.fromkeys(map(case.name, registers)))
    diagnosis = _diagnosis(case, register, leaving.state.registers[register], found)
    call = call_at(found.path[0], found.address)
    callee, in_slot = case.callee_name(call) if call else None, _overwrites_save(register, found)
    marks = [cause_mark(found.address, names, callee, in_slot=in_slot), *branches(found.path)]
    if len(names) == 1 and case.facts.author != "compiler" and (slip := save_slip(case, register, found)):
        diagnosis = Diagnosis(slip.detail, slip.remedy)
        return not_intact(names, diagnosis, slip.around(marks[0]), leaving.address, exit_noun(leaving))
    if (save := _save(case, register)) and save.address < found.address:
        marks.insert(0, save_mark(save.address, names[0]))
    written = last_write(found.path, register)
    if diagnosis.last_write and written and written.address != found.address:
        marks.append(Mark("context", written.address, diagnosis.last_write))
    return not_intact(names, diagnosis, marks, leaving.address, exit_noun(leaving))
