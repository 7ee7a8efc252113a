"""The source function that an instruction was compiled from, by DWARF's records of inlining."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DWARFInfo

from callframe.load.dwarf_types import name_of, owner_of
from callframe.load.variables import Ranges, code_ranges, covers, units_of

_RECORDS = ("DW_TAG_class_type", "DW_TAG_structure_type", "DW_TAG_union_type")
_NAMED_SCOPES = ("DW_TAG_namespace", "DW_TAG_subprogram", *_RECORDS)
_BLOCKS = ("DW_TAG_lexical_block", "DW_TAG_try_block", "DW_TAG_catch_block")


class SourceFunction(NamedTuple):
    name: str
    """With its namespaces and classes."""
    symbol: str | None = None
    """The mangled name, where DWARF has one."""


class Attribution(NamedTuple):
    inlined: SourceFunction | None
    """The innermost function that was inlined here; None in the code of the function itself."""
    has_inlined: bool
    """Yet other functions were inlined into that."""


class _Scope(NamedTuple):
    """A function, or one copy of an inlined one."""

    die: DIE
    ranges: Ranges


class InlineTable:
    """Reads only the units that cover the addresses asked for."""

    def __init__(self, info: DWARFInfo) -> None:
        self._units = list(units_of(info))
        self._functions: dict[tuple[int, bool], list[_Scope]] = {}
        self._inlined: dict[int, list[_Scope]] = {}

    def attribution(self, address: int, entry: int, names: Collection[str]) -> Attribution | None:
        """Of an instruction that the function of these names, which starts at `entry`, runs."""
        with suppress(Exception):
            around = self._around(address, everywhere=False) or self._around(address, everywhere=True)
            # Linkers leave the records of dropped code behind at address 0, where firmware has live code.
            outer = max(around, key=lambda each: _likelihood(each, entry, names))
            scope = outer
            while deeper := [each for each in self._inlined_in(scope.die) if covers(each.ranges, address)]:
                scope = deeper[0]
            function = _source_function(scope.die)
            is_own = covers(outer.ranges, entry) and function == _source_function(outer.die)
            return Attribution(None if is_own else function, bool(self._inlined_in(scope.die)))
        return None

    def _around(self, address: int, *, everywhere: bool) -> list[_Scope]:
        """Few functions are defined inside types or other functions, which make up most of a unit."""
        found = []
        for unit in (unit for unit, ranges in self._units if covers(ranges, address)):
            key = (unit.cu_offset, everywhere)
            if key not in self._functions:
                self._functions[key] = []
                top = unit.get_top_DIE()
                dies = unit.iter_DIEs() if everywhere else _within(top, "DW_TAG_namespace")
                scopes = (_Scope(die, code_ranges(die)) for die in dies if die.tag == "DW_TAG_subprogram")
                self._functions[key] = [each for each in scopes if each.ranges]
            found += [each for each in self._functions[key] if covers(each.ranges, address)]
        return found

    def _inlined_in(self, function: DIE) -> list[_Scope]:
        if function.offset not in self._inlined:
            copies = (die for die in _within(function, *_BLOCKS) if die.tag == "DW_TAG_inlined_subroutine")
            self._inlined[function.offset] = [_Scope(die, code_ranges(die)) for die in copies]
        return self._inlined[function.offset]


def _likelihood(function: _Scope, entry: int, names: Collection[str]) -> tuple[bool, bool, int]:
    source = _source_function(function.die)
    named = any(name.partition(".")[0] in (source.symbol, source.name) for name in names)
    return named, any(start == entry for start, _ in function.ranges), min(function.ranges)[0]


def _within(parent: DIE, *transparent: str) -> Iterator[DIE]:
    for child in parent.iter_children():
        yield from _within(child, *transparent) if child.tag in transparent else [child]


def _source_function(die: DIE) -> SourceFunction:
    symbol = None
    for attribute in ("DW_AT_MIPS_linkage_name", "DW_AT_linkage_name"):
        if owner := owner_of(die, attribute):
            symbol = owner.attributes[attribute].value.decode("utf-8", "replace")
    parts, outer = [name_of(die)], owner_of(die, "DW_AT_name")
    while outer and (outer := outer.get_parent()):
        if outer.tag in _NAMED_SCOPES and (name := name_of(outer)):
            parts.append(name)
    return SourceFunction("::".join(reversed(parts)) or symbol or "(unnamed)", symbol)
