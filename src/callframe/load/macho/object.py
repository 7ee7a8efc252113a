"""A Mach-O object to a program."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.abi import Abi
from callframe.load.compression import Packed
from callframe.load.debug import Dwarf
from callframe.load.image import Chunk, memory_of
from callframe.load.linker import Linker
from callframe.load.macho import file as macho
from callframe.load.macho.file import TLV_GETTER, WORD, MachoFile, MachoSymbol
from callframe.load.macho.unwinding import object_entries
from callframe.load.program import DebugInfo, Program, Section, SourceLine, Symbol, Variable
from callframe.load.relocations import MachoFixup, unknown_relocation
from callframe.unwind.memory import corrupt

_LARGEST = 1 << 30
_INDEX = 0xFFFFFF
_WITH_SLOTS = ("slot", "variable")


class _MachoObject(Linker):
    def __init__(self, file: MachoFile) -> None:
        self.file = file
        self.sections = dict(enumerate(file.sections, 1))
        chunks = {number: file.chunk(each) for number, each in self.sections.items() if not each.is_debug}
        self._in_place = {id(chunk) for chunk in chunks.values() if chunk.data or not chunk.size}
        # A thread-local variable of another file takes a second slot, for its descriptor.
        super().__init__(chunks, file.debug_names(), len(file.symbols) + 2, WORD)
        self.slides = {number: self.starts[number] - each.address for number, each in self.sections.items()}
        self.addresses = [self._address(symbol) for symbol in file.symbols]
        self._descriptors = {
            number for number, each in self.sections.items() if each.type == macho.S_THREAD_VARIABLES
        }

    def place(self, chunk: Chunk) -> int:
        """Stored sections keep their distances, since __eh_frame points at code with no relocation."""
        if id(chunk) not in self._in_place:
            return super().place(chunk)
        if chunk.address + chunk.size > _LARGEST:
            raise corrupt(f"{chunk.name} has an address that is too high for an object")
        return self.place_at(chunk, self.origin + chunk.address)

    def packed(self, number: int) -> Packed:
        return self.file.packed(self.sections[number])

    def _slide(self, number: int, what: str) -> int:
        if number not in self.slides:
            raise corrupt(f"{what} names a section that does not exist")
        return self.slides[number]

    def _address(self, symbol: MachoSymbol) -> int:
        if symbol.type == macho.N_SECT:
            return symbol.value + self._slide(symbol.section, f"the symbol {symbol.name}")
        if symbol.type in (macho.N_ABS, None):
            return symbol.value
        if symbol.type == macho.N_UNDF and symbol.value:
            return self.common(symbol.value)
        return self.externals.address(symbol.name)

    def _target(self, chunk: Chunk, word: int) -> tuple[int, MachoSymbol | None]:
        """A symbol's address or, where the field holds an address of the file's, how far that has moved."""
        index, what = word & _INDEX, f"a relocation of {chunk.name}"
        if not word >> 27 & 1:
            return self._slide(index, what) if index else 0, None
        if index >= len(self.addresses):
            raise corrupt(f"{what} names a symbol that does not exist")
        return self.addresses[index], self.file.symbols[index]

    def relocate(self, number: int, chunk: Chunk) -> None:
        machine = self.file.machine
        addend, subtracted = 0, None
        for offset, word in self.file.relocations(self.sections[number]):
            place, kind, size = chunk.address + offset, word >> 28, 1 << (word >> 25 & 3)
            formula = machine.relocations.get(kind)
            if formula is None:
                raise unknown_relocation(kind, chunk)
            if formula == "addend":
                addend = (word & _INDEX ^ 0x800000) - 0x800000
                continue
            target, symbol = self._target(chunk, word)
            if formula == "subtractor":
                subtracted = target
                continue
            if formula in ("address", "signed address"):
                stored = chunk.read(place, size if formula == "address" else 4, signed=symbol is not None)
                self._store(number, chunk, place, size, target + stored, subtracted)
            else:
                reached = target
                if formula in _WITH_SLOTS:
                    is_foreign = formula == "variable" and not (symbol and symbol.type == macho.N_SECT)
                    reached = self.slot(self._foreign_descriptor() if is_foreign else target)
                if symbol is None:
                    addend -= self.slides[number]
                name = symbol.name if symbol else None
                machine.relocate(self, chunk, MachoFixup(place, kind, size, name, target, reached, addend))
            addend, subtracted = 0, None

    def _foreign_descriptor(self) -> int:
        return self.slot(self.externals.address(TLV_GETTER))

    def _store(
        self, number: int, chunk: Chunk, place: int, size: int, target: int, subtracted: int | None
    ) -> None:
        if subtracted is None:
            self.store_address(chunk, place, size, target)
            if number in self._descriptors and target == self.externals.address(TLV_GETTER):
                self.bound_slots[place] = target
        elif chunk.executable:
            chunk.write(place, size, target - subtracted)
        else:
            self.store_distance(chunk, place, size, target - subtracted + place)

    def program_symbols(self, described: Collection[int]) -> Iterator[Symbol]:
        """Symbols have no type. A compiler names nothing in its code but functions."""
        is_split = self.file.flags & macho.MH_SUBSECTIONS_VIA_SYMBOLS
        for entry, address in zip(self.file.symbols, self.addresses, strict=True):
            if not entry.names_a_place or entry.section not in self.chunks:
                continue
            symbol = Symbol(entry.name, address, 0, "label", entry.is_global, entry.is_weak)
            begins_a_piece = is_split and entry.name.startswith("_") and not entry.is_alternate_entry
            if not self.chunks[entry.section].executable:
                symbol = symbol._replace(kind="object")
            elif (address in described and not entry.name.startswith("L")) or begins_a_piece:
                symbol = symbol._replace(kind="function")
            yield symbol._replace(hidden=entry.is_global and entry.is_hidden)


class _Unrelocated(NamedTuple):
    """NASM's debug sections have no relocations, and so give the addresses of the file."""

    debug: Dwarf
    origin: int

    def line_at(self, address: int) -> SourceLine | None:
        return self.debug.line_at(address - self.origin)

    def variables(self, function: int) -> Sequence[Variable]:
        return ()


def _lines_and_variables(loaded: _MachoObject, debug: Dwarf, sections: Sequence[Section]) -> DebugInfo:
    if any(each.relocation_count for each in loaded.file.sections if each.is_debug):
        return debug
    unmoved = [each._replace(address=each.address - loaded.origin) for each in sections]
    return _Unrelocated(Dwarf(loaded.debug_section, debug.abi, unmoved), loaded.origin)


def load_macho_object(file: MachoFile, path: str, chosen: Abi | None) -> Program:
    abi = file.abi(chosen)
    loaded = _MachoObject(file)
    for number, chunk in loaded.chunks.items():
        loaded.relocate(number, chunk)
    chunks = list(loaded.chunks.values())
    entries = object_entries(chunks, memory_of(chunks), abi, file.machine.compact)
    symbols = loaded.program_symbols({entry.start for entry in entries})
    program = loaded.program(file.data, path, "macho", abi, symbols)
    debug = Dwarf(loaded.debug_section, abi, program.sections)
    return replace(
        program,
        data_in_code=sorted(file.data_in_code(loaded.origin)),
        unwind=debug.unwind_entries(entries),
        debug=_lines_and_variables(loaded, debug, program.sections),
        calls_entry=True,
        compiled=bool(file.flags & macho.MH_SUBSECTIONS_VIA_SYMBOLS),
    )
