"""The spelling and size of a DWARF type."""

from __future__ import annotations

from math import prod
from typing import Any

from elftools.dwarf.die import DIE

from callframe.abi.ctype import UnplaceableError

_QUALIFIERS = {
    "DW_TAG_const_type": "const",
    "DW_TAG_volatile_type": "volatile",
    "DW_TAG_restrict_type": "restrict",
    "DW_TAG_atomic_type": "_Atomic",
}
_POINTERS = {
    "DW_TAG_pointer_type": "*",
    "DW_TAG_reference_type": "&",
    "DW_TAG_rvalue_reference_type": "&&",
    "DW_TAG_ptr_to_member_type": "::*",
}
_KEYWORDS = {
    "DW_TAG_structure_type": "struct",
    "DW_TAG_union_type": "union",
    "DW_TAG_enumeration_type": "enum",
    "DW_TAG_class_type": "class",
}
_CONSTANT_FORMS = ("DW_FORM_data", "DW_FORM_udata", "DW_FORM_sdata", "DW_FORM_implicit_const")
_LONGEST_SPELLING = 200


def owner_of(die: DIE, attribute: str) -> DIE | None:
    """The entry that has the attribute: an inlined copy or a definition leaves it to its origin."""
    if attribute in die.attributes:
        return die
    for link in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if link in die.attributes:
            return owner_of(die.get_DIE_from_attribute(link), attribute)
    return None


def name_of(die: DIE) -> str:
    owner = owner_of(die, "DW_AT_name")
    name: Any = owner.attributes["DW_AT_name"].value if owner else None
    return name.decode("utf-8", "replace") if isinstance(name, bytes) else ""


def type_of(die: DIE) -> DIE | None:
    owner = owner_of(die, "DW_AT_type")
    return owner.get_DIE_from_attribute("DW_AT_type") if owner else None


def constant_of(die: DIE, attribute: str) -> int | None:
    found = die.attributes.get(attribute)
    return int(found.value) if found and found.form.startswith(_CONSTANT_FORMS) else None


def lengths_of(array: DIE) -> list[int | None]:
    """None for a length that is known only at run time."""
    lengths = []
    for child in array.iter_children():
        count, last = constant_of(child, "DW_AT_count"), constant_of(child, "DW_AT_upper_bound")
        lengths.append(count if last is None else last + 1)
    return lengths


def bit_offset_of(member: DIE, size: int) -> int:
    stated = constant_of(member, "DW_AT_data_bit_offset")
    if stated is not None:
        return stated
    offset = constant_of(member, "DW_AT_data_member_location")
    if offset is None and "DW_AT_data_member_location" in member.attributes:
        raise UnplaceableError
    from_top = constant_of(member, "DW_AT_bit_offset")
    if from_top is None:
        return 8 * (offset or 0)
    unit = constant_of(member, "DW_AT_byte_size") or size
    return 8 * ((offset or 0) + unit) - from_top - (constant_of(member, "DW_AT_bit_size") or 0)


def size_of(die: DIE | None, word: int) -> int:
    """Zero if it is not known."""
    if die is None:
        return 0
    size = constant_of(die, "DW_AT_byte_size")
    if size is not None:
        return size
    if die.tag in _POINTERS:
        return word
    if "DW_AT_signature" in die.attributes:
        return size_of(die.get_DIE_from_attribute("DW_AT_signature"), word)
    count = prod(length or 0 for length in lengths_of(die)) if die.tag == "DW_TAG_array_type" else 1
    return count * size_of(type_of(die), word)


def spelling(die: DIE | None, declarator: str = "", nested: bool = False) -> str:
    """As C writes the type, around `declarator`. Parameters of parameters are left out."""
    if die is None:
        return f"void {declarator}".rstrip()
    if die.tag in _POINTERS:
        return spelling(type_of(die), _POINTERS[die.tag] + declarator, nested)
    if die.tag in _QUALIFIERS:
        inner, qualifier = type_of(die), _QUALIFIERS[die.tag]
        if inner and inner.tag in _POINTERS:
            return spelling(inner, f"{qualifier} {declarator}".rstrip(), nested)
        text = spelling(inner, declarator, nested)
        return text if text.startswith(f"{qualifier} ") else f"{qualifier} {text}"
    if die.tag in ("DW_TAG_array_type", "DW_TAG_subroutine_type"):
        if declarator.startswith(("*", "&", "::")):
            declarator = f"({declarator})"
        return spelling(type_of(die), declarator + _suffix(die, nested), nested)
    name = name_of(die)
    if die.tag in _KEYWORDS:
        name = f"{_KEYWORDS[die.tag]} {name or '{...}'}"
    text = name + declarator if declarator.startswith("[") else f"{name} {declarator}".rstrip()
    return text if len(text) <= _LONGEST_SPELLING else text[:_LONGEST_SPELLING] + "..."


def _suffix(die: DIE, nested: bool) -> str:
    if die.tag == "DW_TAG_array_type":
        return "".join(f"[{'' if length is None else length}]" for length in lengths_of(die))
    if nested:
        return "(...)"
    parameters = [
        spelling(type_of(child), nested=True) if child.tag == "DW_TAG_formal_parameter" else "..."
        for child in die.iter_children()
    ]
    return f"({', '.join(parameters) or 'void'})"
