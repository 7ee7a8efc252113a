"""The tables of an ELF file, checked against its length."""

from __future__ import annotations

from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.load.compression import Packed, packed_by_name, plain_section_name, unpack
from callframe.load.elf.properties import properties
from callframe.load.elf.symbols import SHN_XINDEX, ElfSymbol, plain_name
from callframe.load.image import Chunk, check_total_size
from callframe.load.machines import elf_machine_name, find_elf_machine, unsupported_cpu
from callframe.load.names import StringTable
from callframe.unwind.memory import Cursor, corrupt

SHT_NULL, SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_REL, SHT_DYNSYM, SHT_SYMTAB_SHNDX = 0, 2, 4, 8, 9, 11, 18
_SHT_ATTRIBUTES = 0x70000003
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS, SHF_COMPRESSED = 0x1, 0x2, 0x4, 0x400, 0x800
_PT_GNU_PROPERTY = 0x6474E553
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_GNU_EH_FRAME, PT_GNU_RELRO = 1, 2, 3, 0x6474E550, 0x6474E552
ET_REL, ET_EXEC, ET_DYN, ET_CORE = 1, 2, 3, 4


class ElfSection(NamedTuple):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    stored_size: int
    size: int


class Relocation(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int | None
    """None where it is stored in the field."""


class ElfFile:
    def __init__(self, data: bytes) -> None:
        self.data = data
        header = Cursor(data, "the ELF header", 4)
        width, order = header.take(12)[:2]
        if width not in (1, 2) or order not in (1, 2):
            raise corrupt("the ELF header names no valid class or byte order")
        if order == 2:
            machine = int.from_bytes(header.take(4)[2:], "big")
            raise unsupported_cpu("big-endian " + elf_machine_name(machine))
        self.word = 4 * width
        self.type: int
        self.entry: int
        self.type, machine, self.entry, segments_at, sections_at, flags, *counts = header.record(
            self.layout("HH4xWWWI4xH2xHH")
        )
        self.machine = find_elf_machine(machine, self.word, flags)
        if self.type not in (ET_REL, ET_EXEC, ET_DYN):
            kind = "a core dump" if self.type == ET_CORE else f"an ELF file of type {self.type:#x}"
            raise CallframeError(f"{kind} is not supported: give an object, an executable or a library")
        self.relocatable = self.type == ET_REL
        segment_count, section_count, names_index = counts
        self.sections = self._sections(sections_at, section_count, names_index) if sections_at else []
        self.segments = self._segments(segments_at, segment_count) if segment_count else []

    def layout(self, fields: str) -> Struct:
        """A record in which `W` is an unsigned word of this file's size, and `w` a signed one."""
        unsigned = "Q" if self.word == 8 else "I"
        return Struct("<" + fields.replace("W", unsigned).replace("w", unsigned.lower()))

    def _sections(self, offset: int, count: int, names_index: int) -> list[ElfSection]:
        layout = self.layout("IIWWWWIIWW")
        table = Cursor(self.data, "the section table", offset)
        first = table.rest().record(layout)  # holds the numbers that are too large for the ELF header
        rows = table.records(layout, count or first[5])
        names_index = first[6] if names_index == 0xFFFF else names_index
        if names_index >= len(rows):
            raise corrupt("the table of section names is missing")
        names = StringTable(
            Cursor(self.data, "the table of section names", rows[names_index][4]).take(rows[names_index][5])
        )
        sections = [ElfSection(names[row[0]] if names_index else "", *row[1:9]) for row in rows]
        stored = [section for section in sections if section.type not in (SHT_NULL, SHT_NOBITS)]
        for section in stored:
            if section.size and section.offset + section.size > len(self.data):
                raise corrupt(f"the section {section.name} ends past the end of the file")
        check_total_size((section.size for section in stored), self.data)
        return sections

    def _segments(self, offset: int, count: int) -> list[Segment]:
        table = Cursor(self.data, "the program header table", offset)
        if self.word == 8:
            segments = [Segment(*row) for row in table.records(Struct("<IIQQ8xQQ8x"), count)]
        else:
            segments = [
                Segment(row[0], row[5], *row[1:5]) for row in table.records(Struct("<III4xIII4x"), count)
            ]
        if any(s.type and s.stored_size and s.offset + s.stored_size > len(self.data) for s in segments):
            raise corrupt("a segment ends past the end of the file")
        return segments

    def segment(self, kind: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.type == kind), None)

    def section(self, index: int) -> ElfSection:
        if not 0 <= index < len(self.sections):
            raise corrupt(f"it refers to section {index}, which does not exist")
        return self.sections[index]

    def contents(self, section: ElfSection) -> bytes:
        if section.type in (SHT_NULL, SHT_NOBITS):
            return b""
        return self.data[section.offset : section.offset + section.size]

    def chunk(self, section: ElfSection) -> Chunk:
        executable = bool(section.flags & SHF_EXECINSTR)
        writable = bool(section.flags & SHF_WRITE) and not section.name.startswith(".data.rel.ro")
        data = bytearray(self.contents(section))
        return Chunk(
            section.name,
            section.address,
            section.size,
            data,
            executable,
            writable,
            alignment=section.alignment,
        )

    def packed(self, section: ElfSection) -> Packed:
        data = self.contents(section)
        if not section.flags & SHF_COMPRESSED:
            return packed_by_name(section.name, data)
        method, size = data[:4], data[self.word : 2 * self.word]
        return Packed(int.from_bytes(method, "little"), int.from_bytes(size, "little"), data[3 * self.word :])

    def debug_section(self, name: str) -> bytes:
        found = (each for each in self.sections if plain_section_name(each.name) == name)
        return b"".join(unpack(list(map(self.packed, found))))

    def features(self, symbols: list[ElfSymbol]) -> frozenset[str]:
        attributes = (self.contents(each) for each in self.sections if each.type == _SHT_ATTRIBUTES)
        notes = [self.contents(each) for each in self.sections if each.name == ".note.gnu.property"]
        if not self.sections and (segment := self.segment(_PT_GNU_PROPERTY)):
            notes.append(self.data[segment.offset : segment.offset + segment.stored_size])
        found = [each for note in notes for each in properties(note, self.word)]
        wanted = self.machine.properties.items()
        marked = (
            name for name, (kind, mask) in wanted if any(tag == kind and bits & mask for tag, bits in found)
        )
        shown = (
            name for name, parts in self.machine.idioms.items() if all(each in self.data for each in parts)
        )
        return (
            self.machine.features(attributes, symbols)
            .difference(self.machine.properties)
            .union(marked, shown)
        )

    def variant_symbols(self, symbols: list[ElfSymbol]) -> frozenset[str]:
        bit = self.machine.marks.variant_convention
        return frozenset(plain_name(each) for each in symbols if each.other & bit)

    def symbol_table(self, kind: int) -> list[ElfSymbol]:
        """The symbols of the section of type `kind`, if there is one."""
        table = next((section for section in self.sections if section.type == kind), None)
        if table is None:
            return []
        symbols = self.symbols(self.contents(table), self.contents(self.section(table.link)))
        for section in self.sections:
            if section.type == SHT_SYMTAB_SHNDX and self.section(section.link) is table:
                indexes = Cursor(self.contents(section), section.name).records(Struct("<I"), len(symbols))
                return [
                    symbol._replace(section=index) if symbol.section == SHN_XINDEX else symbol
                    for symbol, (index,) in zip(symbols, indexes, strict=True)
                ]
        return symbols

    def symbols(self, table: bytes, strings: bytes) -> list[ElfSymbol]:
        names = StringTable(strings)
        if self.word == 8:
            rows = _rows(Struct("<IBBHQQ"), table)
        else:
            rows = ((row[0], *row[3:], row[1], row[2]) for row in _rows(Struct("<IIIBBH"), table))
        return [
            ElfSymbol(
                names[name], value, size, info & 15, info >> 4, other, index - 0x10000 * (index >= 0xFF00)
            )
            for name, info, other, index, value, size in rows
        ]

    def relocations(self, table: bytes, with_addends: bool) -> list[Relocation]:
        shift = 32 if self.word == 8 else 8
        mask = (1 << shift) - 1
        if with_addends:
            rows = _rows(self.layout("WWw"), table)
            return [Relocation(offset, info & mask, info >> shift, addend) for offset, info, addend in rows]
        return [
            Relocation(offset, info & mask, info >> shift, None)
            for offset, info in _rows(self.layout("WW"), table)
        ]


def _rows(layout: Struct, table: bytes) -> Iterator[tuple[int, ...]]:
    if len(table) % layout.size:
        raise corrupt("a table of symbols or relocations ends within an entry")
    return layout.iter_unpack(table)
