"""Arm's homogeneous aggregates: one to four reals, or short vectors, of one type and with no padding."""

from __future__ import annotations

from typing import NamedTuple

from callframe.abi.ctype import CType

SHORT_VECTOR_SIZES = (8, 16)
_MOST_MEMBERS = 4


class Members(NamedTuple):
    """Vectors of one size count as one type, whatever their elements."""

    number: int
    size: int = 0
    are_vectors: bool = False

    @property
    def words(self) -> str:
        kind = "vector" if self.are_vectors else "real"
        return f"an {'HVA' if self.are_vectors else 'HFA'} of {self.number} {kind}{'s' * (self.number > 1)}"


def _flatten(ctype: CType) -> Members | None:
    if ctype.kind == "float" or (ctype.kind == "vector" and ctype.size in SHORT_VECTOR_SIZES):
        return Members(1, ctype.size, ctype.kind == "vector")
    if ctype.kind in ("array", "complex") and ctype.element and ctype.length:
        inner = _flatten(ctype.element)
        return inner and inner._replace(number=inner.number * ctype.length)
    if not ctype.is_record:
        return None
    found = Members(0)
    for field in ctype.fields:
        inner = Members(0) if field.bit_width == 0 else _flatten(field.type)
        if inner is None or (inner.number and found.number and inner[1:] != found[1:]):
            return None
        if inner.number:
            number = (
                found.number + inner.number if ctype.kind == "struct" else max(found.number, inner.number)
            )
            found = inner._replace(number=number)
    return found if found.number * found.size == ctype.size else None


def float_members(ctype: CType) -> Members | None:
    """What goes in floating-point registers, one each; None for a value that follows the integer rule."""
    members = _flatten(ctype)
    return members if members and 1 <= members.number <= _MOST_MEMBERS else None


def reason_for(ctype: CType, members: Members) -> str:
    return {"float": "floating point", "vector": "a short vector"}.get(ctype.kind, members.words)
