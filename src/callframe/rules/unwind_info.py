"""unwind-info: the unwind table describes the frame that the code builds."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callframe.analysis.facts import Access, Block, Call, Move
from callframe.analysis.values import LOST, lineage
from callframe.arch.effects import Flow
from callframe.errors import CallframeError
from callframe.rules.case import Case
from callframe.rules.model import Mark, Outcome, Problem, Rule
from callframe.rules.unwind_rows import CFA, Mismatch, RowChecker
from callframe.unwind import model as unwind
from callframe.unwind.model import Location, Row, UnwindEntry


class Wrong(NamedTuple):
    block: Block
    position: int
    row: Row
    mismatch: Mismatch
    mended: bool
    """A later row of the same block sets it right."""
    passing: bool = False
    """The code itself sets it right again within the block, as inline assembly with a push and a pop does."""


def _row_index(rows: Sequence[Row], address: int) -> int:
    return bisect_right(rows, address, key=lambda row: row.address) - 1


def _is_quiet(block: Block, checker: RowChecker) -> bool:
    """Nothing that a row describes changes within the block."""
    for event in block.events:
        if type(event) is Move or (
            type(event) is Access
            and event.action != "read"
            and isinstance(event.value, tuple)
            and event.value[0].precious
        ):
            return False
    before, after = block.before.registers, block.after.registers
    for _, number, initial in checker.watched:
        if before[number] is not after[number] and initial in (before[number], after[number]):
            return False
    return True


def disagreements(case: Case) -> tuple[list[Wrong], set[int]]:
    """Each instruction at which the table is wrong, and the addresses of the rows that are right somewhere."""
    facts, code, checker = case.facts, case.code, RowChecker(case)
    wrong: list[Wrong] = []
    right: set[int] = set()
    verified: dict[int, Row] = {}
    """By the identity of a state, a row that is known to fit it."""
    entry: UnwindEntry | None = None
    rows: Sequence[Row] = ()
    for block in facts.blocks:
        start = block.addresses[0]
        if entry is None or not entry.start <= start < entry.end:
            entry = code.program.unwind_at(start)
            rows = code.rows(entry) if entry and not entry.system_frame else ()
        base = facts.sp(block.before)[0]
        # After a call that never returns, a compiler lets any depth run on into code that never returns either.
        if not rows or (code.compiled and base.kind == "merged" and block not in facts.leading_to_exits):
            continue
        if lineage(base)[-1].kind == "switched":
            continue
        index = _row_index(rows, start)
        row = rows[index]
        one_row = index + 1 == len(rows) or rows[index + 1].address > block.addresses[-1]
        number = case.cpu.lanes.get(row.cfa.register or "", (0,))[0]
        steady = one_row and block.before.registers[number] == block.after.registers[number]

        if (
            steady
            and _is_quiet(block, checker)
            and (verified.get(id(block.before)) is row or checker.mismatch(row, block.before) is None)
        ):
            right.add(row.address)
            verified[id(block.after)] = row
            continue
        pending: list[Wrong] = []
        for position, (address, instruction, state) in enumerate(facts.replay(block)):
            while index + 1 < len(rows) and rows[index + 1].address <= address:
                index += 1
            row = rows[index]
            base = facts.sp(state)[0]
            if instruction.padding or (base is not facts.cfa and lineage(base)[-1].kind == "switched"):
                continue
            if mismatch := checker.mismatch(row, state):
                pending.append(Wrong(block, position, row, mismatch, False))
            else:
                right.add(row.address)
                wrong += [
                    each._replace(mended=each.row is not row, passing=each.row is row and each.position > 0)
                    for each in pending
                ]
                pending.clear()
        if (
            block.instructions[-1].flow is Flow.CALL
            and block.after.registers[case.cpu.lanes.get(row.cfa.register or "", (facts.stack_pointer,))[0]]
            is LOST
        ):
            # An unwinder that comes up from the callee cannot recover a caller-saved register.
            if mismatch := checker.mismatch(row, block.after):
                wrong.append(Wrong(block, len(block.addresses) - 1, row, mismatch, False))
        following = rows[_row_index(rows, block.end)]
        mended = following is not row and checker.mismatch(following, block.after) is None
        wrong += [each._replace(mended=mended) for each in pending]
    return wrong, right


def _is_epilogue(case: Case, wrong: Wrong) -> bool:
    """The frame is smaller than the row says, and from here on nothing is called and no stack is taken."""
    stated, mismatch = wrong.row.cfa, wrong.mismatch
    if (
        mismatch.subject == CFA
        and mismatch.register == stated.register
        and (mismatch.actual or 0) > stated.offset
    ):
        return False
    address = wrong.block.addresses[wrong.position]
    seen, work = {wrong.block}, [wrong.block]
    while work:
        block = work.pop()
        for move in block.events:
            if isinstance(move, Move) and (block is not wrong.block or move.address >= address):
                if move.after[0] is move.before[0] and move.after[1] < move.before[1]:
                    return False
        if block.instructions[-1].flow is Flow.CALL:
            return False
        work += [each for each in block.successors if each not in seen and each is not case.facts.blocks[0]]
        seen.update(block.successors)
    return mismatch.subject == CFA or mismatch.stated is not None or case.code.compiled


def _ends_with_popping_call(case: Case, block: Block) -> bool:
    call = case.call_at(block, block.addresses[-1])
    return call is not None and call.pops > 0


def errors(case: Case) -> Iterator[Wrong]:
    """Compilers let a row outlive its truth where no exception can come. A row that is never true is wrong."""
    wrong, right = disagreements(case)
    exits = {each.address for _, each in case.exits}
    is_dwarf = (
        entry := case.code.program.unwind_at(case.facts.entry)
    ) is not None and entry.format == "dwarf"
    call_sites_only = (
        is_dwarf and not case.is_leaf and any(each.block.addresses[each.position] in exits for each in wrong)
    )
    for each in wrong:
        call = case.call_at(each.block, each.block.addresses[each.position])
        at_call = call is not None and not call.tail and not call.callee.helper
        early = case.code.compiled and each.mismatch.stated is None and each.mended
        outdated = (each.row.address in right or early) and not at_call
        after_pop = (each.position == 0 or case.code.compiled) and any(
            _ends_with_popping_call(case, block) for block in case.facts.predecessors[each.block]
        )
        if not (outdated and (each.mended or after_pop or call_sites_only or _is_epilogue(case, each))):
            yield each


def _check(case: Case) -> Iterator[Outcome]:
    facts = case.facts
    if not case.code.program.unwind or facts.contract != "function" or case.is_runtime_routine:
        return
    entry = case.code.program.unwind_at(facts.entry)
    if entry is not None and not case.code.rows(entry):
        try:
            entry.rows()
        except CallframeError as error:
            yield Problem(
                "corrupt",
                f"its unwind entry cannot be read: {error.message}",
                "rebuild the file",
                [Mark("cause", facts.entry, "")],
            )
    # Runtimes disagree on the frames that their save routines build under the E ABI.
    if (
        case.abi.call_alignment < 16
        and any(call.inlined and call.callee.entry is None for call in facts.events(Call))
        and case.abi.link_register
    ):
        return
    for wrong in sorted(errors(case), key=lambda each: each.passing):
        # The table of a local helper may describe its caller's frame instead.
        if wrong.block is facts.blocks[0] and wrong.position == 0 and (not case.exits or not case.owes()):
            return
        yield _problem(case, wrong)
        return


def _spelled(location: Location | None, subject: str) -> str:
    if location is None:
        return "is still in its register"
    place = (
        f"{location.register or CFA}{location.offset:+}"
        if location.offset or location.kind != "value"
        else location.register
    )
    return (
        f"is {place}"
        if subject == CFA and location.kind == "value"
        else f"is {'in' if location.kind == 'value' else 'at'} {place}"
    )


def _directive(case: Case, wrong: Wrong, windows: bool) -> str:
    mismatch, name = wrong.mismatch, wrong.mismatch.subject
    if name == unwind.RETURN_ADDRESS:
        name = case.abi.link_register or "the return address"
    if mismatch.actual is None:
        if name != CFA:
            return f"describe the save of {name} only after the instruction that makes it"
        return "keep the CFA in a frame pointer, and say so with " + (
            "`.seh_setframe`" if windows else "`.cfi_def_cfa_register`"
        )
    if not windows:
        if name != CFA:
            return f"the directive should be `.cfi_offset {name}, {mismatch.actual}`"
        if mismatch.register == wrong.row.cfa.register:
            return f"the directive should be `.cfi_def_cfa_offset {mismatch.actual}`"
        return f"the directive should be `.cfi_def_cfa {mismatch.register}, {mismatch.actual}`"
    if name == CFA:
        size = mismatch.actual - case.abi.return_address_size
        return f"`.seh_pushreg` and `.seh_stackalloc` should add up to {size} bytes here; after the prologue, {case.abi.stack_pointer} may move only under a `.seh_setframe`"
    sp = case.facts.stack_pointers()[wrong.block.addresses[wrong.position]]
    if case.cpu.number(name) in case.cpu.general if name in case.cpu.lanes else False:
        return f"the directive should be `.seh_pushreg {name}` after its push, or `.seh_savereg {name}, {mismatch.actual - sp[1]}`"
    return f"the directive should be `.seh_savexmm {name}, {mismatch.actual - sp[1]}`"


def _problem(case: Case, wrong: Wrong) -> Problem:
    mismatch, address = wrong.mismatch, wrong.block.addresses[wrong.position]
    entry = case.code.program.unwind_at(address)
    name = {CFA: "the CFA", unwind.RETURN_ADDRESS: "the return address"}.get(
        mismatch.subject, f"the caller's {mismatch.subject}"
    )
    if mismatch.actual is None:
        truth = "that is not where it is"
    else:
        truth = (
            f"it is {mismatch.register}{mismatch.actual:+}"
            if mismatch.subject == CFA
            else f"it is at CFA{mismatch.actual:+}"
        )
    message = f"the unwind table says that {name} {_spelled(mismatch.stated, mismatch.subject)}, but {truth}"
    marks = [Mark("cause", address, "the table is wrong from here")]
    source = case.code.program.source
    inline = wrong.passing and case.code.compiled and (source is None or source.language == "c")
    if wrong.position:
        marks = [
            Mark("cause", wrong.block.addresses[wrong.position - 1], "the table is wrong after this"),
            Mark("exposure", address, "an unwinder here would go astray"),
        ]
    return Problem(
        mismatch.subject,
        message,
        _directive(case, wrong, entry is not None and entry.format == "windows"),
        marks,
        "warning" if inline else None,
    )


RULE = Rule(
    name="unwind-info",
    summary="The unwind table does not match what the code does.",
    explanation="""\
Exceptions, debuggers, profilers and crash reporters walk the stack by DWARF CFI or by Windows unwind codes.
Where these give the wrong CFA, return address or saved register, a backtrace is garbage and an exception
kills the process. Ordinary runs never notice.

Each instruction is compared. Compilers let a row stay in force after it has ceased to be true, in epilogues
and in tables that are meant for call sites alone; that is accepted. A wrong row at a call never is.
In compiled code, a push and pop in a row with no directives, as inline assembly leaves them, is a warning.""",
    abi="sysv64",
    wrong="""\
weigh_one:
    .cfi_startproc
    sub rsp, 8
    call weigh
    add rsp, 8
    ret
    .cfi_endproc""",
    right="""\
weigh_one:
    .cfi_startproc
    sub rsp, 8
    .cfi_adjust_cfa_offset 8
    call weigh
    add rsp, 8
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc""",
    check=_check,
)
