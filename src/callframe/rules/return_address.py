"""return-address: control goes back to the caller."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.facts import Access, Block, Exit
from callframe.analysis.summaries import switches_stack
from callframe.analysis.values import DEAD, RETURN_ADDRESS, entry_register, kind_of
from callframe.arch.effects import NONE, Op
from callframe.rules.case import Case, exit_noun
from callframe.rules.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.witness import Where, branches, last_write, origin


def _check(case: Case) -> Iterator[Outcome]:
    link = case.convention.link
    for block, leaving in case.exits:
        if case.facts.contract == "process-entry" and leaving.kind == "return" and not case.course:
            mark = Mark("cause", leaving.address, "there is nothing to return to")
            yield Problem(
                "entry", "the entry point of a process has no caller", "end with the exit system call", [mark]
            )
        spoiled = link == NONE and (leaving.state.cells.get(-case.abi.word) or (None,))[0] is DEAD
        if leaving.target == RETURN_ADDRESS or leaving.target is DEAD or spoiled or switches_stack(leaving):
            continue
        if (
            case.facts.contract == "process-entry"
            or case.is_runtime_routine
            or (link == NONE and leaving.sp != (case.facts.cfa, 0))
        ):
            continue
        if entry_register(leaving.target) == case.cpu.alternate_link != NONE and leaving.kind == "return":
            if case.owes():
                yield Doubt(
                    leaving.address,
                    "private-convention",
                    f"it returns through {case.name(case.cpu.alternate_link)}",
                )
        elif kind_of(leaving.target) == "return-address":
            yield Doubt(
                leaving.address, "private-convention", "it returns to a place near the call, on purpose"
            )
        elif outcome := (_overwritten(case, block, leaving) if link == NONE else _lost(case, block, leaving)):
            yield outcome


def _overwritten(case: Case, block: Block, leaving: Exit, slot: int | None = None) -> Outcome | None:
    key = -case.abi.return_address_size if slot is None else slot

    found = origin(case.facts, block, Where(key=key), lambda value: value != RETURN_ADDRESS)
    if found is None:
        return None
    if (
        RETURN_ADDRESS in case.facts.escaped
        and found.instruction.effects[-1:]
        and leaving.target is None
        and slot is None
    ):
        return Doubt(
            found.address,
            "saved-elsewhere",
            "the return address is put back from memory whose content is not known",
        )
    marks = [
        Mark("cause", found.address, "overwrites the return address"),
        *branches(found.path),
        Mark("exposure", leaving.address, "goes to whatever was written there"),
    ]
    remedy = "keep stores inside the frame: check this offset against the size of the frame"
    return Problem(
        "overwritten",
        f"the saved return address is overwritten before this {exit_noun(leaving)}",
        remedy,
        marks,
    )


def _lost(case: Case, block: Block, leaving: Exit) -> Outcome | None:
    link = case.convention.link
    name = case.name(link)
    found = origin(case.facts, block, Where(link), lambda value: value != RETURN_ADDRESS, leaving.address)
    if found is None:
        return Doubt(leaving.address, "lost-track", f"what {name} holds here is not known")
    marks = list(branches(found.path))
    remedy = f"save {name} in the frame first, and load it back before leaving"
    written = last_write(found.path, link)
    if written and any(each.op in (Op.LOAD, Op.LOAD_SIGNED) for each in written[2].effects):
        reads = [each for each in case.accesses_at(*written[:2]) if each.register == link]
        if leaving.sp != (case.facts.cfa, 0) or (reads and reads[0].value is DEAD):
            return None
        if (reads[0].place[0].kind == "merged") if reads else RETURN_ADDRESS in case.facts.escaped:
            return Doubt(
                written[1], "saved-elsewhere", f"{name} is restored from memory whose content is not known"
            )
        key = reads[0].place[0].key + reads[0].place[1] if reads else None
        saves = (
            each
            for each in case.facts.events(Access)
            if each.action == "write" and each.value == RETURN_ADDRESS
        )
        if key is not None and any(each.place == reads[0].place for each in saves):
            if overwritten := _overwritten(case, written[0], leaving, key):
                return overwritten
        if written[1] != found.address:
            marks.append(Mark("context", written[1], "this does not load the whole return address back"))
        remedy = f"load {name} from the slot it was saved in, with the width of a register"
    # A far call takes two instructions, and the first already writes the link register.
    call = case.call_at(found.path[0], found.address) or case.call_at(
        found.path[0], found.address + found.instruction.size
    )
    culprit = f"the call to {case.callee_name(call)}" if call else "an instruction"
    marks = [
        Mark("cause", call.address if call else found.address, f"overwrites {name}"),
        *marks,
        Mark("exposure", leaving.address, "does not go back to the caller"),
    ]
    return Problem(
        name, f"{name} is lost to {culprit}, and not restored before this {exit_noun(leaving)}", remedy, marks
    )


RULE = Rule(
    name="return-address",
    summary="The return address is lost to an inner call, or overwritten where it was saved.",
    explanation="""\
On RISC-V a call writes ra. A function that calls another must save its own ra first; otherwise its `ret`
goes back to just after the inner call, and it loops for ever.

On every target the saved address lies in the frame, where a store with the wrong offset can reach it.""",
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
)
