"""landing-pad: in a file that is marked for it, whatever is reached through a pointer starts with a pad."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Block
from callframe.analysis.domain.values import RETURN_ADDRESS
from callframe.arch.cpu import Cpu
from callframe.arch.details import ANY_PAD, CALLS_ONLY, JUMPS_ONLY, LANDING_PAD, UNTRACKED_JUMP, Marker
from callframe.arch.effects import NONE, PC, Flow
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule

_RETURN_TWICE = frozenset({"setjmp", "sigsetjmp", "savectx", "vfork", "getcontext", "swapcontext"})
"""Compilers put a pad after each call of these."""


def _has_pad(case: Case, address: int, unfit: Marker | None = JUMPS_ONLY) -> bool:
    """`unfit` marks the kind of pad that would not do."""
    padding = case.code.program.relaxable_padding
    while padding.get(address):
        address += padding[address]
    instruction = case.code.at(address)
    if instruction is None or case.code.is_stub(address):
        return True
    if unfit in instruction.details:
        return False
    return LANDING_PAD in instruction.details and (
        bool(padding) or address % case.cpu.landing_pad_alignment == 0
    )


def _reached_from_outside(case: Case, entry: int) -> str | None:
    if case.code.is_taken(entry):
        return "its address is taken"
    is_visible = any(each.exported and not each.hidden for each in case.code.symbols.get(entry, ()))
    return "it is exported, and so called through the PLT" if is_visible else None


def _check(case: Case) -> Iterator[Outcome]:
    facts, code = case.facts, case.code
    if case.cpu.landing_pad[0] not in code.program.features:
        return
    is_entered = facts.contract in ("function", "process-entry")
    if is_entered and not _has_pad(case, facts.entry) and (why := _reached_from_outside(case, facts.entry)):
        message = f"{code.label(facts.entry)} has no landing pad, although {why}"
        marks = [Mark("cause", facts.entry, "an indirect call faults here")]
        problem = Problem("entry", message, _remedy(case.cpu), marks)
        yield with_kind(problem, JUMPS_ONLY) if _has_pad(case, facts.entry, None) else problem
    yield from _returns_by_jump(case)
    targets: list[tuple[int, int, Marker | None]]
    targets = [(facts.entry, each, JUMPS_ONLY) for each in sorted(facts.published & code.starts)]
    for block in facts.blocks:
        targets += [(block.addresses[-1], each, _unfit_for(block)) for each in _indirect_targets(block)]
    for source, target, unfit in targets:
        is_start = target in code.starts
        is_reported = is_start and _reached_from_outside(case, target) and not _has_pad(case, target)
        if not _has_pad(case, target, unfit) and not is_reported:
            name = code.label(target) if is_start else None
            problem = missing(case.cpu, name, source, target, by_jump=unfit is CALLS_ONLY)
            yield with_kind(problem, unfit) if _has_pad(case, target, None) else problem


def _returns_by_jump(case: Case) -> Iterator[Problem]:
    """The CPU takes it for any indirect jump, and callers have no pad after a call."""
    code, entry = case.code, case.facts.entry
    for block, leaving in case.exits:
        last = block.instructions[-1]
        is_tracked = last.flow is Flow.JUMP and last.via != NONE and UNTRACKED_JUMP not in last.details
        if not is_tracked or leaving.kind != "return" or leaving.target != RETURN_ADDRESS:
            continue
        if any(name.lstrip("_") in _RETURN_TWICE for name in case.analysis.callees.names(entry)):
            continue
        points = code.direct_calls.get(entry, ())
        if points and all(_has_pad(case, each, _unfit_for(block)) for each in points) and not case.owes():
            continue
        yield Problem(
            "return",
            "this returns by an indirect jump, and the caller has no landing pad after its call",
            "return with a return instruction, which needs no pad",
            [Mark("cause", leaving.address, "faults where it lands")],
        )


def _unfit_for(block: Block) -> Marker | None:
    last = block.instructions[-1]
    return JUMPS_ONLY if last.flow is Flow.CALL else None if ANY_PAD in last.details else CALLS_ONLY


def with_kind(problem: Problem, unfit: Marker | None) -> Problem:
    kind = "jumps" if unfit is CALLS_ONLY else "calls"
    return problem._replace(message=problem.message.replace("no landing pad", f"no landing pad for {kind}"))


def _remedy(cpu: Cpu, *, by_jump: bool = False) -> str:
    feature, pad = cpu.landing_pad
    pad = cpu.jump_pad if by_jump and cpu.jump_pad else pad
    return f"make `{pad}` the first instruction there, or drop the file's mark for {feature.upper()}"


def missing(cpu: Cpu, function: str | None, source: int, target: int, *, by_jump: bool = False) -> Problem:
    name = function or "a target of this jump"
    marks = [
        Mark("context", source, "leads there"),
        Mark("cause", target, "an indirect jump or call faults here"),
    ]
    message = f"{name} has no landing pad, although it is reached through a pointer"
    return Problem(name, message, _remedy(cpu, by_jump=by_jump), marks)


def _indirect_targets(block: Block) -> list[int]:
    *earlier, last = block.instructions
    if last.via == NONE or last.flow not in (Flow.JUMP, Flow.CALL) or UNTRACKED_JUMP in last.details:
        return []
    if any(each.left == PC and each.size for instruction in earlier[-1:] for each in instruction.effects):
        return []  # A far jump in two instructions, which the linker chooses.
    if call := call_at(block, block.addresses[-1]):
        return [*call.targets, *([] if call.callee.entry is None else [call.callee.entry])]
    return [each.addresses[0] for each in block.successors] if last.flow is Flow.JUMP else []


RULE = Rule(
    name="landing-pad",
    summary="In a file marked for IBT, BTI or Zicfilp, an indirect target has no landing pad.",
    explanation="""\
A file whose `.note.gnu.property` declares Intel's IBT, Arm's BTI or RISC-V's Zicfilp promises that each
target of an indirect jump or call starts with `endbr64`, `endbr32`, `bti` or `lpad`. Where the CPU enforces
that, a missing pad kills the program; elsewhere nothing shows.

On AArch64 a call needs `bti c` or `paciasp`, and a jump `bti j`. A jump through x16 or x17 takes either.

The targets are exported functions, those whose address is taken, and the cases of a jump table, unless the
jump is `notrack` or goes through t2. A return by an indirect jump, such as `br x15`, is a fault too, since
no pad follows a call. Unmarked files are left alone.""",
    abi="sysv64",
    wrong="""\
.globl next
next:
    lea rax, [rdi+1]
    ret
.section .note.gnu.property, "a", @note
.p2align 3
.long 4, 16, 5, 0x554e47, 0xc0000002, 4, 1, 0""",
    right="""\
.globl next
next:
    endbr64
    lea rax, [rdi+1]
    ret
.section .note.gnu.property, "a", @note
.p2align 3
.long 4, 16, 5, 0x554e47, 0xc0000002, 4, 1, 0""",
    check=_check,
)
