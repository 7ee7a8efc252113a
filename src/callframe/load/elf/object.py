"""A relocatable ELF file to a program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.compression import Packed, plain_section_name
from callframe.load.debug import Dwarf
from callframe.load.elf import file as elf
from callframe.load.elf import symbols as sym
from callframe.load.elf.exception_index import INDEX_TYPE, with_exception_index
from callframe.load.elf.file import ElfFile, ElfSection
from callframe.load.elf.modes import with_modes
from callframe.load.elf.symbols import ElfSymbol, data_in_code, plain_name, to_symbol
from callframe.load.elf.system import file_abi
from callframe.load.formats import refuse_gcc_link_time_code
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import Program
from callframe.load.relocations import Fixup
from callframe.unwind.memory import corrupt

_SHT_CREL = 0x40000014


class _ElfObject(Linker):
    def __init__(self, file: ElfFile) -> None:
        self.file = file
        self.symbols = file.symbol_table(elf.SHT_SYMTAB)
        sections = dict(enumerate(file.sections))
        chunks = {index: file.chunk(each) for index, each in sections.items() if each.flags & elf.SHF_ALLOC}
        names = {index: plain_section_name(each.name) for index, each in sections.items()}
        super().__init__(chunks, names, len(self.symbols), file.word)
        self.relocations: dict[int, list[ElfSection]] = {}
        for section in file.sections:
            if section.type == _SHT_CREL:
                raise CallframeError("compact relocations (CREL) are not supported; assemble without --crel")
            if section.type in (elf.SHT_REL, elf.SHT_RELA):
                self.relocations.setdefault(section.info, []).append(section)
        self.addresses = [self._address(symbol) for symbol in self.symbols]

    def packed(self, number: int) -> Packed:
        return self.file.packed(self.file.sections[number])

    def _address(self, symbol: ElfSymbol) -> int:
        if symbol.section == sym.SHN_UNDEF:
            if symbol.name == "_GLOBAL_OFFSET_TABLE_":
                return self.got.address
            return self.externals.address(plain_name(symbol)) if symbol.name else 0
        if symbol.section == sym.SHN_ABS:
            return symbol.value
        if symbol.section == sym.SHN_COMMON or symbol.section in self.file.machine.common_indexes:
            return self.common(symbol.size)
        return self.defined_address(symbol.name, symbol.section, symbol.value)

    def _fixups(self, index: int, chunk: Chunk) -> Iterator[Fixup]:
        for table in self.relocations.get(index, ()):
            entries = self.file.relocations(self.file.contents(table), table.type == elf.SHT_RELA)
            for offset, kind, number, addend in entries:
                if number >= len(self.symbols):
                    raise corrupt(f"a relocation of {chunk.name} names a symbol that does not exist")
                symbol, target = self.symbols[number], self.addresses[number]
                if symbol.type == sym.STT_GNU_IFUNC and index in self.chunks:
                    target = self.externals.address(symbol.name)  # what the resolver picks
                yield Fixup(chunk.address + offset, kind, symbol, target, addend)

    def relocate(self, number: int, chunk: Chunk) -> None:
        self.file.machine.relocate(self, chunk, self._fixups(number, chunk))


def load_object(file: ElfFile, path: str, chosen: Abi | None) -> Program:
    abi, notes = file_abi(file, chosen)
    if not file.sections:
        raise corrupt("it is an object with no sections")
    loaded = _ElfObject(file)
    refuse_gcc_link_time_code(symbol.name for symbol in loaded.symbols)
    for index, chunk in loaded.chunks.items():
        loaded.relocate(index, chunk)
    symbols = zip(loaded.symbols, loaded.addresses, strict=True)
    defined = [(entry, address) for entry, address in symbols if entry.section in loaded.chunks]
    converted = (to_symbol(entry, address, file.machine.marks) for entry, address in defined)
    program = loaded.program(file.data, path, "elf", abi, filter(None, converted))
    debug = Dwarf(loaded.debug_section, abi, program.sections)
    program = replace(
        program,
        initializers=[address for entry, address in defined if entry.type == sym.STT_GNU_IFUNC],
        resolvers={address: entry.name for entry, address in defined if entry.type == sym.STT_GNU_IFUNC},
        got=loaded.got.address,
        data_in_code=data_in_code(defined, file.machine.marks, program.section_at),
        features=file.features(loaded.symbols),
        variant_symbols=file.variant_symbols(loaded.symbols),
        unwind=debug.unwind_entries(),
        debug=debug,
        notes=notes,
    )
    indexes = [
        (each.address, each.size) for n, each in loaded.chunks.items() if file.sections[n].type == INDEX_TYPE
    ]
    program = with_exception_index(program, file, debug.memory, indexes)
    return with_modes(program, file.machine, defined)
