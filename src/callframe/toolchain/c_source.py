"""Compiles C, and runs the C preprocessor over assembly."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from callframe.abi import DEFAULT_ABI, Abi, find_abi
from callframe.errors import CallframeError
from callframe.load import identify, load
from callframe.load.program import Program, Source
from callframe.toolchain import confine, tools
from callframe.toolchain.conventions import AbiChoice, assumed, shares_triple, usual_abi
from callframe.toolchain.cpus import dialect_of
from callframe.toolchain.dependencies import headers_of, use_headers
from callframe.toolchain.diagnostics import build_errors
from callframe.toolchain.lexer import Line, lex
from callframe.toolchain.lines import renaming, with_lines
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.prefixes import with_prefix
from callframe.toolchain.target import compiler, cpp_library_flags, include_flags, stated_abi
from callframe.toolchain.text import decode

_WINDOWS = r"(?mi)^[ \t]*#[ \t]*include[ \t]*<(windows\.h)>"
_ONE_THREAD = ("-D__thread=", "-D_Thread_local=", "-Dthread_local=")
"""ELF has no form for Apple's thread-local variables, and a run has only one thread."""


def compile_c(text: str, name: str, options: BuildOptions, language: str = "c") -> Program:
    abi, notes = stated_abi(text, options) or _guess_abi(text)
    with tools.on_disk(text, name, ".c") as path, _defining_symbols(options) as (given, symbols):
        # -gdwarf-4 also on Windows targets, where plain -g means CodeView.
        flags = [options.optimization, "-g", "-gdwarf-4", *given, "-fno-lto", "-x", language]
        as_elf = options.to_run and abi.system == "darwin" and not options.cc
        command = _front_end(
            abi, flags + [f"--target={abi.triple}-elf", *_ONE_THREAD] * as_elf, path, name, options
        )
        with confine.inline_assembly_guard(options.confine) as guard:
            built = tools.build_object([*command, *guard, *symbols, "-c", path], name, piped=not options.cc)
        if built.status:
            raise build_errors(built, path, name)
        own_line = renaming(path, name)
    if not identify(built.output):
        raise CallframeError("the compiler made no object file; look at the flags after '--'", name)
    image = with_prefix(built.output, abi.symbol_prefix, text) if as_elf else built.output
    knows_better = options.cc and shares_triple(abi) and not options.abi
    program = with_lines(load(image, name, None if knows_better else abi), own_line)
    return replace(program, source=Source("c", name, text, options.flags), notes=notes + program.notes)


@contextmanager
def _defining_symbols(options: BuildOptions) -> Iterator[tuple[list[str], list[str]]]:
    """Clang takes `-Wa,-defsym` only for assembly. Gives the flags without it, and some that do its work."""
    pattern = r",-defsym,([\w.$]+)=([-\w]+)"
    defined = [each for flag in options.flags if flag[:4] == "-Wa," for each in re.findall(pattern, flag)]
    if options.cc or not defined:
        yield list(options.flags), []
        return
    rest = (re.sub(pattern, "", flag) if flag[:4] == "-Wa," else flag for flag in options.flags)
    header = "".join(f'__asm__(".set {name}, {value}");\n' for name, value in defined)
    with tools.on_disk(header, "", ".h") as path:
        yield [flag for flag in rest if flag != "-Wa"], ["-include", path]


def preprocess(text: str, name: str, abi: Abi, options: BuildOptions) -> list[Line]:
    """The lines of an assembly text, after the C preprocessor."""
    with tools.on_disk(text, name, ".S") as path:
        command = _front_end(abi, [*options.flags, "-x", "assembler-with-cpp"], path, name, options)
        done = tools.run([*command, "-E", path], seconds=tools.ASSEMBLER_SECONDS, path=name)
        if done.status:
            raise build_errors(done, path, name)
    return lex(decode(done.output, name), name, dialect_of(abi.cpu).COMMENTS, markers={path: name})


def _guess_abi(text: str) -> AbiChoice:
    found = re.search(_WINDOWS, text)
    before = text[: found.start()] if found else ""
    conditional = len(re.findall(r"#[ \t]*if", before)) > len(re.findall(r"#[ \t]*endif", before))
    if found and not conditional:
        return assumed(usual_abi(find_abi(DEFAULT_ABI), windows=True), f"<{found[1]}>")
    return assumed(DEFAULT_ABI, None)


def _front_end(abi: Abi, flags: Sequence[str], path: str, name: str, options: BuildOptions) -> list[str]:
    """The command for the source at `path`, once the headers that it would read are found permitted."""
    headers = [] if options.cc else include_flags(abi)
    if "c++" in flags and not options.cc:
        first = headers.index("-isystem")
        headers[first:first] = cpp_library_flags(abi)
    # The user's `-isystem` comes before the C library, as with any compiler.
    first = headers.index("-isystem") if headers else 0
    own = ["-iquote", os.path.dirname(name) or ".", *flags]
    command = [*compiler(abi, options), *headers[:first], *own, *headers[first:]]
    if options.confine:
        confine.require_all_inside(headers_of(command, path, name), path, name)
    use_headers(command, path, name)
    return command
