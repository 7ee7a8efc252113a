"""unwind-info: the unwind table describes the frame that the code builds."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Block, Call, Move
from callframe.arch.effects import Flow
from callframe.errors import CallframeError
from callframe.rules.shared.case import Case, call_at, takes_stack
from callframe.rules.shared.model import Outcome, Rule
from callframe.rules.unwind_info.at_calls import wrong_at_calls
from callframe.rules.unwind_info.rows import CFA
from callframe.rules.unwind_info.scalable import wrong_scalable_rows
from callframe.rules.unwind_info.signing import wrong_signing
from callframe.rules.unwind_info.walk import Wrong, compare_table
from callframe.rules.unwind_info.wording import described, unreadable

_FULL_ALIGNMENT = 16


def _check(case: Case) -> Iterator[Outcome]:
    facts, program = case.facts, case.code.program
    has_table = program.unwind or program.exception_index
    if not has_table or facts.contract != "function" or case.is_runtime_routine or case.switches:
        return
    if program.exception_index:
        yield from wrong_at_calls(case)
    entry = program.unwind_at(facts.entry)
    if entry is not None and not case.code.rows(entry):
        try:
            entry.rows()
        except CallframeError as error:
            yield unreadable(case, error)
    if _uses_unknown_save_routine(case):
        return
    yield from wrong_signing(case)
    yield from wrong_scalable_rows(case)
    by_row: dict[int, Wrong] = {}
    for each in sorted(_errors(case), key=lambda each: each.passing):
        if each.mismatch.subject not in case.lost:
            by_row.setdefault(each.row.address, each)
    wrong = list(by_row.values())
    if wrong and not _describes_its_callers_frame(case, wrong[0]):
        subject = described(case, wrong[0]).subject
        yield from (described(case, each)._replace(subject=subject) for each in wrong)


def _uses_unknown_save_routine(case: Case) -> bool:
    """Runtimes disagree on the frames that their save routines build where sp is less aligned."""
    calls = case.facts.events(Call) if case.abi.call_alignment < _FULL_ALIGNMENT else ()
    helpers = (case.abi.helper(call.callee.name or "") for call in calls if call.callee.entry is None)
    return any(each and each.kind in ("save", "restore") for each in helpers)


def _describes_its_callers_frame(case: Case, wrong: Wrong) -> bool:
    """The table of a local helper may."""
    from_the_start = wrong.block is case.facts.blocks[0] and wrong.position == 0
    return from_the_start and (not case.exits or not case.owes())


def _errors(case: Case) -> Iterator[Wrong]:
    """Compilers let a row outlive its truth where no exception can come. One that is never true is wrong."""
    wrong, right_rows = compare_table(case)
    for_calls_only = _is_for_calls_only(case, wrong)
    for each in wrong:
        call = call_at(each.block, each.address)
        may_throw = call is not None and not call.tail and not call.callee.helper
        save_described_late = each.mismatch.stated is None and each.mended and case.grants("late-unwind-row")
        only_outdated = (each.row.address in right_rows or save_described_late) and not may_throw
        only_outdated = only_outdated and not _outgrows_its_row(case, each)
        excused = only_outdated and (
            each.mended or for_calls_only or _follows_popping_call(case, each) or _is_epilogue(case, each)
        )
        if not (excused or _is_shared_return(case, each) or _anticipates_restore_routine(case, each)):
            yield each


def _outgrows_its_row(case: Case, wrong: Wrong) -> bool:
    """Where a format has no rows that come late, a wrong one may only say more than there is."""
    entry = case.code.program.unwind_at(wrong.address)
    if entry is None or entry.format == "dwarf" or entry.holds not in ("in-body", "everywhere"):
        return False
    subject, stated, actual, register = wrong.mismatch
    if subject != CFA:
        return stated is None or stated.kind != "at"
    from_sp = wrong.row.cfa.register == case.abi.stack_pointer
    return from_sp and (actual is None or register != wrong.row.cfa.register or actual > wrong.row.cfa.offset)


def _is_shared_return(case: Case, wrong: Wrong) -> bool:
    """MSVC gives a shared `ret` a chained entry of its own. The unwinder knows a `ret` by its opcode."""
    entry = case.code.program.unwind_at(wrong.address)
    is_return = wrong.block.instructions[wrong.position].flow is Flow.RETURN
    return (
        is_return
        and entry is not None
        and entry.holds == "outside-epilogues"
        and entry.start != case.facts.entry
    )


def _is_for_calls_only(case: Case, wrong: list[Wrong]) -> bool:
    """A DWARF table that does not even follow the frame to a return is meant for call sites alone."""
    entry = case.code.program.unwind_at(case.facts.entry)
    if entry is None or entry.holds != "everywhere" or case.is_leaf:
        return entry is not None and entry.holds in ("at-calls", "in-body")
    return not {each.address for _, each in case.exits}.isdisjoint(each.address for each in wrong)


def _follows_popping_call(case: Case, wrong: Wrong) -> bool:
    calls = (call_at(block, block.addresses[-1]) for block in case.facts.predecessors[wrong.block])
    return (wrong.position == 0 or case.grants("late-unwind-row")) and any(
        call and call.pops > 0 for call in calls
    )


def _is_epilogue(case: Case, wrong: Wrong) -> bool:
    """The frame is smaller than the row says, and from here on nothing is called and no stack is taken."""
    stated, mismatch = wrong.row.cfa, wrong.mismatch
    if mismatch.subject == CFA:
        could_be = mismatch.register != stated.register or (mismatch.actual or 0) <= stated.offset
    else:
        could_be = mismatch.stated is not None or case.grants("late-unwind-row")
    return could_be and _only_unwinds(case, wrong.block, wrong.address)


def _anticipates_restore_routine(case: Case, wrong: Wrong) -> bool:
    """With -msave-restore, GCC's epilogue counts the frame of the save routine as gone already.

    addi sp, sp, 256
    .cfi_def_cfa_offset 0       # 16 are left
    tail __riscv_restore_1
    """
    stated, mismatch = wrong.row.cfa, wrong.mismatch
    if mismatch.subject != CFA or mismatch.register != stated.register or stated.offset != 0:
        return False
    routines = {call.address for call in case.facts.events(Call) if call.inlined and call.callee.helper}
    built = (move.after for move in case.facts.events(Move) if move.address in routines and takes_stack(move))
    left = (case.facts.cfa, -(mismatch.actual or 0))
    return left in built and _only_unwinds(case, wrong.block, wrong.address)


def _only_unwinds(case: Case, start: Block, address: int) -> bool:
    seen, work = {start, case.facts.blocks[0]}, [start]
    while work:
        block = work.pop()
        moves = (each for each in block.events if isinstance(each, Move))
        ahead = (move for move in moves if block is not start or move.address >= address)
        if block.instructions[-1].flow is Flow.CALL or any(map(takes_stack, ahead)):
            return False
        work += [each for each in block.successors if each not in seen]
        seen.update(block.successors)
    return True


RULE = Rule(
    name="unwind-info",
    summary="The unwind table does not match what the code does.",
    explanation="""\
Exceptions, debuggers, profilers and crash reporters walk the stack by DWARF CFI, Apple's compact unwind
encodings, Windows unwind codes or Arm's EHABI. Where these give the wrong CFA, return address or saved
register, a backtrace is garbage and an exception kills the process. Ordinary runs never notice.

Each instruction is compared. Compilers let a row stay in force after it has ceased to be true, in epilogues
and in tables that are meant for call sites alone; that is accepted. A wrong row at a call never is.
In compiled code, a push and pop in a row with no directives, as inline assembly leaves them, \
is a warning.""",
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
    needs_sound_return=True,
    # No unwind table could describe such code.
    skipped_on=frozenset({"stack-switch", "saved-elsewhere"}),
)
