"""The worse reading of a table of functions whose index is not proved to stay inside it.

A compiler folds the constant of `table[i - 2]` into the address, which then lies in some other object. A
linker gathers one table from many objects. Either way, any constant table of the section may be meant.
"""

from __future__ import annotations

from callframe.analysis.code.view import Code
from callframe.analysis.domain.values import Base

_FILLED_BY_ONE_OBJECT = (".rodata", ".srodata", ".data.rel.ro", ".rdata", ".text")


def possible_targets(code: Code, table: Base) -> set[int] | None:
    """The functions in every entry that some index can select; None if they cannot all be known."""
    program = code.program
    section = program.section_at(table.address)
    if section is None or section.writable or table.width != code.cpu.word:
        return None
    is_gathered = not section.name.startswith(_FILLED_BY_ONE_OBJECT) or "$" in section.name
    if program.kind == "object" and is_gathered:
        return None
    end = section.address + section.size if table.limit is None else table.address + table.limit + 1
    start = section.address if table.limit is None else table.address
    places = {*code.stored_code_addresses, *program.pointers}
    found = set()
    for place in (
        each for each in places if start <= each < end and (each - table.address) % table.step == 0
    ):
        target = code.read(place, table.width)
        if target is None:
            return None
        target = code.destination(target)
        if target in code.starts or target in code.externals:
            found.add(target)
        elif code.is_code(target) and not code.stated_extent(target) and program.kind != "object":
            return None  # A function with no name, or a case of some switch.
    return found
