"""The dynamic section: what the loader reads, and so all that a file without section headers has."""

from __future__ import annotations

from collections.abc import Iterator
from struct import Struct

from callframe.errors import CallframeError
from callframe.load.elf import file as elf
from callframe.load.elf.file import ElfFile, Relocation
from callframe.load.elf.symbols import ElfSymbol
from callframe.unwind.memory import Cursor, corrupt

DT_PLTGOT, DT_INIT, DT_FINI = 3, 12, 13
_DT_PLTRELSZ, _DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_RELA, _DT_RELASZ, _DT_STRSZ = 2, 4, 5, 6, 7, 8, 10
_DT_SONAME, _DT_SYMBOLIC, _DT_REL, _DT_RELSZ, _DT_PLTREL, _DT_JMPREL, _DT_FLAGS = 14, 16, 17, 18, 20, 23, 30
_DT_RELRSZ, _DT_RELR, _DT_GNU_HASH, _DT_FLAGS_1 = 35, 36, 0x6FFFFEF5, 0x6FFFFFFB
_DT_ANDROID_PACKED = (0x6000000F, 0x60000011, 0x6FFFE000)
_DF_SYMBOLIC, _DF_1_PIE = 0x2, 0x08000000
_DT_BIND_NOW, _DF_BIND_NOW, _DF_1_NOW = 24, 0x8, 0x1
_FUNCTION_ARRAYS = ((25, 27), (26, 28), (32, 33))
"""The address and size tags of the init, fini and preinit arrays."""
_WORD32 = Struct("<I")


class Dynamic:
    def __init__(self, file: ElfFile) -> None:
        self.file = file
        self.tags: dict[int, int] = {}
        segment = file.segment(elf.PT_DYNAMIC)
        if segment and segment.stored_size:
            table = Cursor(file.data, "the dynamic section", segment.offset)
            for tag, value in table.records(file.layout("WW"), segment.stored_size // (2 * file.word)):
                if not tag:
                    break
                self.tags[tag] = value
        if any(tag in self.tags for tag in _DT_ANDROID_PACKED):
            raise CallframeError(
                "Android's packed relocations are not supported; link with --pack-dyn-relocs=none"
            )

    @property
    def is_library(self) -> bool:
        if self.file.type != elf.ET_DYN or self.tags.get(_DT_FLAGS_1, 0) & _DF_1_PIE:
            return False
        return _DT_SONAME in self.tags or not self.file.segment(elf.PT_INTERP)

    @property
    def binds_to_itself(self) -> bool:
        return (
            not self.is_library
            or _DT_SYMBOLIC in self.tags
            or bool(self.tags.get(_DT_FLAGS, 0) & _DF_SYMBOLIC)
        )

    @property
    def binds_lazily(self) -> bool:
        at_start = self.tags.get(_DT_FLAGS, 0) & _DF_BIND_NOW or self.tags.get(_DT_FLAGS_1, 0) & _DF_1_NOW
        return _DT_JMPREL in self.tags and _DT_BIND_NOW not in self.tags and not at_start

    def _at(self, tag: int, what: str) -> Cursor:
        address = self.tags.get(tag, -1)
        for segment in self.file.segments:
            if segment.type == elf.PT_LOAD and 0 <= address - segment.address < segment.stored_size:
                cursor = Cursor(self.file.data, what, segment.offset).part(segment.stored_size)
                cursor.skip(address - segment.address)
                return cursor
        raise corrupt(f"{what} lies outside every segment")

    def _table(self, tag: int, size_tag: int, what: str) -> bytes:
        size = self.tags.get(size_tag)
        return self._at(tag, what).take(size) if size else b""

    def _symbol_count(self, relocations: list[Relocation]) -> int:
        if _DT_HASH in self.tags:
            return self._at(_DT_HASH, "the hash table").unsigned(8) >> 32
        count = 1 + max((relocation.symbol for relocation in relocations), default=0)
        if _DT_GNU_HASH in self.tags:
            table = self._at(_DT_GNU_HASH, "the hash table")
            buckets, first, bloom_words, _ = table.record(Struct("<4I"))
            table.skip(bloom_words * self.file.word)
            (last,) = max(table.records(_WORD32, buckets), default=(0,))
            if last >= first:
                table.skip(4 * (last - first))
                while not table.unsigned(4) & 1:  # the low bit ends a chain
                    last += 1
                count = max(count, last + 1)
        return count

    def symbols(self, relocations: list[Relocation]) -> list[ElfSymbol]:
        listed = self.file.symbol_table(elf.SHT_DYNSYM)
        if listed or _DT_SYMTAB not in self.tags:
            return listed
        size = self._symbol_count(relocations) * (24 if self.file.word == 8 else 16)
        table = self._at(_DT_SYMTAB, "the dynamic symbol table").take(size)
        return self.file.symbols(table, self._table(_DT_STRTAB, _DT_STRSZ, "the dynamic string table"))

    def relocations(self) -> list[Relocation]:
        """Each once: some linkers count the PLT's relocations in the main table too."""
        file, what = self.file, "a relocation table"
        if self.tags:
            tables = [
                (self._table(_DT_RELA, _DT_RELASZ, what), True),
                (self._table(_DT_REL, _DT_RELSZ, what), False),
                (self._table(_DT_JMPREL, _DT_PLTRELSZ, what), self.tags.get(_DT_PLTREL) == _DT_RELA),
            ]
        else:  # a static executable applies its IRELATIVE relocations itself
            tables = [
                (file.contents(section), section.type == elf.SHT_RELA)
                for section in file.sections
                if section.type in (elf.SHT_REL, elf.SHT_RELA) and section.flags & elf.SHF_ALLOC
            ]
        return list(dict.fromkeys(entry for table in tables for entry in file.relocations(*table)))

    def packed_places(self) -> Iterator[int]:
        """The places in DT_RELR: an address, then bitmaps of the words that follow it."""
        word = self.file.word
        table = self._table(_DT_RELR, _DT_RELRSZ, "a relocation table")
        following = 0
        for (entry,) in self.file.layout("W").iter_unpack(table[: len(table) // word * word]):
            if entry & 1:
                yield from (following + (bit - 1) * word for bit in range(1, 8 * word) if entry >> bit & 1)
                following += (8 * word - 1) * word
            else:
                yield entry
                following = entry + word

    def function_arrays(self) -> list[tuple[int, int]]:
        """The address and size of each array of functions that run at start or exit."""
        arrays = [
            (self.tags[tag], self.tags.get(size, 0)) for tag, size in _FUNCTION_ARRAYS if tag in self.tags
        ]
        names = (".init_array", ".fini_array", ".preinit_array")
        return arrays or [
            (section.address, section.size) for section in self.file.sections if section.name in names
        ]
