"""Finds the entries of functions in DWARF, one unit at a time."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DWARFInfo

from callframe.load.dwarf_types import name_of, owner_of
from callframe.load.variables import code_ranges

# Values of DW_LANG_*.
C_LANGUAGES = (0x01, 0x02, 0x0C, 0x1D, 0x2C, 0x3E)
_CPP_LANGUAGES = (0x04, 0x19, 0x1A, 0x21, 0x2A, 0x2B, 0x3A)
_MOST_BYTES_FOR_DECLARATIONS = 1 << 20
"""A declaration may be in any unit, so in larger debug information none is looked for."""


def language_of(die: DIE) -> int:
    attribute = die.cu.get_top_DIE().attributes.get("DW_AT_language")
    return int(attribute.value) if attribute else 0


def linkage_name(function: DIE) -> str:
    for attribute in ("DW_AT_linkage_name", "DW_AT_MIPS_linkage_name"):
        if owner := owner_of(function, attribute):
            return str(owner.attributes[attribute].value.decode("utf-8", "replace")).lstrip("*\x01")
    return name_of(function)


def _functions_under(scope: DIE) -> Iterator[DIE]:
    for child in scope.iter_children():
        if child.tag == "DW_TAG_subprogram":
            yield child
        elif child.tag == "DW_TAG_namespace":
            yield from _functions_under(child)


class Index:
    """Each part is read within `reading()`, which says what becomes of an error."""

    def __init__(self, info: DWARFInfo, reading: Callable[[], AbstractContextManager[None]]) -> None:
        self._reading = reading
        self._size = info.debug_info_sec.size if info.debug_info_sec else 0
        self._units: list[CompileUnit] = []
        self._spans: list[tuple[int, int, int]] = []
        self._functions: dict[int, list[DIE]] = {}
        self._definitions: dict[int, dict[int, list[DIE]]] = {}
        with self._reading():
            for unit in info.iter_CUs():
                with self._reading():
                    if language_of(unit.get_top_DIE()) in C_LANGUAGES + _CPP_LANGUAGES:
                        self._spans += [(*span, len(self._units)) for span in code_ranges(unit.get_top_DIE())]
                        self._units.append(unit)
        self._spans = sorted(span for span in self._spans if span[0] < span[1])

    def _functions_in(self, number: int) -> list[DIE]:
        if number not in self._functions:
            self._functions[number] = []
            with self._reading():
                self._functions[number].extend(_functions_under(self._units[number].get_top_DIE()))
        return self._functions[number]

    def definitions(self, address: int) -> list[DIE]:
        """The functions that start here: several, where the linker has folded them."""
        index = bisect_right(self._spans, address, key=lambda span: span[0]) - 1
        if index < 0 or address >= self._spans[index][1]:
            return []
        number = self._spans[index][2]
        if number not in self._definitions:
            starts = self._definitions[number] = {}
            for function in self._functions_in(number):
                with self._reading():
                    for start, _ in code_ranges(function)[:1]:
                        starts.setdefault(start, []).append(function)
        return self._definitions[number].get(address, [])

    @cached_property
    def declarations(self) -> dict[str, list[DIE]]:
        """By name, the functions that a unit calls and does not define."""
        found: dict[str, list[DIE]] = {}
        for number in range(len(self._units) if self._size <= _MOST_BYTES_FOR_DECLARATIONS else 0):
            for function in self._functions_in(number):
                if {"DW_AT_declaration", "DW_AT_external"} <= function.attributes.keys():
                    with self._reading():
                        found.setdefault(linkage_name(function), []).append(function)
        return found
