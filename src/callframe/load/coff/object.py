"""A COFF object to a program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from callframe.abi import Abi
from callframe.load.coff import file as coff
from callframe.load.coff.codeview import codeview_sequences
from callframe.load.coff.file import RELOCATION, CoffFile, CoffSection, CoffSymbol
from callframe.load.compression import Packed, packed_by_name, plain_section_name
from callframe.load.debug import Dwarf
from callframe.load.formats import refuse_gcc_link_time_code
from callframe.load.image import Chunk, choose_abi
from callframe.load.linker import IMAGE_BASE, Linker
from callframe.load.program import Program, RelocatedField, Symbol
from callframe.load.relocations import unknown_relocation
from callframe.unwind.memory import Cursor, corrupt
from callframe.unwind.model import UnwindEntry

_LINK_INFO, _LINK_REMOVE = 0x200, 0x800
_IMPORT_PREFIX = "__imp_"

_SPELLINGS = {"image offset": "{}@IMGREL", "section offset": "{}@SECREL32"}


class _CoffObject(Linker):
    def __init__(self, file: CoffFile) -> None:
        self.file = file
        self.symbols = file.symbols()
        self.sections = dict(enumerate(file.sections, 1))
        chunks, names = {}, {}
        for number, section in self.sections.items():
            names[number] = plain_section_name(section.name).partition("$")[0]
            if not (section.is_debug or section.flags & (_LINK_INFO | _LINK_REMOVE)):
                chunks[number] = section.chunk(0, section.stored_size, file.contents(section))
        super().__init__(chunks, names, len(self.symbols), file.word)
        self.definitions = {index: self._definition(symbol) for index, symbol in self.symbols.items()}
        self.addresses = {index: self._address(symbol) for index, symbol in self.definitions.items()}

    def packed(self, number: int) -> Packed:
        return packed_by_name(self.sections[number].name, self.file.contents(self.sections[number]))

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
        if symbol.section < 0:
            return symbol.value
        if symbol.section != coff.UNDEFINED:
            return self.defined_address(symbol.name, symbol.section, symbol.value)
        # In an import library, the value of an undefined section symbol holds flags and no size.
        if symbol.value and symbol.storage == coff.EXTERNAL:
            return self.common(symbol.value)
        if symbol.name in ("__ImageBase", "___ImageBase"):
            return IMAGE_BASE
        if symbol.name.startswith(_IMPORT_PREFIX):
            return self.slot(self.externals.address(symbol.name.removeprefix(_IMPORT_PREFIX)))
        return self.externals.address(symbol.name)

    def relocations(self, section: CoffSection) -> list[tuple[int, int, int]]:
        table = Cursor(self.file.data, f"the relocation table of {section.name}", section.relocations_at)
        return table.records(RELOCATION, section.relocation_count) if section.relocation_count else []

    def relocate(self, number: int, chunk: Chunk) -> None:
        section, formulas = self.sections[number], self.file.machine.relocations
        for offset, index, kind in self.relocations(section):
            if kind not in formulas:
                raise unknown_relocation(kind, chunk)
            formula, size, origin = formulas[kind]
            if formula == "none":
                continue
            if index not in self.addresses:
                raise corrupt(f"a relocation of {chunk.name} names a symbol that does not exist")
            place = chunk.address + offset - section.address
            home = self.definitions[index].section
            if formula == "field" and (relocate_field := self.file.machine.relocate_field):
                relocate_field(self, chunk, place, kind, self.addresses[index], self.starts.get(home, 0))
                continue
            addend = chunk.read(place, size, signed=True)
            target = self.addresses[index] + addend
            relative, mask = formula == "distance", (1 << 8 * size) - 1
            spelling = _SPELLINGS.get(formula, "{}")
            field = RelocatedField(mask, self.addresses[index], addend - origin, spelling, relative)
            self.spell(chunk, place, field)
            if formula == "address":
                self.store_address(chunk, place, size, target)
            elif formula == "distance":
                self.file.machine.store_distance(self, chunk, place, size, target - origin)
            elif formula == "image offset":
                self.refer(chunk, place, target)
                chunk.write(place, size, target - IMAGE_BASE)
            elif formula == "section number":
                chunk.write(place, size, home)
            elif home > 0:
                chunk.write(place, size, target - (self.starts[home] if home in self.chunks else 0))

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
            if symbol.section in self.chunks and (weak or symbol.names_a_place):
                exported = weak or symbol.storage == coff.EXTERNAL
                yield Symbol(symbol.name, self.addresses[index], 0, symbol.kind, exported, weak)


def load_coff_object(data: bytes, path: str, chosen: Abi | None) -> Program:
    file = CoffFile(data)
    machine = file.machine
    by_gcc = any(section.name == ".rdata$zzz" for section in file.sections)
    abi = choose_abi(machine.mingw if by_gcc else machine.msvc, chosen)
    loaded = _CoffObject(file)
    refuse_gcc_link_time_code(symbol.name for symbol in loaded.symbols.values())
    for number, section in enumerate(file.sections, 1):
        if number in loaded.chunks:
            loaded.relocate(number, loaded.chunks[number])
        elif section.relocations_at + section.relocation_count * RELOCATION.size > len(data):
            raise corrupt(f"the relocation table of {section.name} is cut short")
    program = loaded.program(data, path, "coff", abi, loaded.program_symbols())
    debug = Dwarf(loaded.debug_section, abi, program.sections, codeview_sequences(loaded.codeview_sections()))
    functions: list[UnwindEntry] = []
    for each in program.sections:
        if each.name.startswith(".pdata"):
            table = Cursor(each.data, each.name)
            functions += machine.read_functions(table, debug.memory, IMAGE_BASE)
    return replace(program, image_base=IMAGE_BASE, unwind=debug.unwind_entries(functions), debug=debug)
