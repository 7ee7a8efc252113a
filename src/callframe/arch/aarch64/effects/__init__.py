"""The effects of A64 instructions, from Capstone's spelling. The top bits say which family one is of."""

from __future__ import annotations

from callframe.arch.aarch64.effects import integers, memory, scalable, system, vectors
from callframe.arch.aarch64.effects.draft import Draft, NotUnderstood
from callframe.arch.effects import Flow, Instruction

_FAMILIES = (
    *(scalable.translate,) * 4,
    *(memory.translate, integers.translate, memory.translate, vectors.translate),
    *(integers.translate, integers.translate, system.translate, system.translate),
    *(memory.translate, integers.translate, memory.translate, vectors.translate),
)
"""By bits 25 to 28 (Arm Architecture Reference Manual, "A64 instruction set encoding")."""


def translate(word: int, mnemonic: str, operand_text: str) -> Instruction:
    draft = Draft(mnemonic, operand_text)
    try:
        _FAMILIES[word >> 25 & 15](draft)
    except NotUnderstood:
        return Instruction(4, flow=Flow.UNSUPPORTED)
    return draft.finished()
