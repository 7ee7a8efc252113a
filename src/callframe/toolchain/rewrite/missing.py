"""Stands in for code that a text lacks, so that the function that needs it is undecided."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.load.program import SourceLine
from callframe.toolchain.dialect import Dialect
from callframe.toolchain.rewrite.undefined import not_defined
from callframe.toolchain.statements import LABEL, Statement, defined_names

_LOCAL_LABEL = re.compile(r"\.L[\w.$]+|L(?:BB\d+_)?\d+")


def undecodable(statement: Statement, dialect: Dialect) -> list[Statement]:
    """The nop is there to carry the line number, which data does not get."""
    return [Statement(statement.place, "nop"), Statement(statement.place, ".byte", dialect.UNDECODABLE)]


def stub_missing_labels(
    statements: Sequence[Statement], dialect: Dialect, listing: bool
) -> tuple[list[Statement], dict[SourceLine, str]]:
    """A jump to a local label that is not there would otherwise pass for a tail call. Also gives the gaps."""
    defined = defined_names(statements)
    if any("\\" in name for name in defined) or any(each.word == ".altmacro" for each in statements):
        return list(statements), {}  # Macros make labels that cannot be foreseen.
    missing: dict[str, Statement] = {}
    conditions = 0
    for each in statements:
        conditions += each.word.startswith((".if", ".macro")) - (each.word in (".endif", ".endm"))
        if not conditions and dialect.flow(each) in ("jump", "branch"):
            target = each.operands.rpartition(",")[2].strip()
            is_near = listing and dialect.BRANCHES_ARE_LOCAL and dialect.flow(each) == "branch"
            if target not in defined and (
                _LOCAL_LABEL.fullmatch(target) or (is_near and target.isidentifier())
            ):
                missing.setdefault(target, each)
    stubs: list[Statement] = []
    gaps = {}
    for name, jump in missing.items():
        if not listing:
            stubs += [
                jump.refused(not_defined(name, defined if len(stubs) < 100 else ())),
                jump.becomes(LABEL, name),
            ]
            continue
        # Apart from the rest, so that no function runs on into it.
        stubs += [jump.becomes(".section", '.text.missing,"ax"'), jump.becomes(LABEL, name)]
        stubs += undecodable(jump, dialect)
        gaps[jump.place] = f"the code at {name} is not in the text"
    return [*statements, *stubs], gaps
