"""With debug information, NASM types a label as an object if any data comes before the next label."""

from __future__ import annotations

from dataclasses import replace

from callframe.load.program import Program, Symbol

_WIDEST_ITEM = 16


def with_plain_labels(program: Program) -> Program:
    """In code, such a label may as well be a routine. It is left to the analysis, as it is without `-g`."""
    if program.format != "elf" or program.kind != "object" or b"NASM " not in program.image:
        return program

    def is_retyped(symbol: Symbol) -> bool:
        section = program.section_at(symbol.address)
        return (
            symbol.kind == "object"
            and 0 < symbol.size <= _WIDEST_ITEM
            and bool(section and section.executable)
        )

    symbols = [each._replace(kind="label", size=0) if is_retyped(each) else each for each in program.symbols]
    return replace(program, symbols=symbols)
