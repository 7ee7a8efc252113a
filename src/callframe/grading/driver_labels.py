"""Tells a slip in the teacher's driver from a label that students are to supply.

Only the driver's own text decides, so that no submission can turn its fault into the teacher's.
"""

from __future__ import annotations

from collections.abc import Collection

from callframe.errors import CallframeError, FileError
from callframe.load.program import Program
from callframe.toolchain.assembly import read_assembly
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.rewrite.semicolons import SemicolonReader
from callframe.toolchain.rewrite.undefined import not_defined
from callframe.toolchain.statements import EXPORTS, LABEL, defined_names, names_in


def refuse_misspelled(
    unit: Program, open_names: Collection[str], entries: Collection[str], options: BuildOptions
) -> None:
    """`open_names` are those that no driver defines and no case asks of the student."""
    if unit.source is None or unit.source.language != "assembly":
        return
    text = read_assembly(unit.source.text, unit.source.path, options)
    statements = SemicolonReader(text.lines, text.dialect).statements
    labels = [each.operands for each in statements if each.word == LABEL and each.operands not in entries]
    uses = [(each, names_in(each.operands)) for each in statements if each.word != LABEL]
    used = {name for _, names in uses for name in names}
    declared = {name for each, names in uses if each.word in (*EXPORTS, ".extern", ".weak") for name in names}
    defined, errors = defined_names(statements), []
    for statement, names in uses:
        if statement.place in unit.source.gaps:  # It was not assembled, so no student can supply its target.
            lacking = (name for name in text.dialect.labels_used(statement) if name not in defined)
            errors += [FileError(*statement.place, not_defined(name, labels)) for name in lacking]
            continue
        # A driver may well call `fact` and keep a table `facts`, but then it uses both.
        is_local = text.dialect.flow(statement) in ("branch", "jump")
        for name in (name for name in names if name in open_names and name not in declared):
            near = (each for each in labels if (is_local or each not in used) and _is_slip(name, each))
            if meant := next(near, None):
                message = (
                    f"the label '{name}' is not defined; did you mean '{meant}'? "
                    "If students are to write it, list it under 'defines'"
                )
                errors.append(FileError(*statement.place, message))
    if errors:
        raise CallframeError.of(errors)


def _is_slip(one: str, other: str) -> bool:
    """By case, or by one letter that is added, changed or swapped. `ex1` and `_ex` are names of their own."""
    if min(len(one), len(other)) < 3:
        return False
    one, other = one.lower(), other.lower()
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    if len(one) == 2 and one == other[::-1]:
        return True
    return max(len(one), len(other)) <= 1 and all(map(str.isalpha, one + other))
