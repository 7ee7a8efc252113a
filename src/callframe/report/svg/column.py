"""A column of cells in SVG: brackets and addresses on its left, pointers on its right."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from callframe.report.frame.cells import CALLEE, CALLER, RED_ZONE, FrameCell
from callframe.report.svg.canvas import CODE, NOTE, SMALL_CODE, Canvas, Font

_WORD_HEIGHT = 24
_GROWTH = 9
"""What each further word adds to the height of a cell."""
_MOST_WORDS = 8
"""A larger cell is folded."""
_FOLDED_HEIGHT = 76
_REST_HEIGHT = 30
_LINE = 14
_PAD = 8
_NARROWEST, _WIDEST = 120, 290
_PART_GAP = 14
_HATCH_STEP = 8
_STACK_PARTS = (CALLER, CALLEE, RED_ZONE)
_REMARK = NOTE._replace(color="text")
_SIZE = SMALL_CODE._replace(color="text")
_PART = Font(12)
_POINTER = Font(12, mono=True, bold=True, color="accent")


class _Box(NamedTuple):
    cell: FrameCell
    top: int
    bottom: int
    labels: Sequence[str]
    remarks: Sequence[str]
    """Empty where the remark stands beside the label."""
    folded: bool


def draw_column(cells: Sequence[FrameCell], word: int, part_notes: Mapping[str, str]) -> Canvas:
    """Parts that are not of the stack, such as registers, stand apart. The level is the CFA."""
    canvas = Canvas()
    room = min(max(_NARROWEST, *(_wanted_width(cell, word) for cell in cells)), _WIDEST)
    boxes = _stacked(cells, word, room)
    x = _brackets(canvas, boxes, part_notes)
    left = _addresses(canvas, boxes, x)
    right = left + room + 3 * _PAD + max(_SIZE.width(cell.size) for cell in cells)
    for box in boxes:
        _fill(canvas, box, left, right)
    for box in boxes:
        _outline(canvas, box, left, right)
        _write(canvas, box, left, right)
    at_cfa = next((box for box in reversed(boxes) if box.cell.part == CALLER), None)
    if at_cfa:
        canvas.level = at_cfa.bottom
        canvas.line([(left, at_cfa.bottom), (right, at_cfa.bottom)], weight=2.5)
    for box in boxes:
        _pointers(canvas, box, right, ["CFA"] if box is at_cfa else [])
    canvas.description = [text for cell in cells if (text := _described(cell))]
    return canvas


def swatch(canvas: Canvas, x: int, y: int, width: int, height: int, kind: str) -> None:
    """The colour of a kind of slot. Padding is hatched too."""
    canvas.box(x, y, width, height, f"slot-{kind}")
    if kind == "padding":
        ends = (
            (max(step - height, 0), min(step, width), step)
            for step in range(_HATCH_STEP, width + height, _HATCH_STEP)
        )
        strokes = ([(x + start, y + step - start), (x + end, y + step - end)] for start, end, step in ends)
        canvas.line(*strokes, color="rule", weight=0.8)


def _described(cell: FrameCell) -> str:
    place = " ".join(filter(None, cell.addresses))
    return cell.label and f"{place}{': ' * bool(place)}{cell.label}{f' ({cell.size})' * bool(cell.size)}"


def _scaled_height(cell: FrameCell, word: int) -> int:
    if cell.open:
        return _WORD_HEIGHT + 2 * _GROWTH if cell.label else _REST_HEIGHT
    words = -(-cell.slot.size // word)
    return _FOLDED_HEIGHT if words > _MOST_WORDS else _WORD_HEIGHT + _GROWTH * max(words - 1, 0)


def _side_by_side(cell: FrameCell) -> int:
    return CODE.width(cell.label) + (_REMARK.width(cell.remark) + _PAD if cell.remark else 0)


def _wanted_width(cell: FrameCell, word: int) -> int:
    tall = _scaled_height(cell, word) >= _WORD_HEIGHT + _LINE
    if tall or _side_by_side(cell) > _WIDEST * 3 // 4:
        return max(CODE.width(cell.label), _REMARK.width(cell.remark))
    return _side_by_side(cell)


def _stacked(cells: Sequence[FrameCell], word: int, room: int) -> list[_Box]:
    boxes: list[_Box] = []
    y = 0
    for cell in cells:
        above = boxes[-1].cell.part if boxes else cell.part
        if above != cell.part and not (above in _STACK_PARTS and cell.part in _STACK_PARTS):
            y += _PART_GAP
        labels = CODE.wrap(cell.label, room, 3)
        remarks = _REMARK.wrap(cell.remark, room, 3) if _side_by_side(cell) > room else []
        folded = not cell.open and cell.slot.size > _MOST_WORDS * word
        needed = _WORD_HEIGHT * (1 + folded) + _LINE * (len(labels) + len(remarks) - 1)
        boxes.append(_Box(cell, y, y + max(_scaled_height(cell, word), needed), labels, remarks, folded))
        y = boxes[-1].bottom
    return boxes


def _brackets(canvas: Canvas, boxes: Sequence[_Box], notes: Mapping[str, str]) -> int:
    """Returns where they end."""
    parts = [(part, list(own)) for part, own in groupby(boxes, lambda box: box.cell.part)]
    x = max(max(_PART.width(part), NOTE.width(notes.get(part, ""))) for part, _ in parts) + _PAD
    for part, own in parts:
        top, bottom = own[0].top + 2, own[-1].bottom - 2
        middle = (top + bottom) // 2
        endless = own[0].cell.open and part == CALLER
        bracket = [*([] if endless else [(x + 5, top)]), (x, top), (x, bottom), (x + 5, bottom)]
        canvas.line(bracket, [(x - 4, middle), (x, middle)], color="muted")
        note = notes.get(part, "")
        canvas.text(x - _PAD, middle + (-2 if note else 4), part, _PART, "end")
        canvas.text(x - _PAD, middle + 10, note, NOTE, "end")
    return x + 12


def _addresses(canvas: Canvas, boxes: Sequence[_Box], x: int) -> int:
    """An address is that of a cell's lowest byte, so it stands at the lower edge. Returns where they end."""
    rows = [box.cell.addresses for box in boxes]
    filled = [list(filter(None, row)) for row in rows]
    if (most := max(map(len, filled))) < max(map(len, rows)):
        rows = [[""] * (most - len(row)) + row for row in filled]
    for index in range(max(map(len, rows))):
        texts = [(box, "".join(row[index : index + 1])) for box, row in zip(boxes, rows, strict=True)]
        fonts = [SMALL_CODE if box.cell.part in _STACK_PARTS else CODE._replace(bold=True) for box in boxes]
        x += max(font.width(text) for font, (_, text) in zip(fonts, texts, strict=True))
        for font, (box, text) in zip(fonts, texts, strict=True):
            y = box.bottom - 4 if font is SMALL_CODE else (box.top + box.bottom) // 2 + 4
            canvas.text(x, y, text, font, "end")
        x += _PAD
    return x


def _fill(canvas: Canvas, box: _Box, left: int, right: int) -> None:
    if box.cell.label:
        swatch(canvas, left, box.top, right - left, box.bottom - box.top, box.cell.slot.kind)


def _outline(canvas: Canvas, box: _Box, left: int, right: int) -> None:
    cell, top, bottom = box.cell, box.top, box.bottom
    loose = cell.part == RED_ZONE
    canvas.line([(left, top), (left, bottom)], [(right, top), (right, bottom)], dashed=cell.open or loose)
    tick = 5 if any(cell.addresses) and cell.part in _STACK_PARTS else 0
    lid = [] if cell.part in _STACK_PARTS else [[(left, top), (right, top)]]
    canvas.line([(left - tick, bottom), (right, bottom)], *lid, dashed=loose)
    if box.folded:
        steps = (right - left + 8) // 12
        xs = [left - 4 + (right - left + 8) * step // steps for step in range(steps + 1)]
        upper = [(x, bottom - 24 + 4 * (step % 2)) for step, x in enumerate(xs)]
        lower = [(x, y + 5) for x, y in upper]
        canvas.polygon([*upper, *reversed(lower)], "panel")
        canvas.line(upper, lower, weight=0.8)


def _write(canvas: Canvas, box: _Box, left: int, right: int) -> None:
    cell = box.cell
    if not cell.label:
        canvas.text(left + _PAD, box.bottom - 9, "higher addresses \u2191", NOTE)
        canvas.text(right - _PAD, box.bottom - 9, "bytes", NOTE, "end")
        return
    middle = (box.top + box.bottom - _WORD_HEIGHT * box.folded) // 2 + 4
    y = middle - _LINE * (len(box.labels) + len(box.remarks) - 1) // 2
    font = CODE._replace(color="muted") if cell.slot.kind == "padding" else CODE
    lines = [*((text, font) for text in box.labels), *((text, _REMARK) for text in box.remarks)]
    for index, (text, style) in enumerate(lines):
        canvas.text(left + _PAD, y + _LINE * index, text, style)
    if not box.remarks:
        canvas.text(left + 2 * _PAD + CODE.width(cell.label), y, cell.remark, _REMARK)
    canvas.text(right - _PAD, middle, cell.size, _SIZE, "end")


def _pointers(canvas: Canvas, box: _Box, x: int, more: Sequence[str]) -> None:
    """One that points into the cell carries its distance in brackets, and is drawn half way up."""
    inside = [name for name in box.cell.pointers if name.endswith(")")]
    at_edge = [*more, *(name for name in box.cell.pointers if name not in inside)]
    for names, y in ((inside, (box.top + box.bottom) // 2), (at_edge, box.bottom)):
        if names:
            canvas.polygon([(x + 2, y), (x + 10, y - 4), (x + 10, y + 4)], "accent")
            canvas.line([(x + 9, y), (x + 18, y)], color="accent", weight=1.5)
            canvas.text(x + 22, y + 4, ", ".join(names), _POINTER)
