"""Parses the C that a user gives, adding what standard names it needs, and explains its errors."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.prototype import libclang, prelude
from callframe.prototype.flags import parsing_flags
from callframe.prototype.libclang import CompilerError, Parsed

MAIN = "<declarations>"
VARARGS = "--varargs"
VARARGS_FUNCTION = "__callframe_varargs"
"""Its parameters are the types given for `...`."""

_CLASH = re.compile(r"redefinition|conflicting types|static declaration|tag type|previously declared")
_UNKNOWN_TYPE = "unknown type name"
_IMPLICIT_INT = ("type specifier missing", "a parameter list without types")
_CPP = re.compile(r'extern\s*"C|::|&\s*\w*\s*[,)]|\b(class|template|namespace)\b')
_MOST_ATTEMPTS = 4
_LONGEST_QUOTED_LINE = 200


def read(
    text: str, abi: Abi, headers: Sequence[str], flags: Sequence[str], varargs: str | None = None
) -> Parsed:
    """The headers and then the text. A header that is no file is looked for among the standard ones."""
    typed = {MAIN: text, VARARGS: varargs or ""}
    if "\0" in "".join(typed.values()):
        raise CallframeError("the declarations hold a NUL character, so they are not C")
    files = {os.path.abspath(header): _contents(header) for header in headers if os.path.exists(header)}
    body = "".join(map(_include, headers)) + f'#line 1 "{MAIN}"\n{text}\n\n;\n'
    if typed[VARARGS].strip():
        body += f'#line 1 "{VARARGS}"\nvoid {VARARGS_FUNCTION}(\n#line 1\n{varargs}\n);\n'
    used = prelude.names_in(
        "\n".join([*typed.values(), *(data.decode(errors="replace") for data in files.values())])
    )

    def attempt(start: str) -> tuple[Parsed, list[CompilerError]]:
        parsed = libclang.parse(start + body, MAIN, abi, ("-fno-builtin", *parsing_flags(flags)), files)
        return parsed, libclang.problems(parsed.unit)

    # C that includes what it needs must mean what it would to a compiler, feature macros and all.
    if headers or "include" in used:
        parsed, problems = attempt(prelude.keywords(used))
        if not problems:
            return parsed
    hidden: set[str] = set()
    windows = False
    for _ in range(_MOST_ATTEMPTS):
        parsed, problems = attempt(prelude.prelude(used, abi, hidden, windows=windows))
        if not problems:
            return parsed
        if clashes := {each.word for each in problems if each.word and _CLASH.search(each.message)} - hidden:
            hidden |= clashes
        elif not windows and prelude.may_need_windows(used, abi):
            windows = True
        else:
            break
    raise _error(problems[0], typed, headers)


def _contents(header: str) -> bytes:
    if not os.path.isfile(header):
        raise CallframeError("a header must be a regular file", header)
    try:
        return Path(header).read_bytes()
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", header) from error


def _include(header: str) -> str:
    if re.search(r'["<>\n\r\0]', header):
        raise CallframeError("C cannot include a file with a quote, < or > in its name", header)
    return f'#include "{os.path.abspath(header)}"\n' if os.path.exists(header) else f"#include <{header}>\n"


def _message(problem: CompilerError) -> str:
    message, line = problem.message, problem.before + problem.after
    # Where C takes an unknown type for the name of a parameter, its own message misleads.
    if problem.word and message.startswith(_IMPLICIT_INT):
        no_result = problem.after.removeprefix(problem.word).lstrip().startswith("(")
        message = f"{problem.word} has no result type" if no_result else f"{_UNKNOWN_TYPE} '{problem.word}'"
    if line.lstrip().startswith("```"):
        message += "; a header is read as it is, so remove this Markdown fence"
    elif _CPP.search(line):
        message += "; this looks like C++, and only C is read"
    elif message.startswith(_UNKNOWN_TYPE):
        message += "; define it first, or name the header that does with --header"
    if 0 < len(line) < _LONGEST_QUOTED_LINE:
        message += f"\n  {line.expandtabs()}\n  {' ' * len(problem.before.expandtabs())}^"
    return message


def _error(problem: CompilerError, typed: Mapping[str, str], headers: Sequence[str]) -> CallframeError:
    for header in headers:
        if problem.message.startswith(f"'{header}' file not found"):
            return CallframeError("there is no such file, nor a standard header of this name", header)
    path = next((header for header in headers if os.path.abspath(header) == problem.path), problem.path)
    if path is None or path not in typed:
        return CallframeError(_message(problem), path, problem.line if path else None)
    lines = typed[path].rstrip().count("\n") + 1
    if problem.line > lines:
        return CallframeError(f"{problem.message} at the end", path)
    return CallframeError(_message(problem), path, problem.line if lines > 1 else None)
