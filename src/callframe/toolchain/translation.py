"""From the lines of an assembly text to the statements that the assembler is given."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from callframe.abi import Abi
from callframe.load.program import SourceLine
from callframe.toolchain.dialects import Family, Translation, family_of
from callframe.toolchain.dialects.cpus import written_for
from callframe.toolchain.dialects.data import set_data_apart
from callframe.toolchain.dialects.demangled import quote_names
from callframe.toolchain.dialects.directives import Format, choose_format, constants_first, tidy
from callframe.toolchain.dialects.missing import stub_missing_labels
from callframe.toolchain.dialects.semicolons import SemicolonReader
from callframe.toolchain.lexer import Line
from callframe.toolchain.statements import EXPORTS, Statement, in_context
from callframe.toolchain.target import AbiChoice, assumed


class AssemblerInput(NamedTuple):
    """A text that is ready for the assembler, and what was learned on the way."""

    translation: Translation
    abi: Abi
    format: Format
    family: Family
    reader: SemicolonReader
    listing: bool
    course: bool
    notes: tuple[str, ...]
    gaps: dict[SourceLine, str]


def translate(
    lines: Sequence[Line],
    stated: AbiChoice | None,
    imported: Sequence[str] = (),
    rejected: Collection[Statement] = (),
) -> AssemblerInput:
    """`imported` are the files of `.import`; `rejected` is as for `SemicolonReader`."""
    family = family_of(stated.abi.cpu if stated else written_for(lines) or "x86")
    reader = SemicolonReader(lines, family, rejected)
    statements = quote_names(reader.statements, family)
    notes = reader.notes()
    course = False
    if family.TITLE == "RISC-V":
        from callframe.toolchain.dialects.course import from_simulator

        statements, sign = from_simulator(statements, imported)
        course = sign is not None
        if sign:
            notes.append(
                f"read as a RARS or Venus program, from {sign}: that selects --profile course, "
                "unless --profile default is given"
            )
    abi, abi_notes = stated or assumed(family.guess_abi(statements, course))
    target = "elf" if abi.link_register else choose_format(statements, abi.system == "windows")
    listing = not any(each.word in EXPORTS for each in statements)
    translation = family.translate(constants_first(tidy(statements, target)), abi, course)
    notes += _code_among_data(translation.statements, family)
    statements = set_data_apart(
        translation.statements, family, ".rodata" if target == "elf" else '.rdata,"dr"'
    )
    statements, gaps = stub_missing_labels(statements, family, listing)
    translation = translation._replace(statements=statements)
    return AssemblerInput(
        translation, abi, target, family, reader, listing, course, (*abi_notes, *notes), gaps
    )


def _code_among_data(statements: Sequence[Statement], family: Family) -> list[str]:
    for each, context in in_context(statements):
        if not (context.executable or context.in_body) and family.flow(each):
            return [
                f"line {each.place.line}: this code is in the section {context.section}, which cannot be "
                "executed, and is not checked; put '.text' before it"
            ]
    return []
