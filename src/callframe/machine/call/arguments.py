"""Turns the literals of `--call` into the bytes of C values, with what they point to on the heap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from callframe.abi.ctype import CType, Parameter, Prototype
from callframe.errors import CallframeError
from callframe.machine.guest.literals import Literal
from callframe.machine.guest.passing import to_bytes
from callframe.machine.guest.scalars import scalar
from callframe.machine.guest.state import Guest
from callframe.wording import counted

_SPARE = 256
"""Room after a string, so that it can serve as a destination."""


class Buffer(NamedTuple):
    """A string or an array that was passed by address."""

    address: int
    type: CType
    is_string: bool


class Arguments:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._abi = guest.abi
        self.last_buffer: Buffer | None = None

    def prototype(self, name: str, declared: Prototype | None, literals: Sequence[Literal]) -> Prototype:
        """The declared one, with the unnamed arguments of this call; or else one that fits the literals."""
        if declared is None:
            return Prototype(
                name, name, tuple(Parameter(None, self._natural(each)) for each in literals), None
            )
        named = len(declared.parameters)
        if len(literals) < named or (len(literals) > named and not declared.variadic):
            types = ", ".join(parameter.type.spelling for parameter in declared.parameters)
            needs = f"{'at least ' * declared.variadic}{counted(named, 'argument')}"
            raise CallframeError(f"--call: {declared.name}({types}) takes {needs}, not {len(literals)}")
        unnamed = (Parameter(None, self._promoted(each), variadic=True) for each in literals[named:])
        return declared._replace(parameters=(*declared.parameters, *unnamed))

    def _promoted(self, literal: Literal) -> CType:
        ctype = self._natural(literal)
        return scalar("d", self._abi) if ctype.is_real and ctype.size < 8 else ctype

    def _natural(self, literal: Literal) -> CType:
        """The type of a literal by itself. An integer fills its register, so it suits int and long alike."""
        abi = self._abi
        if literal.kind == "real":
            single = any(name in self._guest.cpu.floats and width == 4 for name, width in abi.preserved)
            return scalar({"f": "f", "l": "g", "": "f" if single else "d"}[literal.suffix], abi)
        if literal.kind in ("integer", "character"):
            fits = -(1 << 8 * abi.word - 1) <= literal.number < 1 << 8 * abi.word
            return scalar("w" if fits and "ll" not in literal.suffix else "q", abi)
        return scalar("s" if literal.kind == "string" else "p", abi)

    def _element(self, items: Sequence[Literal]) -> CType:
        """Of an array whose type is not declared: as C would type the widest of its members."""
        kinds = {item.kind for item in items}
        if "real" in kinds:
            return self._natural(next(item for item in items if item.kind == "real"))
        if kinds - {"integer", "character"}:
            return scalar("p", self._abi)
        if any("ll" in item.suffix or not -(1 << 31) <= item.number < 1 << 32 for item in items):
            return scalar("q", self._abi)
        long = any("l" in item.suffix for item in items)
        return scalar("l" if long else "c" if kinds == {"character"} else "i", self._abi)

    def encode(self, literal: Literal, ctype: CType) -> bytes:
        if literal.kind == "symbol":
            literal = literal._replace(
                kind="integer", number=self._address_of(literal.text.removeprefix("&"))
            )
        if ctype.kind == "pointer" and literal.kind in ("string", "list"):
            return to_bytes(ctype, self._buffer(literal, ctype.pointee))
        if ctype.is_record or ctype.element:
            return self._aggregate(literal, ctype)
        if literal.kind in ("string", "list") or (literal.kind == "real" and not ctype.is_real):
            raise _mismatch(literal, ctype)
        if not ctype.is_real and not -(1 << 8 * ctype.size - 1) <= literal.number < 1 << 8 * ctype.size:
            raise CallframeError(f"--call: {literal.text} does not fit in {ctype.spelling}")
        return to_bytes(ctype, literal.number)

    def _address_of(self, name: str) -> int:
        found = self._guest.image.find(name)
        if found is None:
            raise CallframeError(f"--call: the program has no symbol '{name}'; a string needs double quotes")
        return found.address | found.symbol.mode_bits

    def _aggregate(self, literal: Literal, ctype: CType) -> bytes:
        if literal.kind == "string" and ctype.element and ctype.element.size == 1:
            if len(literal.data) > ctype.size:
                raise CallframeError(f"--call: {literal.text} does not fit in {ctype.spelling}")
            return literal.data.ljust(ctype.size, b"\0")
        if ctype.element:
            size = ctype.element.size
            count = min(ctype.size // size if size else 0, len(literal.items))
            places = [(ctype.element, 8 * size * index, 8 * size) for index in range(count)]
        else:
            fields = [field for field in ctype.fields if field.named][: 1 if ctype.kind == "union" else None]
            places = [(each.type, each.bit_offset, each.bit_width or 8 * each.type.size) for each in fields]
        if literal.kind != "list" or len(literal.items) > len(places):
            raise _mismatch(literal, ctype)
        bits = 0
        for item, (member, offset, width) in zip(literal.items, places, strict=False):
            bits |= int.from_bytes(self.encode(item, member), "little") % (1 << width) << offset
        return bits.to_bytes(ctype.size, "little")

    def _buffer(self, literal: Literal, pointee: CType | None) -> int:
        if literal.kind == "string":
            element, data = scalar("c", self._abi), literal.data + bytes(_SPARE)
        else:
            element = pointee or self._element(literal.items)
            whole = (
                element.is_record and literal.text[0] == "{" and any(i.kind != "list" for i in literal.items)
            )
            data = b"".join(self.encode(item, element) for item in ([literal] if whole else literal.items))
        address = self.on_heap(data)
        array = CType("array", len(data), element.alignment, "", element)
        self.last_buffer = Buffer(address, array, literal.kind == "string")
        return address

    def on_heap(self, data: bytes) -> int:
        address = self._guest.heap.allocate(len(data))
        if not address:
            raise CallframeError("--call: the arguments do not fit in the heap; --heap-size enlarges it")
        self._guest.memory.write(address, data)
        return address


def _mismatch(literal: Literal, ctype: CType) -> CallframeError:
    return CallframeError(f"--call: {literal.text} is not a value of type {ctype.spelling}")
