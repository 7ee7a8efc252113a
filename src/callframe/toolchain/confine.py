"""Keeps a source from including files outside its own folder and the embedded headers."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import product

from callframe.errors import CallframeError
from callframe.files import use
from callframe.load.program import Program, SourceLine
from callframe.toolchain import tools
from callframe.toolchain.dependencies import find_file
from callframe.toolchain.lines import with_lines
from callframe.toolchain.statements import Statement, split_operands
from callframe.toolchain.text import SOURCE_BYTES, require_size

_REFUSAL = "--confine allows .include and .incbin only as plain lines of an assembly source"


def is_inside(path: str, source: str) -> bool:
    """Links are followed, so one that leads out of the folder does not count."""
    folders = (os.path.dirname(source), tools.header_root())
    return os.path.realpath(path).startswith(
        tuple(os.path.join(os.path.realpath(each), "") for each in folders)
    )


def require_inside(path: str, source: str, place: SourceLine | None = None) -> None:
    if not is_inside(path, source):
        message = f"'{path}' lies outside the folder of the source, and --confine is set"
        raise CallframeError(message, *(place or (source, None)))


def without_outside_lines(program: Program) -> Program:
    """Reports quote source lines, and `#line` or debug information may name any file."""
    permitted = cache(lambda file: file == program.path or is_inside(file, program.path))
    if chain_at := program.expansion_at:
        program = replace(
            program, expansion_at=lambda at: tuple(each for each in chain_at(at) if permitted(each.file))
        )
    return with_lines(program, lambda line: line if permitted(line.file) else None)


def require_all_inside(files: Sequence[str], path: str, name: str) -> None:
    """`name` is built from `path`, which may be a copy elsewhere."""
    for file in files:
        if os.path.realpath(file) != os.path.realpath(path):
            require_inside(file, name)


def _assembler_guard() -> str:
    """Macros that take the place of the directives that read files, however a source comes to spell them.

    Directives ignore case and macros do not, so each spelling needs one.
    """
    names = ("incbin", "include", "purgem", "macros_off")
    spellings = (product(*({letter, letter.upper()} for letter in name)) for name in names)
    macros = ("".join(letters) for each in spellings for letters in each)
    return "".join(f'.macro .{macro} rest:vararg; .error "{_REFUSAL}"; .endm; ' for macro in macros)


@contextmanager
def inline_assembly_guard(wanted: bool) -> Iterator[list[str]]:
    """Flags that put the `_assembler_guard` before the `asm` statements of a C source."""
    if not wanted:
        yield []
        return
    with tools.scratch_folder() as folder:
        path = os.path.join(folder, "confine.h")
        with open(path, "w", encoding="ascii") as file:
            file.write('__asm__("' + _assembler_guard().replace('"', '\\"') + '");\n')
        yield ["-w", "-include", path]


def guarded(statements: Sequence[Statement], name: str, folders: Sequence[str]) -> list[Statement]:
    """Puts the guard first. It stops every `.incbin`, so one of a permitted file is replaced by its bytes."""
    result = [Statement(SourceLine(name, 1), _assembler_guard())]
    total = 0
    for each in statements:
        file, *numbers = split_operands(each.operands) or [""] if each.word == ".incbin" else [""]
        if re.fullmatch(r'"[^"\\]+"', file) and all(re.fullmatch(r"0|[1-9][0-9]{0,9}", n) for n in numbers):
            path = find_file(file[1:-1], folders)
            require_inside(path or os.path.join(folders[0], file[1:-1]), name, each.place)
            if path is None:
                raise CallframeError(f"cannot find the file {file}", *each.place)
            skip, count = [*map(int, numbers), *(0, SOURCE_BYTES)[len(numbers) :]][:2]
            use(path)
            with open(path, "rb") as binary:
                binary.seek(skip)
                data = binary.read(min(count, SOURCE_BYTES))
            total += 4 * len(data)
            require_size(total, name)
            each = each.becomes(".ascii", '"' + "".join(f"\\{byte:03o}" for byte in data) + '"')
        result.append(each)
    return result
