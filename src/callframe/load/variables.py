"""The variables that DWARF places in memory at an offset from a register or from the CFA."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprOp, DWARFExprParser
from elftools.dwarf.dwarfinfo import DWARFInfo
from elftools.dwarf.locationlists import LocationExpr, LocationParser

from callframe.abi import Abi
from callframe.load.dwarf_types import constant_of, name_of, size_of, spelling, type_of
from callframe.load.program import Variable
from callframe.load.value_types import ValueType, ValueTypes, unqualified
from callframe.unwind.registers import dwarf_register

_SCOPES = ("DW_TAG_lexical_block", "DW_TAG_inlined_subroutine", "DW_TAG_try_block", "DW_TAG_catch_block")
_PACKS = ("DW_TAG_GNU_formal_parameter_pack",)

Ranges = list[tuple[int, int]]
Locations = Sequence[tuple[int, int, list[DWARFExprOp]]]
"""Expressions, each with the range of pc in which it holds."""


class Length(NamedTuple):
    """A length of an array that is known only at run time."""

    location: Locations
    excess: int
    """1 where DWARF gives the last index instead."""
    name: str = ""
    size: int = 0
    """Of the variable that the compiler keeps it in. With none, `location` gives the number itself."""


@dataclass(frozen=True, eq=False)
class Declared:
    """A variable or a parameter, wherever it lives."""

    name: str
    spelling: str
    type: ValueType
    """For a variable-length array, that of its elements."""
    lengths: Sequence[int | Length] = ()
    """Only a variable-length array has these and the rest."""
    location: Locations = ()
    frame_base: Locations = ()


class _Place(NamedTuple):
    """`register + offset` while pc is in [start, end)."""

    register: str | None
    offset: int
    start: int
    end: int
    after_prologue: bool = False


def listed_ranges(entries: Iterable[Any], die: DIE) -> Iterator[tuple[int, int, Any]]:
    """The entries of a range or location list, with their absolute bounds."""
    low = die.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
    base = low.value if low else 0
    for entry in entries:
        if hasattr(entry, "base_address"):
            base = entry.base_address
        elif hasattr(entry, "begin_offset"):
            origin = 0 if entry.is_absolute else base
            yield origin + entry.begin_offset, origin + entry.end_offset, entry


def code_ranges(die: DIE) -> Ranges:
    low, high, listed = (
        die.attributes.get(name) for name in ("DW_AT_low_pc", "DW_AT_high_pc", "DW_AT_ranges")
    )
    lists = die.dwarfinfo.range_lists()
    if listed and lists and isinstance(die.cu, CompileUnit):
        entries = lists.get_range_list_at_offset(listed.value, die.cu)
        return [(start, end) for start, end, _ in listed_ranges(entries, die)]
    if low and high:
        return [(low.value, high.value if high.form.startswith("DW_FORM_addr") else low.value + high.value)]
    return []


def units_of(info: DWARFInfo) -> Iterator[tuple[CompileUnit, Ranges]]:
    """pyelftools raises errors of any type on corrupt DWARF, so each part that fails is left out."""
    with suppress(Exception):
        for unit in info.iter_CUs():
            with suppress(Exception):
                yield unit, code_ranges(unit.get_top_DIE())


def covers(ranges: Ranges, address: int) -> bool:
    return any(start <= address < end for start, end in ranges)


def _pieces(operations: list[DWARFExprOp]) -> Iterator[tuple[list[DWARFExprOp], int | None]]:
    """The parts of a location, each with its size if the variable is split."""
    part: list[DWARFExprOp] = []
    for operation in operations:
        if operation.op_name == "DW_OP_piece":
            yield part, operation.args[0]
            part = []
        else:
            part.append(operation)
    if part:
        yield part, None


class _Function:
    def __init__(self, die: DIE, abi: Abi) -> None:
        self.abi = abi
        self.lists = LocationParser(die.dwarfinfo.location_lists())
        self.parser = DWARFExprParser(die.cu.structs)
        self.frame_bases = list(self._frame_bases(die))
        self._die = die

    def _locations(self, die: DIE, name: str, scope: Ranges) -> Iterator[tuple[int, int, list[DWARFExprOp]]]:
        attribute, version = die.attributes.get(name), die.cu["version"]
        if attribute is None or not self.lists.attribute_has_location(attribute, version):
            return
        found = self.lists.parse_from_attribute(attribute, version, die)
        if isinstance(found, LocationExpr):
            spans = [(start, end, found) for start, end in scope]
        else:
            spans = list(listed_ranges(found, die))
        for start, end, entry in spans:
            with suppress(KeyError):  # an operation that pyelftools does not know
                yield start, end, self.parser.parse_expr(entry.loc_expr)

    def _register(self, operation: DWARFExprOp, prefix: str) -> str | None:
        """The register of a DW_OP_reg or DW_OP_breg operation."""
        if not operation.op_name.startswith(prefix):
            return None
        number = operation.op_name.removeprefix(prefix)
        if number != "x" and not number.isdigit():
            return None
        return dwarf_register(self.abi.cpu, operation.args[0] if number == "x" else int(number))

    def _frame_bases(self, die: DIE) -> Iterator[_Place]:
        for start, end, operations in self._locations(die, "DW_AT_frame_base", code_ranges(die)):
            if not operations:
                continue
            first, names = operations[0], [operation.op_name for operation in operations[1:]]
            if first.op_name == "DW_OP_call_frame_cfa" and names in ([], ["DW_OP_consts", "DW_OP_plus"]):
                yield _Place(None, operations[1].args[0] if names else 0, start, end)
            elif not names and (register := self._register(first, "DW_OP_reg")):
                yield _Place(register, 0, start, end, after_prologue=True)
            elif not names and (register := self._register(first, "DW_OP_breg")):
                yield _Place(register, first.args[-1], start, end)

    def _places(self, operation: DWARFExprOp, start: int, end: int) -> Iterator[_Place]:
        if operation.op_name == "DW_OP_fbreg":
            for base in self.frame_bases:
                offset = base.offset + operation.args[0]
                yield base._replace(offset=offset, start=max(start, base.start), end=min(end, base.end))
        elif register := self._register(operation, "DW_OP_breg"):
            yield _Place(register, operation.args[-1], start, end)

    def _variable(self, die: DIE, scope: Ranges, parameter: bool) -> Iterator[Variable]:
        for start, end, operations in self._locations(die, "DW_AT_location", scope):
            for part, piece_size in _pieces(operations):
                rest = [operation.op_name for operation in part[1:]]
                candidates = self._places(part[0], start, end) if part else ()
                places = [place for place in candidates if place.start < place.end]
                if not places or not (name := name_of(die)):
                    continue
                ctype = type_of(die)
                if rest in ([], ["DW_OP_deref", "DW_OP_stack_value"]):
                    text, size = spelling(ctype), piece_size or size_of(ctype, self.abi.word)
                    if rest and size > self.abi.word:
                        continue
                elif rest == ["DW_OP_deref"]:  # the slot holds the variable's address
                    name, text, size = f"&{name}", spelling(ctype, "*"), self.abi.word
                else:
                    continue
                for register, offset, low, high, after_prologue in places:
                    yield Variable(name, text, size, register, offset, low, high, parameter, after_prologue)

    def variables(self, die: DIE, scope: Ranges) -> Iterator[Variable]:
        for child, ranges, parameter in _declarations(die, scope):
            yield from self._variable(child, ranges, parameter)

    def declared(self, die: DIE, scope: Ranges, types: ValueTypes) -> Declared:
        name, written = name_of(die), type_of(die)
        element, lengths = unqualified(written), []
        while element is not None and element.tag == "DW_TAG_array_type":
            lengths += [self._length(each, scope) for each in element.iter_children()]
            element = unqualified(type_of(element))
        if all(isinstance(each, int) for each in lengths):
            return Declared(name, spelling(written), types.of(written))
        location = list(self._locations(die, "DW_AT_location", scope))
        frame_base = list(self._locations(self._die, "DW_AT_frame_base", scope))
        return Declared(name, spelling(written), types.of(element), lengths, location, frame_base)

    def _length(self, subrange: DIE, scope: Ranges) -> int | Length:
        for name, excess in (("DW_AT_count", 0), ("DW_AT_upper_bound", 1)):
            attribute = subrange.attributes.get(name)
            if attribute is None:
                continue
            if (constant := constant_of(subrange, name)) is not None:
                return constant + excess
            if not attribute.form.startswith("DW_FORM_ref"):
                return Length([(*span, self.parser.parse_expr(attribute.value)) for span in scope], excess)
            holder = subrange.get_DIE_from_attribute(name)
            location = list(self._locations(holder, "DW_AT_location", scope))
            return Length(location, excess, name_of(holder), size_of(type_of(holder), self.abi.word))
        return 0


def _declarations(die: DIE, scope: Ranges, outermost: bool = True) -> Iterator[tuple[DIE, Ranges, bool]]:
    """Each variable with its scope, and whether it is a parameter of the function itself."""
    for child in die.iter_children():
        if child.tag in _SCOPES:
            yield from _declarations(child, code_ranges(child) or scope, outermost=False)
        elif child.tag in _PACKS:
            yield from _declarations(child, scope, outermost)
        elif child.tag in ("DW_TAG_variable", "DW_TAG_formal_parameter"):
            yield child, scope, outermost and child.tag == "DW_TAG_formal_parameter"


class VariableTable:
    """Reads only the unit that covers the function asked for."""

    def __init__(self, info: DWARFInfo, abi: Abi) -> None:
        self._abi = abi
        self._units = list(units_of(info))
        self._types = ValueTypes(abi)
        self._functions: dict[int, dict[int, DIE]] = {}

    def _functions_of(self, unit: CompileUnit) -> dict[int, DIE]:
        if unit.cu_offset not in self._functions:
            functions = self._functions[unit.cu_offset] = {}
            with suppress(Exception):
                for die in unit.iter_DIEs():
                    if die.tag == "DW_TAG_subprogram":
                        functions.update((start, die) for start, _ in code_ranges(die))
        return self._functions[unit.cu_offset]

    def _function_at(self, address: int) -> DIE | None:
        found = (
            self._functions_of(unit).get(address) for unit, ranges in self._units if covers(ranges, address)
        )
        return next(filter(None, found), None)

    def variables(self, function: int) -> list[Variable]:
        found: dict[Variable, None] = {}
        if die := self._function_at(function):
            with suppress(Exception):
                for variable in _Function(die, self._abi).variables(die, code_ranges(die)):
                    found[variable] = None
        return list(found)

    def declared(self, function: int) -> list[Declared]:
        found = []
        if die := self._function_at(function):
            with suppress(Exception):
                reader = _Function(die, self._abi)
                for child, scope, _ in _declarations(die, code_ranges(die)):
                    with suppress(Exception):
                        found.append(reader.declared(child, scope, self._types))
        return found

    @cached_property
    def parameter_types(self) -> dict[str, set[ValueType]]:
        """Those of every function, by their spelling."""
        found: dict[str, set[ValueType]] = {}
        for unit, _ in self._units:
            with suppress(Exception):
                for die in unit.iter_DIEs():
                    if die.tag == "DW_TAG_formal_parameter":
                        found.setdefault(spelling(type_of(die)), set()).add(self._types.of(type_of(die)))
        return found
