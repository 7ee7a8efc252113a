"""Compiles C, and runs the C preprocessor over assembly."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load import identify, load
from callframe.load.program import Program, Source
from callframe.toolchain import confine, tools
from callframe.toolchain.dependencies import use_headers
from callframe.toolchain.diagnostics import and_more, complaints
from callframe.toolchain.dialects import Guess
from callframe.toolchain.lexer import Line, lex
from callframe.toolchain.lines import renaming, with_lines
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.target import DEFAULT_ABI, assumed, build_object, compiler, on_disk, stated_abi
from callframe.toolchain.text import decode

_CPP_SUFFIXES = (".cc", ".cpp", ".cxx")
_WINDOWS = r"(?mi)^[ \t]*#[ \t]*include[ \t]*<(windows\.h)>"


def compile_c(text: str, name: str, options: BuildOptions) -> Program:
    abi, notes = stated_abi(text, options) or assumed(_guess_abi(text))
    language = "c++" if name.endswith(_CPP_SUFFIXES) else "c"
    with on_disk(text, name, ".c") as path:
        # -gdwarf-4 also on Windows targets, where plain -g means CodeView.
        command = [*_front_end(abi, name, options), "-O2", "-g", "-gdwarf-4", *options.flags, "-fno-lto"]
        command += ["-x", language]
        if options.confine:
            confine.check_headers(command, path, name)
        use_headers(command, path, name)
        with confine.inline_assembly_guard(options.confine) as guard:
            built = build_object([*command, *guard, "-c", path], name, piped=not options.cc)
        if built.status:
            error = build_error(built, path, name)
            if not options.cc and re.match(r"'[a-z_]+' file not found", error.message):
                advice = "the embedded compiler has no C++ library, so name another, as in --cc g++"
                error = CallframeError(f"{error.message}; {advice}", error.path, error.line)
            raise error
        own_line = renaming(path, name)
    if not identify(built.output):
        raise CallframeError("the compiler made no object file; look at the flags after '--'", name)
    knows_better = options.cc and abi.link_register and not options.abi
    program = with_lines(load(built.output, name, None if knows_better else abi), own_line)
    return replace(program, source=Source("c", name, text, options.flags), notes=notes + program.notes)


def preprocess(text: str, name: str, abi: Abi, options: BuildOptions) -> list[Line]:
    """The lines of an assembly text, after the C preprocessor."""
    with on_disk(text, name, ".S") as path:
        command = [*_front_end(abi, name, options), *options.flags, "-x", "assembler-with-cpp"]
        if options.confine:
            confine.check_headers(command, path, name)
        use_headers(command, path, name)
        done = tools.run([*command, "-E", path], seconds=tools.ASSEMBLER_SECONDS, path=name)
        if done.status:
            raise build_error(done, path, name)
    return lex(decode(done.output, name), name, markers={path: name})


def _guess_abi(text: str) -> Guess:
    found = re.search(_WINDOWS, text)
    before = text[: found.start()] if found else ""
    conditional = len(re.findall(r"#[ \t]*if", before)) > len(re.findall(r"#[ \t]*endif", before))
    return Guess("win64", f"<{found[1]}>") if found and not conditional else Guess(DEFAULT_ABI, None)


def _front_end(abi: Abi, name: str, options: BuildOptions) -> Sequence[str]:
    headers = [] if options.cc else tools.include_flags(abi)
    return [*compiler(abi, options), *headers, "-iquote", os.path.dirname(name) or "."]


def build_error(outcome: tools.Outcome, path: str, name: str) -> CallframeError:
    """The first error, at the innermost place that is the user's own. `name` was built from `path`."""
    errors = complaints(outcome)
    message, places = errors[0]
    own = [place for place in places if not place.file.startswith((tools.header_root(), "<"))]
    # A header reaches the compiler as it was saved, and the compiler quotes the line.
    if own and re.search(rf"(?m)^ *{own[0].line} \| .*(\xa0|<U\+00A0>)", outcome.messages):
        message += "; this line has a non-breaking space, so type a plain one"
    message += and_more(len(errors))
    return CallframeError(message, *renaming(path, name)(own[0])) if own else CallframeError(message, name)
