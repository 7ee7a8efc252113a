"""An ELF executable or shared library to a program, at the addresses that it was linked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from callframe.abi import Abi
from callframe.load.debug import Dwarf
from callframe.load.elf import file as elf
from callframe.load.elf import symbols as sym
from callframe.load.elf.dynamic import DT_FINI, DT_INIT, DT_PLTGOT, Dynamic
from callframe.load.elf.exception_index import with_exception_index
from callframe.load.elf.file import ElfFile, Relocation
from callframe.load.elf.modes import with_modes
from callframe.load.elf.symbols import ElfSymbol, data_in_code, plain_name, to_symbol
from callframe.load.elf.system import file_abi
from callframe.load.formats import only_debug_information
from callframe.load.image import Chunk, Externals, Image, check_total_size, sorted_symbols
from callframe.load.program import TLS_DESCRIPTOR, External, Program, Symbol
from callframe.load.relocations import DynamicFormula
from callframe.unwind.dwarf import frames_behind_header, read_frames
from callframe.unwind.memory import corrupt

_PF_X, _PF_W = 0x1, 0x2
_LOWEST_ROM_ADDRESS = 0x1000
"""Smaller absolute symbols are sizes and flags."""
_STUBS = frozenset({".plt", ".plt.got", ".iplt"})
_GOTS = frozenset({".got", ".got.plt", ".igot.plt"})


def _section_chunks(file: ElfFile) -> Iterator[Chunk]:
    for section in file.sections:
        per_thread = section.flags & elf.SHF_TLS and section.type == elf.SHT_NOBITS  # takes up no addresses
        if section.flags & elf.SHF_ALLOC and not per_thread:
            if section.name == ".text" and section.type == elf.SHT_NOBITS:
                raise only_debug_information()
            chunk = file.chunk(section)
            chunk.stubs = section.name in _STUBS or section.name in file.machine.plt_sections
            chunk.writable = chunk.writable and section.name not in _GOTS
            yield chunk


def _segment_chunks(file: ElfFile) -> Iterator[Chunk]:
    loads = [segment for segment in file.segments if segment.type == elf.PT_LOAD]
    check_total_size((segment.stored_size for segment in loads), file.data)
    for index, (_, flags, offset, address, stored_size, size) in enumerate(loads):
        data = bytearray(file.data[offset : offset + min(stored_size, size)])
        yield Chunk(f"segment {index}", address, size, data, bool(flags & _PF_X), bool(flags & _PF_W))


def _protect(chunks: list[Chunk], start: int, end: int) -> Iterator[Chunk]:
    """Makes [start, end) read-only, splitting a chunk that it covers in part."""
    for chunk in chunks:
        low, high = chunk.address, chunk.address + chunk.size
        if not chunk.writable or not chunk.data or high <= start or end <= low:
            yield chunk
            continue
        first, last = max(low, start), min(high, end)
        for begin, stop, writable in ((low, first, True), (first, last, False), (last, high, True)):
            data = chunk.data[begin - low : stop - low]
            yield replace(chunk, address=begin, size=stop - begin, data=data, writable=writable)


def _image(file: ElfFile) -> Image:
    chunks = list(_section_chunks(file)) or list(_segment_chunks(file))
    if not chunks:
        raise corrupt("it has neither sections nor segments")
    relro = file.segment(elf.PT_GNU_RELRO)
    return Image(_protect(chunks, relro.address, relro.address + relro.size) if relro else chunks)


class _Linked:
    def __init__(self, file: ElfFile) -> None:
        self.file = file
        self.word = file.word
        self.image = _image(file)
        self.dynamic = Dynamic(file)
        self.preemptible = not self.dynamic.binds_to_itself
        self.relocations = self.dynamic.relocations()
        self.dynamic_symbols = self.dynamic.symbols(self.relocations)
        self.static_symbols = file.symbol_table(elf.SHT_SYMTAB)
        self.externals = Externals.beside(self.image.chunks, len(self.relocations), file.word)
        self.pointers: dict[int, int] = {}
        self.bound_slots: dict[int, int] = {}
        self.resolvers = {
            symbol.value: plain_name(symbol)
            for symbol in (*self.static_symbols, *self.dynamic_symbols)
            if symbol.type == sym.STT_GNU_IFUNC and symbol.section > 0
        }

    def _interposable(self, symbol: ElfSymbol) -> bool:
        return self.preemptible and symbol.binding != sym.STB_LOCAL and not symbol.other & sym.STV_MASK

    def _target(self, index: int) -> int:
        if index >= len(self.dynamic_symbols):
            if index:
                raise corrupt("a relocation names a symbol that does not exist")
            return 0
        symbol = self.dynamic_symbols[index]
        if index and (symbol.section == sym.SHN_UNDEF or symbol.type == sym.STT_GNU_IFUNC):
            return self.externals.address(plain_name(symbol))
        if self._interposable(symbol) and symbol.type != sym.STT_OBJECT and self.image.is_code(symbol.value):
            return self.externals.address(
                plain_name(symbol), symbol.value - self.file.machine.marks.mode_of(symbol)
            )
        return symbol.value

    def _apply(self, formula: DynamicFormula, relocation: Relocation) -> None:
        place, _, index, addend = relocation
        size = 4 if formula == "distance" else self.word
        chunk = self.image.holding(place, size)
        if addend is None:
            addend = chunk.read(place, size, signed=True)
        mask = (1 << 8 * self.word) - 1
        if formula == "distance":
            chunk.write(place, size, self._target(index) + addend - place)
            return
        if formula == "relative":
            target = addend & mask
        elif formula == "resolved":
            resolver = addend & mask
            target = self.externals.address(self.resolvers.setdefault(resolver, f"*ABS*+{resolver:#x}"))
        elif formula == "descriptor":
            target = self.externals.address(TLS_DESCRIPTOR)
        else:
            target = (self._target(index) + (addend if formula == "word" else 0)) & mask
        chunk.write(place, size, target)
        self.pointers[place] = target
        if formula not in ("relative", "word") or chunk.name in _GOTS:
            self.bound_slots[place] = target

    def relocate(self) -> None:
        formulas = self.file.machine.dynamic_relocations
        for place in self.dynamic.packed_places():
            self._apply("relative", Relocation(place, 0, 0, None))
        for relocation in self.relocations:
            if relocation.type in formulas:
                self._apply(formulas[relocation.type], relocation)
        if self.file.type == elf.ET_EXEC:  # the linker filled the slots of local symbols itself
            for chunk in self.image.chunks:
                for place, target in self.words(chunk.address, chunk.size) if chunk.name == ".got" else ():
                    if self.image.chunk_at(target):
                        self.bound_slots.setdefault(place, target)

    def words(self, address: int, size: int) -> Iterator[tuple[int, int]]:
        if chunk := self.image.chunk_at(address):
            end = min(address + size, chunk.address + len(chunk.data))
            for place in range(address, end - self.word + 1, self.word):
                yield place, chunk.read(place, self.word)

    def initializers(self) -> list[int]:
        found = [self.dynamic.tags[tag] for tag in (DT_INIT, DT_FINI) if tag in self.dynamic.tags]
        found += [target for array in self.dynamic.function_arrays()[:3] for _, target in self.words(*array)]
        return sorted(filter(self.image.is_code, {*found, *self.resolvers}))

    def _is_placed(self, symbol: ElfSymbol) -> bool:
        sections = self.file.sections
        if symbol.section <= 0:
            return False
        return symbol.section >= len(sections) or bool(sections[symbol.section].flags & elf.SHF_ALLOC)

    def placed_symbols(self) -> list[tuple[ElfSymbol, int]]:
        """Not those of debug sections, whose offsets look like addresses where an image starts at 0."""
        return [(each, each.value) for each in self.static_symbols if self._is_placed(each)]

    def symbols(self) -> list[Symbol]:
        found: dict[tuple[str, int], Symbol] = {}
        for table in (self.dynamic_symbols, self.static_symbols):
            for entry in filter(self._is_placed, table):
                if symbol := to_symbol(entry, entry.value, self.file.machine.marks):
                    is_global = symbol.exported and not entry.other & sym.STV_MASK
                    exported = symbol.exported and table is self.dynamic_symbols
                    interposable = exported and self._interposable(entry)
                    symbol = symbol._replace(
                        exported=exported, interposable=interposable, is_global=is_global
                    )
                    found.setdefault((symbol.name, symbol.address), symbol)
        return sorted_symbols(found.values())

    def fixed_externals(self) -> dict[int, External]:
        """What a linker script places outside the image, as it does the routines in a chip's ROM."""
        return {
            symbol.value & ~self.file.machine.marks.mode_bits: External(symbol.name)
            for symbol in (self.static_symbols if self.file.type == elf.ET_EXEC else ())
            if symbol.section == sym.SHN_ABS
            and symbol.type in (sym.STT_NOTYPE, sym.STT_FUNC)
            and symbol.binding != sym.STB_LOCAL
            and symbol.value >= _LOWEST_ROM_ADDRESS
            and not self.image.chunk_at(symbol.value)
        }

    def value_of(self, name: str) -> int | None:
        for symbol in (*self.dynamic_symbols, *self.static_symbols):
            if symbol.name == name and symbol.section != sym.SHN_UNDEF:
                return symbol.value
        return None

    def got(self) -> int | None:
        by_name = {chunk.name: chunk.address for chunk in reversed(self.image.chunks)}
        found = self.value_of("_GLOBAL_OFFSET_TABLE_") or self.dynamic.tags.get(DT_PLTGOT)
        return found or by_name.get(".got.plt") or by_name.get(".got")


def load_linked(file: ElfFile, path: str, chosen: Abi | None) -> Program:
    abi, notes = file_abi(file, chosen)
    linked = _Linked(file)
    linked.relocate()
    image = linked.image
    sections = image.sections()
    debug = Dwarf(file.debug_section, abi, sections)
    header, memory = file.segment(elf.PT_GNU_EH_FRAME), debug.memory
    frames = []
    if header and header.address in memory and all(section.name != ".eh_frame" for section in sections):
        frames = read_frames(frames_behind_header(header.address, memory, abi), memory, abi)
    symbols = debug.symbols = linked.symbols()
    program = Program(
        path=path,
        format="elf",
        kind="shared" if linked.dynamic.is_library else "executable",
        abi=abi,
        sections=sections,
        symbols=symbols,
        externals=linked.fixed_externals() | linked.externals.by_address(),
        pointers=linked.pointers,
        bound_slots=linked.bound_slots,
        position_independent=file.type == elf.ET_DYN,
        entry=file.entry if image.is_code(file.entry) and (file.entry or file.type == elf.ET_EXEC) else None,
        initializers=linked.initializers(),
        got=linked.got(),
        global_pointer=linked.value_of(name) if (name := file.machine.global_pointer) else None,
        data_in_code=data_in_code(linked.placed_symbols(), file.machine.marks, image.chunk_at),
        features=file.features(linked.static_symbols),
        variant_symbols=file.variant_symbols(linked.dynamic_symbols),
        unwind=debug.unwind_entries(frames, symbols),
        debug=debug,
        notes=notes,
        image=file.data,
        resolvers=linked.resolvers,
        binds_lazily=linked.dynamic.binds_lazily,
    )
    program = with_exception_index(program, file, memory)
    return with_modes(program, file.machine, linked.placed_symbols())
