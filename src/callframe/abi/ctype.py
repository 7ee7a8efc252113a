"""C types and prototypes, reduced to what a calling convention looks at."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

Kind = Literal[
    "signed", "unsigned", "pointer", "float", "x87", "complex", "vector", "array", "struct", "union",
    "scalable", "predicate",  # `length` registers whose size only the CPU knows. `size` is the least.
]  # fmt: skip
MOST_DEPTH = 64
MOST_MEMBERS = 5000
"""Limits on a type that is passed by value, with nested structs written out and arrays counted once."""


class UnplaceableError(Exception):
    """A prototype uses a type or a convention for which there is no rule."""


class UnknownConventionError(UnplaceableError):
    """Not even the registers that the function preserves are known."""

    def __init__(self, attribute: str) -> None:
        super().__init__(f"callframe has no rule for the attribute {attribute}")
        self.attribute = attribute


class Field(NamedTuple):
    type: CType
    bit_offset: int
    bit_width: int | None = None
    """None unless it is a bit-field."""
    named: bool = True

    @property
    def offset(self) -> int:
        return self.bit_offset // 8


class CType(NamedTuple):
    """A type as one target lays it out. `float` is every IEEE format; `x87` is the 80-bit one."""

    kind: Kind
    size: int
    alignment: int
    spelling: str
    element: CType | None = None
    """Of an array, a vector or a complex type."""
    length: int | None = None
    """How many elements; None for a flexible array member."""
    fields: tuple[Field, ...] = ()
    explicitly_aligned: bool = False
    """A struct or union with an alignment attribute, on itself or on a member."""
    declared_packed: bool = False
    long_double: bool = False
    """Whatever its format: on Windows, that depends on the compiler."""
    pointee: CType | None = None
    """What a parameter or a result points to, where that is a complete type of object."""
    layout: Literal["ms_struct", "gcc_struct"] | None = None
    """The attribute by which a record chooses how its bit-fields are laid out."""
    member_alignment: int | None = None
    """The greatest alignment that a record's members have in it, where attributes make that hard to tell."""
    may_be_narrower: bool = False
    """An enum that the compiler may make only as wide as its values need."""

    @property
    def natural_alignment(self) -> int:
        """Without any alignment that is given to a record as a whole."""
        if not (self.is_record and self.explicitly_aligned):
            return self.alignment
        declared = max((field.type.alignment for field in self.fields), default=1)
        return self.member_alignment or min(self.alignment, declared)

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")

    @property
    def is_real(self) -> bool:
        return self.kind in ("float", "x87")

    @property
    def is_record(self) -> bool:
        return self.kind in ("struct", "union")

    @property
    def has_bit_fields(self) -> bool:
        return any(field.bit_width is not None for field in self.fields)

    @property
    def is_packed(self) -> bool:
        """By its attribute, or since it is less aligned than a member or a member lies off its alignment."""
        return self.declared_packed or any(
            field.type.alignment > self.alignment
            or (field.bit_width is None and field.offset % field.type.alignment)
            for field in self.fields
        )

    @property
    def is_flexible(self) -> bool:
        """It is a flexible array member, or a record with one somewhere inside."""
        if self.kind == "array":
            return self.length is None
        return any(field.type.is_flexible for field in self.fields)

    @property
    def is_empty(self) -> bool:
        """It holds no value: at most unnamed bit-fields, empty records and zero-length arrays."""
        if self.kind == "array" and self.element:
            return self.length == 0 or (self.length is not None and self.element.is_empty)
        return self.is_record and all(
            field.type.is_empty or (field.bit_width is not None and not field.named) for field in self.fields
        )

    def parts(self) -> Iterator[CType]:
        """This type and each distinct one inside it, at any depth."""
        seen, waiting = set(), [self]
        while waiting:
            part = waiting.pop()
            if id(part) not in seen:
                seen.add(id(part))
                yield part
                waiting += [part.element] if part.element else [field.type for field in part.fields]


class Parameter(NamedTuple):
    name: str | None
    type: CType
    variadic: bool = False
    """It stands for the `...` in one call, and is already promoted."""


class Prototype(NamedTuple):
    name: str
    symbol: str
    parameters: tuple[Parameter, ...]
    result: CType | None
    variadic: bool = False
    convention: str = "cdecl"
    """On 32-bit x86: cdecl, stdcall, fastcall or thiscall."""
    regparm: int = 0
    no_return: bool = False
    attributes: tuple[str, ...] = ()
    """The others that change its convention. `variants.variant` gives the `Abi` that classifies it."""

    def parts(self) -> Iterator[CType]:
        """The type of each parameter and of the result, and all that they hold by value."""
        for ctype in (*(parameter.type for parameter in self.parameters), self.result):
            if ctype:
                yield from ctype.parts()
