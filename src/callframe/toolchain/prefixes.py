"""Gives the symbols of a 64-bit ELF object the prefix that a compiler adds only in another format."""

from __future__ import annotations

import re
import struct

_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IB")
_SHT_SYMTAB, _STT_SECTION, _STT_FILE = 2, 3, 4


def with_prefix(given: bytes, prefix: str, source: str) -> bytes:
    """A name that `source` spells with the prefix in a string, as for `asm`, has it already."""
    image = bytearray(given)
    first, step, count = struct.unpack_from("<40xQ10xHH", image)
    sections = [list(_SECTION.unpack_from(image, first + step * index)) for index in range(count)]
    table = next((each for each in sections if each[1] == _SHT_SYMTAB), None)
    if table is None:
        return given
    strings = sections[table[6]]
    names = bytearray(image[strings[4] : strings[4] + strings[5]])
    quoted = " ".join(re.findall(r'"(.*?)"', re.sub(r"\\.", " ", source)))
    spelled = {each.encode() for each in re.findall(r"\w+", quoted) if each.startswith(prefix)}
    for at in range(table[4], table[4] + table[5], table[9]):
        offset, info = _SYMBOL.unpack_from(image, at)
        name = bytes(names[offset : names.index(0, offset)])
        if (
            name
            and info & 15 not in (_STT_SECTION, _STT_FILE)
            and name[:1] not in b".$"
            and name not in spelled
        ):
            _SYMBOL.pack_into(image, at, len(names), info)
            names += prefix.encode() + name + b"\0"
    strings[4:6] = len(image), len(names)
    _SECTION.pack_into(image, first + step * table[6], *strings)
    return bytes(image + names)
