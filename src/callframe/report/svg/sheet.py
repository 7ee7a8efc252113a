"""Puts drawings side by side on one sheet, with their titles and a key to the colours."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from callframe.report.frame.rows import KIND_NAMES
from callframe.report.svg.canvas import CODE_TITLE, NOTE, Canvas, Font
from callframe.report.svg.column import swatch

MOST_FUNCTIONS = 48
"""A sheet draws this many, and says how many more there are."""

_WIDEST = 1320
_NARROWEST_TEXT = 320
_GUTTER = 24
_SWATCH = 12


class Panel(NamedTuple):
    title: str
    font: Font
    subtitle: str
    drawing: Canvas
    captions: Sequence[str] = ()


class SheetSection(NamedTuple):
    heading: str
    panels: Sequence[Panel]


def draw_sheet(sections: Sequence[SheetSection], title: str, kinds: Collection[str], left_out: int) -> str:
    """`kinds` are those that the key explains."""
    sheet = Canvas()
    for section in sections:
        bands = [_band(panels) for panels in _wrapped(section.panels)]
        if section.heading:
            sheet.height += _GUTTER * bool(sheet.height)
            sheet.description.append(section.heading)
            width = max(_NARROWEST_TEXT, *(band.width for band in bands))
            sheet.paragraph(section.heading, CODE_TITLE, width)
            sheet.line([(0, sheet.height + 5), (max(width, sheet.width), sheet.height + 5)], color="rule")
        for index, band in enumerate(bands):
            sheet.place(band, 0, sheet.height + (_GUTTER if index else 8 * bool(sheet.height)))
    _key(sheet, kinds)
    if left_out:
        sheet.height += 8
        text = f"{left_out:,} more not drawn: a figure holds {MOST_FUNCTIONS} functions."
        sheet.paragraph(text, NOTE, max(sheet.width, _NARROWEST_TEXT))
    return sheet.document(title)


def _width(panel: Panel) -> int:
    return panel.drawing.width or _NARROWEST_TEXT


def _wrapped(panels: Sequence[Panel]) -> Iterator[Sequence[Panel]]:
    """As few bands as will do, and equally full."""

    def bands(count: int) -> list[Sequence[Panel]]:
        return [panels[start : start + count] for start in range(0, len(panels), count)]

    def fit(count: int) -> bool:
        return all(sum(_width(panel) + _GUTTER for panel in band) <= _WIDEST for band in bands(count))

    most = max(filter(fit, range(1, len(panels) + 1)), default=1)
    even = -(-len(panels) // len(bands(most)))
    yield from bands(even if fit(even) else most)


def _band(panels: Sequence[Panel]) -> Canvas:
    columns = []
    for panel in panels:
        column = Canvas()
        column.description.append(f"{panel.title}: {panel.subtitle}")
        column.paragraph(panel.title, panel.font, _width(panel), 3)
        column.paragraph(panel.subtitle, NOTE, _width(panel))
        columns.append(column)
    level = max(column.height for column in columns) + 10 + max(panel.drawing.level for panel in panels)
    band = Canvas()
    for panel, column in zip(panels, columns, strict=True):
        if panel.drawing.height:
            column.place(panel.drawing, 0, level - panel.drawing.level)
        column.height += 8 * bool(panel.captions)
        for caption in panel.captions:
            column.paragraph(caption, NOTE, _width(panel), 8)
        column.description += panel.captions
        band.place(column, band.width + _GUTTER * bool(band.width), 0)
    return band


def _key(sheet: Canvas, kinds: Collection[str]) -> None:
    room, x, y = max(sheet.width, _NARROWEST_TEXT), 0, sheet.height + 14
    for kind, name in KIND_NAMES.items():
        if kind not in kinds:
            continue
        width = _SWATCH + 5 + NOTE.width(name)
        if x + width > room:
            x, y = 0, y + _SWATCH + 6
        swatch(sheet, x, y, _SWATCH, _SWATCH, kind)
        corners = [(x, y), (x + _SWATCH, y), (x + _SWATCH, y + _SWATCH), (x, y + _SWATCH), (x, y)]
        sheet.line(corners, weight=0.6)
        sheet.text(x + _SWATCH + 5, y + 10, name, NOTE)
        x += width + 12
