"""A COFF object to a program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from callframe.abi import Abi
from callframe.load.coff import file as coff
from callframe.load.coff.codeview import codeview_sequences
from callframe.load.coff.file import RELOCATION, CoffFile, CoffSymbol, SectionHeader
from callframe.load.compression import Packed, packed_by_name, plain_section_name, unpack
from callframe.load.debug import Dwarf
from callframe.load.formats import refuse_gcc_link_time_code
from callframe.load.image import Block, choose_abi, memory_of
from callframe.load.linker import IMAGE_BASE, Linker
from callframe.load.program import Program, Symbol
from callframe.load.relocations import unknown_relocation
from callframe.load.tables import unwind_entries
from callframe.unwind.memory import Cursor, corrupt
from callframe.unwind.windows import read_function_table

_LINK_INFO, _LINK_REMOVE = 0x200, 0x800
_IMPORT_PREFIX = "__imp_"


def _debug_name(section: SectionHeader) -> str:
    return plain_section_name(section.name).partition("$")[0]


class _Object:
    def __init__(self, file: CoffFile) -> None:
        self.file = file
        self.symbols = file.symbols()
        self.blocks: dict[int, Block] = {}
        self.starts: dict[int, int] = {}
        placed = []
        ends: dict[str, int] = {}
        for number, section in enumerate(file.sections, 1):
            if section.is_debug or section.flags & (_LINK_INFO | _LINK_REMOVE):
                # Debug sections of one name are read as one, so each counts from the end of the one before.
                name = _debug_name(section)
                self.starts[number] = ends.get(name, 0)
                ends[name] = self.starts[number] + self._packed(section).size
            else:
                self.blocks[number] = self._block(section)
                placed.append((self.blocks[number], 1 << (section.flags >> 20 & 0xF) >> 1))
        self.linker = Linker(placed, len(self.symbols), file.word)
        self.starts.update((number, block.address) for number, block in self.blocks.items())
        self.definitions = {index: self._definition(symbol) for index, symbol in self.symbols.items()}
        self.addresses = {index: self._address(symbol) for index, symbol in self.definitions.items()}

    def _packed(self, section: SectionHeader) -> Packed:
        return packed_by_name(section.name, self.file.contents(section))

    def _block(self, section: SectionHeader) -> Block:
        data = bytearray(self.file.contents(section))
        return Block(section.name, 0, section.stored_size, data, section.executable, section.writable)

    def _definition(self, symbol: CoffSymbol) -> CoffSymbol:
        """A weak symbol is undefined, and names another that stands in for it."""
        if symbol.storage == coff.WEAK_EXTERNAL and symbol.section == coff.UNDEFINED:
            default = self.symbols.get(int.from_bytes(symbol.auxiliary[:4], "little"))
            if default and default.section > 0:
                return symbol._replace(
                    value=default.value, section=default.section, type=symbol.type | default.type
                )
        return symbol

    def _address(self, symbol: CoffSymbol) -> int:
        linker = self.linker
        if symbol.section < 0:
            return symbol.value
        if symbol.section != coff.UNDEFINED:
            if symbol.section not in self.starts:
                raise corrupt(f"the symbol {symbol.name} lies in a section that does not exist")
            return self.starts[symbol.section] + symbol.value
        # In an import library, the value of an undefined section symbol holds flags and no size.
        if symbol.value and symbol.storage == coff.EXTERNAL:
            return linker.common(symbol.value)
        if symbol.name in ("__ImageBase", "___ImageBase"):
            return IMAGE_BASE
        if symbol.name.startswith(_IMPORT_PREFIX):
            return linker.slot(linker.externals.address(symbol.name.removeprefix(_IMPORT_PREFIX)))
        return linker.externals.address(symbol.name)

    def relocations(self, section: SectionHeader) -> list[tuple[int, int, int]]:
        table = Cursor(self.file.data, f"the relocation table of {section.name}", section.relocations_at)
        return table.records(RELOCATION, section.relocation_count) if section.relocation_count else []

    def relocate(self, section: SectionHeader, block: Block) -> None:
        formulas = self.file.machine.relocations
        for offset, index, kind in self.relocations(section):
            if kind not in formulas:
                raise unknown_relocation(kind, block)
            formula, size, origin = formulas[kind]
            if formula == "none":
                continue
            if index not in self.addresses:
                raise corrupt(f"a relocation of {block.name} names a symbol that does not exist")
            place = block.address + offset - section.address
            addend = block.read(place, size, signed=True)
            target = self.addresses[index] + addend
            home = self.definitions[index].section
            if formula == "address":
                self.linker.store_address(block, place, size, target)
            elif formula == "distance":
                self.file.machine.store_distance(self.linker, block, place, size, target - origin)
            elif formula == "image offset":
                self.linker.refer(block, place, target)
                block.write(place, size, target - IMAGE_BASE)
            elif formula == "section number":
                block.write(place, size, home)
            elif home > 0:
                block.write(place, size, target - (self.starts[home] if home in self.blocks else 0))

    def debug_section(self, name: str) -> bytes:
        found = {
            number: each for number, each in enumerate(self.file.sections, 1) if _debug_name(each) == name
        }
        parts = []
        for number, data in zip(found, unpack(list(map(self._packed, found.values()))), strict=True):
            block = Block(name, self.starts[number], len(data), bytearray(data))
            self.relocate(found[number], block)
            parts.append(block.data)
        return b"".join(parts)

    def codeview_sections(self) -> Iterator[tuple[bytes, dict[int, int]]]:
        for section in self.file.sections:
            if section.name == ".debug$S":
                data = self.file.contents(section)
                targets = {
                    offset: self.addresses[index] + int.from_bytes(data[offset : offset + 4], "little")
                    for offset, index, _ in self.relocations(section)
                    if index in self.addresses
                }
                yield data, targets

    def program_symbols(self) -> Iterator[Symbol]:
        for index, symbol in self.definitions.items():
            weak = symbol.storage == coff.WEAK_EXTERNAL
            if symbol.section in self.blocks and (weak or symbol.names_a_place):
                exported = weak or symbol.storage == coff.EXTERNAL
                yield Symbol(symbol.name, self.addresses[index], 0, symbol.kind, exported, weak)


def load_coff_object(data: bytes, path: str, chosen: Abi | None) -> Program:
    file = CoffFile(data)
    machine = file.machine
    by_gcc = any(section.name == ".rdata$zzz" for section in file.sections)
    abi = choose_abi(machine.mingw if by_gcc else machine.msvc, chosen)
    loaded = _Object(file)
    refuse_gcc_link_time_code(symbol.name for symbol in loaded.symbols.values())
    for number, section in enumerate(file.sections, 1):
        if number in loaded.blocks:
            loaded.relocate(section, loaded.blocks[number])
        elif section.relocations_at + section.relocation_count * RELOCATION.size > len(data):
            raise corrupt(f"the relocation table of {section.name} is cut short")
    program = loaded.linker.program(data, path, "coff", abi, loaded.program_symbols())
    sections = program.sections
    memory = memory_of(sections)
    debug = Dwarf(loaded.debug_section, abi, memory, codeview_sequences(loaded.codeview_sections()))
    functions = [
        function
        for section in sections
        if section.name.startswith(".pdata") and machine.unwind_registers
        for function in read_function_table(
            Cursor(section.data, section.name), memory, IMAGE_BASE, machine.unwind_registers
        )
    ]
    unwind = unwind_entries(sections, memory, debug, functions)
    return replace(program, image_base=IMAGE_BASE, unwind=unwind, debug=debug)
