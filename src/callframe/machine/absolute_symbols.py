"""Writes a 32-bit ELF object that only defines functions at fixed addresses, as no linker script can."""

from __future__ import annotations

import struct
from collections.abc import Mapping

_HEADER, _SECTION, _SYMBOL = struct.Struct("<24s4I6H"), struct.Struct("<10I"), struct.Struct("<3IBxH")
_FLAGS_AT = 36
_SHT_SYMTAB, _SHT_STRTAB, _SHN_ABS, _GLOBAL_FUNCTION = 2, 3, 0xFFF1, 0x12


def absolute_functions(model: bytes, addresses: Mapping[str, int]) -> bytes:
    """`model` is an object for the same machine."""
    names, symbols = b"\0", bytes(_SYMBOL.size)
    for name, address in addresses.items():
        symbols += _SYMBOL.pack(len(names), address, 0, _GLOBAL_FUNCTION, _SHN_ABS)
        names += name.encode() + b"\0"
    start = _HEADER.size + 3 * _SECTION.size
    (flags,) = struct.unpack_from("<I", model, _FLAGS_AT)
    return b"".join(
        (
            _HEADER.pack(model, 0, 0, _HEADER.size, flags, _HEADER.size, 0, 0, _SECTION.size, 3, 2),
            bytes(_SECTION.size),
            _SECTION.pack(0, _SHT_SYMTAB, 0, 0, start, len(symbols), 2, 1, 4, _SYMBOL.size),
            _SECTION.pack(0, _SHT_STRTAB, 0, 0, start + len(symbols), len(names), 0, 0, 1, 0),
            symbols,
            names,
        )
    )
