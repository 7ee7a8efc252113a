"""Leaves out the functions of Go, which keep a convention of their own. Its runtime's table lists them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from callframe.load.program import Program, Section
from callframe.wording import counted

LEFT_OUT = "of Go, which keeps another convention"
_SIGNS = (b"\xff Go buildinf:", b"Go build ID: ", b".gopclntab")
_HEADER = re.compile(rb"([\xf0\xf1\xfa\xfb])\xff\xff\xff\0\0[\x01\x02\x04]([\x04\x08])")
_GO_1_2, _GO_1_16 = 0xFB, 0xFA


def without_go(program: Program) -> Program:
    """With cgo, the C functions around them are still checked."""
    if program.kind == "object" or not any(sign in program.image for sign in _SIGNS):
        return program
    count, start, end = next(_tables(program), (0, 0, 0))
    if not count:
        return program

    def is_kept(address: int) -> bool:
        return not start <= address < end

    return replace(
        program,
        sections=[part for each in program.sections for part in _less(each, start, end)],
        symbols=[each for each in program.symbols if is_kept(each.address)],
        unwind=[each for each in program.unwind if is_kept(each.start)],
        function_starts=list(filter(is_kept, program.function_starts)),
        initializers=list(filter(is_kept, program.initializers)),
        entry=program.entry if is_kept(program.entry or 0) else None,
        notes=(*program.notes, f"left out {counted(count, 'function')} {LEFT_OUT}"),
    )


def _tables(program: Program) -> Iterator[tuple[int, int, int]]:
    """The number of functions in each plausible table, and the range that they fill."""
    for section in program.sections:
        for header in _HEADER.finditer(section.data):
            count, start, end = _read(program, section.data, header.start(), header[1][0], header[2][0])
            text = program.section_at(start)
            if text and text.executable and 0 < count < end - start and end <= text.address + text.size:
                yield count, start, end


def _read(program: Program, data: bytes, at: int, version: int, word: int) -> tuple[int, int, int]:
    def number(offset: int, size: int = word) -> int:
        return int.from_bytes(data[at + offset : at + offset + size], "little")

    count = number(8)
    if version in (_GO_1_2, _GO_1_16):
        table = 8 + word if version == _GO_1_2 else number(8 + 6 * word)
        return count, number(table), number(table + 2 * word * count)
    named = (each.address for each in program.symbols if each.name == "runtime.text")
    first = (each.address for each in program.sections if each.executable and each.name.endswith("text"))
    text, table = number(8 + 2 * word) or next(named, 0) or next(first, 0), number(8 + 7 * word)
    return count, text + number(table, 4), text + number(table + 8 * count, 4)


def _less(section: Section, start: int, end: int) -> Iterator[Section]:
    if not section.address <= start < section.address + section.size:
        yield section
        return
    for low, high in ((section.address, start), (end, section.address + section.size)):
        data = section.data[low - section.address : high - section.address]
        if len(set(data)) > 1:  # Else it is filler.
            yield section._replace(address=low, size=high - low, data=data)
