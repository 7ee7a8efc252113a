"""What every text report needs: safe text, colour, and the width and alphabet of the terminal."""

from __future__ import annotations

import os
import textwrap
import unicodedata
from typing import NamedTuple, TextIO

_SGR = {
    "bold": 1, "dim": 2, "reverse": 7,
    "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36,
}  # fmt: skip
_PIPE_WIDTH = 100
_NARROWEST = 30


def printable(text: str, *, multiline: bool = False) -> str:
    """`text` with control characters, bidirectional marks and stray bytes spelled out, such as `\\x1b`.

    Every symbol, path and source line passes through this on its way into a report. Tabs become spaces.
    """
    if text.isprintable():
        return text
    if multiline:
        return "\n".join(printable(line) for line in text.replace("\r\n", "\n").split("\n"))
    return "".join(char if char.isprintable() else _spelled(char) for char in text.expandtabs())


def _spelled(char: str) -> str:
    if unicodedata.category(char) == "Zs":
        return " "
    return char.encode("unicode_escape").decode("ascii")


def cells(text: str) -> int:
    """How many columns of a terminal printable, unpainted `text` takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
    )


class Terminal(NamedTuple):
    """Where text is going. The default is a file."""

    width: int = _PIPE_WIDTH
    color: bool = False
    unicode: bool = True
    """Box-drawing characters and arrows can be shown."""

    def paint(self, text: str, style: str) -> str:
        """`text` in a style such as `bold red`, where there is colour."""
        if not (self.color and text and style):
            return text
        return f"\x1b[{';'.join(str(_SGR[word]) for word in style.split())}m{text}\x1b[0m"

    def wrap(self, text: str, first: str = "", rest: str | None = None) -> list[str]:
        """Unpainted prose as lines that fit, led by `first` and then by `rest` (as many spaces)."""
        indent = " " * len(first) if rest is None else rest
        lines = textwrap.wrap(
            text,
            self.width,
            initial_indent=first,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return lines or [first.rstrip()]


def terminal_of(stream: TextIO) -> Terminal:
    """What `stream` can show. NO_COLOR, FORCE_COLOR and COLUMNS are honoured."""
    interactive = stream.isatty()
    columns = os.environ.get("COLUMNS", "")
    if columns.isdecimal():
        width = int(columns)
    else:
        width = os.get_terminal_size(stream.fileno()).columns if interactive else _PIPE_WIDTH
    wanted = bool(os.environ.get("FORCE_COLOR")) or (interactive and os.environ.get("TERM") != "dumb")
    return Terminal(
        width=max(width or _PIPE_WIDTH, _NARROWEST),
        color=wanted and not os.environ.get("NO_COLOR"),
        unicode=(stream.encoding or "utf-8").lower().startswith("utf"),
    )
