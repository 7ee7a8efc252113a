"""DWARF's types, with all that is needed to print a value as its source would spell it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from elftools.dwarf.die import DIE

from callframe.abi import Abi
from callframe.load.dwarf_types import bit_offset_of, constant_of, lengths_of, name_of, size_of, type_of

Kind = Literal["signed", "unsigned", "bool", "float", "x87", "pointer", "array", "record", "unknown"]

_ALIASES = tuple(
    f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")
)
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_union_type", "DW_TAG_class_type")
# Values of DW_ATE_*.
_COMPLEX = 3
_ENCODINGS: dict[int | None, Kind] = {
    2: "bool",
    4: "float",
    **dict.fromkeys((5, 6), "signed"),
    **dict.fromkeys((7, 8, 16), "unsigned"),
}


class Member(NamedTuple):
    name: str
    type: ValueType
    bit_offset: int
    bit_width: int | None = None


class ValueType(NamedTuple):
    kind: Kind
    size: int
    element: ValueType | None = None
    """Of an array."""
    members: tuple[Member, ...] = ()
    enumerators: tuple[tuple[int, str], ...] = ()
    textual: bool = False
    """It is a plain `char`, or points to one."""

    def array(self, length: int) -> ValueType:
        return ValueType("array", self.size * length, self)


def unqualified(die: DIE | None) -> DIE | None:
    """What lies behind typedefs and qualifiers. Corrupt DWARF that loops ends in a RecursionError."""
    return unqualified(type_of(die)) if die is not None and die.tag in _ALIASES else die


class ValueTypes:
    """Converts the types of one program, each once."""

    def __init__(self, abi: Abi) -> None:
        self._abi = abi
        self._known: dict[int, ValueType] = {}

    def of(self, written: DIE | None) -> ValueType:
        die = unqualified(written)
        if die is None:
            return ValueType("unknown", 0)
        if die.offset not in self._known:
            self._known[die.offset] = self._convert(die, size_of(die, self._abi.word))
        return self._known[die.offset]

    def _convert(self, die: DIE, size: int) -> ValueType:
        if die.tag in _POINTERS:
            target = unqualified(type_of(die))
            return ValueType("pointer", size, textual=target is not None and name_of(target) == "char")
        if die.tag == "DW_TAG_array_type":
            found = self.of(type_of(die))
            for length in reversed(lengths_of(die)):
                found = found.array(length or 0)
            return found
        if die.tag in _RECORDS:
            parts = (
                each for each in die.iter_children() if each.tag in ("DW_TAG_member", "DW_TAG_inheritance")
            )
            stored = (each for each in parts if "DW_AT_declaration" not in each.attributes)
            return ValueType("record", size, members=tuple(map(self._member, stored)))
        if die.tag == "DW_TAG_enumeration_type":
            values = ((constant_of(each, "DW_AT_const_value"), name_of(each)) for each in die.iter_children())
            names = tuple((value, name) for value, name in values if value is not None)
            return ValueType(
                self.of(type_of(die)).kind if type_of(die) else "signed", size, enumerators=names
            )
        encoding, name = constant_of(die, "DW_AT_encoding"), name_of(die)
        if encoding == _COMPLEX:
            half = self._scalar("float", size // 2, name)
            return ValueType("record", size, members=(Member("re", half, 0), Member("im", half, 4 * size)))
        return self._scalar(_ENCODINGS.get(encoding, "unknown"), size, name)

    def _scalar(self, kind: Kind, size: int, name: str) -> ValueType:
        if kind == "float" and size > 8 and self._abi.long_double != "binary128" and "128" not in name:
            return ValueType("x87", size)
        # The width of the one and the format of the other do not follow from the size.
        if "_BitInt" in name or "bf16" in name or (kind == "float" and size not in (2, 4, 8, 16)):
            return ValueType("unknown", size)
        return ValueType(kind, size, textual=name == "char")

    def _member(self, die: DIE) -> Member:
        inner = self.of(type_of(die))
        return Member(name_of(die), inner, bit_offset_of(die, inner.size), constant_of(die, "DW_AT_bit_size"))
