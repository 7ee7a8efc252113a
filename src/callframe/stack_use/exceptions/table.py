"""Finds the table of exception handlers by what it holds: a top of a stack, and then pointers to code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from callframe.analysis.code.view import Code
from callframe.arch.traps import ExceptionModel
from callframe.load.program import Section
from callframe.stack_use.usage import Target, target_at

_USUAL_NAME = re.compile("vec|isr|irq|interrupt|exception", re.IGNORECASE)
_LOWEST_TOP = 0x100


class ExceptionTable(NamedTuple):
    top: int | None
    """Of the main stack. None in an object that leaves it to the linker."""
    reset: Target
    slots: Mapping[int, Target]
    address: int


def find_tables(code: Code, model: ExceptionModel) -> list[ExceptionTable]:
    """The likeliest first. An image that holds a boot loader and its application has two."""
    program, scored = code.program, []
    if program.kind == "shared" or (
        program.kind == "executable" and program.externals and program.bound_slots
    ):
        return []
    for section in program.sections:
        end = section.address + len(section.data)
        named = (each for each in code.symbols if section.address <= each < end and each % code.cpu.word == 0)
        aligned = range(
            section.address + -section.address % model.table_alignment, end, model.table_alignment
        )
        for start in sorted({section.address, *named, *aligned}):
            if (table := table_at(code, model, start)) and (
                score := _likelihood(code, model, section, start, table)
            ):
                scored.append((-score, start, table))
    return [table for _, _, table in sorted(scored, key=lambda each: each[:2])]


def _likelihood(
    code: Code, model: ExceptionModel, section: Section, start: int, table: ExceptionTable
) -> int:
    """0 unless two things speak for it. A constant struct may well open with an address and a function."""
    program = code.program
    is_named = _is_named(code, start) or (start == section.address and _USUAL_NAME.search(section.name))
    if program.kind == "object":
        return int(bool(is_named))
    is_entry = program.entry is not None and table.reset == program.entry
    is_placed = start == section.address and (start == code.low or not _has_functions(code, section))
    is_full = table.slots.keys() >= model.fixed_priorities.keys() and start % model.table_alignment == 0
    unused = (code.read(start + slot * code.cpu.word, code.cpu.word) for slot in model.unused_slots)
    is_first = start == code.low or (is_placed and not section.name.startswith((".rodata", ".data")))
    points = 2 * is_entry + bool(is_named) + is_first + (is_full and not any(unused)) + (start == code.low)
    return (
        points if points > 1 or (is_first and len(section.data) >= model.system_slots * code.cpu.word) else 0
    )


def _is_named(code: Code, address: int) -> bool:
    return any(_USUAL_NAME.search(each.name) for each in code.symbols.get(address, ()))


def _has_functions(code: Code, section: Section) -> bool:
    return any(section.address <= each < section.address + section.size for each in code.starts)


def table_at(code: Code, model: ExceptionModel, start: int) -> ExceptionTable | None:
    word = code.cpu.word
    top, first = (code.read(each, word, writable=True) for each in (start, start + word))
    if top is None or first is None or top < _LOWEST_TOP or top % word or not _is_handler(code, first):
        return None
    below = code.program.section_at(top - 1)
    if below is not None and below.executable and not below.writable and top not in code.externals:
        return None
    reset = target_at(code, code.destination(first))
    if reset is None or (isinstance(reset, int) and reset not in code.starts and code.stated_extent(reset)):
        return None
    is_open = code.program.kind == "object" and top in code.externals
    return ExceptionTable(None if is_open else top, reset, dict(_slots(code, model, start)), start)


def _is_handler(code: Code, pointer: int) -> bool:
    return code.points_to_code(pointer) or code.destination(pointer) in code.externals


def _slots(code: Code, model: ExceptionModel, start: int) -> Iterator[tuple[int, Target]]:
    """Where nothing states its size, a table ends at the first word that is neither a handler nor zero."""
    word, section = code.cpu.word, code.program.section_at(start)
    assert section is not None
    stated = _stated_end(code, model, section, start)
    end = min(stated or section.address + len(section.data), start + model.most_slots * word)
    for slot, place in enumerate(range(start, end - word + 1, word)):
        pointer = code.read(place, word, writable=True)
        if stated is None and slot and place in code.starts:
            return
        if slot < 2 or not pointer or slot in model.unused_slots:
            continue
        address = code.destination(pointer)
        if _is_handler(code, pointer) or (stated and address in code.starts):
            yield slot, target_at(code, address) or address
        elif slot < model.system_slots // 2:
            continue  # Some boot ROMs want a checksum here.
        elif stated is None:
            return
        elif pointer != address and pointer < model.devices and _is_in_symbol(code, start, place):
            yield slot, f"{address:#x}"


def _is_in_symbol(code: Code, start: int, place: int) -> bool:
    return any(place < start + each.size for each in code.symbols.get(start, ()))


def _stated_end(code: Code, model: ExceptionModel, section: Section, start: int) -> int | None:
    """The parts of a table may be variables of their own, in a section that is all theirs."""
    if start == section.address and _USUAL_NAME.search(section.name) and not _has_functions(code, section):
        return start + len(section.data)
    size = max((each.size for each in code.symbols.get(start, ())), default=0)
    return start + size if size > model.system_slots * code.cpu.word else None
