"""From the lines of an assembly text to the statements that the assembler is given."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.abi import Abi, find_abi
from callframe.arch import find_simulator, simulators
from callframe.errors import CallframeError
from callframe.load.program import SourceLine
from callframe.toolchain.conventions import AbiChoice, assumed, elf_abi, usual_abi
from callframe.toolchain.dialect import Dialect, Translation
from callframe.toolchain.lexer import Line
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.rewrite.data import set_data_apart
from callframe.toolchain.rewrite.demangled import quote_names
from callframe.toolchain.rewrite.directives import (
    CONSTANT_SECTIONS,
    Format,
    choose_format,
    constants_first,
    tidy,
)
from callframe.toolchain.rewrite.missing import stub_missing_labels
from callframe.toolchain.rewrite.semicolons import SemicolonReader
from callframe.toolchain.rewrite.undefined import refuse_undefined
from callframe.toolchain.statements import EXPORTS, Statement, in_context


class AssemblyText(NamedTuple):
    lines: Sequence[Line]
    dialect: Dialect
    stated: AbiChoice | None = None
    imported: Sequence[str] = ()
    """The files of `.import`."""
    name: str = ""
    options: BuildOptions = BuildOptions()
    literal: bool = False
    """Every `;` separates, and no form is a simulator's."""


class AssemblerInput(NamedTuple):
    """A text that is ready for the assembler, and what was learned on the way."""

    translation: Translation
    abi: Abi
    native: Abi
    """The usual convention of the object format, which may not be the one that the code keeps."""
    reader: SemicolonReader
    listing: bool
    course: bool
    notes: tuple[str, ...]
    gaps: dict[SourceLine, str]
    reinterpreted: bool
    """It was read as something other than GNU syntax, and yet may be just that."""


def translate(text: AssemblyText, rejected: Collection[Statement] = ()) -> AssemblerInput:
    """`rejected` is as for `SemicolonReader`."""
    lines, dialect, stated, imported, name, options, literal = text
    if dialect.semicolon_comments(lines, stated.abi if stated else None):
        lines = [Line(line.place, line.parts[:1]) for line in lines]
    reader = SemicolonReader(lines, dialect, rejected, literal)
    statements = quote_names(reader.statements, dialect)
    rewritten, sign_of_simulator = dialect.from_simulator(statements, imported, options.simulator)
    is_open = not (options.simulator or options.course or imported)
    by_form_alone = (
        is_open
        and sign_of_simulator is not None
        and not any(map(dialect.needs_simulator, (statements, rewritten)))
    )
    if literal and by_form_alone:
        sign_of_simulator = None
    else:
        statements = rewritten
    simulated = sign_of_simulator is not None
    reinterpreted = by_form_alone if simulated else is_open and reader.may_have_dropped_code
    course = simulated or options.course
    if stated is None:
        evidence = statements
        if options.simulator:  # Saves get copied from a book about another width, so they choose none.
            sp = find_abi(simulators()[options.simulator]).stack_pointer
            evidence = [each for each in statements if f"({sp})" not in each.operands]
        guess, sign = dialect.guess_abi(evidence, course)
        stated = assumed(guess, sign.cited() if sign else None)
        if options.simulator and stated.abi.cpu == (usual := find_abi(simulators()[options.simulator])).cpu:
            stated = AbiChoice(stated.abi)  # Its own width goes without saying.
        elif options.simulator:
            own = (
                f"the simulator runs {8 * usual.word}-bit code unless it is set otherwise: --abi {usual.name}"
            )
            stated = stated._replace(notes=(*stated.notes, f"{own} refuses what that lacks"))
    abi = stated.abi
    if options.simulator:
        statements = dialect.for_simulator(statements, abi, find_simulator(options.simulator, abi))
    elsewhere: list[str] = []
    if course:
        statements, elsewhere = refuse_undefined(statements, dialect, abi, name, options, simulated)
    native = usual_abi(abi, windows=choose_format(statements, abi.system == "windows") == "coff")
    native = elf_abi(native) if native.system == "darwin" else native
    target: Format = "coff" if native.system == "windows" else "elf"
    listing = not any(each.word in EXPORTS for each in statements)
    statements = tidy(dialect.with_flags(statements, options.flags), target, dialect.KEPT_DIRECTIVES)
    translation = dialect.translate(constants_first(statements), abi, course)
    if translation.symbol_prefix is not None:
        abi = replace(abi, symbol_prefix=translation.symbol_prefix)
    notes = [*stated.notes, *reader.notes(), *elsewhere]
    if simulated and not options.simulator:
        selects = "that selects --profile course, unless --profile default is given"
        notes.append(f"read as a RARS or Venus program, from {sign_of_simulator}: {selects}")
    misplaced = _code_among_data(translation.statements, dialect)
    if misplaced and course:
        first, section = misplaced
        raise CallframeError(f"this code is in the section {section}; put '.text' before it", *first.place)
    if misplaced:
        notes.append(
            f"line {misplaced[0].place.line}: this code is in the section {misplaced[1]}, which cannot be "
            "executed, and is not checked; put '.text' before it"
        )
    statements = set_data_apart(translation.statements, dialect, CONSTANT_SECTIONS[target])
    statements, gaps = stub_missing_labels(statements, dialect, listing)
    translation = translation._replace(statements=statements)
    return AssemblerInput(
        translation, abi, native, reader, listing, simulated, tuple(notes), gaps, reinterpreted
    )


def _code_among_data(statements: Sequence[Statement], dialect: Dialect) -> tuple[Statement, str] | None:
    for each, context in in_context(statements):
        if not (context.executable or context.in_body) and dialect.flow(each):
            return each, context.section
    return None
