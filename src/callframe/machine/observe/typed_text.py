"""The bytes of a C variable as text, by its type."""

from __future__ import annotations

import re

from callframe.abi.ctype import CType
from callframe.load.value_types import Member, ValueType
from callframe.machine.guest.state import Guest
from callframe.machine.guest.values import decoded, quoted, signed

SHOWN_BYTES = 128
_MOST_ELEMENTS = 16
_LONGEST_STRING = 40
_MORE = "..."
_STRAY_BYTE = re.compile("([\udc80-\udcff])")


def typed_text(guest: Guest, ctype: ValueType, data: bytes) -> str:
    """`data` may be only the start of an array or a record."""
    if ctype.element:
        return _array_text(guest, ctype.element, ctype.size, data[: ctype.size])
    if ctype.kind == "record":
        inside = [each for each in ctype.members if each.bit_offset < 8 * len(data)]
        texts = [f"{each.name}=" * bool(each.name) + _member_text(guest, each, data) for each in inside]
        return _braced(texts, more=len(data) < ctype.size and len(inside) < len(ctype.members))
    if len(data) < ctype.size:
        return _MORE
    if ctype.kind == "float" or ctype.kind == "x87":
        return repr(
            decoded(CType(ctype.kind, ctype.size, 1, ""), data[: 10 if ctype.kind == "x87" else ctype.size])
        )
    return _integer_text(guest, ctype, int.from_bytes(data[: ctype.size], "little"), 8 * ctype.size)


def _braced(texts: list[str], *, more: bool) -> str:
    return "{" + ", ".join(texts + [_MORE] * (more and _MORE not in texts[-1:])) + "}"


def _array_text(guest: Guest, element: ValueType, size: int, data: bytes) -> str:
    if element.textual and element.kind != "pointer":
        text, ended, _ = data.partition(b"\0")
        return _string(text) + ("" if ended or len(data) == size else _MORE)
    starts = range(0, len(data), element.size)[:_MOST_ELEMENTS] if element.size else range(0)
    texts = [typed_text(guest, element, data[start : start + element.size]) for start in starts]
    return _braced(texts, more=len(texts) * element.size < size)


def _string(data: bytes) -> str:
    """Bytes that are no UTF-8, as in an array that nothing has filled yet, are given in hex."""
    pieces = _STRAY_BYTE.split(data.decode(errors="surrogateescape"))
    texts = (
        f"\\x{ord(each) & 0xFF:02x}" if at % 2 else quoted(each.encode())[1:-1]
        for at, each in enumerate(pieces)
    )
    return f'"{"".join(texts)}"'


def _member_text(guest: Guest, member: Member, data: bytes) -> str:
    if member.bit_width is None:
        return typed_text(guest, member.type, data[member.bit_offset // 8 :][: member.type.size])
    if member.bit_offset + member.bit_width > 8 * len(data):
        return _MORE
    bits = int.from_bytes(data, "little") >> member.bit_offset & (1 << member.bit_width) - 1
    return _integer_text(guest, member.type, bits, member.bit_width)


def _integer_text(guest: Guest, ctype: ValueType, bits: int, width: int) -> str:
    if ctype.kind == "pointer":
        return _pointer_text(guest, bits, textual=ctype.textual)
    if ctype.kind == "unknown" or not width:
        return f"{bits:#x}"
    if ctype.kind == "bool" and bits < 2:
        return "true" if bits else "false"
    if ctype.textual and ord(" ") <= bits <= ord("~"):
        return f"{bits} {chr(bits)!r}"
    names = (name for value, name in ctype.enumerators if value % (1 << width) == bits)
    return next(names, str(signed(bits, width) if ctype.kind == "signed" else bits))


def _pointer_text(guest: Guest, address: int, *, textual: bool) -> str:
    """A text is made anew only when its slot is written, so it shows nothing behind it that can change."""
    region = guest.memory.region_at(address)
    if textual and region and not region.writable:
        text, ended, _ = guest.memory.peek(address, _LONGEST_STRING).partition(b"\0")
        return f"{address:#x} {_string(text)}{'' if ended else _MORE}"
    if address in guest.functions.starts:
        return f"{address:#x} <{guest.image.name_of(address)}>"
    return f"{address:#x}" if address else "NULL"
