"""Changes which symbols an object exports, so that a driver can replace its `main` and call its labels."""

from __future__ import annotations

import struct
from collections.abc import Collection
from dataclasses import replace

from callframe.load.program import Program

_SHT_SYMTAB = 2
_STB_LOCAL, _STB_GLOBAL, _STB_WEAK = 0, 1, 2
_COFF_EXTERNAL, _COFF_STATIC = 2, 3
_COFF_SYMBOL = struct.Struct("<8sIhHBB")


def with_exports(unit: Program, shown: Collection[str], hidden: Collection[str]) -> Program:
    """Other objects can use the symbols in `shown`, and may define those in `hidden` again."""
    shown = {each.name for each in unit.symbols if each.name in shown and not each.exported}
    hidden = {each.name for each in unit.symbols if each.name in hidden and each.exported}
    if not shown and not hidden:
        return unit
    image = bytearray(unit.image)
    (_edit_elf if unit.format == "elf" else _edit_coff)(image, shown, hidden)
    changed = shown | hidden
    symbols = [
        each._replace(exported=each.name in shown) if each.name in changed else each for each in unit.symbols
    ]
    return replace(unit, image=bytes(image), symbols=symbols)


def _string(image: bytearray, start: int) -> str:
    return image[start : image.index(0, start)].decode(errors="replace")


def _edit_elf(image: bytearray, shown: Collection[str], hidden: Collection[str]) -> None:
    """Local symbols must come first, so one that is shown gets a global twin in a copy of the table."""
    wide = image[4] == 2
    first, step, count = struct.unpack_from("<40xQ10xHH" if wide else "<32xI10xHH", image)
    header = struct.Struct("<IIQQQQIIQQ" if wide else "<10I")
    sections = [list(header.unpack_from(image, first + step * index)) for index in range(count)]
    index, section = next(each for each in enumerate(sections) if each[1][1] == _SHT_SYMTAB)
    _, _, _, _, offset, size, strings, _, _, entry_size = section
    info = 4 if wide else 12
    entries = [image[at : at + entry_size] for at in range(offset, offset + size, entry_size)]
    twins = {}
    for entry in entries:
        name = _string(image, sections[strings][4] + int.from_bytes(entry[:4], "little"))
        binding, kind = divmod(entry[info], 16)
        if binding == _STB_GLOBAL and name in hidden:
            entry[info] = 16 * _STB_WEAK + kind
        elif binding == _STB_LOCAL and name in shown:
            twins[name] = entry[:info] + bytes([16 * _STB_GLOBAL + kind]) + entry[info + 1 :]
    image += bytes(-len(image) % 8)
    table = b"".join([*entries, *twins.values()])
    section[4:6] = len(image), len(table)
    header.pack_into(image, first + step * index, *section)
    image += table


def _edit_coff(image: bytearray, shown: Collection[str], hidden: Collection[str]) -> None:
    at, count = struct.unpack_from("<8xII", image)
    strings = at + count * _COFF_SYMBOL.size
    while at < strings:
        spelled, value, section, kind, _, extra = _COFF_SYMBOL.unpack_from(image, at)
        name = (
            spelled.rstrip(b"\0").decode(errors="replace")
            if spelled[0]
            else _string(image, strings + int.from_bytes(spelled[4:], "little"))
        )
        if section > 0 and (name in shown or name in hidden):
            storage = _COFF_EXTERNAL if name in shown else _COFF_STATIC
            _COFF_SYMBOL.pack_into(image, at, spelled, value, section, kind, storage, extra)
        at += _COFF_SYMBOL.size * (1 + extra)
