"""Reads a cases file. A mistake in it would cost every student, so all that can be is checked here."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args

from callframe.abi import find_abi
from callframe.abi.ctype import Prototype
from callframe.api.options import Options, Setup, compiler_flags, prepare
from callframe.api.run import live_rules
from callframe.arch import find_simulator, simulators
from callframe.errors import CallframeError
from callframe.files import read_structured
from callframe.grading import case_values as values
from callframe.grading.cases import Assignment, Case, Expected, Whitespace
from callframe.machine import limits
from callframe.machine.guest.literals import parse_call
from callframe.project.configuration import PROFILES, parse_toml
from callframe.wording import counted, unknown

FORMAT_VERSION = 1
_ONLY_OF_A_CASE = ("name", "call", "value", "exit", "stdout", "stderr", "buffers", "globals", "output-files")
"""Any other key of a case may also stand at the top, for all cases."""
_STRING_OR_COMMENT = r"""(?s:"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5})|"(?:\\.|[^"\\\n])*+"|'[^'\n]*'|#.*"""
_LONGEST_NAME = 48


class _Lines:
    """tomllib keeps no positions, so keys are looked for again."""

    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._lines = re.sub(_STRING_OR_COMMENT, _without_prose, text).split("\n")
        heading = re.compile(r"""\s*\[\[\s*["']?case["']?\s*\]\]""")
        self._starts = [0, *(at for at, line in enumerate(self._lines) if heading.match(line))]

    def _of(self, key: str, case: int) -> int | None:
        """Case 0 is the top of the file."""
        if case >= len(self._starts):
            return self._of("case", 0)
        spelled = "[-_]".join(map(re.escape, re.split("[-_]", key)))
        pattern = re.compile(rf"""\s*(\[+\s*(case\s*\.\s*)?)?["']?{spelled}["']?\s*[=.\]]""")
        start, end, *_ = *self._starts[case : case + 2], len(self._lines)
        places = range(start, end) if case else range(len(self._lines))
        found = next((at for at in places if pattern.match(self._lines[at])), start if case else None)
        return None if found is None else found + 1

    def error(self, message: str, key: str, case: int) -> CallframeError:
        return CallframeError(message, self._path, self._of(key, case))

    @contextmanager
    def blaming(self, key: str, case: int) -> Iterator[None]:
        try:
            yield
        except CallframeError as error:
            raise self.error(f"{key}: {error.message.removeprefix(f'--{key}: ')}", key, case) from None


def _without_prose(found: re.Match[str]) -> str:
    return found[0] if found[0][0] != "#" and "\n" not in found[0] else "\n" * found[0].count("\n")


def read_assignment(path: str) -> Assignment:
    text = read_structured(path)
    document, lines = parse_toml(text, path), _Lines(path, text)
    folder = values.Folder(os.path.dirname(path))
    of_a_case = _case_readers(folder)
    shared = {key: reader for key, reader in of_a_case.items() if key not in _ONLY_OF_A_CASE}
    of_the_file: dict[str, values.Reader] = {
        "version": _version,
        "simulator": _simulator,
        "abi": _abi,
        "profile": values.one_of("profile", PROFILES),
        "flags": _flags,
        "includes": folder.includes,
        "case": _tables,
    }
    top = _read(document, of_the_file | shared, dict.fromkeys(of_a_case, "under a [[case]]"), lines, 0)
    if not top.get("case"):
        raise CallframeError("it has no case; each one starts with the line [[case]]", path)
    with lines.blaming("simulator", 0):
        setup = _setup(top)
    defaults = Case(**{key: value for key, value in top.items() if key in Case._fields})
    cases: list[Case] = []
    for number, table in enumerate(top["case"], 1):
        own = _read(table, of_a_case, dict.fromkeys(of_the_file, "above the first [[case]]"), lines, number)
        case = defaults._replace(**own)._replace(files={**defaults.files, **own.get("files", {})})
        _check(case, setup, lines, number if "prototype" in own else 0, number)
        name = case.name or _name(case, number)
        if any(other.name == name for other in cases):
            if case.name:
                raise lines.error(f"name: another case is named '{name}'", "name", number)
            name = f"{name}, case {number}"
        cases.append(case._replace(name=name))
    return Assignment(setup, top.get("includes", {}), tuple(cases))


def _read(
    table: Mapping[str, Any],
    readers: Mapping[str, values.Reader],
    elsewhere: Mapping[str, str],
    lines: _Lines,
    case: int,
) -> dict[str, Any]:
    found = {}
    # The version comes first: a newer format explains keys that are unknown here.
    for written in sorted(table, key=lambda key: key != "version"):
        key = written.replace("_", "-")
        if key not in readers:
            misplaced = key in elsewhere and f"'{written}' belongs {elsewhere[key]}"
            raise lines.error(misplaced or unknown("key", written, readers), written, case)
        with lines.blaming(written, case):
            found[key.replace("-", "_")] = readers[key](table[written])
    return found


def _case_readers(folder: values.Folder) -> dict[str, values.Reader]:
    return {
        "name": values.text,
        "points": values.amount,
        "hidden": values.boolean,
        "sources": values.texts,
        "driver": folder.paths,
        "call": values.text,
        "prototype": lambda value: ";\n".join(values.texts(value)),
        "args": values.words,
        "stdin": folder.console,
        "files": folder.files,
        "ignore": _rules,
        "value": values.expected,
        "exit": values.whole(-(1 << 31), 1 << 32),
        "stdout": folder.console,
        "stderr": folder.console,
        "buffers": values.buffers,
        "globals": values.variables,
        "output-files": folder.files,
        "whitespace": values.one_of("choice", get_args(Whitespace)),
        "tolerance": values.tolerance,
        "defines": values.texts,
        "recursive": values.recursive,
        "min-depth": values.whole(2, limits.MOST_DEPTH),
        "max-steps": values.whole(1, 10**12),
        "max-stack": values.size(limits.MOST_STACK),
        "max-output": values.size(limits.MOST_OUTPUT),
    }


def _version(value: object) -> None:
    if type(value) is not int or value != FORMAT_VERSION:
        raise values.wrong(f"{FORMAT_VERSION}, the format that this callframe reads", value)


def _abi(value: object) -> str:
    find_abi(values.text(value))
    return values.text(value)


def _simulator(value: object) -> str:
    """An ABI may stand in its place."""
    try:
        return find_simulator(values.text(value))
    except CallframeError as error:
        try:
            return _abi(value)
        except CallframeError:
            raise error from None


def _flags(value: object) -> tuple[str, ...]:
    try:
        return compiler_flags(value if isinstance(value, str) else values.words(value))
    except ValueError as error:
        raise CallframeError(str(error).lower()) from None


def _rules(value: object) -> tuple[str, ...]:
    live_rules((), values.texts(value))
    return values.texts(value)


def _tables(value: object) -> list[Any]:
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise CallframeError("each one starts with the line [[case]], in double brackets")
    return value


def _setup(top: Mapping[str, Any]) -> Setup:
    options: Options = {"confine": True, "flags": top.get("flags", ()), "profile": top.get("profile")}
    simulator, abi = top.get("simulator"), top.get("abi")
    if simulator and simulator not in simulators():
        if abi:
            raise CallframeError(unknown("simulator", simulator, simulators()))
        simulator, abi = None, simulator
    setup = prepare({**options, "simulator": simulator, "abi": abi})
    return setup._replace(build=replace(setup.build, to_run=True))


def _check(case: Case, setup: Setup, lines: _Lines, declared_in: int, number: int) -> None:
    """What one key says must fit the others."""
    with lines.blaming("call", number):
        function, arguments = parse_call(case.call) if case.call else (None, ())
    if case.call and case.args:
        raise lines.error("args: only a whole program has them; a call has its own", "args", number)
    if case.value is not None and case.exit is not None:
        raise lines.error("exit: a case expects a value or an exit status, not both", "exit", number)
    if not case.call and not isinstance(case.value, int | None):
        raise lines.error("value: with no call it is the exit status, a whole number", "value", number)
    if case.min_depth > Case().min_depth and not case.recursive:
        raise lines.error("min-depth: it needs 'recursive'", "min-depth", number)
    for position, wanted in case.buffers.items():
        argument = arguments[position - 1] if 0 < position <= len(arguments) else None
        if argument is None or argument.kind not in ("string", "list"):
            raise lines.error(f"buffers: argument {position} is no string or list", "buffers", number)
        if isinstance(wanted, str) != (argument.kind == "string"):
            message = f"buffers: argument {position} is a {argument.kind}, so expect one"
            raise lines.error(message, "buffers", number)
        if isinstance(wanted, tuple) and argument.text[0] == "[" and len(wanted) != len(argument.items):
            message = f"buffers: argument {position} has {counted(len(argument.items), 'item')}"
            raise lines.error(f"{message}, not {len(wanted)}", "buffers", number)
        has_strings = any(each.kind in ("string", "symbol", "list", "character") for each in argument.items)
        if isinstance(wanted, tuple) and not has_strings and values.is_quoted_number(wanted):
            message = f"buffers: argument {position} holds numbers, so write them with no quotes"
            raise lines.error(message, "buffers", number)
    called = None
    if case.prototype:
        from callframe.abi import DEFAULT_ABI
        from callframe.prototype import parse_prototypes

        abi = setup.build.abi or simulators().get(setup.build.simulator or "", DEFAULT_ABI)
        with lines.blaming("prototype", declared_in):
            declared = parse_prototypes(case.prototype, find_abi(abi))
        for each in declared:
            count = len(each.parameters)
            if each.name == function and (
                len(arguments) < count or (len(arguments) > count and not each.variadic)
            ):
                message = f"call: {function} takes {counted(count, 'argument')}, not {len(arguments)}"
                raise lines.error(message, "call", number)
        called = next((each for each in declared if each.name == function), None)
    if case.value is not None:
        with lines.blaming("value", number):
            _check_value(case.value, called)


def _check_value(value: Expected, called: Prototype | None) -> None:
    """A value that the function cannot return would fail every student."""
    if called is None:
        if isinstance(value, str) and values.is_quoted_number(value):
            raise CallframeError(f"write {value} with no quotes; if a string is meant, give a 'prototype'")
        if values.is_quoted_number(value):
            raise CallframeError("write numbers with no quotes; if strings are meant, give a 'prototype'")
        return
    result = called.result
    if result is None:
        raise CallframeError(f"{called.name} returns void")
    if result.is_integer:
        is_character = isinstance(value, str) and len(value) == 1
        fits = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
        fits = fits or (is_character and (result.size == 1 or not values.is_quoted_number(value)))
    elif result.is_real:
        fits = isinstance(value, int | float)
    else:
        fits = isinstance(value, int | str if result.kind == "pointer" else tuple)
    if not fits:
        shown = list(value) if isinstance(value, tuple) else value
        raise values.wrong(f"a value of the type {result.spelling}, which {called.name} returns", shown)


def _name(case: Case, number: int) -> str:
    """That of a hidden case gives nothing away."""
    call = " ".join((case.call or "").split())
    return call if call and len(call) <= _LONGEST_NAME and not case.hidden else f"case {number}"
