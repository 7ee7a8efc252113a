"""A frame drawn with characters, from high addresses to low, in whatever width there is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from callframe.frame.model import DynamicBase, Frame, Slot, SlotUse
from callframe.report.frame import rows as frame_rows
from callframe.report.frame.rows import FrameRow
from callframe.report.shared.terminal import Terminal, cells, printable

KIND_STYLES = {
    "stack-argument": "blue",
    "home": "blue",
    "return-address": "red",
    "saved-register": "yellow",
    "register-save-area": "cyan",
    "local": "green",
    "outgoing-argument": "magenta",
    "shadow-space": "magenta",
    "padding": "dim",
}
Edge = Literal["wall", "open", "rule", "bottom", "cfa", "cfa-end", "open-end"]
_EDGES: dict[Edge, tuple[str, str]] = {
    "wall": ("│ │", "| |"),
    "open": ("┆ ┆", ": :"),
    "rule": ("├─┤", "+-+"),
    "bottom": ("└─┘", "+-+"),
    "cfa": ("╞═╡", "+=+"),
    "cfa-end": ("╘═╛", "+=+"),
    "open-end": ("└┄┘", "+.+"),
}
Detail = Literal["terse", "none", "first", "all"]
"""How many of the instructions behind a row are named. A terse figure has no remarks or arrows either."""
_SHORT_LABELS = {"outgoing argument": "outgoing", "allocated at run time": "run-time part"}
_ROOMY_BOX = 28
_NARROWEST_BOX = 8
_WIDEST_BOX = 56


class TextFigure(NamedTuple):
    lines: list[str]
    """Painted, and each padded to `width` columns."""
    width: int
    cfa_line: int


class _Line(NamedTuple):
    edge: Edge
    addresses: Sequence[str] = ()
    size: str = ""
    label: str = ""
    remark: str = ""
    style: str = ""
    pointers: str = ""
    evidence: Sequence[str] = ()


class _Columns(NamedTuple):
    """Widths. A column that is left out has none."""

    addresses: Sequence[int]
    size: int
    box: int
    pointers: int
    evidence: int
    remarks: bool

    @property
    def cramped(self) -> bool:
        return self.box < len("return address")

    @property
    def total(self) -> int:
        left = sum(width + 2 for width in self.addresses) + self.size + 1
        right = (self.pointers and self.pointers + 3) + (self.evidence and self.evidence + 2)
        return left + self.box + 4 + right


def draw_frame(frame: Frame, terminal: Terminal, detail: Detail = "first") -> TextFigure:
    lines = list(_lines(frame, detail))
    columns = _fit(lines, terminal.width, every_use=detail == "all")
    if detail == "terse":
        lines = [line._replace(label=_SHORT_LABELS.get(line.label, line.label), remark="") for line in lines]
        widest = max(cells(line.label) for line in lines)
        columns = _fit(lines, terminal.width, every_use=False)
        columns = columns._replace(box=min(widest, columns.box), pointers=0)
    if columns.cramped:
        lines = [line._replace(addresses=[each for each in line.addresses if each][-1:]) for line in lines]
        columns = _fit(lines, terminal.width, every_use=detail == "all")
    drawn: list[str] = []
    cfa_line = 0
    for line in lines:
        if line.edge in ("cfa", "cfa-end"):
            cfa_line = len(drawn)
        drawn += _draw(line, columns, terminal, every_use=detail == "all")
    return TextFigure(drawn, columns.total, cfa_line)


def _lines(frame: Frame, detail: Detail) -> Iterator[_Line]:
    rows = frame_rows.rows(frame, fold=detail != "all")
    above = [row for row in rows if row.slot.base is None and row.slot.offset >= 0]
    below = rows[len(above) :]
    yield _Line("open", label="caller's frame", style="dim")
    yield from (_row_line(row, frame, detail) for row in above)
    at_cfa = [each.register for each in frame.pointers if each.base is None and each.offset == 0]
    closed = not frame.bases and all(row.slot.red_zone for row in below)
    yield _Line("cfa-end" if closed else "cfa", pointers=", ".join(["CFA", *([] if above else at_cfa)]))
    body = [row for row in below if not row.slot.red_zone]
    yield from _ruled([row for row in body if row.slot.base is None], frame, detail)
    for index, base in enumerate(frame.bases):
        if index or (body and body[0].slot.base is None):
            yield _Line("rule")
        own = [row for row in body if row.slot.base == base.name]
        yield _gap_line(base, frame, own)
        if own:
            yield _Line("rule")
            yield from _ruled(own, frame, detail)
    if not closed:
        yield _Line("bottom")
    if loose := [row for row in below if row.slot.red_zone]:
        yield _Line("open", label="red zone", style="dim")
        yield from (_row_line(row, frame, detail)._replace(edge="open") for row in loose)
        yield _Line("open-end")


def _ruled(rows: Sequence[FrameRow], frame: Frame, detail: Detail) -> Iterator[_Line]:
    """With a rule wherever the kind changes. Padding stays with what lies below it."""
    kind = None
    for index, row in enumerate(rows):
        later = (each.slot.kind for each in rows[index : index + 2] if each.slot.kind != "padding")
        own = next(later, kind)
        if index and own != kind:
            yield _Line("rule")
        kind = own
        yield _row_line(row, frame, detail)


def _row_line(row: FrameRow, frame: Frame, detail: Detail) -> _Line:
    slot = row.slot
    uses = slot.uses if detail == "all" else _telling_use(slot) if detail == "first" else ()
    return _Line(
        "wall",
        frame_rows.addresses(slot, frame),
        str(slot.size),
        frame_rows.slot_label(slot, frame, typed=False) if detail == "terse" and slot.name else row.label,
        row.remark,
        KIND_STYLES[slot.kind],
        ", ".join(frame_rows.pointers_into(slot, frame)),
        [_use_text(use, placed=detail == "all") for use in uses],
    )


def _telling_use(slot: Slot) -> Sequence[SlotUse]:
    return sorted(slot.uses, key=lambda use: (use.action == "probe", use.action != "write"))[:1]


def _use_text(use: SlotUse, *, placed: bool) -> str:
    return (f"{use.address:#x}: " if placed else "") + printable(use.instruction)


def _gap_line(base: DynamicBase, frame: Frame, own: Sequence[FrameRow]) -> _Line:
    top = max((row.slot.end for row in own), default=0)
    gap = Slot(top, 1, "padding", base=base.name)
    return _Line(
        "open",
        frame_rows.addresses(gap, frame) if base.kind == "alloca" else (),
        frame_rows.gap_size(base),
        frame_rows.gap_label(base),
        style="green" if base.kind == "alloca" else "dim",
        pointers=", ".join(frame_rows.pointers_into(gap, frame)),
    )


def _fit(lines: Sequence[_Line], width: int, *, every_use: bool) -> _Columns:
    """Give up the instructions, then the remarks, then the arrows, and then wrap the labels."""
    count = max(len(line.addresses) for line in lines)
    addresses = [max(len(line.addresses[at]) for line in lines if line.addresses) for at in range(count)]
    labels = min(max(cells(line.label) for line in lines), _WIDEST_BOX)
    both = max(cells(line.label) + (line.remark != "") * (cells(line.remark) + 3) for line in lines)
    full = _Columns(
        addresses,
        max(len(line.size) for line in lines),
        min(max(both, _ROOMY_BOX), _WIDEST_BOX),
        max(len(line.pointers) for line in lines),
        max((cells(text) for line in lines for text in line.evidence), default=0),
        remarks=True,
    )
    bare = full._replace(box=labels, evidence=0, remarks=False)
    choices = [full, full._replace(evidence=0), full._replace(evidence=0, box=min(both, _WIDEST_BOX)), bare]
    if every_use:
        choices.insert(1, full._replace(box=labels, remarks=False))
    for columns in choices:
        if columns.total <= width:
            return columns
    if bare.total - width > labels - _ROOMY_BOX:
        bare = bare._replace(pointers=0)
    return bare._replace(box=max(min(labels, labels + width - bare.total), _NARROWEST_BOX))


def _draw(line: _Line, columns: _Columns, terminal: Terminal, *, every_use: bool) -> Iterator[str]:
    left, fill, right = list(_EDGES[line.edge][0 if terminal.unicode else 1])
    inside = [fill * (columns.box + 2)]
    if fill == " ":
        listed = line.evidence if every_use and not columns.evidence else ()
        inside = [f" {text} " for text in _box_texts(line, columns, terminal, listed)]
    evidence = line.evidence if columns.evidence else ()
    for index in range(max(len(inside), len(evidence))):
        own = line if index == 0 else _Line(line.edge)
        addresses = own.addresses or [""] * len(columns.addresses)
        text = "".join(f"{each:{width}}  " for each, width in zip(addresses, columns.addresses, strict=True))
        text += terminal.paint(f"{own.size:>{columns.size}}", "dim" if own.size else "")
        text += f" {left}{inside[index] if index < len(inside) else ' ' * (columns.box + 2)}{right}"
        if columns.pointers:
            arrow = f" {'←' if terminal.unicode else '<'} {own.pointers}" if own.pointers else ""
            text += _cell(arrow, columns.pointers + 3, "bold", terminal)
        if columns.evidence:
            text += "  " + _cell("".join(evidence[index : index + 1]), columns.evidence, "dim", terminal)
        yield text


def _box_texts(line: _Line, columns: _Columns, terminal: Terminal, uses: Sequence[str]) -> Iterator[str]:
    remark = line.remark if columns.remarks else ""
    room = columns.box - cells(remark)
    if remark and cells(line.label) + 2 <= room:
        yield _cell(line.label, room, line.style, terminal) + terminal.paint(remark, "dim")
        texts = [(use, "dim") for use in uses]
    else:
        remark = "" if remark in frame_rows.KIND_NAMES.values() else remark
        texts = [(line.label, line.style), (remark, "dim"), *((use, "dim") for use in uses)]
    for text, style in texts:
        yield from (_cell(part, columns.box, style, terminal) for part in _broken(text, columns.box))


def _cell(text: str, width: int, style: str, terminal: Terminal) -> str:
    return terminal.paint(text, style) + " " * (width - cells(text))


def _broken(text: str, width: int) -> Iterator[str]:
    """`text` in parts of at most `width` columns, broken at spaces where it has any."""
    while text:
        end = min(len(text), width)
        while cells(text[:end]) > width:
            end -= 1
        if end < len(text) and " " in text[1 : end + 1]:
            end = text.rindex(" ", 1, end + 1)
        yield text[:end]
        text = text[end:].lstrip()
