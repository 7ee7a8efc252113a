"""variadic-call: unnamed arguments are passed as the convention says, and counted where it asks for that."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from callframe.abi.model import VectorCount
from callframe.analysis.domain.facts import Block, Call
from callframe.arch.details import Masking
from callframe.arch.effects import NONE
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.formats import unnamed_arguments
from callframe.rules.shared.losses import AT_ENTRY, definitions
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.register_use import is_deliberate
from callframe.rules.shared.unnamed import misplaced_arguments
from callframe.wording import counted


def _is_left_over(case: Case, block: Block, call: Call, register: int) -> bool:
    """On some path, the register still holds what the caller or an earlier callee left in it."""
    own = case.facts.signature
    forwards = own.variadic if own else call.tail
    seen, work = {block}, [block]
    while work:
        current = work.pop()
        earlier = call_at(current, current.addresses[-1]) if current is not block else None
        if earlier is not None and register not in earlier.callee.summary.kept:
            return True
        # A compiler that has just tested a result for zero knows that it need not set it.
        if any(
            each.writes(register) or (each.reads(register) and case.grants("known-zero"))
            for each in current.instructions
        ):
            continue
        if current is case.facts.blocks[0] and not forwards and case.owes():
            return True
        work += [each for each in case.facts.predecessors[current] if each not in seen]
        seen.update(case.facts.predecessors[current])
    return False


def _count(case: Case, block: Block, call: Call, register: int) -> int | None:
    """The low byte of the register: the least, if paths set different constants."""
    if isinstance(value := call.state.registers[register], int):
        return value % 256
    counts = []
    for address, where in definitions(case, block, call.address, register).items():
        details = case.code.instructions[address].details if address != AT_ENTRY else ()
        counts += [each.ones % 256 for each in details if type(each) is Masking and not each.kept % 256]
        if isinstance(value := where.after.registers[register], int) and where is not block:
            counts.append(value % 256)
    return min(counts, default=None)


def _reals(case: Case, block: Block, call: Call) -> int:
    """How many vector registers carry arguments: by the format, else those just set and not read again."""
    named = call.callee.signature.al or 0 if call.callee.signature else 0
    if unnamed := unnamed_arguments(case, block, call):
        return named + unnamed.reals
    touched: set[int] = set()
    fresh: set[int] = set()
    for instruction in reversed(block.instructions):
        sources, targets = case.code.operands(instruction)
        fresh |= targets - touched if is_deliberate(case, instruction) else set()
        touched |= sources | targets
    registers = map(case.cpu.number, call.callee.abi.float_arguments)
    return max(named, sum(1 for _ in takewhile(fresh.__contains__, registers)))


def _check(case: Case) -> Iterator[Outcome]:
    yield from misplaced_arguments(case)
    register = case.cpu.vector_count
    for block, call in case.calls if register != NONE else ():
        callee = call.callee
        is_variadic = (
            callee.signature is not None and callee.signature.variadic and not callee.signature.presumed
        )
        if not is_variadic or callee.abi.vector_count is None:
            continue
        if callee.summary.seen and register not in callee.summary.reads:
            continue
        count, where = _count(case, block, call, register), callee.abi.vector_count
        if count is not None and count < (used := _reals(case, block, call)):
            yield count_too_small(where, call.address, case.callee_name(call), count, used)
        elif (
            _is_left_over(case, block, call, register)
            if count is None
            else count > len(callee.abi.float_arguments)
        ):
            yield count_not_set(where, call.address, case.callee_name(call))


def count_too_small(count: VectorCount, call: int, callee: str, given: int, used: int) -> Problem:
    where = count.register.upper()
    message = f"{where} is {given}, but {callee} is given {counted(used, 'vector register')}"
    return Problem(
        callee, message, f"set {where} to {used}", [Mark("cause", call, "the callee may not store them")]
    )


def count_not_set(count: VectorCount, call: int, callee: str) -> Problem:
    where = count.register.upper()
    return Problem(
        callee,
        f"{callee} is variadic, but {where} is not set for it",
        f"put the number of vector registers that carry arguments in {where}; "
        f"with none, `{count.clearing_instruction}`",
        [Mark("cause", call, f"{where} may hold anything here")],
    )


RULE = Rule(
    name="variadic-call",
    summary="A variadic callee gets its arguments in the wrong place, or a wrong count of them in AL.",
    explanation="""\
On System V x86-64 a variadic function reads AL to learn whether it must save the vector registers. If AL
happens to be zero, floating-point arguments arrive as garbage; older code jumps by it, and crashes if it is
over 8. The rule needs the callee's prototype.

Apple's arm64 passes every unnamed argument on the stack, and Windows and RISC-V pass an unnamed real in an
integer register. That is checked where a constant format of `printf` or its kin tells the arguments.""",
    abi="sysv64",
    header="int printf(const char *format, ...);",
    wrong="""\
report:
    sub rsp, 8
    call printf
    add rsp, 8
    ret""",
    right="""\
report:
    sub rsp, 8
    xor eax, eax
    call printf
    add rsp, 8
    ret""",
    check=_check,
)
