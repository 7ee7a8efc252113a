"""Signatures from C that a user wrote: pasted declarations, or a header."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from callframe.abi import Abi, find_abi
from callframe.abi.ctype import CType, Parameter, Prototype, UnplaceableError
from callframe.abi.signature import Signature
from callframe.errors import CallframeError
from callframe.files import read_text
from callframe.prototype.certainty import differs_under_mingw
from callframe.prototype.flags import Switches, parsing_flags, switches_in

if TYPE_CHECKING:
    from callframe.prototype.declarations import Function
    from callframe.prototype.libclang import Problem, TranslationUnit

_MAIN = "<declarations>"
_VARARGS = "--varargs"
_VARARGS_FUNCTION = "__callframe_varargs"
_CLASH = re.compile(
    r"(?:conflicting types for|redefinition of|static declaration of|use of|function declared)\b.*?'(\w+)'"
)
_UNKNOWN_TYPE = "unknown type name"
_IMPLICIT_INT = ("type specifier missing", "a parameter list without types")
_MOST_ATTEMPTS = 4


def parse_signatures(
    text: str,
    abi: Abi | str,
    *,
    varargs: str | None = None,
    headers: Sequence[str] = (),
    names: Sequence[str] = (),
    flags: Sequence[str] = (),
) -> list[Signature]:
    """The functions that `text` declares, after `headers`; without text, those that the headers declare.

    `names` picks functions, from included files too. `varargs` lists the types that one call passes for
    the `...` of each variadic function. Anything that cannot be placed raises `CallframeError`.
    """
    abi = find_abi(abi)
    unit, functions = read_declarations(text, abi, headers, flags, varargs, pointees=False)
    unnamed: tuple[Parameter, ...] = ()
    if functions and functions[-1].name == _VARARGS_FUNCTION:
        try:
            unnamed = tuple(map(_promoted, functions.pop().parameters()))
        except UnplaceableError as error:
            raise CallframeError(str(error), _VARARGS) from None
    chosen = _named(functions, names) if names else _own(functions, unit, text, headers)
    switches = switches_in(flags, abi.name)
    return [_signature(function, abi, switches, unnamed) for function in chosen]


def parse_prototypes(text: str, abi: Abi | str) -> list[Prototype]:
    """The functions that `text` declares, with their types and what their pointers point to."""
    abi = find_abi(abi)
    unit, functions = read_declarations(text, abi, (), (), pointees=True)
    return [_prototype(function, abi, Switches())[0] for function in _own(functions, unit, text, ())]


def read_declarations(
    text: str,
    abi: Abi,
    headers: Sequence[str],
    flags: Sequence[str],
    varargs: str | None = None,
    *,
    pointees: bool,
) -> tuple[TranslationUnit, list[Function]]:
    """Parses the headers and then the text, with the standard names that they use at hand."""
    from callframe.prototype import libclang, prelude
    from callframe.prototype.declarations import functions_in

    sources = {_MAIN: text, _VARARGS: varargs or ""}
    sources |= {header: read_text(header) for header in headers if os.path.exists(header)}
    if "\0" in text + sources[_VARARGS]:
        raise CallframeError("the declarations hold a NUL character, so they are not C")
    body = "".join(map(_include, headers)) + f'#line 1 "{_MAIN}"\n{text}\n\n;\n'
    if varargs and varargs.strip():
        body += f'#line 1 "{_VARARGS}"\nvoid {_VARARGS_FUNCTION}(\n#line 1\n{varargs}\n);\n'
    used = prelude.names_in("\n".join(sources.values()))
    arguments = ("-fno-builtin", *parsing_flags(flags))
    hidden: set[str] = set()
    windows = False
    for _ in range(_MOST_ATTEMPTS):
        start = prelude.prelude(used, abi, hidden, windows=windows)
        unit = libclang.parse(start + body, _MAIN, abi, arguments)
        problems = libclang.problems(unit)
        if not problems:
            return unit, functions_in(unit, abi, flags, pointees=pointees)
        problem = _explained(problems[0], sources)
        clashes = {name for each in problems if (name := _clashing_name(each, sources))} - hidden
        if start and clashes:
            hidden |= clashes
        elif not windows and prelude.may_need_windows(used, abi):
            windows = True
        else:
            break
    raise _error(problem, sources, headers)


def _include(header: str) -> str:
    if re.search(r'["<>\n\r\0]', header):
        raise CallframeError("C cannot include a file with a quote, < or > in its name", header)
    return f'#include "{os.path.abspath(header)}"\n' if os.path.exists(header) else f"#include <{header}>\n"


def _source_line(problem: Problem, sources: dict[str, str]) -> str | None:
    for name, text in sources.items():
        if problem.path in (name, os.path.abspath(name)):
            lines = text.split("\n")
            return lines[problem.line - 1] if 0 < problem.line <= len(lines) else None
    return None


def _word_at(problem: Problem, sources: dict[str, str]) -> str | None:
    line = (_source_line(problem, sources) or "").encode(errors="replace")
    word = re.match(rb"\w+", line[problem.column - 1 :])
    return word[0].decode() if word else None


def _clashing_name(problem: Problem, sources: dict[str, str]) -> str | None:
    """The name that the user declares in one way and a standard header in another."""
    clashes = "redefinition" in problem.message or _CLASH.match(problem.message)
    return _word_at(problem, sources) if clashes else None


def _explained(problem: Problem, sources: dict[str, str]) -> Problem:
    """Where C takes an unknown type for the name of a parameter, its message misleads."""
    word = _word_at(problem, sources)
    if word and problem.message.startswith(_IMPLICIT_INT):
        rest = (_source_line(problem, sources) or "")[problem.column - 1 + len(word) :]
        no_result = rest.lstrip().startswith("(")
        return problem._replace(
            message=f"{word} has no result type" if no_result else f"{_UNKNOWN_TYPE} '{word}'"
        )
    return problem


def _error(problem: Problem, sources: dict[str, str], headers: Sequence[str]) -> CallframeError:
    for header in headers:
        if problem.message.startswith(f"'{header}' file not found") and header not in sources:
            return CallframeError("there is no such file, nor a standard header of this name", header)
    message = problem.message
    if message.startswith(_UNKNOWN_TYPE):
        message += "; define it first, or name the header that does with --header"
    line = _source_line(problem, sources)
    if line is not None and len(line) < 200:
        before = line.encode(errors="replace")[: problem.column - 1].decode(errors="ignore")
        message += f"\n  {line.expandtabs()}\n  {' ' * len(before.expandtabs())}^"
    path = next((name for name in sources if os.path.abspath(name) == problem.path), problem.path)
    if path in (_MAIN, _VARARGS):
        lines = sources[path].rstrip().count("\n") + 1
        return CallframeError(message, path, min(problem.line, lines) if lines > 1 else None)
    return CallframeError(message, path, problem.line if path else None)


def _promoted(parameter: Parameter) -> Parameter:
    ctype = parameter.type
    if ctype.is_integer and ctype.size < 4:
        ctype = CType("signed", 4, 4, "int")
    elif ctype.kind == "float" and ctype.size == 4:
        ctype = CType("float", 8, 8, "double")
    return Parameter(parameter.name, ctype, variadic=True)


def _named(functions: list[Function], names: Sequence[str]) -> list[Function]:
    by_name = {function.name: function for function in functions}
    for name in names:
        if name not in by_name:
            from difflib import get_close_matches

            nearest = get_close_matches(name, by_name, n=1)
            advice = f"; did you mean '{nearest[0]}'?" if nearest else ""
            raise CallframeError(f"no function '{name}' is declared{advice}")
    return [by_name[name] for name in dict.fromkeys(names)]


def _own(
    functions: list[Function], unit: TranslationUnit, text: str, headers: Sequence[str]
) -> list[Function]:
    """Those of the text, or without one, those of the headers that the user named."""
    files = {_MAIN}
    if not text.strip():
        endings = tuple(os.path.abspath(name) if os.path.exists(name) else f"/{name}" for name in headers)
        files = {each.include.name for each in unit.get_includes() if each.include.name.endswith(endings)}
    return [
        function
        for function in functions
        if any(
            cursor.location.file and cursor.location.file.name in files for cursor in function.declarations
        )
    ]


def _prototype(function: Function, abi: Abi, switches: Switches) -> tuple[Prototype, Abi]:
    try:
        return function.prototype(abi, switches)
    except UnplaceableError as error:
        raise CallframeError(f"{function.name}: {error}") from None


def _signature(function: Function, abi: Abi, switches: Switches, unnamed: tuple[Parameter, ...]) -> Signature:
    prototype, own_abi = _prototype(function, abi, switches)
    if prototype.variadic:
        prototype = prototype._replace(parameters=prototype.parameters + unnamed)
    if flag := switches.objection(prototype):
        raise CallframeError(f"{function.name}: callframe has no rule for where {flag} puts its values")
    signature = own_abi.classify(prototype)
    notes = list(signature.notes)
    if own_abi == abi and differs_under_mingw(prototype, abi, signature):
        notes.append(f"This is MSVC's way. MinGW's differs here: see --abi mingw{8 * own_abi.word}.")
    if not prototype.parameters and not function.has_prototype:
        name = function.name
        notes.append(f"{name}() is taken as {name}(void); before C23 it says nothing of arguments.")
    return replace(signature, notes=tuple(notes))
