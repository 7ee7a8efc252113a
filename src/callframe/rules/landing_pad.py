"""landing-pad: in a file that is marked for it, whatever is reached through a pointer starts with a pad."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.facts import Block
from callframe.arch.cpu import Cpu
from callframe.arch.details import LANDING_PAD, UNTRACKED_JUMP
from callframe.arch.effects import NONE, PC, Flow
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule


def _has_pad(case: Case, address: int) -> bool:
    padding = case.code.program.relaxable_padding
    while padding.get(address):
        address += padding[address]
    instruction = case.code.at(address)
    if instruction is None or case.code.is_stub(address):
        return True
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
    remedy = _remedy(case.cpu)
    is_entered = facts.contract in ("function", "process-entry")
    if is_entered and not _has_pad(case, facts.entry) and (why := _reached_from_outside(case, facts.entry)):
        message = f"{code.label(facts.entry)} has no landing pad, although {why}"
        yield Problem("entry", message, remedy, [Mark("cause", facts.entry, "an indirect call faults here")])
    targets = [(facts.entry, each) for each in sorted(facts.published & code.starts)]
    for block in facts.blocks:
        targets += [(block.addresses[-1], each) for each in _indirect_targets(block)]
    for source, target in targets:
        if not _has_pad(case, target) and not (target in code.starts and _reached_from_outside(case, target)):
            yield missing(case.cpu, code.label(target) if target in code.starts else None, source, target)


def _remedy(cpu: Cpu) -> str:
    feature, pad = cpu.landing_pad
    return f"make `{pad}` the first instruction there, or drop the file's mark for {feature.upper()}"


def missing(cpu: Cpu, function: str | None, source: int, target: int) -> Problem:
    name = function or "a target of this jump"
    marks = [
        Mark("context", source, "leads there"),
        Mark("cause", target, "an indirect jump or call faults here"),
    ]
    return Problem(
        name, f"{name} has no landing pad, although it is reached through a pointer", _remedy(cpu), marks
    )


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
    summary="In a file marked for IBT or Zicfilp, an indirect target has no landing pad.",
    explanation="""\
A file whose `.note.gnu.property` declares Intel's IBT or RISC-V's Zicfilp promises that each target of an
indirect jump or call starts with `endbr64`, `endbr32` or `lpad`. Where the CPU enforces that, a missing pad
kills the program; elsewhere nothing shows.

The targets are exported functions, those whose address is taken, and the cases of a jump table, unless the
jump is `notrack` or goes through t2. Unmarked files are left alone.""",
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
