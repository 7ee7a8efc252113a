"""x87-stack: the x87 stack is empty at calls, and holds only the result at a return."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi.decoration import float_stack_arguments
from callframe.analysis.domain.facts import Block
from callframe.analysis.solve.float_stack import FloatStackUse, StackFault, float_stack_use, results_of
from callframe.arch.details import FloatStack
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.witness import path_from_entry
from callframe.wording import counted

REMEDY = "pop each value once it is used, with `fstp` or the popping form of an instruction"
REMEDY_AT_CALL = "store what is still needed in the frame, and pop the rest before the call"
REMEDY_FOR_RESULT = "leave the result on top of the x87 stack"
_MOST_SHOWN = 8


def at_call(count: int, callee: str) -> str:
    return f"the x87 stack holds {counted(count, 'value')} at the call to {callee}"


def at_return(count: int, results: int) -> str:
    due = counted(results, "result") if results else "none"
    return f"the x87 stack holds {counted(count, 'value')} at this return, where the caller expects {due}"


def _check(case: Case) -> Iterator[Outcome]:
    if case.facts.contract != "function":
        return
    use = float_stack_use(case.facts, case.code, owes=False)
    if use is not None and use.takes and case.owes() and not _is_intrinsic(case):
        use = float_stack_use(case.facts, case.code, owes=True)
    if use is None and case.facts.author != "compiler" and results_of(case.prototype):
        use = FloatStackUse(case.facts, case.code, 0)  # It may have forgotten its result.
    if use is not None:
        yield from (_described(case, each) for each in use.faults.values())
        yield from () if use.faults else _at_exits(case, use)


def _is_intrinsic(case: Case) -> bool:
    names = case.analysis.callees.names(case.facts.entry) if case.abi.symbol_prefix else ()
    return any(map(float_stack_arguments, names))


def _marks(case: Case, block: Block, address: int, label: str) -> list[Mark]:
    """The last pushes and pops on one way there."""
    path, details = path_from_entry(case.facts, block), case.facts.details(FloatStack)
    steps = [
        Mark("context", place, "pushes" if detail.pushes > 0 else "pops")
        for each in path
        for place, detail in details.get(each, ())
        if detail.pushes and (each is not block or place < address)
    ]
    return [*steps[-_MOST_SHOWN:], Mark("cause", address, label)]


def _described(case: Case, fault: StackFault) -> Outcome:
    count, remedy = fault.counts[0], REMEDY
    if fault.kind == "paths":
        message = (
            f"paths meet with {min(fault.counts)} and {counted(max(fault.counts), 'value')} on the x87 stack"
        )
        remedy = "make every path push and pop the same number of values"
    elif fault.kind == "full":
        message = "the x87 stack overflows, which turns the value into a NaN"
    elif fault.kind == "empty" or count < fault.counts[-1]:
        message = f"the x87 stack holds {counted(count, 'value')}, and more are needed here"
        remedy = "pop each value only once"
    else:
        call = call_at(fault.block, fault.address)
        assert call is not None
        message = at_call(count, case.callee_name(call))
        remedy = REMEDY_AT_CALL
        if call.callee.summary.doubt or (
            call.callee.name is None
            and not case.code.is_exported(case.facts.entry)
            and case.facts.author != "compiler"
        ):
            return Doubt(fault.address, "private-convention", f"{message}, which may take values there")
    return Problem(fault.kind, message, remedy, _marks(case, fault.block, fault.address, "here"))


def _at_exits(case: Case, use: FloatStackUse) -> Iterator[Outcome]:
    declared, most = results_of(case.prototype), case.abi.float_stack_results or 0
    due = frozenset(range(most + 1) if declared is None else [declared])
    for address, (block, counts) in use.exits.items():
        if not counts & due and (not use.leaves or case.owes()):
            count = min(counts)
            wanted = min(due, key=lambda each: abs(each - count))
            remedy = REMEDY if count > wanted else REMEDY_FOR_RESULT
            yield Problem(
                "return", at_return(count, wanted), remedy, _marks(case, block, address, "leaves with that")
            )
        due = counts & due or due


RULE = Rule(
    name="x87-stack",
    summary="The x87 stack is not empty at a call, or holds other than the result at a return.",
    explanation="""\
The x87 stack has eight registers. A function that leaves one filled works seven times, and then some later
computation gives NaN. The stack must be empty at a call, hold only the result at a return, and have the same
depth on paths that meet. A caller pops a result even if it ignores it.

With no prototype, a function may return as many values there as its ABI allows.""",
    abi="sysv32",
    header="int to_int(double value);",
    wrong="""\
to_int:
    fld qword ptr [esp+4]
    fist dword ptr [esp+4]
    mov eax, [esp+4]
    ret""",
    right="""\
to_int:
    fld qword ptr [esp+4]
    fistp dword ptr [esp+4]
    mov eax, [esp+4]
    ret""",
    check=_check,
    needs_sound_return=True,
    rests_on_callees=True,
)
