"""One function's frame and code, as the report's scripts read them.

A library has a third of a million instructions, so each is a short list of numbers: texts are indexes
into one table, and addresses count from the function's own.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from callframe.abi import find_abi
from callframe.frame.model import Frame, ListingLine, Pointer
from callframe.report.frame import words as frame_words
from callframe.report.frame.cells import FrameCell, frame_cells
from callframe.report.frame.listing import annotated_code, depth_text
from callframe.report.frame.rows import pointer_name
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import printable

_MOST_UNFOLDED = 48


class Texts:
    """Each distinct text once. The empty one is number 0."""

    def __init__(self) -> None:
        self._numbers = {"": 0}

    def number(self, text: str) -> int:
        return self._numbers.setdefault(text, len(self._numbers))

    def table(self) -> list[str]:
        return [printable(text) for text in self._numbers]


def frame_data(frame: Frame, texts: Texts) -> dict[str, Any]:
    decided = frame.frame_size is not None
    cells = frame_cells(frame, fold=len(frame.slots) > _MOST_UNFOLDED) if decided else []
    holders = _holders(frame, cells)
    members = _members(frame, holders)
    moments: dict[object, int] = {}
    moment_list: list[list[object]] = []
    lines, headings = [], {}
    previous = None
    spellings = zip(annotated_code(frame, "att"), annotated_code(frame, "intel"), strict=True)
    for index, (line, spelled) in enumerate(zip(frame.listing, spellings, strict=True)):
        key = line.depth, line.base, line.saved, line.pointers, line.stored
        if key not in moments:
            moments[key] = len(moment_list)
            moment_list.append(_moment(frame, line, members))
        touched = dict.fromkeys(cell for slot in line.slots for cell in holders[slot])
        code = map(texts.number, spelled)
        lines.append([line.address - frame.address, *code, moments[key], line.line or 0, *touched])
        source = (line.source or "").strip() if (line.file, line.line) != previous else ""
        if line.label or source or line.section:
            above = readable_name(line.label or ""), source, line.section or ""
            headings[index] = [texts.number(each) for each in above]
        previous = line.file, line.line
    words = [*frame_words.arrivals(frame), *frame_words.explanations(frame)]
    return {
        "word": find_abi(frame.abi).word,
        "redZone": max(find_abi(frame.abi).red_zone, frame.red_zone),
        "bases": [[base.name, base.parent, base.parent_offset] for base in frame.bases],
        "cells": [_cell(cell, texts) for cell in cells],
        "rest": [_pointer(pointer) for pointer in frame.pointers],
        "moments": moment_list,
        "lines": lines,
        "headings": headings,
        "words": [[texts.number(term), texts.number(text)] for term, text in words],
    }


def line_numbers(frame: Frame | None) -> dict[int, int]:
    """Each instruction's index in the listing, by its `loaded` address."""
    return {line.loaded: index for index, line in enumerate(frame.listing)} if frame else {}


def _cell(cell: FrameCell, texts: Texts) -> list[object]:
    slot = cell.slot
    words = slot.kind, cell.part, cell.label, cell.remark, cell.size
    return [slot.base, slot.offset, slot.size, int(cell.open), *map(texts.number, words)]


def _pointer(pointer: Pointer) -> list[object]:
    return [pointer_name(pointer), pointer.base, pointer.offset]


def _holders(frame: Frame, cells: Sequence[FrameCell]) -> list[list[int]]:
    """The cells of each slot: folding puts many slots in one, and sp may part a slot in two."""
    starts = sorted(
        (cell.slot.base or "", cell.slot.offset, index) for index, cell in enumerate(cells) if not cell.open
    )
    holders = []
    for slot in frame.slots:
        first, last = (
            bisect_right(starts, (slot.base or "", offset, len(cells)))
            for offset in (slot.offset, slot.offset + slot.size - 1)
        )
        holders.append([index for _, _, index in starts[first - 1 : last]])
    return holders


def _members(frame: Frame, holders: Sequence[Sequence[int]]) -> dict[int, int]:
    """The slots of each cell that can be filled, as a mask of their indexes."""
    members: dict[int, int] = defaultdict(int)
    for index, slot in enumerate(frame.slots):
        for cell in holders[index] if slot.kind != "padding" else ():
            members[cell] |= 1 << index
    return members


def _moment(frame: Frame, line: ListingLine, members: Mapping[int, int]) -> list[object]:
    """The depth as text, sp, the other pointers, and as masks in hex the cells that are or may be empty."""
    sp = None if line.depth is None else [find_abi(frame.abi).stack_pointer, line.base, -line.depth]
    others = [_pointer(each) for each in frame.pointers if each.register in line.pointers]
    # A slot that is named for a register is full only while it holds that register's value.
    saves = sum(
        1 << index
        for index, slot in enumerate(frame.slots)
        if slot.register and slot.kind in ("saved-register", "return-address")
    )
    held = sum(1 << index for index in line.saved)
    surely, perhaps = line.stored[0] & ~saves | held, line.stored[1] & ~(saves & line.stored[0]) | held
    empty = sum(1 << cell for cell, slots in members.items() if not slots & perhaps)
    unsure = sum(1 << cell for cell, slots in members.items() if slots & ~surely)
    return [depth_text(line), sp, others, f"{empty:x}", f"{unsure & ~empty:x}"]
