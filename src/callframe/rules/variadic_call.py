"""variadic-call: a System V x86-64 variadic callee is told how many vector registers are in use."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi.model import VectorCount
from callframe.analysis.domain.facts import Block, Call
from callframe.arch.effects import NONE
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule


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


def _check(case: Case) -> Iterator[Outcome]:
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
        count = call.state.registers[register]
        too_many = isinstance(count, int) and count % 256 > len(callee.abi.float_arguments)
        if too_many or (not isinstance(count, int) and _is_left_over(case, block, call, register)):
            yield count_not_set(callee.abi.vector_count, call.address, case.callee_name(call))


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
    summary="AL is not set for a variadic callee on System V x86-64.",
    explanation="""\
A variadic function reads AL to learn whether it must save the vector registers. If AL happens to be zero,
floating-point arguments arrive as garbage; older code jumps by it, and crashes if it is over 8. The rule
needs the callee's prototype.""",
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
