"""The table [tasks]: where a call, or a variable, has a task's function and the size of its stack."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.wording import unknown

_MOST_ARGUMENTS, _LARGEST = 32, 1 << 20
_EXAMPLE = '{ function = 1, size = 3, unit = "words" }'


class Source(NamedTuple):
    """An argument, or a field of what it points at, or a field of a variable."""

    argument: int | None
    """Counted from 0."""
    offset: int | None = None
    words: int = 0
    width: int | None = None
    """Of a size. By default a word for an argument, and four bytes for a field."""

    def field(self, word: int) -> int | None:
        return None if self.offset is None else self.offset + self.words * word


class Creator(NamedTuple):
    function: Source
    size: Source | None = None
    unit: int | None = 1
    """The bytes that the size counts in; None for words."""
    stride: int | None = None
    """The bytes from one record of a variable to the next, if it is an array."""
    start: str | None = None
    """The kernel's function that runs first on the new stack, and calls the task's."""
    reserved_words: int = 0
    """What the kernel leaves unused, before it aligns the top of the stack."""
    allocator: str | None = None
    """Its first call of this allocates the stack. That tells the size where a clone has lost the argument."""
    sign: str | None = None
    """A symbol which shows that the kernel is there, although the creator may be inlined."""
    helpers: tuple[str, ...] = ()
    """Other functions of the kernel whose addresses it gives to a new task."""

    def owns(self, symbol: str) -> bool:
        return symbol.partition(".")[0] in (self.start, *self.helpers)

    @property
    def is_variable(self) -> bool:
        return self.function.argument is None


@cache
def known_creators() -> Mapping[str, Creator]:
    table = tomllib.loads(Path(__file__).with_name("kernels.toml").read_text("utf-8"))["tasks"]
    return {name: creator for name, value in table.items() if (creator := read_creator(value))}


def read_creator(value: object) -> Creator | None:
    """None for `false`, which sets a known creator aside."""
    if value is False:
        return None
    table = _table(value, Creator._fields, f"{_EXAMPLE}, or false")
    if "function" not in table:
        raise CallframeError(f"say where the task's function is, as in {_EXAMPLE}")
    function = _source("function", table["function"])
    size = _source("size", table["size"]) if "size" in table else None
    if size and (size.argument is None) != (function.argument is None):
        raise CallframeError("function and size are either both in a call's arguments, or both in a variable")
    if "stride" in table and function.argument is not None:
        raise CallframeError("stride is for a variable that holds several tasks, and not for a call")
    unit = table.get("unit", "bytes")
    if isinstance(unit, str) and unit not in ("bytes", "words"):
        raise CallframeError(unknown("unit", unit, ("bytes", "words")))
    return Creator(
        function,
        size,
        None if unit == "words" else 1 if unit == "bytes" else _number("unit", unit, 1),
        _number("stride", table["stride"], 1) if "stride" in table else None,
        _name(table, "start"),
        _number("reserved_words", table.get("reserved_words", 0), 0),
        _name(table, "allocator"),
        _name(table, "sign"),
        _names(table.get("helpers", [])),
    )


def _source(key: str, value: object) -> Source:
    if type(value) is int:
        return Source(_number(key, value, 1, _MOST_ARGUMENTS) - 1)
    example = f"{key} = 2 for an argument, or {{ argument = 2, offset = 8 }} for a field"
    table = _table(value, ("argument", "offset", "word", "width"), example)
    is_field = "offset" in table or "word" in table
    if not is_field and "argument" not in table:
        raise CallframeError(f"expected {example}")
    return Source(
        _number("argument", table["argument"], 1, _MOST_ARGUMENTS) - 1 if "argument" in table else None,
        _number("offset", table.get("offset", 0), 0) if is_field else None,
        _number("word", table.get("word", 0), 0),
        _number("width", table["width"], 1, 8) if "width" in table else None,
    )


def _table(value: object, keys: tuple[str, ...], example: str) -> dict[str, object]:
    if not isinstance(value, dict):
        raise CallframeError(f"expected {example}, not {value!r}")
    for key in value:
        if key not in keys:
            raise CallframeError(unknown("key", key, keys))
    return value


def _number(key: str, value: object, least: int, most: int = _LARGEST) -> int:
    if type(value) is not int or not least <= value <= most:
        raise CallframeError(f"expected a whole number from {least} to {most:,} for {key}, not {value!r}")
    return value


def _names(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise CallframeError(f"expected a list of functions for helpers, not {value!r}")
    return tuple(value)


def _name(table: Mapping[str, object], key: str) -> str | None:
    value = table.get(key)
    if value is None or (isinstance(value, str) and value):
        return value
    raise CallframeError(f"expected the name of a symbol for {key}, not {value!r}")
