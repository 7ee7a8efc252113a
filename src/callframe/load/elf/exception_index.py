"""Finds the index by which some CPUs unwind for exceptions, and the functions that each row is for."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace

from callframe.load.elf.file import ElfFile
from callframe.load.program import Program
from callframe.unwind.memory import FileMemory

INDEX_TYPE = 0x70000001
"""Of both its sections and its segment, on a CPU that has one."""


def _linked_ranges(file: ElfFile, program: Program) -> list[tuple[int, int]]:
    """A linker script may have put it within another section."""
    marks = {each.name: each.address for each in program.symbols if each.name.startswith("__exidx_")}
    start, end = marks.get("__exidx_start", 0), marks.get("__exidx_end", 0)
    sections = [(each.address, each.size) for each in file.sections if each.type == INDEX_TYPE]
    segments = [(each.address, each.size) for each in file.segments if each.type == INDEX_TYPE]
    return sections or segments or [(start, end - start)]


def with_exception_index(
    program: Program, file: ElfFile, memory: FileMemory, ranges: Iterable[tuple[int, int]] | None = None
) -> Program:
    """`ranges` has the address and size of each of an object's sections of it."""
    if not file.machine.has_exception_index:
        return program
    from callframe.unwind.ehabi import read_index

    ranges = _linked_ranges(file, program) if ranges is None else ranges
    tables = [
        memory.cursor(address, "the exception index").part(size)
        for address, size in ranges
        if size > 0 and address in memory
    ]
    starts, entries = read_index(tables, memory, program.abi)
    # Nothing marks where a function ends, and the next may have been given no row.
    functions = [each.address for each in program.symbols if each.kind == "function" or each.exported]
    for entry in entries:
        following = bisect_right(functions, entry.start)
        if following < len(functions) and (file.relocatable or not entry.may_be_shared):
            entry.end = min(entry.end, functions[following])
    return replace(program, exception_index=entries, function_starts=[] if file.relocatable else starts)
