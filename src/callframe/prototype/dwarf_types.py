"""DWARF's types as ours. It leaves out packing and unnamed bit-fields, so an odd layout is refused."""

from __future__ import annotations

from elftools.dwarf.die import DIE

from callframe.abi import Abi
from callframe.abi.ctype import MOST_DEPTH, MOST_MEMBERS, CType, Field, Kind, UnplaceableError
from callframe.load.dwarf_types import bit_offset_of, constant_of, lengths_of, name_of, spelling, type_of

_SAME_AS_INNER = tuple(f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type"))
_POINTERS = ("DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")
_RECORDS: dict[str, Kind] = {
    "DW_TAG_structure_type": "struct",
    "DW_TAG_class_type": "struct",
    "DW_TAG_union_type": "union",
}
# Values of DW_ATE_* and DW_CC_*.
_ENCODINGS: dict[int | None, Kind] = {
    **dict.fromkeys((2, 7, 8, 16), "unsigned"),
    **dict.fromkeys((5, 6), "signed"),
    3: "complex",
    4: "float",
}
_PASS_BY_VALUE = 5
_WITHOUT_RULES = ("_BitInt", "bf16")


def _bare(die: DIE | None) -> DIE | None:
    for _ in range(MOST_DEPTH):
        if die is None or die.tag not in _SAME_AS_INNER:
            break
        die = type_of(die)
    return die


def _copies_trivially(record: DIE) -> bool:
    """C++ passes other classes by pointer. Clang says which; for GCC, any special member may do it."""
    stated = constant_of(record, "DW_AT_calling_convention")
    special = (name_of(record).partition("<")[0], "operator=")
    for child in record.iter_children():
        if child.tag == "DW_TAG_inheritance" or (
            child.tag == "DW_TAG_member" and "DW_AT_artificial" in child.attributes
        ):
            return False
        if child.tag == "DW_TAG_subprogram" and stated is None:
            name = name_of(child)
            if name in special or name.startswith(("~", "<")):
                return False
    return stated in (None, _PASS_BY_VALUE)


def _require_natural_padding(record: CType, alignments: list[int]) -> None:
    """A gap that alignment does not explain may hide an unnamed bit-field, which affects how it is passed."""
    end = 0
    for field, alignment in zip(record.fields, alignments, strict=True):
        if not 0 <= field.bit_offset < end + 8 * alignment:
            raise UnplaceableError
        end = max(
            end, field.bit_offset + (8 * field.type.size if field.bit_width is None else field.bit_width)
        )
    if not end <= 8 * record.size < end + 8 * record.alignment:
        raise UnplaceableError


class DwarfTypes:
    """Converts the types of one program, each struct once."""

    def __init__(self, abi: Abi, *, pointees: bool) -> None:
        self._abi = abi
        self._pointees = pointees
        self._values: dict[int, CType | None] = {}
        self._members_left = 0

    def value(self, die: DIE | None) -> CType | None:
        """None for void."""
        if die is None:
            return None
        if die.offset not in self._values:
            self._values[die.offset] = self._value(die)
        return self._values[die.offset]

    def _value(self, die: DIE) -> CType | None:
        bare = _bare(die)
        if bare is None:
            return None
        self._members_left = MOST_MEMBERS
        ctype = self._convert(bare, 0)._replace(spelling=spelling(die))
        if not (self._pointees and ctype.kind == "pointer"):
            return ctype
        try:
            target = type_of(bare)
            return ctype._replace(pointee=self._convert(target, 0)._replace(spelling=spelling(target)))
        except UnplaceableError:
            return ctype

    def _convert(self, written: DIE | None, depth: int) -> CType:
        die = _bare(written)
        self._members_left -= 1
        if die is None or depth > MOST_DEPTH or self._members_left < 0:
            raise UnplaceableError
        if die.tag in _POINTERS:
            return CType("pointer", self._abi.word, self._abi.word, "void *")
        if die.tag == "DW_TAG_array_type":
            return self._array(die, depth)
        size = constant_of(die, "DW_AT_byte_size")
        if size is None:
            raise UnplaceableError
        if die.tag in _RECORDS:
            return self._record(die, size, depth)
        if die.tag == "DW_TAG_enumeration_type" and type_of(die):
            return self._convert(type_of(die), depth + 1)
        kind, name = _ENCODINGS.get(constant_of(die, "DW_AT_encoding")), name_of(die)
        if kind is None or size == 0 or any(word in name for word in _WITHOUT_RULES):
            raise UnplaceableError
        if kind == "complex":
            half = self._scalar("float", size // 2, name)
            return CType("complex", size, half.alignment, name, half, 2)
        return self._scalar(kind, size, name)

    def _scalar(self, kind: Kind, size: int, name: str) -> CType:
        abi = self._abi
        if kind == "float" and size > 8 and abi.long_double != "binary128" and "128" not in name:
            kind = "x87"
        return CType(kind, size, {8: abi.wide_scalar_alignment, 12: 4}.get(size, size), name)

    def _array(self, die: DIE, depth: int) -> CType:
        ctype = self._convert(type_of(die), depth + 1)
        is_vector = "DW_AT_GNU_vector" in die.attributes
        for length in reversed(lengths_of(die)):
            size = ctype.size * (length or 0)
            if is_vector and size.bit_count() != 1:
                raise UnplaceableError
            alignment = min(size, self._abi.vector_alignment or size) if is_vector else ctype.alignment
            ctype = CType("vector" if is_vector else "array", size, alignment, ctype.spelling, ctype, length)
        return ctype

    def _record(self, die: DIE, size: int, depth: int) -> CType:
        if not _copies_trivially(die):
            raise UnplaceableError
        fields, alignments = [], []
        stated = [constant_of(die, "DW_AT_alignment")]
        for child in die.iter_children():
            if child.tag == "DW_TAG_member" and "DW_AT_declaration" not in child.attributes:
                member = self._convert(type_of(child), depth + 1)
                fields.append(
                    Field(member, bit_offset_of(child, member.size), constant_of(child, "DW_AT_bit_size"))
                )
                stated.append(constant_of(child, "DW_AT_alignment"))
                alignments.append(stated[-1] or member.alignment)
        record = CType(
            _RECORDS[str(die.tag)],
            size,
            max([stated[0] or 1, *alignments]),
            spelling(die),
            fields=tuple(fields),
            explicitly_aligned=any(stated) or any(field.type.explicitly_aligned for field in fields),
        )
        if record.is_packed or size % record.alignment:
            record = record._replace(alignment=stated[0] or 1)
            alignments_kept = [each or 1 for each in stated[1:]]
        else:
            alignments_kept = alignments
        _require_natural_padding(record, alignments)
        return record._replace(member_alignment=min(max([1, *alignments_kept]), record.alignment))
