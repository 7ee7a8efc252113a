"""Gathers a program's unwind entries from all its tables."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter

from callframe.load.debug import Dwarf
from callframe.load.program import Section
from callframe.unwind.memory import Cursor, Memory
from callframe.unwind.model import UnwindEntry

_EH_FRAME = (".eh_frame", ".eh_fram")
"""A PE image with no string table cuts section names to eight characters."""


def unwind_entries(
    sections: Iterable[Section], memory: Memory, debug: Dwarf, found: Iterable[UnwindEntry] = ()
) -> list[UnwindEntry]:
    """`found`, then .eh_frame, then .debug_frame: of two entries for one function, the first is kept."""
    tables = [
        (Cursor(section.data, ".eh_frame", base=section.address), False)
        for section in sections
        if section.name.partition("$")[0] in _EH_FRAME
    ]
    if debug_frame := debug.section(".debug_frame"):
        tables.append((Cursor(debug_frame, ".debug_frame"), True))
    entries = {entry.start: entry for entry in found}
    for table, is_debug in tables:
        from callframe.unwind.dwarf import read_frames

        for entry in read_frames(table, memory, debug.abi, debug_frame=is_debug):
            entries.setdefault(entry.start, entry)
    return sorted(entries.values(), key=attrgetter("start"))
