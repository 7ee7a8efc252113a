"""Joins a file's compact unwind entries with those of __eh_frame, as the unwinder does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from callframe.abi import Abi
from callframe.load.image import Chunk
from callframe.unwind.compact import CompactEntry, CompactFormat
from callframe.unwind.compact_tables import read_image_table, read_object_table
from callframe.unwind.dwarf import read_frames
from callframe.unwind.memory import Cursor, FileMemory
from callframe.unwind.model import UnwindEntry


def _tables(chunks: Iterable[Chunk], name: str) -> list[Cursor]:
    return [Cursor(bytes(each.data), name, base=each.address) for each in chunks if each.name.endswith(name)]


def _frames(chunks: Iterable[Chunk], memory: FileMemory, abi: Abi) -> list[UnwindEntry]:
    return [entry for table in _tables(chunks, "__eh_frame") for entry in read_frames(table, memory, abi)]


def _joined(compact: Iterable[CompactEntry], frames: Iterable[UnwindEntry]) -> list[UnwindEntry]:
    """A compact entry prevails, unless it refers to DWARF. One that refers to nothing stays, as corrupt."""
    entries = {each.start: each for each in frames}
    reached = 0
    for each in compact:
        if each.refers_to_dwarf and each.start in entries:
            reached = entries[each.start].end
        elif not (each.refers_to_dwarf and each.start < reached):
            entries[each.start] = each
    return list(entries.values())


def object_entries(
    chunks: Sequence[Chunk], memory: FileMemory, abi: Abi, form: CompactFormat
) -> list[UnwindEntry]:
    tables = _tables(chunks, "__compact_unwind")
    compact = (entry for table in tables for entry in read_object_table(table, memory, form))
    return _joined(compact, _frames(chunks, memory, abi))


def image_entries(
    chunks: Sequence[Chunk],
    memory: FileMemory,
    abi: Abi,
    form: CompactFormat,
    base: int,
    starts: Iterable[int],
) -> list[UnwindEntry]:
    """`starts` are the places where functions are known to begin."""
    frames = _frames(chunks, memory, abi)
    ends = (each.address + each.size for each in chunks if each.executable)
    cuts = sorted({*starts, *ends, *(each.start for each in frames)})
    tables = _tables(chunks, "__unwind_info")[:1]
    compact = (entry for table in tables for entry in read_image_table(table, memory, form, base, cuts))
    return _joined(compact, frames)
