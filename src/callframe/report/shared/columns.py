"""Tables of plain text that fit the terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from callframe.report.shared.terminal import Terminal, cells, printable

Row = Sequence[str]
_GAP = 2
_INDENT = "  "
_WIDEST_LABEL = 30
_NARROWEST_PROSE = 28


def _lines(cell: str, width: int) -> list[str]:
    """A cell may have several lines of its own."""
    parts = [printable(part) for part in cell.split("\n")]
    return [line for part in parts for line in textwrap.wrap(part, width, break_on_hyphens=False) or [""]]


def _widths(rows: Sequence[Row], terminal: Terminal) -> list[int]:
    widths = [
        max(1, *(cells(printable(line)) for cell in column for line in cell.split("\n")))
        for column in zip(*rows, strict=True)
    ]
    return [min(widths[0], _WIDEST_LABEL, terminal.width // 3), *widths[1:]]


def _row(row: Row, widths: Sequence[int], styles: Sequence[str], terminal: Terminal) -> list[str]:
    lines = []
    for parts in zip_longest(*map(_lines, row, widths), fillvalue=""):
        padded = (
            terminal.paint(part, style) + " " * (width - cells(part) + _GAP)
            for part, width, style in zip(parts, widths, styles, strict=True)
        )
        lines.append((_INDENT + "".join(padded)).rstrip())
    return lines


def side_by_side(rows: Sequence[Row], terminal: Terminal) -> list[str]:
    """Columns under the headings in the first row. Those that do not fit go below, with the labels again."""
    widths = _widths(rows, terminal)
    room = terminal.width - len(_INDENT) - widths[0]
    bands: list[list[int]] = [[]]
    for column in range(1, len(widths)):
        if bands[-1] and sum(widths[each] + _GAP for each in (*bands[-1], column)) > room:
            bands.append([])
        bands[-1].append(column)
    lines: list[str] = []
    for band in bands:
        shown = [0, *band]
        lines += [""] * bool(lines)
        for number, row in enumerate(rows):
            styles = ["" if number else "bold"] * len(shown)
            lines += _row([row[each] for each in shown], [widths[each] for each in shown], styles, terminal)
    return lines


def with_prose(rows: Sequence[Row], styles: Sequence[str], terminal: Terminal) -> list[str]:
    """Rows whose last cell is wrapped into the room that is left, or set below where there is too little."""
    *widths, _ = _widths(rows, terminal)
    room = terminal.width - len(_INDENT) - sum(widths) - _GAP * len(widths)
    lines = []
    for row in rows:
        if room >= _NARROWEST_PROSE:
            lines += _row(row, [*widths, room], styles, terminal)
        else:
            lines += _row(row[:-1], widths, styles[:-1], terminal)
            below = terminal.wrap(printable(row[-1]), _INDENT * 2) if row[-1] else []
            lines += [terminal.paint(line, styles[-1]) for line in below]
    return lines
