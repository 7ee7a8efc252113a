"""Where DWARF has the parameters of a function, in each of its inlined copies and clones."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprOp, DWARFExprParser
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DWARFInfo
from elftools.dwarf.locationlists import LocationExpr, LocationParser

from callframe.load.dwarf_types import constant_of, name_of, owner_of, size_of, type_of
from callframe.load.variables import Locations, Ranges, code_ranges, listed_ranges

_EVERYWHERE = (0, 1 << 64)
_INLINED = "DW_TAG_inlined_subroutine"


class Parameter(NamedTuple):
    size: int
    locations: Locations


class Copy(NamedTuple):
    name: str
    inlined: bool
    entry: int
    ranges: Ranges
    parameters: Mapping[int, Parameter]
    """By their positions in the source."""


def copies_of(info: DWARFInfo, names: Collection[str]) -> Iterator[Copy]:
    """Parsing is slow, so the raw bytes say first which units and entries can name the functions."""
    data, units = _bytes(info.debug_info_sec), list(info.iter_CUs())
    strings = _bytes(info.debug_str_sec)
    marks = {_word(at) for name in names for at in _places(strings, name.encode() + b"\0")}
    marks.update(name.encode() + b"\0" for name in names)
    origins: dict[int, DIE] = {}
    for unit in units:
        with suppress(Exception):
            if any(mark in _naming_bytes(info, unit, data) for mark in marks):
                functions = (e for e in unit.get_top_DIE().iter_children() if e.tag == "DW_TAG_subprogram")
                origins.update((each.offset, each) for each in functions if name_of(each) in names)
    for origin in origins.values():
        with suppress(Exception):
            yield from _copy(origin)
    for unit in units if origins else ():
        own = (offset - unit.cu_offset for offset, each in origins.items() if each.cu is unit)
        references = [_word(each) for each in (*origins, *own)]
        with suppress(Exception):
            for die in _referring(unit.get_top_DIE(), unit.cu_offset + unit.size, data, references):
                if die.offset not in origins and name_of(die) in names:
                    yield from _copy(die)


def _bytes(section: DebugSectionDescriptor | None) -> bytes:
    if section is None:
        return b""
    section.stream.seek(0)
    return section.stream.read()


def _word(offset: int) -> bytes:
    return offset.to_bytes(4, "little")


def _places(data: bytes, text: bytes) -> Iterator[int]:
    at = -1
    while (at := data.find(text, at + 1)) >= 0:
        yield at


def _naming_bytes(info: DWARFInfo, unit: CompileUnit, data: bytes) -> bytes:
    """Where a unit has its names or their offsets: in itself, and in its part of .debug_str_offsets."""
    own = data[unit.cu_offset : unit.cu_offset + unit.size]
    base = unit.get_top_DIE().attributes.get("DW_AT_str_offsets_base")
    if base is None:
        return own
    offsets = _bytes(info.debug_str_offsets_sec)
    length = int.from_bytes(offsets[base.value - 8 : base.value - 4], "little")
    return own + offsets[base.value : base.value + length]


def _referring(die: DIE, end: int, data: bytes, references: Collection[bytes]) -> Iterator[DIE]:
    if all(data.find(each, die.offset, end) < 0 for each in references):
        return
    if die.tag in (_INLINED, "DW_TAG_subprogram"):
        yield die
    for child, following in pairwise([*die.iter_children(), None]):
        assert child is not None
        yield from _referring(child, following.offset if following else end, data, references)


def _copy(die: DIE) -> Iterator[Copy]:
    ranges, origin = code_ranges(die), owner_of(die, "DW_AT_name")
    if not ranges or origin is None:
        return
    names = [name_of(each) for each in _parameters(origin)]
    placed = {
        names.index(name_of(each)): Parameter(
            size_of(type_of(each), die.cu["address_size"]), list(_locations(each))
        )
        for each in _parameters(die)
        if name_of(each) in names
    }
    stated = die.attributes.get("DW_AT_entry_pc")
    entry = stated.value if stated and stated.form.startswith("DW_FORM_addr") else ranges[0][0]
    yield Copy(name_of(die), die.tag == _INLINED, entry, ranges, placed)


def _parameters(function: DIE) -> Iterator[DIE]:
    return (each for each in function.iter_children() if each.tag == "DW_TAG_formal_parameter")


def _locations(die: DIE) -> Iterator[tuple[int, int, list[DWARFExprOp]]]:
    if (value := constant_of(die, "DW_AT_const_value")) is not None:
        pushed = DWARFExprOp(0, "DW_OP_constu", [value], 0)
        yield *_EVERYWHERE, [pushed, DWARFExprOp(0, "DW_OP_stack_value", [], 0)]
    attribute, version = die.attributes.get("DW_AT_location"), die.cu["version"]
    lists, parser = LocationParser(die.dwarfinfo.location_lists()), DWARFExprParser(die.cu.structs)
    if attribute is None or not lists.attribute_has_location(attribute, version):
        return
    found = lists.parse_from_attribute(attribute, version, die)
    spans = [(*_EVERYWHERE, found)] if isinstance(found, LocationExpr) else listed_ranges(found, die)
    for start, end, entry in spans:
        with suppress(KeyError):  # an operation that pyelftools does not know
            yield start, end, [_direct(each, die) for each in parser.parse_expr(entry.loc_expr)]


def _direct(operation: DWARFExprOp, die: DIE) -> DWARFExprOp:
    if operation.op_name != "DW_OP_addrx":
        return operation
    return operation._replace(op_name="DW_OP_addr", args=[die.dwarfinfo.get_addr(die.cu, operation.args[0])])
