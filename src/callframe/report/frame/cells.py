"""A frame as a column of cells, for the figures and pages that draw it to scale."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callframe.frame.model import DynamicBase, Frame, Slot
from callframe.report.frame import rows as frame_rows

CALLER, CALLEE, RED_ZONE = "caller", "callee", "red zone"
_PLAIN_TO_SEE = ("local", "save area", "stack argument")
"""Remarks that a cell's colour and place already make."""


class FrameCell(NamedTuple):
    """One box of the column. Its texts are safe to print."""

    slot: Slot
    """Where it lies, and its kind. A cell of unknown size has a slot of one byte at its low end."""
    part: str
    """What the bracket beside it says."""
    label: str
    remark: str = ""
    size: str = ""
    addresses: Sequence[str] = ()
    pointers: Sequence[str] = ()
    """Those that point at its low end, or into it."""
    open: bool = False
    """Its size is not known until run time."""


def frame_cells(frame: Frame, *, fold: bool = True) -> list[FrameCell]:
    """From high addresses to low. The first stands for the rest of the caller's frame."""
    rows = frame_rows.rows(frame, fold=fold)
    cells = [
        _cell(row.slot, frame, _part(row.slot), row.label, row.remark, f"{row.slot.size:,}") for row in rows
    ]
    top = max((cell.slot.end for cell in cells if cell.part == CALLER), default=0)
    rest = _cell(Slot(top, 1, "padding"), frame, CALLER, "", "", "")._replace(open=True)
    return [
        rest._replace(addresses=()) if top else rest,
        *(cell for cell in cells if cell.part == CALLER),
        *_body([cell for cell in cells if cell.part == CALLEE], frame),
        *(cell for cell in cells if cell.part == RED_ZONE),
    ]


def _part(slot: Slot) -> str:
    if slot.base is None and slot.offset >= 0:
        return CALLER
    return RED_ZONE if slot.red_zone else CALLEE


def _cell(slot: Slot, frame: Frame, part: str, label: str, remark: str, size: str) -> FrameCell:
    kind, _, note = remark.partition(", ")
    if kind in _PLAIN_TO_SEE:
        remark = note
    addresses, pointers = frame_rows.addresses(slot, frame), tuple(frame_rows.pointers_into(slot, frame))
    return FrameCell(slot, part, label, remark, size, addresses, pointers)


def _body(cells: Sequence[FrameCell], frame: Frame) -> Iterator[FrameCell]:
    yield from (cell for cell in cells if cell.slot.base is None)
    for base in frame.bases:
        own = [cell for cell in cells if cell.slot.base == base.name]
        yield _gap(base, frame, max((cell.slot.end for cell in own), default=0))
        yield from own


def _gap(base: DynamicBase, frame: Frame, top: int) -> FrameCell:
    allocated = base.kind == "alloca"
    slot = Slot(top, 1, "local" if allocated else "padding", base=base.name)
    cell = _cell(slot, frame, CALLEE, frame_rows.gap_label(base), "", frame_rows.gap_size(base))
    return cell._replace(open=True, addresses=cell.addresses if allocated else ())
