"""Reads a call such as `sum([1, 2, 3], 3)`, whose arguments are spelled as in C."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from typing import Literal as OneOf
from typing import NamedTuple

from callframe.errors import CallframeError

_MOST_NESTING = 32
_TOKEN = re.compile(
    r"""\s*(?:(?P<string>"(?:[^"\\]|\\.)*")|(?P<character>'(?:[^'\\]|\\.)*')
    |(?P<number>[-+]?\s*(?:\.?\d(?:[eEpP][-+]|[\w.])*|(?:inf|nan)\b))|(?P<name>&?[\w.$@?]+)|(?P<mark>\S))""",
    re.VERBOSE | re.DOTALL,
)
_INTEGER = re.compile(r"(0x[0-9a-f]{1,40}|0b[01]{1,130}|\d{1,50})(u?(?:l{0,2})|l{1,2}u)")
_REAL = re.compile(r"((?:\d{1,400}\.?\d{0,400}|\.\d{1,400})(?:e[-+]?\d{1,4})?|inf|nan)([fl]?)")
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))", re.DOTALL)
_ESCAPES = dict(zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))
_NAMED = {"NULL": 0, "nullptr": 0, "false": 0, "true": 1}
_TYPOGRAPHY = str.maketrans("\u201c\u201d\u2018\u2019\u2212", "\"\"''-")


class Literal(NamedTuple):
    kind: OneOf["integer", "character", "real", "string", "list", "symbol"]
    text: str
    """As it was written."""
    number: int | Fraction | float = 0
    suffix: str = ""
    data: bytes = b""
    items: tuple[Literal, ...] = ()


def parse_call(text: str) -> tuple[str, tuple[Literal, ...]]:
    """The name of the function, and its arguments. A bare name has none."""
    if not re.search("[\"']", text):
        text = text.translate(_TYPOGRAPHY)
    parts = re.fullmatch(r"\s*([^\s()]+)\s*(?:\((.*)\))?\s*;?\s*", text, re.DOTALL)
    if parts is None:
        raise _error("expected a function and its arguments, such as 'fact(5)'")
    return parts[1], _LiteralReader(parts[2] or "").items(None, 0)


def _error(message: str) -> CallframeError:
    return CallframeError(f"--call: {message}")


class _LiteralReader:
    def __init__(self, text: str) -> None:
        self._tokens = [(token.lastgroup or "", token[0].strip()) for token in _TOKEN.finditer(text)][::-1]

    def _takes(self, mark: str | None) -> bool:
        if not self._tokens:
            return mark is None
        return self._tokens[-1] == ("mark", mark) and bool(self._tokens.pop())

    def items(self, closer: str | None, depth: int) -> tuple[Literal, ...]:
        items: list[Literal] = []
        separated = True
        while not self._takes(closer):
            if not self._tokens:
                raise _error(f"a '{closer}' is missing")
            if not separated:
                raise _error(f"expected a comma before {self._tokens[-1][1]}")
            items.append(self._item(depth))
            separated = self._takes(",")
        return tuple(items)

    def _item(self, depth: int) -> Literal:
        kind, text = self._tokens.pop()
        if text in ("[", "{"):
            if depth == _MOST_NESTING:
                raise _error(f"lists nest deeper than the limit of {_MOST_NESTING}")
            closer = "]" if text == "[" else "}"
            items = self.items(closer, depth + 1)
            return Literal("list", text + ", ".join(item.text for item in items) + closer, items=items)
        if kind in ("string", "character"):
            data = _ESCAPE.sub(_unescaped, text[1:-1].encode(errors="surrogateescape"))
            if kind == "character" and len(data) == 1:
                return Literal("character", text, data[0], data=data)
            return Literal("string", text, data=data)
        if kind == "number":
            return _number(text)
        if kind == "name":
            return Literal("integer", text, _NAMED[text]) if text in _NAMED else Literal("symbol", text)
        if text in "\"'":
            raise _error("a string has no closing quote")
        raise _error(f"expected a number, a string, a list or a symbol, not '{text}'")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if escape[3]:
        return bytes([_ESCAPES.get(escape[3][0], escape[3][0])])
    return bytes([int(escape[1], 16) if escape[1] else int(escape[2], 8) & 0xFF])


def _number(text: str) -> Literal:
    sign = -1 if text[0] == "-" else 1
    bare = text.lstrip("+-").strip().lower().replace("_", "")
    if integer := _INTEGER.fullmatch(bare):
        if re.fullmatch(r"0+[1-9]\d+|0+[89]", integer[1]):
            raise _error(f"{text} could be octal or decimal; leave out the leading zero")
        digits = integer[1]
        return Literal("integer", text, sign * int(digits, 10 if digits.isdecimal() else 0), integer[2])
    if real := _REAL.fullmatch(bare):
        size = float(real[1]) if real[1].isalpha() else Fraction(real[1])
        return Literal("real", text, sign * size or math.copysign(0.0, sign), real[2])
    raise _error(f"{text} is not a number")
