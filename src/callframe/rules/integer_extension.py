"""integer-extension: a narrow integer fills its register as the convention says."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from callframe.abi.signature import Placement
from callframe.analysis.domain.facts import Block
from callframe.analysis.domain.values import (
    Value,
    entry_register,
)
from callframe.arch.effects import NONE, Effect, Flow, Instruction, Op
from callframe.rules.shared.case import Case, accesses_at
from callframe.rules.shared.losses import AT_ENTRY, definitions
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.witness import state_before

_DEEPEST = 4
_ARITHMETIC = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY)


def not_extended(register: str, placement: Placement, where: str) -> str:
    value = f"{8 * placement.size}-bit value"
    return f"the {value} in {register} is not {placement.extension}-extended at {where}"


def remedy_for(placement: Placement) -> str:
    if placement.size == 4:
        return "load it with `lw`, compute with `addw` and its kin, or add `sext.w`, even if it is unsigned"
    return f"load it with the {'signed' if placement.extension == 'sign' else 'unsigned'} form, or extend it"


def _check(case: Case) -> Iterator[Outcome]:
    if not (case.abi.extends_integers or case.abi.extended_size):
        return
    for block, call in case.calls:
        signature = call.callee.signature
        if signature and not signature.presumed and not signature.disputed_by:
            for each in signature.parameters:
                yield from _problems(case, block, call.address, each, f"the call to {case.callee_name(call)}")
    if case.facts.signature and case.prototype and case.prototype.result:
        for block, leaving in case.exits:
            if leaving.kind == "return":
                yield from _problems(case, block, leaving.address, case.prototype.result, "this return")


def _problems(case: Case, block: Block, address: int, placement: Placement, where: str) -> Iterator[Problem]:
    name = placement.pieces[0].register if placement.extension and placement.pieces else None
    if name is None:
        return
    for cause in _unextended(case, block, address, case.cpu.number(name), placement, _DEEPEST):
        if not case.grants_to_asm_statements("known-range"):
            marks = [Mark("cause", address, "it is passed on as it came")]
            if cause != AT_ENTRY:
                marks = [
                    Mark("cause", cause, "leaves other upper bits"),
                    Mark("exposure", address, "they are relied on from here"),
                ]
            yield Problem(name, not_extended(name, placement, where), remedy_for(placement), marks)


def _width(case: Case) -> int:
    """The bytes that a narrow integer must fill."""
    return case.abi.extended_size or case.abi.word


def _last_effect(case: Case, instruction: Instruction) -> Effect | None:
    """Less a cut to that width, which only ends an operation on a part of a register."""
    if instruction.flow or not instruction.effects:
        return None
    *earlier, last = instruction.effects
    is_cut = last.op is Op.COPY and last.size == _width(case) < case.abi.word
    if is_cut and earlier and earlier[-1].target == last.left:
        return replace(earlier[-1], target=last.target)
    return last


def _fits(number: int, placement: Placement, word: int) -> bool:
    top = 1 << 8 * placement.size
    if placement.extension == "zero":
        return number % (1 << 8 * word) < top
    return (number + top // 2) % (1 << 8 * word) < top


def _given(case: Case, value: Value) -> Placement | None:
    """The function's own parameter, if this is one as it came."""
    is_whole = isinstance(value, tuple) and value[0].kind == "entry" and not value[1]
    name = case.name(entry_register(value)) if is_whole else None
    parameters = case.prototype.parameters if name and case.prototype else ()
    return next((each for each in parameters if each.integer and each.pieces[0].register == name), None)


def _unextended(
    case: Case, block: Block, address: int, register: int, wanted: Placement, depth: int
) -> Iterator[int]:
    """The instructions that give the register a value whose upper bits are wrong for some input."""
    for place, where in definitions(case, block, address, register).items():
        if place == AT_ENTRY:
            given = _given(case, case.convention.entry[register])
            yield from [place] if given and given.size > wanted.size else []
            continue
        instruction = case.code.instructions[place]
        last = _last_effect(case, instruction)
        if last is None or last.target != register:
            continue
        if last.op is Op.COPY and last.size >= _width(case) and last.left in case.cpu.general:
            yield from _unextended(case, where, place, last.left, wanted, depth - 1) if depth else ()
        elif last.op in (Op.OR, Op.XOR) and last.right != NONE:
            for source in (last.left, last.right) if depth else ():
                yield from _unextended(case, where, place, source, wanted, depth - 1)
        elif _is_wrong(case, where, place, last, wanted):
            yield place


def _is_wrong(case: Case, block: Block, address: int, effect: Effect, wanted: Placement) -> bool:
    word, is_signed = _width(case), wanted.extension == "sign"
    following = address + case.code.instructions[address].size
    after = block.after if following == block.end else state_before(case.facts, block, following)
    if isinstance(value := after.registers[effect.target], int):
        return not _fits(value, wanted, word) and not case.code.low <= value < case.code.high
    if effect.op in (Op.LOAD, Op.LOAD_SIGNED) and effect.size >= word:
        return not accesses_at(block, address)  # A slot may hold what was extended before.
    if effect.op in (Op.LOAD, Op.COPY):
        return is_signed and effect.size == wanted.size
    if effect.op in (Op.LOAD_SIGNED, Op.EXTEND):
        return not is_signed and effect.size <= wanted.size
    if effect.op is Op.SHIFT_RIGHT:
        return (
            is_signed
            and effect.left not in case.cpu.temporaries
            and effect.constant == 8 * (word - wanted.size)
        )
    if effect.op not in _ARITHMETIC or effect.size:
        return False
    return _may_fill(case, block, address, effect, 8 * wanted.size, _DEEPEST)


def _may_fill(case: Case, block: Block, address: int, effect: Effect, bits: int, depth: int) -> bool:
    """An operand comes from a parameter or from memory, can reach so many bits, and no branch looks at it."""
    if effect.op is Op.MULTIPLY and effect.right == NONE:
        bits -= effect.constant.bit_length() - 1
    steps = (each for block in case.facts.blocks for each in block.instructions)
    branches = [each for each in steps if each.flow is Flow.BRANCH or each.sets_flags]
    sources = [each for each in (effect.left, effect.right) if each in case.cpu.general]
    for register in (each for each in sources if not any(branch.reads(each) for branch in branches)):
        for place, where in definitions(case, block, address, register).items():
            instruction = case.code.at(place) if place != AT_ENTRY else None
            if instruction is None:
                given = _given(case, case.convention.entry[register])
                is_wide = given is not None and 8 * given.size >= bits
            elif (last := _last_effect(case, instruction)) is None:
                continue
            elif last.op in (Op.LOAD, Op.LOAD_SIGNED):
                is_wide = 8 * last.size >= bits and not accesses_at(where, place)
            else:
                follows = last.op in _ARITHMETIC or (last.op is Op.COPY and last.size >= _width(case))
                is_wide = follows and depth > 0 and _may_fill(case, where, place, last, bits, depth - 1)
            if is_wide:
                return True
    return False


RULE = Rule(
    name="integer-extension",
    summary="A narrow argument or result does not fill its register as RISC-V and Apple require.",
    explanation="""\
On RV64 a 32-bit value is passed and returned sign-extended, even if its type is unsigned, and narrower ones
are extended by their type. Compiled code compares the whole register, so with `lwu` in place of `lw`,
0xffffffff no longer equals itself.

On Apple's arm64 a `char` or `short` is extended to 32 bits by whoever passes or returns it.

This rule needs the prototype.""",
    abi="lp64d",
    header="unsigned fetch(const unsigned *from);",
    wrong="""\
fetch:
    lwu a0, 0(a0)
    ret""",
    right="""\
fetch:
    lw a0, 0(a0)
    ret""",
    check=_check,
)
