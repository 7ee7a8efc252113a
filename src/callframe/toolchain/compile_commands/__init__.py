"""Takes the flags of a source from a compile_commands.json. The recorded compiler is not run."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from callframe.abi import DEFAULT_ABI, find_abi
from callframe.errors import CallframeError
from callframe.toolchain.compile_commands.accepted import as_accepted
from callframe.toolchain.compile_commands.database import Entry, entries_for
from callframe.toolchain.compile_commands.gcc import Sorted, sort_flags
from callframe.toolchain.compile_commands.others import from_msvc, sort_nasm_flags
from callframe.toolchain.compile_commands.words import (
    program_name,
    split,
    with_response_files,
    without_launchers,
)
from callframe.toolchain.conventions import usual_abi
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.target import compiler, stated_abi

_CROSS = r"(\w+-[\w.-]+?)-(?:gcc|cc|[cg]\+\+|clang(?:\+\+)?|as)(?:-[\w.-]+)?"
_LANGUAGES = {
    "c": "c",
    "c++": "c++",
    "nasm": "nasm",
    "assembler": "assembly",
    "assembler-with-cpp": "assembly",
}


class Recorded(NamedTuple):
    flags: tuple[str, ...]
    language: str
    notes: tuple[str, ...]


def recorded_build(name: str, text: str, language: str, options: BuildOptions) -> Recorded:
    """`language` is what the source would be taken for without the record."""
    database = options.compile_commands or "."
    if os.path.isdir(database):
        database = os.path.join(database, "compile_commands.json")
    entries = entries_for(name, database)
    if not entries:
        return Recorded(
            (), language, (f"{database} has no command for this file, so it was built with the usual flags",)
        )
    try:
        (program, found), *others = (_read(each, language, options) for each in entries)
    except ValueError as error:
        raise CallframeError(f"cannot read the command for {name}: {error}", database) from error
    notes = [f"took its flags from {database}"]
    if any(other != found for _, other in others):
        notes.append(
            f"{database} has {len(entries)} commands for this file that differ; only the first was checked"
        )
    language = language if options.language else _LANGUAGES.get(found.language or "", language)
    flags, left_out = found.taken, found.left_out
    if language != "nasm":
        if not (options.abi or options.cc or any(each.startswith("--target=") for each in flags)):
            flags = [*_target(program, notes), *flags]
        flags = ["-O0", *flags] if not any(each.startswith("-O") for each in flags) else flags
        flags, refused = _accepted(flags, text, language, options)
        left_out += refused
        if language == "assembly":
            flags += [f"-Wa,-I{entries[0].path('.')}"] * ("," not in entries[0].folder)
            flags += ["-xassembler-with-cpp"] * (found.language == "assembler-with-cpp")
    if named := " ".join(dict.fromkeys(left_out)):
        notes.append(f"left out of its compile command, though it may change the code: {named}")
    return Recorded(tuple(flags), language, tuple(notes))


def with_recorded_flags(options: BuildOptions, name: str, nasm: bool) -> tuple[BuildOptions, tuple[str, ...]]:
    """The options with the recorded flags before the user's own, for a source that is not yet read."""
    flags, _, notes = recorded_build(name, "", "nasm" if nasm else "c", options)
    return replace(options, flags=(*flags, *options.flags)), notes


def _read(entry: Entry, language: str, options: BuildOptions) -> tuple[str, Sorted]:
    """The program as it is recorded, and its flags."""
    words = split(entry.arguments, entry.windows) if isinstance(entry.arguments, str) else entry.arguments
    program, *words = without_launchers(words)
    words = with_response_files(words, entry.path, entry.windows)
    name = program_name(program)
    if name in ("nasm", "yasm") or language == "nasm":
        return program, sort_nasm_flags(words, entry)
    if _is_msvc(program) or "--driver-mode=cl" in words:
        words = list(from_msvc([each for each in words if each != "--driver-mode=cl"], entry))
        program = program if _is_msvc(program) else "clang-cl"
    elif re.fullmatch(r"(?:.*-)?g?as", name):
        words = [part for word in words for part in (("-Xassembler", word), (word,))[word.startswith("-m")]]
    found = sort_flags(words, entry, own_headers=bool(options.cc))
    if "++" in name and language == "c":
        found.language = found.language or "c++"
    return program, found


def _is_msvc(program: str) -> bool:
    return re.fullmatch(r"(?:clang-)?cl(?:-\d+)?", program_name(program)) is not None


def _target(program: str, notes: list[str]) -> list[str]:
    """What the name of a cross compiler says, or the folder of Microsoft's."""
    if _is_msvc(program):
        # Its folders are named `Host<cpu>/<cpu>` or, of old, `<host>_<cpu>`.
        folder = ["", *re.split(r"[\\/]+", program)][-2].rpartition("_")[2]
        with suppress(CallframeError):
            if (
                program_name(program) == "cl"
                and (abi := find_abi(f"{folder}-pc-windows-msvc")).system == "windows"
            ):
                return [f"--target={abi.triple}"]
        abi = usual_abi(find_abi(DEFAULT_ABI), windows=True)
        if program_name(program) == "cl":
            if re.search(r"(?i)[\\/]Host\w+[\\/]", program):
                raise CallframeError(
                    f"its compile command is for Windows on {folder}, which callframe does not support"
                )
            notes.append(f"assumed that {program} builds for {abi.name}; --abi chooses another")
        return [f"--target={abi.triple}"]
    if cross := re.fullmatch(_CROSS, program_name(program)):
        cpu, _, system = cross[1].partition("-")
        # One compiler may serve both widths, and then its name has none.
        for triple in (cross[1], f"{cpu}32-{system}"):
            with suppress(CallframeError):
                return [f"--target={find_abi(triple).triple}"]
        raise CallframeError(f"its compile command is for {cross[1]}, which callframe does not support")
    return []


def _accepted(
    flags: Sequence[str], text: str, language: str, options: BuildOptions
) -> tuple[list[str], list[str]]:
    stated = stated_abi(text, replace(options, flags=(*flags, *options.flags)))
    if stated is None and language == "assembly":
        from callframe.toolchain.assembly import likely_abi

        abi = likely_abi(text)
    else:
        abi = stated.abi if stated else find_abi(DEFAULT_ABI)
    command = [*compiler(abi, options), *(each for each in flags if each.startswith("--target="))]
    if language != "assembly":
        return as_accepted(flags, command, language)
    # A flag for C alone changes nothing here, so only those of the machine are worth a word.
    taken, refused = as_accepted(flags, [*command, "-Wno-unused-command-line-argument"], "assembler-with-cpp")
    return taken, [each for each in refused if each.startswith(("-m", "-Wa,"))]
