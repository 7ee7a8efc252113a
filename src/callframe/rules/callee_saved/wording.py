"""For callee-saved: says in what way a register was lost, and what to do about it."""

from __future__ import annotations

from callframe.analysis.domain.facts import Access, Exit
from callframe.analysis.domain.values import Value, entry_register, kind_of
from callframe.rules.shared.case import Case, call_at, exit_noun
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.shared.witness import Origin, branches, last_write
from callframe.wording import listed


def _save(case: Case, register: int) -> Access | None:
    saves = (each for each in case.facts.events(Access) if each.action in ("write", "push"))
    return next((each for each in saves if entry_register(each.value) == register), None)


def _overwrites_save(register: int, found: Origin) -> bool:
    return not found.instruction.writes(register) and call_at(found.path[0], found.address) is None


def _diagnosis(case: Case, register: int, value: Value, found: Origin) -> tuple[str, str, str]:
    """What is wrong, what to do, and what the last write to the register does."""
    name, other = case.name(register), entry_register(value)
    width = dict(case.abi.preserved).get(name, case.abi.word)
    save, written = _save(case, register), last_write(found.path, register)
    restores = written is not None and written.address != found.address and bool(written.accesses)
    high_lane = case.cpu.lanes[name][0] != register
    if (other == register and kind_of(value) == "narrowed") or (high_lane and _save(case, register - 1)):
        kept = value[0].width if isinstance(value, tuple) and other == register else 8
        return (
            f"only {kept} of its {width} bytes are restored",
            f"save and restore all {width} bytes of {name}",
            "restores only a part",
        )
    if _overwrites_save(register, found):
        return (
            "the slot it is saved in is overwritten",
            "keep this store clear of the saved registers: check its offset and its size",
            "reads that back",
        )
    if other in case.convention.preserved and case.name(other) != name and save is not None:
        remedy = "restore each register from the slot it was saved in: pops go in the reverse order of pushes"
        return (
            f"it holds the caller's {case.name(other)}",
            remedy,
            f"gives it the caller's {case.name(other)}",
        )
    if save is None:
        remedy = (
            f"save {name} before changing it and restore it before every exit, or use a caller-saved register"
        )
        return "it is never saved", remedy, ""
    if restores:
        remedy = f"restore {name} from where it was saved, and let nothing else write that slot"
        return "the slot it is restored from does not hold it", remedy, "reads something else"
    return "it is saved, but not restored on this path", f"restore {name} on this path too", ""


def described(case: Case, leaving: Exit, found: Origin, registers: list[int]) -> Problem:
    register = registers[0]
    distinct = dict.fromkeys(map(case.name, registers))
    names, several = listed(distinct), len(distinct) > 1
    detail, remedy, last_label = _diagnosis(case, register, leaving.state.registers[register], found)
    call = call_at(found.path[0], found.address)
    label = f"{case.callee_name(call)} changes {names}" if call else f"changes {names}"
    if _overwrites_save(register, found):
        label = f"overwrites the saved {names}"
    marks = [Mark("cause", found.address, label), *branches(found.path)]
    if (save := _save(case, register)) and save.address < found.address:
        marks.insert(0, Mark("context", save.address, f"saves {case.name(register)}"))
    written = last_write(found.path, register)
    if last_label and written and written.address != found.address:
        marks.append(Mark("context", written.address, last_label))
    if leaving.address != found.address:
        marks.append(Mark("exposure", leaving.address, f"the caller gets the wrong {names}"))
    if several and detail.startswith("it "):
        detail = case.name(register) + detail.removeprefix("it")
    verb = "are" if several else "is"
    message = f"{names} must be preserved, but {verb} not intact at this {exit_noun(leaving)}: {detail}"
    return Problem(names, message, remedy, marks)
