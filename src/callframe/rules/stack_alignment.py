"""stack-alignment: calls and aligned vector accesses find the stack aligned."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Call, Move, Need, reachable_from
from callframe.analysis.domain.values import lineage, misalignment
from callframe.analysis.solve.alignment import Demand, conflict, demands
from callframe.rules.shared.case import Case, takes_stack
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.sp_merges import candidates
from callframe.rules.shared.witness import path_from_entry
from callframe.wording import counted


def _check(case: Case) -> Iterator[Outcome]:
    facts = case.facts
    if facts.contract == "private" or (facts.contract == "interrupt" and case.abi.return_address_size):
        return
    found = list(_demands(case))
    yield from found
    if not found and case.abi.body_alignment != "none":
        yield from _body(case)


def _ends_a_switch(case: Case, demand: Demand) -> bool:
    return demand.block in case.switches and isinstance(demand.event, Call)


def _demands(case: Case) -> Iterator[Outcome]:
    facts = case.facts
    given = Need(facts.cfa.step, 0)
    every = [(demand, demand.on_entry) for demand in demands(facts) if not _ends_a_switch(case, demand)]
    needs = {need[:2]: need for _, need in every if need is not None}.values()
    strongest = max((need for need in needs if not conflict(need, given)), default=given)
    for demand, need in every:
        if need is None:
            yield from _below_a_moving_base(case, demand)
        elif conflict(need, given):
            # A local function may be called at any alignment, as long as one suits all of it.
            none_suits = any(conflict(need, other) for other in needs) or need.alignment <= facts.masks_sp
            if none_suits or case.owes():
                yield _misaligned(case, demand, -need.residue % min(need.alignment, given.alignment))
        elif conflict(need, strongest):
            yield _misaligned(case, demand, (strongest.residue - need.residue) % need.alignment)
        elif need.alignment > given.alignment and need[:2] == strongest[:2] and case.owes():
            yield _needs_more(case, demand, need)


def _below_a_moving_base(case: Case, demand: Demand) -> Iterator[Outcome]:
    base = demand.place[0]
    is_call = isinstance(demand.event, Call)
    if not is_call and not any(base in lineage(move.after[0]) for move in case.facts.events(Move)):
        return  # A pointer into an array, less an index.
    for place in candidates(case.facts, demand.place, set()):
        known = min(place[0].step, demand.alignment)
        if off := ((misalignment(place, known) or 0) - demand.residue) % known:
            if not demand.rests_on_entry or base.kind == "merged" or case.owes():
                yield _misaligned(case, demand, off)
            return
    if base.step >= demand.alignment:
        return
    if lineage(base)[-1].kind == "switched":
        yield Doubt(
            demand.event.address, "stack-switch", "it runs on another stack, whose alignment is not known"
        )
    elif base.kind == "realigned":
        yield _misaligned(case, demand, base.step)
    elif base.step == case.facts.cfa.step:
        yield _needs_more(case, demand, Need(demand.alignment, 0))
    else:
        yield Doubt(
            demand.event.address,
            "unknown-sp",
            f"the stack pointer has moved by a size that may not be a multiple of {demand.alignment}",
        )


def _last_move(case: Case, demand: Demand) -> int | None:
    for block in reversed(path_from_entry(case.facts, demand.block)):
        events = block.events[: block.events.index(demand.event)] if block is demand.block else block.events
        for move in reversed(events):
            if isinstance(move, Move):
                return move.address
    return None


def _misaligned(case: Case, demand: Demand, off: int) -> Problem:
    event, alignment, sp = demand.event, demand.alignment, case.abi.stack_pointer
    marks = off_marks(sp, _last_move(case, demand), event.address, off)
    if not isinstance(event, Call):
        if case.abi.base_alignment > 1:
            return as_base(sp, alignment, off, marks)
        return at_access(alignment, off, marks)
    name, need = case.callee_name(event), event.callee.summary.need
    if need is not None and need.address:
        marks.append(reliance_mark(need.address, name))
    problem = at_call(sp, name, alignment, off, marks)
    if demand.residue:
        problem = problem._replace(
            message=f"{name} works only if {sp} is {demand.residue} past a multiple of {alignment} "
            "when it is called, and here it is not",
            remedy=f"resize the frame of {name} so that its own calls and vector accesses are aligned",
        )
    is_taught = case.course and case.abi.course_alignment and off % case.abi.course_alignment == 0
    return problem._replace(severity="warning") if is_taught else problem


def off_marks(sp: str, last_move: int | None, address: int, off: int) -> list[Mark]:
    marks = [] if last_move is None else [Mark("context", last_move, f"the last change to {sp}")]
    return [*marks, Mark("cause", address, f"off by {counted(off, 'byte')} here")]


def reliance_mark(address: int, function: str) -> Mark:
    return Mark("exposure", address, f"{function} relies on the alignment here")


def at_access(alignment: int, off: int, marks: list[Mark]) -> Problem:
    message = (
        f"this instruction needs an address that is a multiple of {alignment}, "
        f"and is given one {counted(off, 'byte')} past it"
    )
    remedy = "move the slot or resize the frame, or use the unaligned form of the instruction"
    return Problem("vector access", message, remedy, marks)


def as_base(sp: str, alignment: int, off: int, marks: list[Mark]) -> Problem:
    excess = counted(off, "byte")
    message = f"{sp} must be a multiple of {alignment} whenever it addresses memory, but is {excess} past one"
    remedy = f"move {sp} in steps of {alignment}: push registers in pairs, or leave a gap"
    return Problem("base", message, remedy, marks)


def at_call(sp: str, callee: str, alignment: int, off: int, marks: list[Mark]) -> Problem:
    excess = counted(off, "byte")
    message = f"{sp} must be a multiple of {alignment} at the call to {callee}, but is {excess} past one"
    return Problem(f"call, off by {off}", message, f"make the frame {excess} larger", marks)


def in_body(sp: str, alignment: int, move: int) -> Problem:
    message = f"{sp} should stay a multiple of {alignment} between calls too"
    remedy = f"move {sp} in steps of {alignment}: a signal handler or an unwinder can run at any instruction"
    return Problem("body", message, remedy, [Mark("cause", move, f"leaves {sp} misaligned")], "warning")


def _needs_more(case: Case, demand: Demand, need: Need) -> Problem:
    wanted = (
        f"{need.residue} past a multiple of {need.alignment}"
        if need.residue
        else f"a multiple of {need.alignment}"
    )
    message = (
        f"this needs the caller's {case.abi.stack_pointer} to be {wanted}, "
        f"but the convention gives only {case.facts.cfa.step}"
    )
    remedy = (
        "realign the stack in this function, "
        f"or state what all callers give with --entry-alignment {need.alignment}"
    )
    marks = [Mark("cause", demand.event.address, f"needs {need.alignment}-byte alignment")]
    return Problem("entry", message, remedy, marks, "warning", f"the CFA is {wanted}")


def _body(case: Case) -> Iterator[Problem]:
    facts, alignment = case.facts, case.abi.call_alignment
    moves = [
        (block, move)
        for block, move in facts.located(Move)
        if misalignment(move.after, alignment) and lineage(move.after[0])[-1] is facts.cfa
    ]
    if case.abi.body_alignment == "non-leaf" and moves:
        # Prologues and epilogues pass through every alignment.
        after_calls = reachable_from(
            [each for block, call in case.calls if not call.tail for each in block.successors]
        )
        entry = case.code.program.unwind_at(facts.entry)
        after_calls.discard(facts.blocks[0])
        body = (
            range(entry.prologue_end, entry.end) if entry and entry.prologue_end and not case.is_leaf else ()
        )
        moves = [
            (block, move)
            for block, move in moves
            if takes_stack(move) and (block in after_calls or move.address in body)
        ]
    if (source := case.code.program.source) and source.simulator:
        moves = [(block, move) for block, move in moves if misalignment(move.after, case.abi.word)]
    yield from (in_body(case.abi.stack_pointer, alignment, move.address) for _, move in moves)


RULE = Rule(
    name="stack-alignment",
    summary="A call, or an aligned vector access to the stack, is misaligned.",
    explanation="""\
Callees rely on the stack being aligned at a call, and place vectors in their frames by it. A misaligned call
often works for years, until some callee uses `movaps` and faults. On x86-64 the return address has already
put the stack 8 bytes off at entry, so a function needs an odd number of pushes before it calls.

On AArch64 any load or store through sp faults unless sp is a multiple of 16, even in a leaf.

A call to a function in the same file is judged by what that function really needs.

Two cases are warnings. One is sp off 16 between calls, on RISC-V or in the body of a Microsoft x64 function
that makes calls. The other is code that needs more at entry than the convention gives; if all its callers
provide that, say so with `--entry-alignment`.""",
    abi="sysv64",
    wrong="""\
greet:
    call puts
    xor eax, eax
    ret""",
    right="""\
greet:
    sub rsp, 8
    call puts
    xor eax, eax
    add rsp, 8
    ret""",
    check=_check,
    rests_on_callees=True,
)
