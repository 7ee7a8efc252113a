"""Assembly text to lines without comments, cut at each `;`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.load.program import SourceLine

STRING = r'"(?:\\.|[^"\\])*+"'

# `#1}` belongs to a demangled name such as `{lambda()#1}`, and `\@` counts the uses of macros.
_SPECIAL = rf"""{STRING}|'(?:\\.|[^\\])'|(?<=\$)'[^\\]|#\d+\}}|\\@|/\*|;"""
_MARKER = r'# (\d{1,9}) "((?:\\.|[^"\\])*+)"(?: ([12]))?'
"""1 enters a file, and 2 returns to one."""
_OF_THE_COMPILER = ("<built-in>", "<command line>", "<command-line>")


class Line(NamedTuple):
    place: SourceLine
    parts: list[str]
    """The text before the first `;`, and after each. The later ones may yet prove to be a comment."""


class IncludedLine(SourceLine):
    """A line that knows how it was reached, since a file may be included more than once."""

    includers: tuple[SourceLine, ...] = ()


def includers_of(place: SourceLine) -> tuple[SourceLine, ...]:
    """The lines that include the file of `place`, from the input inwards."""
    return place.includers if isinstance(place, IncludedLine) else ()


def included(lines: Sequence[Line], directive: SourceLine) -> list[Line]:
    """The lines of a file, as the line `directive` includes them."""
    result = []
    for line in lines:
        place = IncludedLine(*line.place)
        place.includers = (*includers_of(directive), directive, *includers_of(line.place))
        result.append(Line(place, line.parts))
    return result


def lex(text: str, name: str, comments: Sequence[str], markers: dict[str, str] | None = None) -> list[Line]:
    """With `markers`, `text` comes from the C preprocessor, which knew these files by other names."""
    special = re.compile("|".join([_SPECIAL, *map(re.escape, comments)]))
    lines: list[Line] = []
    number = 0
    opened: SourceLine | None = None
    entered: list[int] = []
    """For each open file, how many lines came before it."""
    for raw in text.split("\n"):
        number += 1
        if markers is not None and (marker := re.match(_MARKER, raw)):
            file = _unescaped(marker[2])
            name, number = markers.get(file, os.path.normpath(file)), int(marker[1]) - 1
            if marker[3] == "1":
                entered.append(len(lines))
            elif marker[3] and entered:
                # Only the return tells the line of the `#include`. What a flag includes has none.
                start = entered.pop()
                if number > 0 and name not in _OF_THE_COMPILER:
                    lines[start:] = included(lines[start:], SourceLine(name, number))
            continue
        if opened:
            _, closed, raw = raw.partition("*/")
            if not closed:
                continue
        elif raw.lstrip().startswith("#"):  # A comment for every CPU, also where `#` marks a number.
            continue
        parts, in_comment = _cut(raw, special, comments)
        place = SourceLine(name, number)
        opened = place if in_comment else None
        if any(parts):
            lines.append(Line(place, parts))
    if opened:
        raise CallframeError("this /* comment is never closed", *opened)
    return lines


def _unescaped(path: str) -> str:
    """Clang spells each byte beyond ASCII in octal."""
    escape = rb"\\([0-3][0-7]{2})|\\(.)"
    return os.fsdecode(re.sub(escape, lambda found: found[2] or bytes([int(found[1], 8)]), os.fsencode(path)))


def _cut(raw: str, special: re.Pattern[str], comments: Sequence[str]) -> tuple[list[str], bool]:
    """The parts of one line, and whether it ends inside a block comment."""
    parts: list[str] = []
    part: list[str] = []
    position = 0
    in_comment = False
    while found := special.search(raw, position):
        token = found[0]
        part.append(raw[position : found.start()])
        position = found.end()
        if token == ";" and token not in comments:
            parts.append("".join(part).strip())
            part = []
        elif token == "/*" and (end := raw.find("*/", position)) >= 0:
            part.append(" ")
            position = end + 2
        elif token == "/*" or token in comments:
            # After a `;`, as in `; see lib/*.s`, this is more likely prose.
            in_comment = token == "/*" and (not parts or raw[found.start() - 1] in "; \t")
            break
        else:
            # As a number, a character such as ',' cannot be mistaken for punctuation.
            part.append(str(ord(token[1])) if token[0] == "'" and token[1] != "\\" else token)
    else:
        part.append(raw[position:])
    return [*parts, "".join(part).strip()], in_comment
