"""Strings and characters, as each simulator reads them."""

from __future__ import annotations

import re

from callframe.toolchain.lexer import STRING
from callframe.toolchain.statements import Statement

_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "0": "\0"}
_STRINGS = (".ascii", ".asciz", ".string")
_TOKEN = re.compile(rf"{STRING}|'\\([0-3][0-7][0-7]|.)'|(?<![\w.$])0+(?=\d+\b)|\"")
_NOT_IN_GNU = re.compile(r"""\\(?:u|[^\dxXntrbf"\\])|\\(\\)""")


def with_escapes(statement: Statement, simulator: str | None) -> Statement:
    """With no simulator, GNU's escapes hold, and those of RARS where GNU has none."""
    text = statement.operands
    if not re.search(r'["\\]|\b0\d', text):
        return statement

    def spelled(token: re.Match[str]) -> str:
        if token[0] == '"':
            raise ValueError("this string has no closing quote")
        if token[1]:
            return str(int(token[1], 8) if len(token[1]) == 3 else ord(_LETTERS.get(token[1], token[1])))
        if token[0][0] == "0":  # Only RARS and GNU take a leading zero for octal.
            return "" if simulator in ("venus", "ripes") else token[0]
        if statement.word not in _STRINGS:
            return token[0]
        if simulator is None and all(_NOT_IN_GNU.findall(token[0])):
            return token[0]
        return _quoted(_unescaped(token[0][1:-1], simulator))

    try:
        return statement.becomes(statement.word, _TOKEN.sub(spelled, text))
    except ValueError as error:
        return statement.unfit(str(error))


def _unescaped(text: str, simulator: str | None) -> str:
    if simulator == "ripes":
        return text.replace("\\n", "\n").replace('"', "")
    if simulator == "venus":  # It has no escape for the backslash itself.
        return re.sub(r"""\\([nrtb"'])""", lambda found: _LETTERS.get(found[1], found[1]), text)

    def character(found: re.Match[str]) -> str:
        if found[1] == "u":
            raise ValueError("\\u takes four hexadecimal digits, as in \\u00e9")
        return chr(int(found[1][1:], 16)) if len(found[1]) > 1 else _LETTERS.get(found[1], found[1])

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", character, text)


def _quoted(text: str) -> str:
    data = text.encode(errors="replace")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in data) + '"'
