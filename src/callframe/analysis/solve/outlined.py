"""Runs of instructions that a compiler has moved out of several functions, and calls in their place."""

from __future__ import annotations

from callframe.analysis.code.view import Code
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Access, Facts, Move
from callframe.analysis.domain.values import entry_register
from callframe.arch.effects import NONE, Op

_NAME = "OUTLINED_FUNCTION_"
"""LLVM's name for each. GCC makes none."""


def is_outlined(facts: Facts, convention: RegisterRoles, code: Code) -> bool:
    """It has no frame, and does what no compiler does in a function, since it would be lost or forbidden."""
    if facts.author == "person" or convention.link == NONE or len(facts.blocks) > 1:
        return False
    name = code.function_name(facts.entry)
    if name is None and code.cpu.alternate_link != NONE and code.looks_called(facts.entry):
        return False  # It would be called by that other link.
    if facts.located(Move) or not (_NAME in name if name else code.is_from_llvm):
        return False
    if any(
        each.action == "write" and entry_register(each.value) in convention.preserved
        for each in facts.events(Access)
    ):
        return True
    unread: set[int] = set()
    for instruction in facts.blocks[0].instructions:
        unread = {each for each in unread if not instruction.reads(each)}
        written = {
            *instruction.clobbers,
            *(each.target for each in instruction.effects if each.op not in (Op.STORE, Op.PUSH)),
        }
        if not written.isdisjoint(convention.preserved):
            return True
        unread |= written
    return bool(
        unread.difference(convention.results, convention.cpu.temporaries, convention.untouched, [NONE])
    )
