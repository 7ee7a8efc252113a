"""The guest's values, as Python sees them and as people read them."""

from __future__ import annotations

import math

from callframe.abi.ctype import CType, Field
from callframe.machine.guest.floats import DOUBLE, SINGLE, to_float
from callframe.machine.guest.passing import to_number
from callframe.machine.guest.processor import is_marker
from callframe.machine.guest.state import Guest
from callframe.machine.model import Value

_LONGEST_STRING = 40
_SMALL = 1 << 20
_SPELLED = {10: "\\n", 9: "\\t", 13: "\\r", 34: '\\"', 92: "\\\\"}


def is_character(ctype: CType | None) -> bool:
    return ctype is not None and ctype.size == 1 and ctype.spelling.removeprefix("const ") == "char"


def decoded(ctype: CType, data: bytes) -> Value:
    """A struct or an array is a tuple of its members."""
    if ctype.is_record:
        return tuple(_member(field, data) for field in ctype.fields if field.named)
    if ctype.element:
        size = ctype.element.size
        starts = range(0, ctype.size, size) if size else ()
        return tuple(decoded(ctype.element, data[start : start + size]) for start in starts)
    number = to_number(ctype, data)
    if not ctype.is_real:
        return int(number)
    return _shortest_single(to_float(number)) if ctype.size == 4 else to_float(number)


def _member(field: Field, data: bytes) -> Value:
    if not field.bit_width:
        return decoded(field.type, data[field.offset : field.offset + field.type.size])
    bits = int.from_bytes(data, "little") >> field.bit_offset & (1 << field.bit_width) - 1
    return signed(bits, field.bit_width) if field.type.kind == "signed" else bits


def _shortest_single(value: float) -> float:
    """0.1 rather than 0.10000000149011612."""
    if not math.isfinite(value):
        return value
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next(each for each in candidates if SINGLE.encode(each) == SINGLE.encode(value))


def signed(bits: int, width: int) -> int:
    return bits - (bits >> width - 1 << width)


def plain_text(value: Value, brackets: str = "{}") -> str:
    if isinstance(value, tuple):
        return brackets[0] + ", ".join(plain_text(item, brackets) for item in value) + brackets[1]
    return quoted(value.encode()) if isinstance(value, str) else repr(value)


def quoted(data: bytes) -> str:
    return '"' + data.decode(errors="replace").translate(_SPELLED) + '"'


def shown(guest: Guest, ctype: CType, data: bytes) -> str:
    value = decoded(ctype, data)
    if is_character(ctype) and b" " <= data <= b"~":
        return f"'{data.decode()}'"
    if ctype.kind != "pointer" or not isinstance(value, int):
        return plain_text(value)
    text, ended, _ = guest.memory.peek(value, _LONGEST_STRING + 1).partition(b"\0")
    if is_character(ctype.pointee) and (text or ended):
        return quoted(text[:_LONGEST_STRING]) + ("" if ended else "...")
    return f"{value:#x}" if value else "NULL"


def word_text(guest: Guest, bits: int, size: int) -> str:
    """A value of unknown type: small ones in decimal, addresses and the rest in hex."""
    number = signed(bits, 8 * size)
    if size == 8 and bits >> 32 == 0 and abs(signed(bits, 32)) < _SMALL and guest.cpu.zero_extends:
        number = signed(bits, 32)
    marked = is_marker(bits) or bits == guest.cpu.global_pointer
    return f"{bits:#x}" if marked or abs(number) >> 40 or guest.memory.region_at(bits) else str(number)


def guessed_real(bits: int) -> float:
    """A register that holds a float or a double. A double whose upper half is all zeros or ones is rare."""
    bits %= 1 << 64
    if bits >> 32 in (0, 0xFFFFFFFF) or is_marker(bits >> 32 << 16):
        return _shortest_single(to_float(SINGLE.decode(bits & 0xFFFFFFFF)))
    return to_float(DOUBLE.decode(bits))
