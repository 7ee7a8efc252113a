"""libclang's types as ours."""

from __future__ import annotations

import re

from callframe.abi import Abi
from callframe.abi.ctype import MOST_DEPTH, MOST_MEMBERS, CType, Field, Kind, UnplaceableError
from callframe.prototype import libclang
from callframe.prototype.libclang import Cursor, Type

# Values of CXTypeKind and CXCursorKind.
VOID, FUNCTION_WITHOUT_PROTOTYPE = 2, 110
_LONG_DOUBLE, _RECORD, _ENUM, _FLEXIBLE_ARRAY, _ATOMIC = 23, 105, 106, 114, 177
_UNION_DECLARATION, _PACKED_ATTRIBUTE, _ALIGNED_ATTRIBUTE = 3, 408, 441
GCC_STRUCT_STAND_IN, _WARN_UNUSED_ATTRIBUTE = "warn_unused", 439
"""libclang drops gcc_struct, and keeps this attribute of C++ classes, which means nothing in C."""
_SCALARS: dict[int, Kind] = {
    **dict.fromkeys(range(3, 13), "unsigned"),
    **dict.fromkeys(range(13, 21), "signed"),
    **dict.fromkeys((21, 22, _LONG_DOUBLE, 30, 32), "float"),
    101: "pointer",
}
_SEQUENCES: dict[int, Kind] = {100: "complex", 112: "array", 113: "vector", 114: "array"}
_FUNCTIONS = (FUNCTION_WITHOUT_PROTOTYPE, 111)
_DECAYING = (*_FUNCTIONS, 112, _FLEXIBLE_ARRAY, 115)
_QUALIFIERS = re.compile(r"\b(?:const|volatile) ")
_SCALABLE = re.compile(r"(?i)__(?:clang_)?sv(?:(?P<predicate>bool|count)|[a-z]+\d+)(?:x(?P<count>\d))?_t")
_STATED_ALIGNMENT = re.compile(r"(?:aligned|[aA]lignas|align)\((\d+)\)")
_UNNAMED = re.compile(r"(?:\w+::)*\((?:unnamed|anonymous)[^()]* at .*?:\d+:\d+\)")


def spelled(ctype: Type) -> str:
    return _UNNAMED.sub("{...}", ctype.spelling)


class ClangTypes:
    """Converts the types of one translation unit, each struct once."""

    def __init__(self, abi: Abi, *, x87: bool, open_enums: bool, pointees: bool) -> None:
        """With `open_enums`, the compiler may make enums narrower than libclang does."""
        self._open_enums = open_enums
        self._halves = abi.half_types
        self._word = abi.word
        self._x87 = x87
        self._pointees = pointees
        self._records: dict[Cursor, tuple[CType, int]] = {}

    def parameter(self, written: Type) -> CType:
        """The type in which an argument travels: arrays and functions are pointers."""
        canonical = written.get_canonical()
        if libclang.kind(canonical) in _DECAYING:
            is_array = libclang.kind(canonical) not in _FUNCTIONS
            pointee = self._pointee(canonical.get_array_element_type()) if is_array else None
            return CType("pointer", self._word, self._word, spelled(written), pointee=pointee)
        ctype = self.value(written)
        if ctype.kind == "union" and ctype.fields and _is_transparent(canonical.get_declaration()):
            return ctype.fields[0].type._replace(spelling=ctype.spelling)
        return ctype

    def value(self, written: Type) -> CType:
        ctype = self._convert(written, 0)[0]._replace(spelling=spelled(written))
        if ctype.kind == "pointer" and self._pointees:
            return ctype._replace(pointee=self._pointee(written.get_canonical().get_pointee()))
        return ctype

    def _pointee(self, target: Type) -> CType | None:
        try:
            return self._convert(target, 0)[0] if self._pointees and libclang.kind(target) else None
        except UnplaceableError:
            return None

    def _convert(self, written: Type, depth: int) -> tuple[CType, int]:
        """The type, and how many members it has when all are written out."""
        ctype = written.get_canonical()
        kind, spelling = libclang.kind(ctype), spelled(ctype)
        if depth > MOST_DEPTH:
            raise UnplaceableError(f"types are nested more than {MOST_DEPTH} deep, which is the limit")
        if kind in _SEQUENCES:
            element, members = self._convert(libclang.element_type(ctype), depth + 1)
            if kind == _FLEXIBLE_ARRAY:
                return CType("array", 0, element.alignment, spelling, element), members
            length = 2 if _SEQUENCES[kind] == "complex" else ctype.element_count
            size, alignment = ctype.get_size(), ctype.get_align()
            return CType(_SEQUENCES[kind], size, alignment, spelling, element, length), members
        size = ctype.get_size()
        if size < 0:
            raise UnplaceableError(f"'{spelling}' is incomplete: give its definition too")
        if kind == _RECORD:
            declaration = ctype.get_declaration()
            if declaration not in self._records:
                self._records[declaration] = self._record(ctype, declaration, depth)
            return self._records[declaration]
        if kind == _ENUM:
            integer = self._convert(ctype.get_declaration().enum_type, depth)[0]
            return integer._replace(may_be_narrower=self._open_enums), 1
        if kind == _ATOMIC:
            value = self._convert(libclang.value_type(ctype), depth)[0]
            if value.is_integer or value.kind == "pointer":
                return value, 1
        if (bare := _QUALIFIERS.sub("", spelling)) in self._halves:
            return CType("float", size, size, spelling), 1
        if scalable := _SCALABLE.fullmatch(bare):
            count = int(scalable["count"] or 1)
            if scalable["predicate"]:
                return CType("predicate", 2 * count, 2, spelling, length=count), 1
            return CType("scalable", 16 * count, 16, spelling, length=count), 1
        if kind not in _SCALARS:
            raise UnplaceableError(f"callframe has no rule for the type '{spelling}'")
        long_double = kind == _LONG_DOUBLE
        ours: Kind = "x87" if long_double and self._x87 and size > 8 else _SCALARS[kind]
        return CType(ours, size, ctype.get_align(), spelling, long_double=long_double), 1

    def _record(self, ctype: Type, declaration: Cursor, depth: int) -> tuple[CType, int]:
        cursors = list(ctype.get_fields())
        converted = [self._convert(cursor.type, depth + 1) for cursor in cursors]
        members = 1 + sum(count for _, count in converted)
        if members > MOST_MEMBERS:
            raise UnplaceableError(f"'{spelled(ctype)}' has more than the limit of {MOST_MEMBERS:,} members")
        fields = []
        for cursor, (member, _) in zip(cursors, converted, strict=True):
            offset = cursor.get_field_offsetof()
            if offset < 0:
                raise UnplaceableError(f"'{spelled(ctype)}' has a member that cannot be laid out")
            width = cursor.get_bitfield_width() if cursor.is_bitfield() else None
            fields.append(Field(member, offset, width, width is None or cursor.spelling.isidentifier()))
        attributes = _attributes([declaration, *cursors])
        record = CType(
            "union" if libclang.kind(declaration) == _UNION_DECLARATION else "struct",
            ctype.get_size(),
            ctype.get_align(),
            spelled(ctype),
            fields=tuple(fields),
            declared_packed=_PACKED_ATTRIBUTE in attributes,
            explicitly_aligned=_ALIGNED_ATTRIBUTE in attributes
            or any(part.explicitly_aligned for field in fields for part in field.type.parts()),
        )
        if record.explicitly_aligned:
            record = record._replace(member_alignment=_member_alignment(declaration, cursors, record))
        if _WARN_UNUSED_ATTRIBUTE in attributes:
            record = record._replace(layout="gcc_struct")
        elif attributes and "ms_struct" in libclang.printed(declaration).partition("{")[0]:
            record = record._replace(layout="ms_struct")
        return record, members


def _attributes(declarations: list[Cursor]) -> set[int]:
    marked = filter(libclang.has_attributes, declarations)
    return {libclang.kind(child) for declaration in marked for child in declaration.get_children()}


def _member_alignment(declaration: Cursor, members: list[Cursor], record: CType) -> int:
    """What the record's alignment would be without an attribute of its own."""
    own = _attributes([declaration])
    if _ALIGNED_ATTRIBUTE not in own:
        return record.alignment
    alignments = [1]
    for member, field in zip(members, record.fields, strict=True):
        attributes = _attributes([member])
        if _PACKED_ATTRIBUTE not in own | attributes or field.bit_width == 0:
            alignments.append(max(member.type.get_align(), field.type.alignment))
        if _ALIGNED_ATTRIBUTE in attributes:
            alignments += map(int, _STATED_ALIGNMENT.findall(libclang.printed(member)) or [record.alignment])
    return min(max(alignments), record.alignment)


def _is_transparent(union: Cursor) -> bool:
    return libclang.has_attributes(union) and "transparent_union" in libclang.printed(union)
