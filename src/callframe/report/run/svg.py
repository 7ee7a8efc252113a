"""The SVG of `run`: the call stack at one moment, each frame below its caller's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from callframe.abi import find_abi
from callframe.errors import CallframeError
from callframe.machine.limits import size_text
from callframe.machine.model import Run
from callframe.machine.recording import SlotValue
from callframe.machine.snapshot import Guard, LiveFrame, OmittedCalls, Snapshot
from callframe.report.shared.names import readable_name
from callframe.report.svg.canvas import CODE, CODE_TITLE, NOTE, SMALL_CODE, Canvas, Font
from callframe.report.svg.column import swatch
from callframe.report.svg.sheet import Panel, SheetSection, draw_sheet
from callframe.wording import counted, listed

_GUARD, _GAP, _UNKNOWN = "guard", "gap", "unknown"
"""Kinds of row that are no slots."""
_MOST_SLOTS = 24
_MOST_NAMES = 3
_ROW, _TALL_ROW, _LINE, _PAD = 22, 36, 14, 8
_WIDEST_TITLE, _WIDEST_LABEL, _WIDEST_VALUE = 230, 180, 270
_TITLE = CODE._replace(bold=True)
_POINTER = _TITLE._replace(color="accent")
_ALARM = _TITLE._replace(color="error")


class _Row(NamedTuple):
    owner: LiveFrame | None
    low: int
    high: int
    kind: str
    label: str
    value: str = ""


class _Box(NamedTuple):
    row: _Row
    top: int
    bottom: int


class _Pointer(NamedTuple):
    y: int
    names: str
    at_edge: bool
    font: Font


def run_svg(run: Run) -> str:
    snapshot = run.snapshot
    if snapshot is None:
        raise CallframeError("this run has no figure; choose its moment, as in run(..., at='deepest')")
    rows = list(_rows(snapshot))
    if snapshot.guard:
        rows = list(_with_guard(rows, snapshot.guard, snapshot))
    depth = max(frame.depth for frame in snapshot.frames if isinstance(frame, LiveFrame))
    subtitle = (
        f"{find_abi(run.abi).title}: {counted(depth, 'call')}, {counted(snapshot.used, 'byte')} of stack"
    )
    panel = Panel(run.call, CODE_TITLE, subtitle, _drawing(rows, snapshot), list(_captions(run, snapshot)))
    return draw_sheet([SheetSection("", [panel])], f"The call stack of {run.call}", {r.kind for r in rows}, 0)


def _captions(run: Run, snapshot: Snapshot) -> Iterator[str]:
    text = f"After {counted(snapshot.step, 'instruction')}"
    if following := snapshot.instruction:
        line = f", line {following.line}" if following.line else ""
        text += f", before '{' '.join(following.text.split())}' in {readable_name(following.function)}{line}"
    yield f"{text}."
    if not run.passed:
        yield f"{'The run stops here' if snapshot.last else 'The run stops later'}: {run.message}."
    elif snapshot.last:
        yield f"The run ends here: {run.message}."


def _rows(snapshot: Snapshot) -> Iterator[_Row]:
    floor = 0
    for frame in snapshot.frames:
        if isinstance(frame, OmittedCalls):
            names = [readable_name(name) for name in frame.functions]
            names[_MOST_NAMES:] = ["others"] * (len(names) > _MOST_NAMES)
            label = f"{counted(frame.calls, 'more call')} of {listed(names)}: {counted(frame.size, 'byte')}"
            yield _Row(None, floor - frame.size, floor, _GAP, label)
            continue
        floor = frame.floor
        rows = [_slot_row(frame, slot) for slot in frame.slots]
        if len(rows) > _MOST_SLOTS:
            first, *_, last = middle = rows[_MOST_SLOTS // 2 : 2 - _MOST_SLOTS // 2]
            label = f"{counted(len(middle), 'more slot')}: {counted(first.high - last.low, 'byte')}"
            rows[_MOST_SLOTS // 2 : 2 - _MOST_SLOTS // 2] = [_Row(frame, last.low, first.high, _GAP, label)]
        # The first call's stack arguments lie in a caller that is not drawn.
        yield from (row._replace(owner=None) if row.low >= frame.cfa else row for row in rows)
        if not any(row.low < frame.cfa for row in rows):
            label = "no frame" if floor >= frame.cfa else counted(frame.cfa - floor, "byte")
            yield _Row(frame, min(floor, frame.cfa), frame.cfa, _GAP, label)


def _slot_row(frame: LiveFrame, slot: SlotValue) -> _Row:
    row, high = slot.row, slot.address + slot.row.size
    low = slot.address if row.red_zone else max(slot.address, frame.floor)
    if row.kind == "padding":
        return _nameless(frame, low, high, row.kind if row.label else _UNKNOWN)
    label = row.label + (f" ({row.size:,} bytes)" if row.size > 2 * row.unit else "")
    return _Row(frame, low, high, row.kind, label + " (below sp)" * (high <= frame.floor), slot.text)


def _nameless(frame: LiveFrame | None, low: int, high: int, kind: str) -> _Row:
    """Where the analysis has no slot, there may well be data, such as an array of variable length."""
    return _Row(frame, low, high, kind, counted(high - low, "byte") + " unused" * (kind == "padding"))


def _with_guard(rows: Sequence[_Row], guard: Guard, snapshot: Snapshot) -> Iterator[_Row]:
    """What a frame has in the guard or below it was never written, so those slots give way."""
    inside = [
        row._replace(low=max(row.low, guard.high))
        for row in rows
        if row.high > guard.high or row.low == guard.high
    ]
    for row in inside:
        yield _nameless(row.owner, row.low, row.high, row.kind) if row.kind in ("padding", _UNKNOWN) else row
    innermost, sp = rows[-1].owner, min(snapshot.pointers.values())
    edge = min((row.low for row in inside), default=guard.high)
    if edge > guard.high:
        yield _Row(None, guard.high, edge, _GAP, f"{counted(edge - guard.high, 'byte')} free")
    owner = innermost if sp < guard.high else None
    yield _Row(owner, guard.low, guard.high, _GUARD, "guard page", size_text(guard.high - guard.low))
    lowest = min(sp, sp if guard.touched is None else guard.touched)
    if lowest < guard.low:
        label = f"{counted(guard.low - lowest, 'byte')} past the guard"
        yield _Row(owner, lowest, guard.low, _GAP, label)


def _title(frame: LiveFrame) -> list[str]:
    name, bracket, rest = frame.title.partition("(")
    return _TITLE.wrap(readable_name(name).partition("(")[0] + bracket + rest, _WIDEST_TITLE, 2)


def _remark(frame: LiveFrame) -> str:
    size = counted(frame.cfa - frame.floor, "byte") if frame.cfa > frame.floor else ""
    return ", ".join(filter(None, ["tail call" * bool(frame.replaces), size]))


def _stacked(rows: Sequence[_Row]) -> list[list[_Box]]:
    """The boxes of each frame, which are at least as tall as its title."""
    groups, y = [], _ROW
    for owner, same in groupby(rows, lambda row: row.owner):
        own = list(same)
        heights = [
            2 * _TALL_ROW
            if row.kind == _GUARD
            else _TALL_ROW
            if CODE.width(row.value) > _WIDEST_VALUE or (row.kind == _GAP and row.high > row.low)
            else _ROW
            for row in own
        ]
        needed = _LINE * (len(_title(owner)) + bool(_remark(owner))) + _PAD if owner else 0
        heights[-1] += max(needed - sum(heights), 0)
        group = []
        for row, height in zip(own, heights, strict=True):
            group.append(_Box(row, y, y + height))
            y += height
        groups.append(group)
    return groups


def _drawing(rows: Sequence[_Row], snapshot: Snapshot) -> Canvas:
    canvas, groups = Canvas(), _stacked(rows)
    frames = [frame for frame in snapshot.frames if isinstance(frame, LiveFrame)]
    bracket = _PAD + max(max(*map(_TITLE.width, _title(each)), NOTE.width(_remark(each))) for each in frames)
    left = bracket + 12 + SMALL_CODE.width(f"{rows[0].high:#x}") + _PAD
    slots = [row for row in rows if row.kind != _GAP]
    labels = min(max((CODE.width(row.label) for row in slots), default=0), _WIDEST_LABEL)
    values = min(max((CODE.width(row.value) for row in slots), default=0), _WIDEST_VALUE)
    gaps = min(max((NOTE.width(row.label) for row in rows if row.kind == _GAP), default=0), 2 * _WIDEST_LABEL)
    right = left + 2 * _PAD + max(labels + 2 * _PAD + values, gaps, _WIDEST_LABEL)
    canvas.text(left + _PAD, _ROW - 7, "higher addresses \u2191", NOTE)
    canvas.line([(left, 0), (left, _ROW)], [(right, 0), (right, _ROW)], dashed=True)
    canvas.text(left - _PAD, _ROW - 4, f"{rows[0].high:#x}", SMALL_CODE, "end")
    boxes = [box for group in groups for box in group]
    pointers = _placed_pointers(boxes, snapshot)
    for group in groups:
        if owner := group[0].row.owner:
            # A frame that ends in the guard does not fill it.
            in_guard = group[-1].row.kind == _GUARD and owner.floor in pointers
            _bracket(
                canvas,
                owner,
                bracket,
                group[0].top,
                pointers[owner.floor].y if in_guard else group[-1].bottom,
            )
        for box in group:
            _fill(canvas, box, left, right)
    for group in groups:
        for box in group:
            _outline(canvas, box, left, right)
        canvas.line([(left, group[0].top), (right, group[0].top)], weight=2.5)
    for row, top, bottom in boxes:
        if row.kind == _GUARD:
            corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
            canvas.line(corners, color="error", weight=2.5)
    for address, pointer in pointers.items():
        _point(canvas, pointer, address, right)
    return canvas


def _bracket(canvas: Canvas, frame: LiveFrame, x: int, top: int, bottom: int) -> None:
    middle = (top + bottom) // 2
    outline = [(x + 5, top + 2), (x, top + 2), (x, bottom - 2), (x + 5, bottom - 2)]
    canvas.line(outline, [(x - 4, middle), (x, middle)], color="muted")
    lines = [(text, _TITLE) for text in _title(frame)] + [(_remark(frame), NOTE)] * bool(_remark(frame))
    for index, (text, font) in enumerate(lines):
        canvas.text(x - _PAD, middle + 4 + _LINE * (2 * index + 1 - len(lines)) // 2, text, font, "end")
    canvas.description.append(frame.title)


def _fill(canvas: Canvas, box: _Box, left: int, right: int) -> None:
    row, top, bottom = box
    middle = (top + bottom) // 2 + 4
    address = f"{row.low:#x}" * (row.high > row.low)
    canvas.text(left - _PAD, bottom - 4, address, SMALL_CODE, "end")
    canvas.description.append(f"{address}: {row.label}{' = ' * bool(row.value)}{row.value}".lstrip(": "))
    if row.kind == _GAP:
        canvas.text(
            (left + right) // 2, middle, NOTE.wrap(row.label, right - left - _PAD, 1)[0], NOTE, "middle"
        )
        return
    if row.kind not in (_GUARD, _UNKNOWN):
        swatch(canvas, left, top, right - left, bottom - top, row.kind)
    font = {"padding": CODE._replace(color="muted"), _GUARD: _ALARM}.get(row.kind, CODE)
    lines = CODE.wrap(row.value, _WIDEST_VALUE, 2)
    room = right - left - 3 * _PAD - max(map(CODE.width, lines), default=-_PAD)
    canvas.text(left + _PAD, middle, "".join(font.wrap(row.label, room, 1)), font)
    for index, line in enumerate(lines):
        canvas.text(right - _PAD, middle + _LINE * (2 * index + 1 - len(lines)) // 2, line, CODE, "end")


def _outline(canvas: Canvas, box: _Box, left: int, right: int) -> None:
    row, top, bottom = box
    loose = row.kind == _GAP or (row.owner is not None and row.high <= row.owner.floor)
    canvas.line([(left, top), (left, bottom)], [(right, top), (right, bottom)], dashed=loose)
    canvas.line([(left - 5 * (row.high > row.low), bottom), (right, bottom)])


def _height(boxes: Sequence[_Box], address: int) -> tuple[int, bool]:
    """Where an address lies, and whether that is an edge. Within a box, nothing is to scale."""
    for row, top, bottom in reversed(boxes):
        if row.low <= address < row.high or address == row.low:
            return (bottom, True) if address == row.low else ((top + bottom) // 2, False)
    return (boxes[0].top, True) if address == boxes[0].row.high else (boxes[-1].bottom, False)


def _placed_pointers(boxes: Sequence[_Box], snapshot: Snapshot) -> dict[int, _Pointer]:
    """By address, each a line or more below the one before."""
    touched = snapshot.guard.touched if snapshot.guard else None
    names: dict[int, list[str]] = defaultdict(list)
    for name, address in (*snapshot.pointers.items(), *([("fault", touched)] if touched else [])):
        names[address].append(name)
    placed, taken = {}, 0
    for address in sorted(names, reverse=True):
        y, at_edge = _height(boxes, address)
        taken = max(y, taken + _LINE)
        placed[address] = _Pointer(
            taken, ", ".join(names[address]), at_edge, _ALARM if address == touched else _POINTER
        )
    return placed


def _point(canvas: Canvas, pointer: _Pointer, address: int, x: int) -> None:
    y, names, at_edge, font = pointer
    canvas.polygon([(x + 2, y), (x + 10, y - 4), (x + 10, y + 4)], font.color)
    canvas.line([(x + 9, y), (x + 18, y)], color=font.color, weight=1.5)
    canvas.text(x + 22, y + 4, names if at_edge else f"{names} at {address:#x}", font)
    canvas.description.append(f"{names} = {address:#x}")
