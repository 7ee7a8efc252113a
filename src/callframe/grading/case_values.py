"""Checks the value of each key of a cases file. The caller adds the key and its line to an error."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Collection
from typing import Any

from callframe.errors import CallframeError
from callframe.files import use
from callframe.grading.cases import Expected, Variable
from callframe.machine.guest.console import MOST_INPUT
from callframe.machine.limits import size_text
from callframe.wording import read_size, unknown

Reader = Callable[[Any], Any]
_MOST_POINTS = 1_000_000
_INTEGERS = {"byte": 1, "char": 1, "half": 2, "short": 2, "word": 4, "int": 4, "dword": 8, "quad": 8}
_REALS = {"float": 4, "double": 8}


def wrong(wanted: str, value: object) -> CallframeError:
    try:
        shown = str(value).lower() if isinstance(value, bool) else repr(value)
    except ValueError:  # Python refuses to print a number of thousands of digits.
        shown = "so large a number"
    return CallframeError(f"expected {wanted}, not {shown[:60]}{'...' * (len(shown) > 60)}")


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise wrong("some text in quotes", value)
    return value.strip()


def texts(value: object) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list) else [value]))


def words(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or any(type(each) not in (str, int) for each in value):
        raise wrong('a list such as ["-n", "3"]', value)
    return tuple(map(str, value))


def boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong("true or false", value)
    return value


def recursive(value: object) -> bool | str:
    if isinstance(value, bool):
        return value
    name = value.strip() if isinstance(value, str) else ""
    if name.lower() in ("true", "false", "yes", "no") or not re.fullmatch(r"(?!\d)[\w.$@?]+", name):
        raise wrong("true or false with no quotes, or the name of a function", value)
    return name


def is_quoted_number(value: Expected | None) -> bool:
    """A string such as "120" or "true", or a list that has one."""
    if isinstance(value, tuple):
        return any(map(is_quoted_number, value))
    number = r"(?i)true|false|[-+]?(0x[\da-f]+|\d+(\.\d+)?(e[-+]?\d+)?)"
    return isinstance(value, str) and re.fullmatch(number, value) is not None


def amount(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MOST_POINTS:
        raise wrong(f"a number from 0 to {_MOST_POINTS:,}", value)
    return value


def whole(least: int, most: int) -> Reader:
    def read(value: object) -> int:
        number = int(value) if isinstance(value, float) and value.is_integer() else value
        if type(number) is not int or not least <= number <= most:
            raise wrong(f"a whole number from {least:,} to {most:,}", value)
        return number

    return read


def size(most: int) -> Reader:
    def read(value: object) -> int:
        count = read_size(value) if isinstance(value, str) else value
        if type(count) is not int or not 0 <= count <= most:
            raise wrong(f'bytes, such as 256 or "4K", up to {size_text(most)}', value)
        return count

    return read


def one_of(kind: str, known: Collection[str]) -> Reader:
    def read(value: object) -> str:
        if (name := text(value).lower()) not in known:
            raise CallframeError(unknown(kind, name, known))
        return name

    return read


def table(value: object, example: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise wrong(f"a table such as {example}", value)
    return value


def expected(value: object) -> Expected:
    if isinstance(value, list):
        return tuple(map(expected, value))
    if isinstance(value, int) and abs(value) < 1 << 128:
        return int(value)
    if not isinstance(value, float | str):
        raise wrong("a number, a string or a list", value)
    return value


def buffers(value: object) -> dict[int, Expected]:
    given = table(value, "{ 1 = [1, 2, 3] }, where 1 is the first argument")
    for position, each in given.items():
        if not (position.isdecimal() and len(position) < 5):
            raise wrong("the position of an argument, from 1", position)
        if not isinstance(each, list | str):
            raise wrong("a list or a string", each)
    return {int(position): expected(each) for position, each in given.items()}


def variables(value: object) -> dict[str, Variable]:
    return {name: _variable(each) for name, each in table(value, "{ count = 3 }").items()}


def _variable(given: object) -> Variable:
    if isinstance(given, dict) and given.keys() != {"type", "value"}:
        raise wrong('a value, or a table such as { type = "half", value = [1, 2] }', given)
    value = expected(given["value"] if isinstance(given, dict) else given)
    if isinstance(value, str) and isinstance(given, dict) and given["type"] == "string":
        return Variable(value)
    if isinstance(given, str) and is_quoted_number(given):
        raise CallframeError(f'write {given} with no quotes, or {{ type = "string", value = "{given}" }}')
    items = value if isinstance(value, tuple) else (value,)
    numbers = bool(items) and all(isinstance(each, int | float) for each in items)
    if not numbers and (isinstance(given, dict) or not isinstance(value, str)):
        raise wrong("a number or a list of numbers, or a string with no type", value)
    real = any(isinstance(each, float) for each in items)
    if not isinstance(given, dict):
        if real:
            spelled = list(value) if isinstance(value, tuple) else value
            raise CallframeError(f'say which type it has, as in {{ type = "double", value = {spelled} }}')
        return Variable(value)
    name = one_of("type", _INTEGERS | _REALS)(given["type"])
    if real and name not in _REALS:
        raise wrong(f"whole numbers for the type {name}", value)
    return Variable(value, (_INTEGERS | _REALS)[name], name in _REALS)


def tolerance(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1:
        raise wrong("a relative error below 1, such as 1e-6", value)
    return math.fabs(value)


class Folder:
    """Reads the keys that name files, which count from the folder of the cases file."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def paths(self, value: object) -> tuple[str, ...]:
        paths = tuple(os.path.normpath(os.path.join(self._folder, each)) for each in texts(value))
        for path in paths:
            use(path)
            if not os.path.isfile(path):
                raise CallframeError(f"there is no file {path}")
        return paths

    def content(self, value: object) -> bytes:
        if isinstance(value, str):
            return value.encode()
        if not isinstance(value, dict) or value.keys() != {"path"}:
            raise wrong('text in quotes, or { path = "FILE" }', value)
        (path,) = self.paths(text(value["path"]))
        try:
            with open(path, "rb") as file:
                data = file.read(MOST_INPUT + 1)
        except OSError as error:
            raise CallframeError(f"cannot read {path}: {error.strerror}") from None
        if len(data) > MOST_INPUT:
            raise CallframeError(f"{path} is larger than the limit of {size_text(MOST_INPUT)}")
        return data

    def console(self, value: object) -> bytes:
        """A file of input or output may have been saved on Windows."""
        data = self.content(value)
        return data if isinstance(value, str) else data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")

    def files(self, value: object) -> dict[str, bytes]:
        if isinstance(value, list):
            return {name: self.content({"path": name}) for name in texts(value)}
        given = table(value, '{ "in.txt" = "1 2 3" }')
        for name, each in given.items():
            if isinstance(each, dict) and "path" not in each:
                raise CallframeError(f"a name with a dot needs quotes, as the one that starts with '{name}.'")
        return {text(name): self.content(each) for name, each in given.items()}

    def includes(self, value: object) -> dict[str, bytes]:
        return {os.path.basename(name): self.content({"path": name}) for name in texts(value)}
