"""Shapes and text in SVG. Nothing depends on the machine, so a figure has the same bytes everywhere."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from typing import Literal, NamedTuple

from callframe.report.shared.terminal import cells, printable

SIGNATURE = 'class="callframe"'
"""In the opening tag of every figure."""

_MARGIN = 16
_MONO = "Menlo, Consolas, 'Liberation Mono', 'DejaVu Sans Mono', monospace"
_SANS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
# The viewer picks the font, so these are the widest that the fonts above make a letter, in ems.
_MONO_ADVANCE = 0.605
_SANS_ADVANCES = {
    **dict.fromkeys("ijl.,:;'|!I ft/()[]r-", 0.34),
    **dict.fromkeys("ABCDEFGHKNOPQRSTUVXYZw&", 0.78),
    **dict.fromkeys("mMW@%", 1.0),
}
_SANS_ADVANCE = 0.59


class Font(NamedTuple):
    size: int
    mono: bool = False
    bold: bool = False
    color: str = "text"

    def width(self, text: str) -> int:
        if self.mono or not text.isascii():
            ems = sum(_MONO_ADVANCE if char.isascii() else max(cells(char), 1.5) * 0.65 for char in text)
        else:
            ems = sum(_SANS_ADVANCES.get(char, _SANS_ADVANCE) for char in text) * (1.08 if self.bold else 1)
        return math.ceil(ems * self.size)

    def wrap(self, text: str, width: int, most: int = 4) -> list[str]:
        """Lines that fit, broken at spaces where there are any. What `most` lines cannot hold is cut."""
        lines: list[str] = []
        text = printable(text)
        while text and len(lines) < most:
            end = min(len(text), width // 3)
            while end > 1 and self.width(text[:end]) > width:
                end -= 1
            if end < len(text) and len(lines) == most - 1:
                return [*lines, text[: max(end - 3, 0)] + "..."]
            if end < len(text) and " " in text[end // 2 : end + 1]:
                end = text.rindex(" ", end // 2, end + 1) or end
            lines.append(text[:end])
            text = text[end:].lstrip()
        return lines


CODE = Font(12, mono=True)
SMALL_CODE = Font(11, mono=True, color="muted")
NOTE = Font(11, color="muted")
TITLE = Font(14, bold=True)
CODE_TITLE = Font(14, mono=True, bold=True)


class Canvas:
    """A drawing that starts at the origin and grows to hold what is put on it."""

    def __init__(self) -> None:
        self.width = self.height = 0
        self.level = 0
        """The height that should line up with the drawings beside it."""
        self.description: list[str] = []
        """What it shows, for those who cannot see it and for telling two versions apart."""
        self._elements: list[str] = []

    def text(
        self, x: int, y: int, text: str, font: Font, anchor: Literal["start", "middle", "end"] = "start"
    ) -> None:
        """`y` is the baseline."""
        if not (text := printable(text)):
            return
        self._cover(x + {"start": 2, "middle": 1, "end": 0}[anchor] * font.width(text) // 2, y + 4)
        style = f' font-family="{_MONO}"' * font.mono + ' font-weight="bold"' * font.bold
        style += f' text-anchor="{anchor}"' * (anchor != "start")
        self._elements.append(
            f'<text x="{x}" y="{y}" font-size="{font.size}"{style} {_paint("fill", font.color)}>'
            f"{escape(text, quote=False)}</text>"
        )

    def paragraph(self, text: str, font: Font, width: int, most: int = 4) -> None:
        """Under all that is there."""
        for line in font.wrap(text, width, most):
            self.text(0, self.height + font.size + 1, line, font)

    def box(self, x: int, y: int, width: int, height: int, color: str) -> None:
        self._cover(x + width, y + height)
        self._elements.append(
            f'<rect x="{x}" y="{y}" width="{width}" height="{height}" {_paint("fill", color)}/>'
        )

    def line(
        self,
        *runs: Sequence[tuple[int, int]],
        color: str = "text",
        weight: float = 1,
        dashed: bool = False,
    ) -> None:
        """Each run of points is joined up."""
        dashes = ' stroke-dasharray="4 3"' * dashed
        self._elements.append(
            f'<path d="{self._path(runs)}" fill="none" stroke-width="{weight}"{dashes} '
            f"{_paint('stroke', color)}/>"
        )

    def polygon(self, points: Sequence[tuple[int, int]], color: str) -> None:
        self._elements.append(f'<path d="{self._path([points])}Z" {_paint("fill", color)}/>')

    def place(self, other: Canvas, x: int, y: int) -> None:
        self._cover(x + other.width, y + other.height)
        self._elements += [f'<g transform="translate({x} {y})">', *other._elements, "</g>"]
        self.description += other.description

    def document(self, title: str) -> str:
        """Light colours are attributes, which every program reads. A style sheet turns them dark."""
        width, height = self.width + 2 * _MARGIN, self.height + 2 * _MARGIN
        dark = "".join(
            f".cf-{way}-{name}{{{way}:{colors[1]}}}"
            for name, colors in _palette().items()
            for way in ("fill", "stroke")
            if name == "panel" or any(f'"cf-{way}-{name}"' in element for element in self._elements)
        )
        description = "\n".join(escape(printable(line), quote=False) for line in self.description)
        lines = [
            f'<svg xmlns="http://www.w3.org/2000/svg" {SIGNATURE} role="img" width="{width}" '
            f'height="{height}" viewBox="0 0 {width} {height}" font-family="{_SANS}">',
            f"<title>{escape(printable(title), quote=False)}</title>",
            f"<desc>\n{description}\n</desc>",
            f"<style>@media screen and (prefers-color-scheme:dark){{{dark}}}</style>",
            f'<rect width="{width}" height="{height}" rx="6" {_paint("fill", "panel")}/>',
            # Half a pixel puts lines on whole pixels.
            f'<g transform="translate({_MARGIN}.5 {_MARGIN}.5)">',
            *self._elements,
            "</g>\n</svg>\n",
        ]
        # ASCII comes through whatever encoding stdout has.
        return "\n".join(lines).encode("ascii", "xmlcharrefreplace").decode()

    def _path(self, runs: Iterable[Sequence[tuple[int, int]]]) -> str:
        path = ""
        for run in runs:
            self._cover(max(x for x, _ in run), max(y for _, y in run))
            path += "M" + "L".join(f"{x} {y}" for x, y in run)
        return path

    def _cover(self, x: int, y: int) -> None:
        self.width, self.height = max(self.width, x), max(self.height, y)


def _paint(way: str, color: str) -> str:
    return f'{way}="{_palette()[color][0]}" class="cf-{way}-{color}"'


@cache
def _palette() -> dict[str, tuple[str, str]]:
    """Each colour of the pages, light and dark."""
    sheet = files("callframe.report").joinpath("templates", "base.css").read_text(encoding="utf-8")
    pairs = re.findall(r"--([\w-]+): light-dark\((#\w+), (#\w+)\)", sheet)
    return {name: (light, dark) for name, light, dark in pairs}
