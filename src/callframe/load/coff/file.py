"""The tables that COFF objects and PE images share, checked against the file's length."""

from __future__ import annotations

from struct import Struct
from typing import Any, Literal, NamedTuple

from callframe.load.image import Chunk, check_total_size
from callframe.load.machines import find_coff_machine
from callframe.load.names import StringTable
from callframe.unwind.memory import Cursor, corrupt

EXTERNAL, STATIC, LABEL, WEAK_EXTERNAL = 2, 3, 6, 105
UNDEFINED = 0

RELOCATION = Struct("<IIH")
_HEADER = Struct("<HH4xIIHH")
_BIG_HEADER = Struct("<6xH36xIII")
_SECTION = Struct("<8sIIIII4xH2xI")
_SYMBOL = Struct("<8sIHHBB")
_BIG_SYMBOL = Struct("<8sIiHBB")
_CODE, _MANY_RELOCATIONS, _EXECUTE, _WRITE = 0x20, 0x01000000, 0x20000000, 0x80000000
_FUNCTION_TYPE = 0x20
_BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


class CoffSection(NamedTuple):
    name: str
    virtual_size: int
    address: int
    stored_size: int
    offset: int
    relocations_at: int
    relocation_count: int
    flags: int

    def chunk(self, address: int, size: int, data: bytes) -> Chunk:
        executable, writable = bool(self.flags & (_CODE | _EXECUTE)), bool(self.flags & _WRITE)
        # NASM takes a section that it does not know for code, and sources for several formats say .rodata.
        executable &= not self.name.startswith(".rodata")
        alignment = 1 << (self.flags >> 20 & 0xF) >> 1
        return Chunk(self.name, address, size, bytearray(data), executable, writable, alignment=alignment)

    @property
    def is_debug(self) -> bool:
        return self.name.startswith((".debug", ".zdebug"))


class CoffSymbol(NamedTuple):
    name: str
    value: int
    section: int
    """From 1."""
    type: int
    storage: int
    auxiliary: bytes

    @property
    def kind(self) -> Literal["function", "label"]:
        return "function" if self.type & 0xF0 == _FUNCTION_TYPE else "label"

    @property
    def names_a_place(self) -> bool:
        """False for the symbols of sections and files, and for the stand-ins of weak symbols."""
        if (
            self.section <= 0
            or self.storage not in (EXTERNAL, STATIC, LABEL)
            or self.name.startswith(".weak.")
        ):
            return False
        if self.storage != STATIC or self.kind == "function":
            return bool(self.name)
        return not self.auxiliary and not self.name.startswith((".text", ".data", ".rdata", ".bss", ".idata"))


class CoffFile:
    def __init__(self, data: bytes, header_at: int = 0) -> None:
        self.data = data
        cursor = Cursor(data, "the COFF header", header_at)
        big = data.startswith(b"\0\0\xff\xff")
        self.characteristics: int = 0
        if big:
            machine, section_count, symbols_at, symbol_count = cursor.record(_BIG_HEADER)
            optional_size = 0
        else:
            machine, section_count, symbols_at, symbol_count, optional_size, self.characteristics = (
                cursor.record(_HEADER)
            )
        self.machine = find_coff_machine(machine)
        self.word = self.machine.msvc.word
        self.optional_header = cursor.part(optional_size)
        cursor.what = "the section table"
        rows = cursor.records(_SECTION, section_count)
        self._symbol_layout = _BIG_SYMBOL if big else _SYMBOL
        self._symbol_table, self._strings = b"", StringTable(b"")
        if symbols_at:
            cursor = Cursor(data, "the symbol table", symbols_at)
            self._symbol_table = cursor.take(symbol_count * self._symbol_layout.size)
            self._strings = StringTable(cursor.take(cursor.rest().unsigned(4)))
        self.sections = [self._section(row, bool(symbols_at)) for row in rows]
        stored = [section for section in self.sections if section.offset and section.stored_size]
        for section in stored:
            if section.offset + section.stored_size > len(data):
                raise corrupt(f"the section {section.name} ends past the end of the file")
        check_total_size((section.stored_size + section.relocation_count for section in stored), data)

    def _section(self, row: tuple[Any, ...], has_strings: bool) -> CoffSection:
        section = CoffSection(self._section_name(row[0], has_strings), *row[1:])
        if section.relocation_count < 0xFFFF or not section.flags & _MANY_RELOCATIONS:
            return section
        table = Cursor(self.data, "a relocation table", section.relocations_at)
        count, _, _ = table.record(RELOCATION)  # the first entry holds the number, itself included
        return section._replace(relocations_at=table.position, relocation_count=max(count - 1, 0))

    def _section_name(self, field: bytes, has_strings: bool) -> str:
        """A long name is `/` and an offset into the string table, or `//` and one in base 64."""
        name = field.partition(b"\0")[0].decode("utf-8", "replace")
        if has_strings and name.startswith("//"):
            return self._strings[
                sum(_BASE64.index(c) << 6 * n for n, c in enumerate(name[:1:-1]) if c in _BASE64)
            ]
        if has_strings and name.startswith("/") and name[1:].isdecimal():
            return self._strings[int(name[1:])]
        return name

    def contents(self, section: CoffSection) -> bytes:
        return self.data[section.offset : section.offset + section.stored_size] if section.offset else b""

    def symbols(self) -> dict[int, CoffSymbol]:
        """By index. Auxiliary records take up indexes too."""
        symbols = {}
        table, layout = self._symbol_table, self._symbol_layout
        position = 0
        while position < len(table):
            field, value, section, kind, storage, extra = layout.unpack_from(table, position)
            if field.startswith(b"\0\0\0\0"):
                offset = int.from_bytes(field[4:], "little")
                name = self._strings[offset] if offset else ""
            else:
                name = field.partition(b"\0")[0].decode("utf-8", "replace")
            if layout is _SYMBOL and section >= 0xFF00:
                section -= 0x10000
            following = position + (1 + extra) * layout.size
            auxiliary = table[position + layout.size : following]
            symbols[position // layout.size] = CoffSymbol(name, value, section, kind, storage, auxiliary)
            position = following
        return symbols
