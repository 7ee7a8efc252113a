"""A relocatable ELF file to a program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.compression import plain_section_name
from callframe.load.debug import Dwarf
from callframe.load.elf import file as elf
from callframe.load.elf import symbols as sym
from callframe.load.elf.file import ElfFile, SectionHeader
from callframe.load.elf.symbols import ElfSymbol, data_in_code, plain_name, to_symbol
from callframe.load.formats import refuse_gcc_link_time_code
from callframe.load.image import Block, choose_abi, memory_of
from callframe.load.linker import Linker
from callframe.load.program import Program
from callframe.load.relocations import Fixup
from callframe.load.tables import unwind_entries
from callframe.unwind.memory import corrupt

_SHT_CREL = 0x40000014


class _Object:
    def __init__(self, file: ElfFile) -> None:
        self.file = file
        self.symbols = file.symbol_table(elf.SHT_SYMTAB)
        self.blocks = {
            index: file.block(section)
            for index, section in enumerate(file.sections)
            if section.flags & elf.SHF_ALLOC
        }
        placed = [(block, file.sections[index].alignment) for index, block in self.blocks.items()]
        self.linker = Linker(placed, len(self.symbols), file.word)
        self.relocations: dict[int, list[SectionHeader]] = {}
        # Debug sections of one name are read as one, so each counts from the end of the one before.
        self.starts: dict[int, int] = {}
        ends: dict[str, int] = {}
        for index, section in enumerate(file.sections):
            if section.type == _SHT_CREL:
                raise CallframeError("compact relocations (CREL) are not supported; assemble without --crel")
            if section.type in (elf.SHT_REL, elf.SHT_RELA):
                self.relocations.setdefault(section.info, []).append(section)
            if index in self.blocks:
                self.starts[index] = self.blocks[index].address
            else:
                name = plain_section_name(section.name)
                self.starts[index] = ends.get(name, 0)
                ends[name] = self.starts[index] + file.packed(section).size
        self.addresses = [self._address(symbol) for symbol in self.symbols]

    def _address(self, symbol: ElfSymbol) -> int:
        if symbol.section == sym.SHN_UNDEF:
            if symbol.name == "_GLOBAL_OFFSET_TABLE_":
                return self.linker.got.address
            return self.linker.externals.address(plain_name(symbol)) if symbol.name else 0
        if symbol.section == sym.SHN_ABS:
            return symbol.value
        if symbol.section in (sym.SHN_COMMON, *self.file.machine.common_indexes):
            return self.linker.common(symbol.size)
        if symbol.section not in self.starts:
            raise corrupt(f"the symbol {symbol.name} lies in a section that does not exist")
        return self.starts[symbol.section] + symbol.value

    def _fixups(self, index: int, block: Block) -> Iterator[Fixup]:
        for table in self.relocations.get(index, ()):
            for offset, kind, number, addend in self.file.relocations(
                self.file.contents(table), table.type == elf.SHT_RELA
            ):
                if number >= len(self.symbols):
                    raise corrupt(f"a relocation of {block.name} names a symbol that does not exist")
                symbol, target = self.symbols[number], self.addresses[number]
                if symbol.type == sym.STT_GNU_IFUNC and index in self.blocks:
                    target = self.linker.externals.address(symbol.name)  # what the resolver picks
                yield Fixup(block.address + offset, kind, symbol, target, addend)

    def relocate(self, index: int, block: Block) -> None:
        self.file.machine.relocate(self.linker, block, self._fixups(index, block))

    def debug_section(self, name: str) -> bytes:
        parts = []
        for index, data in self.file.debug_sections(name):
            block = Block(name, self.starts[index], len(data), bytearray(data))
            self.relocate(index, block)
            parts.append(block.data)
        return b"".join(parts)


def load_object(file: ElfFile, path: str, chosen: Abi | None) -> Program:
    abi = choose_abi(file.machine.abi, chosen)
    if not file.sections:
        raise corrupt("it is an object with no sections")
    loaded = _Object(file)
    refuse_gcc_link_time_code(symbol.name for symbol in loaded.symbols)
    for index, block in loaded.blocks.items():
        loaded.relocate(index, block)
    defined = [
        pair
        for pair in zip(loaded.symbols, loaded.addresses, strict=True)
        if pair[0].section in loaded.blocks
    ]
    converted = (
        to_symbol(
            entry,
            address,
            file.machine.marks,
            exported=entry.binding != sym.STB_LOCAL,
            interposable=entry.binding == sym.STB_WEAK,
        )
        for entry, address in defined
    )
    program = loaded.linker.program(file.data, path, "elf", abi, filter(None, converted))
    memory = memory_of(program.sections)
    debug = Dwarf(loaded.debug_section, abi, memory)
    return replace(
        program,
        initializers=[address for entry, address in defined if entry.type == sym.STT_GNU_IFUNC],
        resolvers={address: entry.name for entry, address in defined if entry.type == sym.STT_GNU_IFUNC},
        got=loaded.linker.got.address,
        data_in_code=data_in_code(defined, file.machine.marks, program.section_at),
        features=file.features(loaded.symbols),
        unwind=unwind_entries(program.sections, memory, debug),
        debug=debug,
    )
