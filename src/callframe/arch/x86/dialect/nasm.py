"""Assembles NASM sources with an installed nasm."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from callframe.abi import Abi, find_abi
from callframe.arch.x86 import ARCHITECTURE
from callframe.arch.x86.dialect.advice import misplaced_in_nasm, why_nasm_refuses
from callframe.arch.x86.dialect.evidence import calls_as_on_windows, guess_abi
from callframe.arch.x86.dialect.nasm_bulk import may_hide_bulk, with_stops
from callframe.arch.x86.dialect.nasm_data import with_data_labels
from callframe.arch.x86.dialect.nasm_listing import ListingTrace
from callframe.errors import CallframeError, FileError
from callframe.files import output_exists
from callframe.load import load
from callframe.load.program import Program, Source, SourceLine
from callframe.toolchain import confine, tools
from callframe.toolchain.bulk import REFUSALS
from callframe.toolchain.conventions import AbiChoice, assumed, commented_abi, usual_abi
from callframe.toolchain.dependencies import prerequisites, search_path, use_all
from callframe.toolchain.diagnostics import build_errors
from callframe.toolchain.expansion import Quoter
from callframe.toolchain.lines import renaming, with_lines
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.rewrite.data import require_code_size
from callframe.toolchain.statements import Statement, parse

_FORMATS = {
    "elf64": "sysv64",
    "elf32": "sysv32",
    "elf": "sysv32",
    "win64": "win64",
    "win32": "win32",
    "macho64": "darwin64",
}
_LISTING_BYTES = 1 << 30
_ELF_ONLY = r"(?i)wrt\s+\.\.(?:plt|got(?!pcrel))|:\s*(?:function|data)\b|\.note\.GNU-stack|\.eh_frame"
_COFF_ONLY = r"(?i)wrt\s+\.\.imagebase|\.[px]data\b"
_MACHO_ONLY = r"(?i)wrt\s+\.\.(?:gotpcrel|tlvp)|\b__(?:TEXT|DATA),|:\s*private_extern\b"
_DATA_LABEL = r"""(?im)^[ \t]*([\w$@?][\w.$@?]*+):?\s+(?:d[wdq]\b|db\b.*["'`]|res[bwdq]\b)"""


def assemble_nasm(text: str, name: str, options: BuildOptions) -> Program:
    nasm = shutil.which("nasm")
    if nasm is None:
        raise CallframeError(
            "this is NASM syntax, which needs the program nasm: install it (on Debian, 'apt install nasm'), "
            "or give the object file",
            name,
        )
    (abi, notes), native = choose_target(text, name, options)
    output = f"win{abi.word * 8}" if native.system == "windows" else f"elf{abi.word * 8}"
    # Mach-O refuses absolute addresses, so a mere guess from the spelling of names is still built as ELF.
    if native.system == "darwin" and (options.abi or _first(_statements(text, name), _MACHO_ONLY)):
        output = "macho64"
    output = _flagged_format(options.flags) or output
    start = [nasm, "-f", output, f"-I{os.path.join(os.path.dirname(name) or '.', '')}", *options.flags]
    if output.startswith("win"):
        # In COFF, NASM 2.16 loses a label that stands before any section, and its code would go unchecked.
        start[1:1] = ["--before", "[section .text]"]
    with tools.on_disk(text, name, ".asm") as path:
        command = [*start, path]
        if options.confine:
            _check_includes(command, path, name)
        _refuse_bulk(start, text, name)
        if output_exists():
            # With -MG it goes on past a file that is missing.
            listed = tools.run(
                [*command, "-M", "-MG", "-MT", "x"], seconds=tools.ASSEMBLER_SECONDS, path=name
            )
            use_all([path, *prerequisites(listed.output)], search_path(name, command))
        debug = ["-g", "-F", "cv8" if output.startswith("win") else "dwarf"]
        built = tools.build_object([*command, *debug], name, piped=False, assembling=True)
        if built.status and "panic: " in built.messages:
            # Its writers of debug information fail on a file with no code.
            built = tools.build_object(command, name, piped=False, assembling=True)
        if built.status:
            errors, lines = build_errors(built, path, name).errors, text.split("\n")
            raise CallframeError.of(
                [_with_advice(each, lines if each.path == name else [], abi) for each in errors]
            )
        if options.course and (misplaced := misplaced_in_nasm(text)):
            raise CallframeError(misplaced[1], name, misplaced[0])
        program = with_lines(load(built.output, name, native), renaming(path, name))
    require_code_size(program, text.count("\n"), name)
    data = set(re.findall(_DATA_LABEL, text))
    listing = not any(each.exported for each in program.symbols)
    program = replace(
        program,
        abi=abi,
        symbols=[
            s._replace(kind="object") if s.name in data and s.kind == "label" else s for s in program.symbols
        ],
        source=Source("assembly", name, text, options.flags, listing, syntax="intel"),
        notes=notes + program.notes,
    )
    trace = ListingTrace(program, partial(_listing, start, text, name), _folders(start), Quoter(name, text))
    return with_data_labels(replace(program, expansion_at=trace))


def _refuse_bulk(start: Sequence[str], text: str, name: str) -> None:
    stopped = with_stops(text, re.findall(r"(?:^| )-[Dd] ?(\w+)=(\S+)", " ".join(start)))
    if stopped is not None:
        with tools.on_disk(stopped, name, ".asm") as path:
            built = tools.build_object([*start, path], name, piped=False, assembling=True)
            for error in build_errors(built, path, name).errors if built.status else ():
                if error.message in REFUSALS:
                    raise CallframeError.of([error])
    elif may_hide_bulk(text):
        with tools.on_disk(text, name, ".asm") as path:
            expanded = tools.run([*start, "-E", path], seconds=tools.ASSEMBLER_SECONDS, path=name)
        stopped = with_stops(expanded.output.decode(errors="replace"), []) or ""
        if why := next((each for each in REFUSALS if each in stopped), None):
            raise CallframeError(why, name)


def _folders(command: Sequence[str]) -> list[str]:
    """Where NASM looks for an included file: in the current folder first."""
    return ["", *search_path("", ["-I" + word[2:] if word.startswith("-i") else word for word in command])]


def _listing(start: Sequence[str], text: str, name: str) -> Iterator[bytes]:
    """Nothing rests on it, so a failure is no error."""
    with (
        tools.on_disk(text, name, ".asm") as path,
        tools.scratch_folder() as folder,
        suppress(CallframeError),
    ):
        listing, output = os.path.join(folder, "listing"), os.path.join(folder, "object")
        command = [*start, path, "-l", listing, "-o", output]
        if tools.run(command, seconds=2 * tools.ASSEMBLER_SECONDS, file_bytes=_LISTING_BYTES).status == 0:
            with open(listing, "rb") as file:
                yield from file


def _with_advice(error: FileError, lines: Sequence[str], abi: Abi) -> FileError:
    line = lines[error.line - 1] if error.line and error.line <= len(lines) else ""
    if why := why_nasm_refuses(error.message, line, 8 * abi.word):
        return error._replace(message=f"{error.message}; {why}")
    if "interminable" in error.message or error.message.endswith("Too many open files"):
        return error._replace(message=f"{error.message}; it is nested deeper than NASM's limit")
    if found := re.fullmatch(r"symbol `([^.].*)' not defined", error.message):
        advice = f"if it is in another file or a library, declare it with `extern {found[1]}`"
        return error._replace(message=f"{error.message}; {advice}")
    return error


def choose_target(text: str, name: str, options: BuildOptions) -> tuple[AbiChoice, Abi]:
    """The convention of the code, and that of the object format which it needs."""
    statements = _statements(text, name)
    choice = _stated_abi(text, options) or _guess_abi(statements)
    if choice.abi.cpu not in ARCHITECTURE.cpus:
        raise CallframeError(f"this is NASM syntax, for x86, but the ABI is {choice.abi.name}", name)
    coff, elf = _first(statements, _COFF_ONLY), _first(statements, _ELF_ONLY)
    return choice, choice.abi if bool(coff) == bool(elf) else usual_abi(choice.abi, windows=bool(coff))


def _statements(text: str, name: str) -> list[Statement]:
    """Near enough to serve as evidence. What is conditional may be meant for another target."""
    statements = []
    conditions = 0
    for number, line in enumerate(text.split("\n"), 1):
        code = line.partition(";")[0].strip()
        conditions += code.startswith("%if") - code.startswith("%endif")
        if code and not conditions and not code.startswith("%"):
            statements += parse(
                code.strip("[]") if code[0] == "[" else code, SourceLine(name, number), frozenset()
            )
    return statements


def _flagged_format(flags: Sequence[str]) -> str | None:
    formats = re.findall(r"(?:^| )-f ?(\w+)", " ".join(flags))
    if formats and formats[-1] not in _FORMATS:
        raise CallframeError(f"the format {formats[-1]} is not supported; choose from {', '.join(_FORMATS)}")
    return formats[-1] if formats else None


def _stated_abi(text: str, options: BuildOptions) -> AbiChoice | None:
    flagged = _flagged_format(options.flags)
    named = options.abi or (flagged and _FORMATS[flagged])
    return AbiChoice(find_abi(named)) if named else commented_abi(text)


def _guess_abi(statements: list[Statement]) -> AbiChoice:
    as_gnu = [each.becomes(".globl", each.operands) if each.word == "global" else each for each in statements]
    abi, sign = guess_abi(as_gnu, intel=True)
    system, bits = abi[:-2], abi[-2:]
    reason = sign.cited().replace(".globl", "global") if sign else None
    for each in statements:
        if each.word == "bits" and each.operands in ("32", "64") and each.operands != bits:
            bits, reason = each.operands, each.cited()
    for pattern, meant in ((_COFF_ONLY, "win"), (_ELF_ONLY, "sysv")):
        if sign := _first(statements, pattern):
            return assumed(meant + bits, sign.cited())
    if sign := _first(statements, _MACHO_ONLY):
        return assumed("darwin64", sign.cited())
    choice = assumed("sysv32" if (system, bits) == ("darwin", "32") else system + bits, reason)
    if choice.abi.name == "sysv64" and (call := next(calls_as_on_windows(as_gnu, intel=True), None)):
        doubt = f"the ABI is in doubt: {call[0].cited()} has rcx set and not rdi, as for --abi win64"
        return choice._replace(notes=(*choice.notes, doubt))
    return choice


def _first(statements: list[Statement], pattern: str) -> Statement | None:
    return next((each for each in statements if re.search(pattern, each.operands)), None)


def _check_includes(command: list[str], path: str, name: str) -> None:
    """Asks the preprocessor alone what would be read. Its messages, which could quote that, are not shown."""
    listed, expanded = (
        tools.run(
            [*command, *mode], seconds=tools.ASSEMBLER_SECONDS, memory=tools.ASSEMBLER_MEMORY, path=name
        )
        for mode in (("-M", "-MT", "x"), ("-E",))
    )
    if listed.status or expanded.status:
        line = build_errors(listed if listed.status else expanded, path, name)
        message = "NASM's preprocessor refuses it; without --confine the reason is shown"
        raise CallframeError(message, name, line.line if line.path == name else None)
    confine.require_all_inside(prerequisites(listed.output), path, name)
    if re.search(rb"(?i)\bincbin\b", expanded.output):
        raise CallframeError("--confine does not allow incbin in a NASM source", name)
