"""The source function that an instruction was compiled from, by DWARF's records of inlining."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DWARFInfo

from callframe.load.dwarf_types import name_of, owner_of
from callframe.load.variables import code_ranges

_NAMED_SCOPES = (
    "DW_TAG_namespace",
    "DW_TAG_class_type",
    "DW_TAG_structure_type",
    "DW_TAG_union_type",
    "DW_TAG_subprogram",
)
_Ranges = list[tuple[int, int]]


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
    ranges: _Ranges
    inner: list[_Scope]


def _covers(ranges: _Ranges, address: int) -> bool:
    return any(start <= address < end for start, end in ranges)


class InlineTable:
    """Reads only the units that cover the addresses asked for.

    pyelftools raises errors of any type on corrupt DWARF, so each unit that fails is left out.
    """

    def __init__(self, info: DWARFInfo) -> None:
        self._units: list[tuple[CompileUnit, _Ranges]] = []
        self._functions: dict[int, list[_Scope]] = {}
        with suppress(Exception):
            for unit in info.iter_CUs():
                with suppress(Exception):
                    self._units.append((unit, code_ranges(unit.get_top_DIE())))

    def attribution(self, address: int, entry: int, names: Collection[str]) -> Attribution | None:
        """Of an instruction that the function of these names, which starts at `entry`, runs."""
        with suppress(Exception):
            around = [
                function
                for unit, ranges in self._units
                if _covers(ranges, address)
                for function in self._functions_of(unit)
                if _covers(function.ranges, address)
            ]
            # Linkers leave the records of dropped code behind at address 0, where firmware has live code.
            outer = max(around, key=lambda each: _likelihood(each, entry, names))
            scope = outer
            while deeper := [each for each in scope.inner if _covers(each.ranges, address)]:
                scope = deeper[0]
            function = _source_function(scope.die)
            is_own = _covers(outer.ranges, entry) and function == _source_function(outer.die)
            return Attribution(None if is_own else function, bool(scope.inner))
        return None

    def _functions_of(self, unit: CompileUnit) -> list[_Scope]:
        if unit.cu_offset not in self._functions:
            self._functions[unit.cu_offset] = []
            self._functions[unit.cu_offset] = list(_functions(unit))
        return self._functions[unit.cu_offset]


def _likelihood(function: _Scope, entry: int, names: Collection[str]) -> tuple[bool, bool, int]:
    source = _source_function(function.die)
    named = any(name.partition(".")[0] in (source.symbol, source.name) for name in names)
    return named, any(start == entry for start, _ in function.ranges), min(function.ranges)[0]


def _functions(unit: CompileUnit) -> Iterator[_Scope]:
    enclosing: list[_Scope | None] = [None]
    for die in unit.iter_DIEs():
        if die.is_null():
            del enclosing[max(len(enclosing) - 1, 1) :]
            continue
        scope = enclosing[-1]
        if die.tag == "DW_TAG_subprogram":
            scope = _Scope(die, code_ranges(die), [])
            yield from [scope] if scope.ranges else ()
        elif die.tag == "DW_TAG_inlined_subroutine" and scope is not None:
            scope.inner.append(scope := _Scope(die, code_ranges(die), []))
        if die.has_children:
            enclosing.append(scope)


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
