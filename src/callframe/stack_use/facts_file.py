"""The TOML file in which users state what the code cannot show."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from callframe.errors import CallframeError, FileError
from callframe.files import read_structured
from callframe.stack_use.tasks.creators import Creator, read_creator
from callframe.wording import unknown

FORMAT_VERSION = 1
_LARGEST = 1 << 48
_T = TypeVar("_T")


class EntryFact(NamedTuple):
    budget: int | None = None
    interrupts: bool = True
    """Handlers run on this entry's stack."""


class HandlerFact(NamedTuple):
    priority: int | None = None
    """Handlers of one priority never nest. One that has none may nest with any other."""
    context: int | None = None
    """None for what the CPU itself pushes."""
    nesting: int | None = None
    """None for once, unless the code shows otherwise."""
    own_stack: bool = False
    masks: bool = False
    """Its priority holds although it enables interrupts."""


class StackFacts(NamedTuple):
    """The tables of the file, by the names as the user wrote them."""

    path: str | None = None
    text: str = ""
    entries: Mapping[str, EntryFact] = {}
    interrupts: Mapping[str, HandlerFact | None] = {}
    """None for a function that is no handler."""
    vectors: Mapping[str, tuple[str, ...]] = {}
    indirect: Mapping[str, tuple[str, ...]] = {}
    recursion: Mapping[str, int] = {}
    alloca: Mapping[str, int] = {}
    costs: Mapping[str, int] = {}
    tasks: Mapping[str, Creator | None] = {}
    """None for a function that creates no task."""
    malformed: tuple[FileError, ...] = ()
    """What is wrong with the lines that are left out."""

    def error(self, table: str, key: str, message: str) -> CallframeError:
        """tomllib keeps no positions, so look for the key again, from where its table starts."""
        header = re.search(rf"^[ \t]*\[*[ \t]*{re.escape(table)}\b", self.text, re.M)
        pattern = rf"""^[ \t]*(\[?{re.escape(table)}\.)?["']?{re.escape(key)}["']?[ \t]*[=.\]]"""
        found = re.compile(pattern, re.M).search(self.text, header.start() if header else 0) or header
        line = self.text.count("\n", 0, found.start()) + 1 if found else None
        return CallframeError(message, self.path, line)


def read_facts(file: str | os.PathLike[str]) -> StackFacts:
    """Check the form of a facts file. Bad lines are reported when it is applied, along with bad names."""
    path = os.fspath(file)
    source = StackFacts(path, read_structured(path))
    try:
        document = tomllib.loads(source.text)
    except (ValueError, RecursionError) as error:
        raise CallframeError(f"this is not valid TOML: {error}", path) from None
    version = document.pop("version", None)
    if version is None:
        raise CallframeError(
            f"a facts file starts with 'version = {FORMAT_VERSION}', above its tables", path, 1
        )
    if type(version) is not int or version != FORMAT_VERSION:
        raise source.error(
            "version", "version", f"this callframe reads version {FORMAT_VERSION}, not {version!r}"
        )
    tables: dict[str, Any] = {}
    errors: list[CallframeError] = []
    for name, table in document.items():
        if name not in _READERS or not isinstance(table, dict):
            advice = f"write it as the table [{name}], with one line for each name"
            errors.append(
                source.error(name, name, advice if name in _READERS else unknown("table", name, _READERS))
            )
            continue
        tables[name] = {}
        for key, value in table.items():
            try:
                if not key.strip():
                    raise CallframeError("expected the name of a function")
                tables[name][key.strip()] = _READERS[name](value)
            except CallframeError as error:
                errors.append(source.error(name, key, f"[{name}] {key}: {error.message}"))
    return source._replace(**tables, malformed=tuple(each for error in errors for each in error.errors))


def _number(least: int, meaning: str) -> Callable[[object], int]:
    def read(value: object) -> int:
        if type(value) is not int or not least <= value <= _LARGEST:
            raise _expected(f"{meaning}, as a whole number from {least} up", value)
        return value

    return read


def _expected(what: str, value: object) -> CallframeError:
    if isinstance(value, dict) and value:
        return CallframeError(f'expected {what}; a name with a dot needs quotes, as in "parse.part.0"')
    return CallframeError(f"expected {what}, not {value!r}")


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise _expected("true or false", value)
    return value


def _record(
    make: Callable[..., _T], example: str, value: object, **readers: Callable[[object], object]
) -> _T:
    if not isinstance(value, dict):
        raise _expected(f"a table such as {example}", value)
    for key in value:
        if key not in readers:
            raise CallframeError(unknown("key", key, readers))
    return make(**{key: readers[key](item) for key, item in value.items()})


def _entry(value: object) -> EntryFact:
    return _record(EntryFact, "{ budget = 1024 }", value, budget=_BYTES, interrupts=_boolean)


def _handler(value: object) -> HandlerFact | None:
    if value is False:
        return None
    return _record(
        HandlerFact,
        "{ priority = 1 }, or false",
        value,
        priority=_number(-3, "a priority"),
        context=_BYTES,
        nesting=_number(1, "a count"),
        own_stack=_boolean,
        masks=_boolean,
    )


def _targets(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(each, str) and each.strip() for each in value):
        raise _expected('a list of functions such as ["on_read", "on_write"]', value)
    return tuple(each.strip() for each in value)


_BYTES = _number(0, "bytes")
_READERS: dict[str, Callable[[object], object]] = {
    "entries": _entry,
    "interrupts": _handler,
    "vectors": _targets,
    "indirect": _targets,
    "recursion": _number(1, "the most nested calls"),
    "alloca": _BYTES,
    "costs": _BYTES,
    "tasks": read_creator,
}
