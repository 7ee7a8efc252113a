"""Where compact unwind entries are kept: an object's __compact_unwind, and an image's __unwind_info."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from struct import Struct

from callframe.unwind.compact import CompactEntry, CompactFormat, mode_of
from callframe.unwind.memory import Cursor, FileMemory, corrupt

_OBJECT_ROW = Struct("<QII8xQ")
_HEADER, _INDEX_ROW, _PAIR, _WORD = Struct("<III8xII"), Struct("<III"), Struct("<II"), Struct("<I")
_PAGE, _OWN_ENCODINGS = Struct("<IHH"), Struct("<HH")
_REGULAR, _COMPRESSED = 2, 3
_NOT_A_START, _HAS_LSDA = 0x80000000, 0x40000000


def read_object_table(table: Cursor, memory: FileMemory, form: CompactFormat) -> list[CompactEntry]:
    rows = table.records(_OBJECT_ROW, table.end // _OBJECT_ROW.size)
    return [
        CompactEntry(start, start + size, encoding, lsda or None, memory, form)
        for start, size, encoding, lsda in sorted(rows)
        if size and mode_of(encoding) and memory.is_code(start)
    ]


def _at(table: Cursor, offset: int) -> Cursor:
    return Cursor(table.data, table.what, offset)


def _page_rows(table: Cursor, page: int, first: int, common: list[int]) -> list[tuple[int, int]]:
    """Offsets into the image, each with the encoding that holds from there."""
    header = _at(table, page)
    kind, rows_at, count = header.record(_PAGE)
    rows = _at(table, page + rows_at)
    if kind == _REGULAR:
        return rows.records(_PAIR, count)
    if kind != _COMPRESSED:
        raise corrupt(f"{table.what} has a page of an unknown kind")
    own_at, own_count = header.record(_OWN_ENCODINGS)
    encodings = common + [each for (each,) in _at(table, page + own_at).records(_WORD, min(own_count, 256))]
    words = [each for (each,) in rows.records(_WORD, count)]
    if any(word >> 24 >= len(encodings) for word in words):
        raise corrupt(f"{table.what} names an encoding that does not exist")
    return [(first + (word & 0xFFFFFF), encodings[word >> 24]) for word in words]


def _read_index(table: Cursor) -> tuple[list[tuple[int, int]], dict[int, int]]:
    """The rows, of which the last only ends the one before, and each function's LSDA."""
    version, common_at, common_count, index_at, index_count = table.rest().record(_HEADER)
    if version != 1:
        raise corrupt(f"{table.what} is of the unknown version {version}")
    common = [each for (each,) in _at(table, common_at).records(_WORD, min(common_count, 256))]
    index = _at(table, index_at).records(_INDEX_ROW, index_count)
    if not index:
        return [], {}
    rows: list[tuple[int, int]] = []
    for first, page, _ in index[:-1]:
        rows += _page_rows(table, page, first, common)
        if len(rows) > table.end:
            raise corrupt(f"the pages of {table.what} overlap")
    if any(left > right for (left, _), (right, _) in pairwise(rows)):
        raise corrupt(f"{table.what} is out of order")
    (_, _, lsdas_at), (end, _, lsdas_end) = index[0], index[-1]
    return [*rows, (end, 0)], dict(_at(table, lsdas_at).records(_PAIR, (lsdas_end - lsdas_at) // _PAIR.size))


def read_image_table(
    table: Cursor, memory: FileMemory, form: CompactFormat, base: int, cuts: Sequence[int]
) -> Iterator[CompactEntry]:
    """The linker makes one row of equal neighbours. They are parted again at `cuts`, which are sorted."""
    rows, lsdas = _read_index(table)
    function = None
    for (low, encoding), (high, _) in pairwise(rows):
        if not mode_of(encoding) or low >= high:
            continue
        # An LSDA that the index lacks is at the header, which no section holds: it then reads as corrupt.
        lsda = base + lsdas.get(low, 0) if encoding & _HAS_LSDA else None
        inner = cuts[bisect_right(cuts, base + low) : bisect_left(cuts, base + high)]
        for start, end in pairwise((base + low, *inner, base + high)):
            parent = function if encoding & _NOT_A_START else None
            function = parent or start
            if memory.is_code(start):
                yield CompactEntry(start, end, encoding, lsda, memory, form, parent)
            lsda = None
