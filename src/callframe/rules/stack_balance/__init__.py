"""stack-balance: sp comes back to where it was."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from callframe.analysis.domain.facts import Access, Block, Exit
from callframe.analysis.domain.values import (
    CLOBBERED,
    CLOBBERED_COPY,
    RETURN_ADDRESS,
    Base,
    entry_register,
    kind_of,
    lineage,
)
from callframe.analysis.solve.routines import switches_stack
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.case import Case, exit_noun
from callframe.rules.shared.frame_sizes import with_sizes
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.rules.shared.sp_merges import candidates, disagreement, drift, rising_for_ever
from callframe.rules.shared.witness import Write, last_write, path_from_entry, sp_moves
from callframe.rules.stack_balance.argument_pops import wrong_pops
from callframe.wording import counted


def _check(case: Case) -> Iterator[Outcome]:
    facts = case.facts
    if facts.contract == "process-entry" or case.is_runtime_routine:
        return
    balanced = []
    for block, leaving in case.exits:
        if leaving.sp == (facts.cfa, 0):
            balanced.append(leaving)
        elif outcome := _astray(case, block, leaving):
            yield outcome
    never_ends = all(block.successors for block in facts.blocks)
    if drifting := [base for base in facts.merges if never_ends and drift(case, base)]:
        yield from (disagreement(case, base, None) for base in drifting)
    elif facts.merges:
        yield from rising_for_ever(case)
    yield from wrong_pops(case, balanced)


def _astray(case: Case, block: Block, leaving: Exit) -> Outcome | None:
    """What to say of an exit at which sp is not the CFA."""
    facts, bases = case.facts, lineage(leaving.sp[0])
    takes_from_the_cpus_frame = case.abi.return_address_size > 0 and leaving.sp[1] > 0
    if facts.contract == "interrupt" and (bases[0] is not facts.cfa or takes_from_the_cpus_frame):
        if leaving.sp == (facts.cfa, case.abi.word):
            return None  # It drops an error code, which the CPU pushed.
        return Doubt(leaving.address, "interrupt-handler", "it returns from an interrupt to another context")
    if case.analysis.summary(facts.entry).irregular and _is_private_frame_change(case, leaving):
        return None
    astray = [
        lineage(place[0])[-1] for place in candidates(facts, leaving.sp, set()) if place != (facts.cfa, 0)
    ]
    if astray and all(root.kind == "switched" for root in astray):
        return _switched(case, block, leaving, astray[0])
    if any(base.kind == "alloca" and base.unit is None for base in bases):
        reason = "the stack pointer has moved by an amount that is not known"
        return Doubt(leaving.address, "unknown-sp", reason)
    if merged := next((base for base in bases if base.kind == "merged"), None):
        return disagreement(case, merged, leaving)
    return None if _is_private_frame_change(case, leaving) else _unbalanced(case, block, leaving)


def _is_private_frame_change(case: Case, leaving: Exit) -> bool:
    """A local routine may build or drop a frame for its caller, which is then judged with that."""
    goes_back = (
        leaving.target == RETURN_ADDRESS
        or entry_register(leaving.target) == case.cpu.alternate_link != NONE
        or (kind_of(leaving.target) == "argument" and switches_stack(leaving))
    )
    is_helper = bool(case.analysis.summary(case.facts.entry).pops) and not case.abi.return_address_size
    alike = is_helper or all(other.sp == leaving.sp for _, other in case.exits)
    return goes_back and alike and case.analysis.summary(case.facts.entry).seen and not case.owes()


def _unbalanced(case: Case, block: Block, leaving: Exit) -> Problem:
    sp, (base, offset) = case.abi.stack_pointer, leaving.sp
    path = path_from_entry(case.facts, block)
    marks = [mark for mark in sp_moves(path, sp) if mark.address != leaving.address]
    if base is case.facts.cfa:
        return with_sizes(case, off_by(sp, offset, marks, leaving.address, exit_noun(leaving)), path, leaving)
    how = "still realigned" if base.kind == "realigned" else "still lowered by a size known only at run time"
    remedy = f"keep the old {sp} in a frame pointer, and restore it from there"
    return _wrong_sp(sp, how, remedy, marks, leaving.address, exit_noun(leaving))


def off_by(sp: str, offset: int, moves: list[Mark], leaving: int, noun: str) -> Problem:
    how = f"{counted(abs(offset), 'byte')} too {'high' if offset > 0 else 'low'}"
    return _wrong_sp(sp, how, "free exactly what was taken, on every path", moves, leaving, noun)


def _wrong_sp(sp: str, how: str, remedy: str, moves: list[Mark], leaving: int, noun: str) -> Problem:
    marks = [*moves, Mark("cause", leaving, f"{sp} is {how} here")]
    return Problem(f"{sp} {how}", f"{sp} is {how} at this {noun}", remedy, marks)


def _switched(case: Case, block: Block, leaving: Exit, base: Base) -> Outcome:
    """Loading sp is how contexts are switched. Copying it from a frame pointer that is not one is a fault."""
    facts, sp = case.facts, case.abi.stack_pointer
    effects = case.code.instructions[base.address].effects
    if reversed_move := _reversed_move(case, leaving):
        return reversed_move
    if _cuts_sp(case, base):
        message = f"only the low 4 bytes of {sp} are worked on, which loses the rest"
        marks = [
            Mark("cause", base.address, f"cuts {sp} short"),
            Mark("exposure", leaving.address, "leaves with that"),
        ]
        return Problem(f"{sp} cut", message, f"use all of {sp}, with an instruction of full width", marks)
    copies = (each for each in effects if each.target == facts.stack_pointer and each.op in (Op.COPY, Op.ADD))
    source = next((each.left for each in copies), NONE)
    if leaving.kind == "return" and source in case.cpu.general:
        block = next((each for each in facts.blocks if base.address in each.addresses), block)
        written = last_write([*path_from_entry(facts, block)[:-1], _before(block, base.address)], source)
        if _is_false_frame_pointer(case, base, source, written):
            name = case.name(source)
            marks = [Mark("context", written.address, f"sets {name}")] if written else []
            marks.append(Mark("cause", base.address, f"{name} does not point into the frame here"))
            marks.append(Mark("exposure", leaving.address, "leaves with that"))
            remedy = (
                f"set {name} from {sp} in the prologue, "
                "and keep it in a preserved register that nothing else uses"
            )
            return Problem(name, f"{sp} is restored from {name}, which does not hold it", remedy, marks)
    reason = "it switches to another stack, as longjmp and context switches do"
    return Doubt(base.address, "stack-switch", reason)


def _reversed_move(case: Case, leaving: Exit) -> Problem | None:
    """The frame pointer is pushed, and then copied to sp instead of from it."""
    block, fp, sp = case.facts.blocks[0], case.convention.frame_pointer, case.facts.stack_pointer
    for address, (push, move) in zip(block.addresses[1:3], pairwise(block.instructions), strict=False):
        if any(each.op is Op.PUSH and each.target == fp for each in push.effects) and any(
            each.op in (Op.COPY, Op.ADD) and (each.target, each.left) == (sp, fp) for each in move.effects
        ):
            pointer, stack = case.name(fp), case.name(sp)
            marks = [
                Mark("cause", address, f"copies {pointer} to {stack}"),
                Mark("exposure", leaving.address, "leaves with that"),
            ]
            remedy = f"swap the operands, so that {pointer} is set from {stack}"
            return Problem(pointer, f"{stack} is set from the caller's {pointer}", remedy, marks)
    return None


def _cuts_sp(case: Case, base: Base) -> bool:
    """The new sp is the low half of the old one, or of the frame pointer."""
    instruction, sp = case.code.instructions[base.address], case.facts.stack_pointer
    narrows = any(
        each.target == sp and each.op in (Op.COPY, Op.EXTEND) and each.size < case.abi.word
        for each in instruction.effects
    )
    sources = (each for each in instruction.effects[:1] if each.op not in (Op.LOAD, Op.LOAD_SIGNED))
    return narrows and any(each.left in (sp, case.convention.frame_pointer) for each in sources)


def _is_false_frame_pointer(case: Case, base: Base, register: int, written: Write | None) -> bool:
    """The register was lost to a call, was never set, or was set and then used for something else."""
    (value,) = base.members
    if value in (CLOBBERED, CLOBBERED_COPY):
        return True
    never_set = isinstance(value, tuple) and entry_register((value[0], 0)) in case.convention.preserved
    if never_set and case.owes() and not case.grants("system-code"):
        return True
    reused = written is not None and not written.accesses and not written.loads
    return reused and any(
        each.action == "address" and each.register == register for each in case.facts.events(Access)
    )


def _before(block: Block, address: int) -> Block:
    count = block.addresses.index(address) if address in block.addresses else 0
    return Block(block.addresses[:count], block.instructions[:count], block.before, block.before)


RULE = Rule(
    name="stack-balance",
    summary="sp is wrong at an exit, drifts in a loop, or `ret N` disagrees with the convention.",
    explanation="""\
A function must leave sp where it found it. If it does not, an x86 `ret` takes something else for the return
address, and on RISC-V the caller goes on with every offset into its frame wrong.

Look for an early exit that skips the epilogue, a push with no pop, or a frame size changed in one place only.

On 32-bit x86 a stdcall, fastcall or thiscall function removes its own arguments with `ret N`, and a System V
function removes a hidden result pointer. N is taken from the decorated name or the prototype; a function can
also be given a convention in the configuration file.""",
    abi="sysv64",
    wrong="""\
first:
    push rbx
    test rdi, rdi
    jz .Lnone
    mov eax, [rdi]
    pop rbx
.Lnone:
    ret""",
    right="""\
first:
    push rbx
    test rdi, rdi
    jz .Lnone
    mov eax, [rdi]
.Lnone:
    pop rbx
    ret""",
    check=_check,
    guards_return=True,
    rests_on_callees=True,
)
