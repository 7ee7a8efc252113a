"""stale-register: nothing relies on a caller-saved register to survive a call."""

from __future__ import annotations

from collections.abc import Container, Iterator

from callframe.analysis.domain.facts import Block, Call, Use
from callframe.analysis.domain.values import CLOBBERED, CLOBBERED_COPY
from callframe.arch.details import READS_FLAGS, Vectors
from callframe.arch.effects import NONE, Flow
from callframe.rules.shared.case import Case
from callframe.rules.shared.helper_results import (
    doubt_about,
    is_remainder,
    marks_of,
    reading,
    suspect_reads,
    undoes_a_step,
)
from callframe.rules.shared.losses import Loss, is_set_in_vain, trace_losses, values_held
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.register_use import is_deliberate, may_take, next_read, treatments
from callframe.rules.shared.vectors import VectorPass
from callframe.rules.stale_register.arguments import lost_arguments
from callframe.rules.stale_register.halves import is_beside_the_result, wide_arguments
from callframe.rules.stale_register.partial import copied_parts, partly_set
from callframe.rules.stale_register.reliance import loose_end
from callframe.rules.stale_register.veneers import lost_to_veneers


def _check(case: Case) -> Iterator[Outcome]:
    yield from _flags(case)
    for loss in _losses(case):
        if is_remainder(case, loss):
            continue
        callee = loss.call.callee
        is_changed_by_helper = case.is_private(callee) and loss.register not in callee.summary.loses
        how = reading(case, loss) if is_changed_by_helper else "destroyed"
        if how == "unsure" or (how == "destroyed" and undoes_a_step(case, loss)):
            yield doubt_about(case, loss)
        elif how == "destroyed":
            yield loose_end(case, loss) or _problem(case, loss)
    yield from (_problem(case, loss) for loss in _lost_results(case))
    for loss, how in suspect_reads(case, case.convention.second_results):
        yield doubt_about(case, loss) if how == "unsure" else _problem(case, loss)
    yield from (_problem(case, loss) for loss in lost_arguments(case))
    yield from (_partly_set(case, *each) for each in partly_set(case))
    yield from _vectors(case)
    yield from lost_to_veneers(case)
    if case.facts.author != "compiler":
        yield from (_problem(case, loss) for loss in (*_vectors_set_in_vain(case), *copied_parts(case)))


def _vectors_set_in_vain(case: Case) -> Iterator[Loss]:
    """A helper may return a vector in any register, but not in one that it only borrows."""
    for block, call in case.calls:
        if call.tail or not case.is_private(call.callee):
            continue
        touched = {*case.cpu.general, *case.cpu.temporaries, *call.callee.summary.kept}
        for instruction in reversed(block.instructions[:-1]):
            sources, targets = case.code.operands(instruction)
            for register in sorted(targets - touched)[:2] if is_deliberate(case, instruction) else ():
                if _is_only_scratch(case, call, register) and (
                    found := next_read(case, block, register, set())
                ):
                    yield Loss(call, register, *found)
            touched |= sources | targets


def _is_only_scratch(case: Case, call: Call, register: int) -> bool:
    lanes = case.cpu.lanes[case.name(register)] if register != NONE else ()
    if lanes[:1] != (register,) or any(may_take(case, call, each) for each in lanes):
        return False
    return treatments(case, call, register) == {"scratch"}


def _partly_set(case: Case, loss: Loss, setter: int, user: int) -> Problem:
    name, callee = case.name(loss.register), case.callee_name(loss.call)
    marks = [
        Mark("cause", loss.call.address, f"{callee} may change {name}"),
        Mark("context", setter, "sets only its low part"),
        Mark("exposure", user, "relies on the rest"),
    ]
    message = f"only the low part of {name} is set after the call to {callee}, and more of it is used"
    return Problem(name, message, "extend the part with `movzx`, or clear the register after the call", marks)


def _vectors(case: Case) -> Iterator[Problem]:
    found = case.facts.details(Vectors).values() if not case.is_leaf else ()
    if not any(each.reads for details in found for _, each in details):
        return
    whole = {use.address for use in case.facts.events(Use) if use.value is CLOBBERED}
    for (address, bit), call in VectorPass(case).stale.items():
        if address not in whole:
            name, callee = case.cpu.vector_names[bit], case.callee_name(call)
            marks = [
                Mark("cause", call.address, f"{callee} may change it"),
                Mark("exposure", address, "uses it"),
            ]
            message = f"{name} is used after the call to {callee}, which need not preserve it"
            yield Problem(name, message, "set it again after the call, or keep it in the frame", marks)


def _losses(case: Case) -> Iterator[Loss]:
    uses: dict[tuple[Block, int], tuple[Block, Use]] = {}
    at_risk = _at_risk(case)
    for block, use in (*case.facts.located(Use), *wide_arguments(case)):
        if use.value is CLOBBERED_COPY and is_beside_the_result(case, use):
            continue
        if use.value is CLOBBERED_COPY or (use.value is CLOBBERED and use.register in at_risk):
            uses.setdefault((block, use.register), (block, use))
    found: dict[tuple[int, str, int], Loss] = {}
    for loss in trace_losses(case, uses.values()):
        found.setdefault((loss.call.address, case.name(loss.register), loss.address), loss)
    return iter(found.values())


def _lost_results(case: Case) -> Iterator[Loss]:
    """A result is set, and lost before the return to a function of the C library that has none there."""
    register, own = case.convention.results[0], case.facts.signature
    if case.facts.author == "compiler" or (own is not None and own.result is None):
        return  # A compiler zeroes a register to hide what it held, or for a callee with no prototype.
    exits = [
        (block, Use(each.address, register, CLOBBERED))
        for block, each in case.exits
        if each.kind == "return" and each.state.registers[register] is CLOBBERED
    ]
    for loss in trace_losses(case, exits):
        callee = loss.call.callee
        is_from_c_library = callee.entry is None and callee.summary.known_to_return
        if is_from_c_library and is_set_in_vain(case, loss) and not case.grants("dropped-outcome"):
            yield loss


def _flags(case: Case) -> Iterator[Problem]:
    """They are tested straight after a call, and were set before it."""
    for block, call in case.calls:
        if call.tail or case.is_private(call.callee) or not call.callee.summary.calls_out:
            continue
        readers = (_reads_flags(case, each) for each in block.successors[: 1 + case.cpu.has_guards])
        for reader in sorted({each for each in readers if each is not None})[:1]:
            name = case.callee_name(call)
            marks = [
                Mark("cause", call.address, f"{name} may change the flags"),
                Mark("exposure", reader, "tests them"),
            ]
            message = f"the flags are used after the call to {name}, which need not preserve them"
            yield Problem(
                "flags",
                message,
                "compare after the call, or keep the outcome in a preserved register",
                marks,
            )


def _reads_flags(case: Case, first: Block) -> int | None:
    """A guard splits blocks, so where there are guards the search goes on up to the next call."""
    blocks = [first]
    for block in blocks:
        for address, each in zip(block.addresses, block.instructions, strict=True):
            is_test = each.flow is Flow.BRANCH and not each.effects and not each.uses
            if is_test or each.guard or READS_FLAGS in each.details:
                return address
            if each.sets_flags or each.flow in (Flow.CALL, Flow.SYSTEM_CALL):
                break
        else:
            blocks += [each for each in block.successors if case.cpu.has_guards and each not in blocks]
    return None


def _at_risk(case: Case) -> Container[int]:
    """Vector code passes its results between helpers all the time, so only real losses count there."""
    callees = [call.callee for call in case.facts.events(Call) if not call.tail]
    if not callees or not all(case.is_private(callee) for callee in callees):
        return range(len(case.cpu.names))
    return set(case.cpu.general).union(*(callee.summary.loses for callee in callees))


def _problem(case: Case, loss: Loss) -> Problem:
    name, callee = case.name(loss.register), case.callee_name(loss.call)
    problem = used_after_call(name, callee, marks_of(case, loss))
    if loss.register != case.cpu.number(name) and loss.register - 1 in loss.call.callee.summary.kept:
        message = (
            f"the upper half of {name} is used after the call to {callee}, which preserves only the lower"
        )
        return problem._replace(
            message=message, remedy=f"store all of {name} before the call, and load it after"
        )
    is_result = case.is_exercise and treatments(case, loss.call, loss.register) == {"computed"}
    if is_result and loss.call.callee.entry is not None and not values_held(case, loss):
        result = case.name(case.convention.results[0])
        return problem._replace(remedy=f"if that is the result of {callee}, return it in {result} instead")
    return problem


def used_after_call(name: str, callee: str, marks: list[Mark]) -> Problem:
    message = f"{name} is used after the call to {callee}, which need not preserve it"
    remedy = (
        "keep the value in a preserved register, "
        "or store it in the frame before the call and load it afterwards"
    )
    return Problem(name, message, remedy, marks)


RULE = Rule(
    name="stale-register",
    summary="A caller-saved value is used after a call.",
    explanation="""\
A callee may change every register that is not preserved. Code that keeps a counter or a pointer in one
works until the callee is rebuilt, or takes another path.

A call to a function in the same file is judged by what that function really changes, as compilers do.
With `--profile course` every call loses every caller-saved register. Pushing a register only to keep the
stack aligned is no use of it.

The flags, mask registers, RISC-V's vector registers with vl and vtype, and all but the low 16 bytes of an x86
vector register are lost too. To set the low byte of a lost register does not bring back the rest.

On AArch64 only the low halves of v8 to v15 survive a call. On Arm the linker may put a veneer before a
branch to another section or to a global symbol, which changes x16 and x17, or r12.""",
    abi="lp64d",
    wrong="""\
add_next:
    addi sp, sp, -16
    sd ra, 8(sp)
    mv t0, a0
    call next
    add a0, a0, t0
    ld ra, 8(sp)
    addi sp, sp, 16
    ret""",
    right="""\
add_next:
    addi sp, sp, -16
    sd ra, 8(sp)
    sd a0, 0(sp)
    call next
    ld t0, 0(sp)
    add a0, a0, t0
    ld ra, 8(sp)
    addi sp, sp, 16
    ret""",
    check=_check,
    rests_on_callees=True,
    by_register=True,
)
