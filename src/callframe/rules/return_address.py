"""return-address: control goes back to the caller."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from callframe.analysis.domain.facts import Access, Block, Exit
from callframe.analysis.domain.values import CLOBBERED_SLOT, RETURN_ADDRESS, entry_register, kind_of
from callframe.analysis.solve.routines import switches_stack
from callframe.arch.effects import NONE, Flow
from callframe.rules.shared.case import Case, accesses_at, call_at, exit_noun
from callframe.rules.shared.frame_sizes import from_frame_pointer
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.save_slips import save_slip
from callframe.rules.shared.signing import signing_faults
from callframe.rules.shared.witness import (
    Origin,
    Where,
    branches,
    cell_key,
    last_write,
    mixed_slots,
    origin,
    path_from_entry,
)


def _check(case: Case) -> Iterator[Outcome]:
    for block, leaving in case.exits:
        if case.facts.contract == "process-entry":
            if leaving.kind == "return" and not _is_simulated(case):
                mark = Mark("cause", leaving.address, "there is nothing to return to")
                remedy = "end with the exit system call"
                yield Problem("entry", "the entry point of a process has no caller", remedy, [mark])
        elif (
            leaving.target == RETURN_ADDRESS or _is_for_another_rule(case, leaving) or case.is_runtime_routine
        ):
            continue
        elif outcome := _astray(case, block, leaving):
            yield outcome
    yield from signing_faults(case)


def _is_simulated(case: Case) -> bool:
    """A teaching simulator ends the program when its first function returns."""
    return case.course and bool(case.cpu.console_exits)


def _is_for_another_rule(case: Case, leaving: Exit) -> bool:
    """A wrong sp, or a slot that was left open to a call, is the cause."""
    if leaving.target is CLOBBERED_SLOT or switches_stack(leaving):
        return True
    is_pushed = case.convention.link == NONE
    slot = Where(key=-case.abi.word)
    return is_pushed and (leaving.sp != (case.facts.cfa, 0) or slot.value(leaving.state) is CLOBBERED_SLOT)


def _astray(case: Case, block: Block, leaving: Exit) -> Outcome | None:
    if entry_register(leaving.target) == case.cpu.alternate_link != NONE and leaving.kind == "return":
        reason = f"it returns through {case.name(case.cpu.alternate_link)}"
        return Doubt(leaving.address, "private-convention", reason) if case.owes() else None
    if _is_by_a_link_of_its_callers(case, block):
        reason = f"it returns through {case.name(block.instructions[-1].via)}, which its callers may set"
        return Doubt(leaving.address, "private-convention", reason)
    if kind_of(leaving.target) == "return-address":
        return Doubt(leaving.address, "private-convention", "it returns to a place near the call, on purpose")
    if case.convention.link == NONE:
        return _overwritten(case, block, leaving)
    via, accesses = block.instructions[-1].via, accesses_at(block, leaving.address)
    popped = next((each for each in accesses if each.action == "read" and each.register == via), None)
    if popped is None:
        return _lost(case, block, leaving)
    if leaving.sp != (case.facts.cfa, 0):
        return None  # It pops another slot, and stack-balance says why.
    return _spoiled_before_popped(case, block, leaving, popped) or _lost(case, block, leaving)


def _is_by_a_link_of_its_callers(case: Case, block: Block) -> bool:
    """Its return names another register than the link, and it never sets that one."""
    facts, last = case.facts, block.instructions[-1]
    if facts.author == "compiler" or last.flow is not Flow.RETURN or last.via == case.convention.link:
        return False
    is_set = any(each.writes(last.via) for block in facts.blocks for each in block.instructions)
    return not is_set and not case.owes()


def _spoiled_before_popped(case: Case, block: Block, leaving: Exit, read: Access) -> Outcome | None:
    """The return itself loads where to go, from a slot that has held the return address."""
    was_saved = any(
        (each.place, each.value) == (read.place, RETURN_ADDRESS) for each in case.facts.events(Access)
    )
    return _overwritten(case, block, leaving, cell_key(read.place)) if was_saved else None


def _overwritten(case: Case, block: Block, leaving: Exit, slot: int | None = None) -> Outcome | None:
    """The slot is the one that the call pushed, unless another is given."""
    key = -case.abi.return_address_size if slot is None else slot
    found = origin(case.facts, block, Where(key=key), lambda value: value != RETURN_ADDRESS)
    if found is None:
        return None
    may_be_put_back = RETURN_ADDRESS in case.facts.saved_outside_frame and leaving.target is None
    if may_be_put_back and slot is None and found.instruction.effects:
        reason = "the return address is put back from memory whose content is not known"
        return Doubt(found.address, "saved-elsewhere", reason)
    if slot is not None and (slipped := _slipped(case, found, leaving, "overwritten", found.address)):
        return slipped
    problem = slot_overwritten(found.address, branches(found.path), leaving.address, exit_noun(leaving))
    return from_frame_pointer(case, problem)


def slot_overwritten(
    store: int | None, path: Iterable[Mark], leaving: int, noun: str, by: str | None = None
) -> Problem:
    """`by` names the function that `store` calls to do it."""
    label = f"{by} overwrites the return address" if by else "overwrites the return address"
    marks = [] if store is None else [Mark("cause", store, label), *path]
    marks.append(Mark("exposure" if marks else "cause", leaving, "goes to whatever was written there"))
    remedy = "keep stores inside the frame: check this offset against the size of the frame"
    return Problem(
        "overwritten", f"the saved return address is overwritten before this {noun}", remedy, marks
    )


def _lost(case: Case, block: Block, leaving: Exit) -> Outcome | None:
    link = case.convention.link
    name = case.name(link)
    found = origin(case.facts, block, Where(link), lambda value: value != RETURN_ADDRESS, leaving.address)
    if found is None:
        return Doubt(leaving.address, "lost-track", f"what {name} holds here is not known")
    marks = list(branches(found.path))
    written = last_write(found.path, link)
    saves = [
        each for each in case.facts.events(Access) if each.action == "write" and each.value == RETURN_ADDRESS
    ]
    if written and written.loads:
        read = next((each for each in written.accesses if each.register == link), None)
        if leaving.sp != (case.facts.cfa, 0) or (read and read.value is CLOBBERED_SLOT):
            return None
        unsure = read.place[0].kind == "merged" if read else RETURN_ADDRESS in case.facts.saved_outside_frame
        if unsure:
            reason = f"{name} is restored from memory whose content is not known"
            return Doubt(written.address, "saved-elsewhere", reason)
        slot = cell_key(read.place) if read and any(each.place == read.place for each in saves) else None
        if slot is not None and (overwritten := _overwritten(case, written.block, leaving, slot)):
            return overwritten
        if saves and (slots := mixed_slots(case, saves[0], written, link)):
            return other_slot(name, *slots, saves[0].address, written.address, leaving.address)
        if written.address != found.address:
            marks.append(reload_mark(written.address))
    # A far call takes two instructions, and the first already writes the link register.
    call = call_at(found.path[0], found.address) or call_at(
        found.path[0], found.address + found.instruction.size
    )
    cause, callee = (call.address, case.callee_name(call)) if call else (found.address, None)
    if slipped := _slipped(case, found, leaving, name, cause):
        return slipped
    path = path_from_entry(case.facts, found.path[0])
    passed = [each for each in saves if any(each in block.events for block in path)]
    if passed and not (written and written.loads):
        return never_reloaded(name, passed[0].address, cause, marks, leaving.address, exit_noun(leaving))
    return link_lost(
        name,
        cause,
        callee,
        marks,
        leaving.address,
        exit_noun(leaving),
        reloaded=bool(written and written.loads),
    )


def _slipped(case: Case, found: Origin, leaving: Exit, subject: str, cause: int) -> Problem | None:
    link = case.convention.link
    if (slip := save_slip(case, link, found)) is None:
        return None
    message = f"{case.name(link)} is wrong at this {exit_noun(leaving)}: {slip.detail}"
    last = Mark("exposure", leaving.address, "does not go back to the caller")
    marks = slip.around(Mark("cause", cause, f"overwrites {case.name(link)}"))
    return Problem(subject, message, slip.remedy, [*marks, last])


def other_slot(link: str, saved_at: str, loaded_from: str, save: int, load: int, leaving: int) -> Problem:
    marks = [
        Mark("context", save, f"saves {link}"),
        Mark("cause", load, "reads something else"),
        Mark("exposure", leaving, "does not go back to the caller"),
    ]
    return Problem(
        link,
        f"{link} is saved at {saved_at}, but loaded from {loaded_from}",
        f"load {link} from {saved_at}",
        marks,
    )


def never_reloaded(link: str, save: int, cause: int, path: list[Mark], leaving: int, noun: str) -> Problem:
    marks = [
        Mark("context", save, f"saves {link}"),
        Mark("cause", cause, f"overwrites {link}"),
        *path,
        Mark("exposure", leaving, "does not go back to the caller"),
    ]
    return Problem(
        link,
        f"{link} is saved, but not loaded back before this {noun}",
        f"load {link} from its slot after the last call, on this path too",
        marks,
    )


def reload_mark(load: int) -> Mark:
    return Mark("context", load, "this does not load the whole return address back")


def link_lost(
    link: str, cause: int, callee: str | None, path: list[Mark], leaving: int, noun: str, *, reloaded: bool
) -> Problem:
    culprit = "an instruction" if callee is None else f"the call to {callee}"
    remedy = f"save {link} in the frame first, and load it back before leaving"
    if reloaded:
        remedy = f"load {link} from the slot it was saved in, with the width of a register"
    last = Mark("exposure", leaving, "does not go back to the caller")
    marks = [Mark("cause", cause, f"overwrites {link}"), *path, last]
    return Problem(link, f"{link} is lost to {culprit}, and not restored before this {noun}", remedy, marks)


RULE = Rule(
    name="return-address",
    summary="The return address is lost to an inner call, or overwritten where it was saved.",
    explanation="""\
On RISC-V a call writes ra. A function that calls another must save its own ra first; otherwise its `ret`
goes back to just after the inner call, and it loops for ever.

On every target the saved address lies in the frame, where a store with the wrong offset can reach it.

With AArch64's pointer authentication, an address that `paciasp` has signed must be authenticated on every
path, with the same key and the same sp. Older CPUs skip both instructions, so the fault shows only on newer
ones.""",
    abi="lp64d",
    wrong="""\
twice:
    call once
    slli a0, a0, 1
    ret""",
    right="""\
twice:
    addi sp, sp, -16
    sd ra, 8(sp)
    call once
    slli a0, a0, 1
    ld ra, 8(sp)
    addi sp, sp, 16
    ret""",
    check=_check,
    guards_return=True,
)
