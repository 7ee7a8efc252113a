"""DWARF's types, as far as they tell where pointers lie and which functions fit a call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

Kind = Literal["pointer", "function", "struct", "union", "array", "integer", "real", "void", "unknown"]
_MOST_NESTED = 24
_ENDLESS = 1 << 30


class Signature(NamedTuple):
    """All pointer types are alike in it, and so are integers of one size. None fits anything."""

    result: str | None
    parameters: tuple[str | None, ...] | None

    def fits(self, other: Signature) -> bool:
        pairs = [(self.result, other.result)]
        if self.parameters is not None and other.parameters is not None:
            if len(self.parameters) != len(other.parameters):
                return False
            pairs += zip(self.parameters, other.parameters, strict=True)
        return all(one == two or None in (one, two) for one, two in pairs)

    def __str__(self) -> str:
        listed = (
            "" if self.parameters is None else ", ".join(each or "?" for each in self.parameters) or "void"
        )
        return f"{self.result or '?'} ({listed})"


class Member(NamedTuple):
    offset: int
    name: str
    type: Type


class Field(NamedTuple):
    """A scalar within some type."""

    name: str
    """As `lfs_config.read`, after the innermost struct; empty if it is in none."""
    type: Type
    overlaid: bool = False
    """It is part of a union."""


class Array(NamedTuple):
    start: int
    size: int
    element: Type
    reach: int
    """Its size, or that of the largest struct that starts with it: a loop from there may copy all of that."""


@dataclass(eq=False)
class Type:
    """Without typedefs and qualifiers. There is one for each struct, however many units define it."""

    kind: Kind
    size: int = 0
    name: str = ""
    read_parts: Callable[[], Sequence[Member]] = tuple
    prototype: Signature | None = None
    _fields: dict[int, tuple[Field, ...]] = field(default_factory=dict)

    @cached_property
    def parts(self) -> Sequence[Member]:
        """Its members or parameters, its element or what it points at. Read late, as types form cycles."""
        return self.read_parts()

    @property
    def target(self) -> Type:
        return self.parts[0].type

    @property
    def element(self) -> Type:
        """Itself, unless it is an array."""
        return self.target.element if self.kind == "array" else self

    @property
    def is_record(self) -> bool:
        return self.kind in ("struct", "union")

    @cached_property
    def spelling(self) -> tuple[object, ...]:
        """Of a pointer to a function: its signature, and the structs that its parameters point at."""
        parameters = (each.type for each in self.target.parts)
        return self.signature, *(each.target.name for each in parameters if each.kind == "pointer")

    @cached_property
    def signature(self) -> Signature | None:
        """Of a pointer to a function."""
        return self.target.prototype if self.kind == "pointer" else None

    def around(
        self, offset: int, name: str = "", overlaid: bool = False, depth: int = 0
    ) -> Iterator[tuple[int, Type, Field]]:
        """Every part that covers an offset, outermost first, with the offset into that part."""
        yield offset, self, Field(name, self, overlaid)
        if depth > _MOST_NESTED:
            return
        if self.kind == "array":
            if self.target.size:
                yield from self.target.around(offset % self.target.size, name, overlaid, depth + 1)
        elif self.is_record:
            for start, label, part in self.parts:
                if start <= offset and (
                    offset < start + part.size or (part.kind == "array" and not part.size)
                ):
                    inner = f"{self.name}.{label}".strip(".") if label else ""
                    yield from part.around(offset - start, inner, overlaid or self.kind == "union", depth + 1)

    def fields_at(self, offset: int) -> tuple[Field, ...]:
        """The scalars that start there. A union has several."""
        if offset not in self._fields:
            parts = self.around(offset) if offset >= 0 else ()
            self._fields[offset] = tuple(
                each for rest, part, each in parts if not rest and not part.is_record and part.kind != "array"
            )
        return self._fields[offset]

    def holds(self, offset: int, other: Type) -> bool:
        return offset >= 0 and any(not rest and part is other for rest, part, _ in self.around(offset))

    def arrays_at(self, offset: int) -> list[Array]:
        """The innermost first. Within an array of structs, as they lie in the element at hand."""
        found, records = [], dict[int, int]()
        for rest, part, _ in self.around(offset) if offset >= 0 else ():
            if part.kind == "struct" and part.pointer_offsets:
                records.setdefault(rest, part.size)
            elif part.kind == "array" and part.target.size:
                size = part.size or _ENDLESS
                found.append(Array(offset - rest, size, part.target, max(size, records.get(rest, 0))))
        return found[::-1]

    def has_array(self, stride: int, depth: int = 0) -> bool:
        """One that an index with this stride could walk, row by row or element by element."""
        if (
            self.kind == "array"
            and self.target.size
            and not stride % self.target.size
            and stride < (self.size or _ENDLESS)
        ):
            return True
        is_nested = depth < _MOST_NESTED and (self.is_record or self.kind == "array")
        return is_nested and any(each.type.has_array(stride, depth + 1) for each in self.parts)

    def is_like(self, other: Type) -> bool:
        if self.kind != "pointer" or other.kind != "pointer":
            return self is other or (self.kind == other.kind == "array" and self.target.is_like(other.target))
        return self.signature == other.signature and (
            self.target is other.target or not self.target.is_record
        )

    @cached_property
    def callbacks(self) -> Sequence[tuple[int, Field]]:
        """Its pointers to functions, with their offsets. Of an array, those of the first element."""
        return [
            (at, each) for at in self.pointer_offsets for each in self.fields_at(at) if each.type.signature
        ]

    @cached_property
    def pointer_offsets(self) -> Sequence[int]:
        return list(dict.fromkeys(self._pointer_offsets(0)))

    def _pointer_offsets(self, depth: int) -> Iterator[int]:
        if self.kind == "pointer":
            yield 0
        elif depth <= _MOST_NESTED and (self.is_record or self.kind == "array"):
            for start, _, part in self.parts:
                yield from (start + each for each in part._pointer_offsets(depth + 1))

    @property
    def class_name(self) -> str | None:
        """What a signature calls it."""
        if self.kind in ("integer", "real"):
            return f"{'int' if self.kind == 'integer' else 'float'}{8 * self.size}"
        if self.is_record:
            return f"struct of {self.size}"
        return self.kind if self.kind in ("pointer", "void") else None


VOID, UNKNOWN = Type("void"), Type("unknown")
