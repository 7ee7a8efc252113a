"""The effects of A32 and Thumb instructions, from their spelling. One that is not known is unsupported."""

from __future__ import annotations

from callframe.arch.arm.conditions import RELATIONS
from callframe.arch.arm.disassembly import Spelling
from callframe.arch.arm.effects import integers, memory, system, vector_memory, vectors
from callframe.arch.arm.effects.draft import Draft, UnknownForm
from callframe.arch.details import PICKS_MODE
from callframe.arch.effects import NONE, Flow, Instruction

_TRANSLATORS = {
    name: translator
    for family in (integers, memory, system, vectors, vector_memory)
    for name, translator in family.TRANSLATORS.items()
}


def translate(
    spelling: Spelling, size: int, *, thumb: bool, misalignment: int = 0, is_partial: bool = False
) -> Instruction:
    """`misalignment` is its address modulo 4. With `is_partial`, it stands in a VPT block."""
    draft = Draft(spelling.mnemonic, spelling.operands, size, thumb=thumb, misalignment=misalignment)
    draft.is_partial = is_partial
    translator = _TRANSLATORS.get(draft.name)
    # The custom datapath extension's `vcx` instructions start with a coprocessor, and are refused for that.
    if translator is None and draft.name[0] == "v" and draft.operands:
        translator = vectors.compute
    if translator is None:
        return Instruction(size, flow=Flow.UNSUPPORTED)
    try:
        translator(draft)
    except UnknownForm:
        return Instruction(size, flow=Flow.UNSUPPORTED)
    # Arithmetic on pc stays in its instruction set, at least on some cores.
    if (
        draft.result.via != NONE
        and draft.name.startswith(("bx", "blx", "ld", "pop"))
        and "ns" not in draft.name
    ):
        draft.details.append(PICKS_MODE)
    instruction, relations = draft.finished(), RELATIONS[spelling.code]
    if relations and draft.name == "b":
        instruction.flow, instruction.condition = Flow.BRANCH, relations
    elif relations and instruction.flow is Flow.BRANCH and instruction.via == NONE:
        return Instruction(size, flow=Flow.UNSUPPORTED)  # With a test of its own, it may be in no block.
    elif not instruction.padding:
        instruction.guard = relations
    return instruction
