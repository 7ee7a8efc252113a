"""Links one object by itself: places its sections, makes a GOT, and notes what relocations refer to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import groupby
from typing import Literal, NamedTuple

from callframe.abi import Abi
from callframe.abi.rounding import round_up
from callframe.arch import ARCHITECTURES
from callframe.load.compression import Packed, unpack
from callframe.load.image import Chunk, Externals, Image, sorted_symbols
from callframe.load.program import Program, RelocatedField, Symbol
from callframe.unwind.memory import corrupt

FIRST_SECTION = 0x1D3A0000
"""Far from the round numbers at which firmware finds its devices, so that none is taken for code."""
IMAGE_BASE = FIRST_SECTION - 0x10000
_GAP = 0x100
_WIDEST_ALIGNMENT = 0x10000

_UNWIND_SECTIONS = (
    ".eh_frame",
    ".gcc_except_table",
    ".sframe",
    ".pdata",
    ".xdata",
    *(name for each in ARCHITECTURES for name in each.unwind_sections),
)
_MACHO_UNWIND_SECTIONS = ("__TEXT,__eh_frame", "__TEXT,__gcc_except_tab", "__LD,__compact_unwind")
_BOOKKEEPING = (*_UNWIND_SECTIONS, *_MACHO_UNWIND_SECTIONS, "__patchable_function_entries", "__mcount_loc")
"""Sections that list addresses of code without making them pointers of the program."""


class Placement(NamedTuple):
    """Where an object goes among others, and the addresses of the names that they define."""

    start: int
    bound: Mapping[str, int]


_placement: ContextVar[Placement | None] = ContextVar("placement", default=None)


@contextmanager
def placing(placement: Placement) -> Iterator[None]:
    """It holds for an object of any format that is loaded within."""
    token = _placement.set(placement)
    try:
        yield
    finally:
        _placement.reset(token)


class Linker(ABC):
    """The loader of each object format is a subclass. Sections go by their numbers in the file."""

    def __init__(
        self, chunks: Mapping[int, Chunk], names: Mapping[int, str], symbols: int, word: int
    ) -> None:
        """Gives each chunk an address. `names` are those of all sections, as DWARF readers ask for them."""
        self.chunks = chunks
        self._names = names
        self.word = word
        self.pointers: dict[int, int] = {}
        self.bound_slots: dict[int, int] = {}
        self.branch_targets: dict[int, int] = {}
        self.relaxable_padding: dict[int, int] = {}
        self._fields: dict[int, RelocatedField] = {}
        self._placed: list[Chunk] = []
        self._next, bound = _placement.get() or (FIRST_SECTION, None)
        self.origin = self._next
        self._slots: dict[int, int] = {}
        self._references: dict[int, int] = {}
        self._distances: dict[int, int] = {}
        # Zero-filled sections go last: however large they are, all else stays within reach of 32 bits.
        for chunk in chunks.values():
            if chunk.data or not chunk.size:
                self.place(chunk)
        self.got = Chunk(".got", round_up(self._next, _GAP), 0, bytearray())
        self.externals = Externals(self.got.address + (symbols + 1) * word, symbols + 1, bound)
        self._next = self.externals.end
        for chunk in chunks.values():
            if chunk.size and not chunk.data:
                self.place(chunk)
        self.starts = {number: chunk.address for number, chunk in chunks.items()}
        # Debug sections of one name are read as one, so each counts from the end of the one before.
        ends: dict[str, int] = {}
        for number, name in names.items():
            if number not in chunks:
                self.starts[number] = ends.get(name, 0)
                ends[name] = self.starts[number] + self.packed(number).size

    @abstractmethod
    def packed(self, number: int) -> Packed: ...
    @abstractmethod
    def relocate(self, number: int, chunk: Chunk) -> None: ...

    def debug_section(self, name: str) -> bytes:
        numbers = [number for number, each in self._names.items() if each == name]
        parts = []
        for number, data in zip(numbers, unpack(list(map(self.packed, numbers))), strict=True):
            chunk = Chunk(name, self.starts[number], len(data), bytearray(data))
            self.relocate(number, chunk)
            parts.append(chunk.data)
        return b"".join(parts)

    def defined_address(self, name: str, section: int, offset: int) -> int:
        if section not in self.starts:
            raise corrupt(f"the symbol {name} lies in a section that does not exist")
        return self.starts[section] + offset

    def place(self, chunk: Chunk) -> int:
        return self.place_at(chunk, round_up(self._next, min(max(chunk.alignment, _GAP), _WIDEST_ALIGNMENT)))

    def place_at(self, chunk: Chunk, address: int) -> int:
        chunk.address = address
        self._next = max(self._next, address + chunk.size + _GAP)
        if self._next >> 8 * self.word:
            raise corrupt(f"{chunk.name} does not fit in the address space")
        self._placed.append(chunk)
        return chunk.address

    def common(self, size: int) -> int:
        """Room for a common symbol."""
        return self.place(Chunk("COMMON", 0, size, bytearray(), writable=True))

    def slot(self, target: int) -> int:
        """The address of the GOT slot that holds `target`."""
        if target not in self._slots:
            place = self._slots[target] = self.got.address + self.got.size
            self.got.size += self.word
            self.got.data += bytes(self.word)
            self.got.write(place, self.word, target)
            self.bound_slots[place] = target
        return self._slots[target]

    def refer(self, chunk: Chunk, place: int, target: int) -> None:
        """Notes that the field at `place` takes the address `target`."""
        if chunk.address >= FIRST_SECTION and not chunk.name.startswith(_BOOKKEEPING):
            self._references[place] = target

    def spell(self, chunk: Chunk, place: int, field: RelocatedField) -> None:
        """Notes what a listing should show in place of the number that the field is given here."""
        if chunk.executable:
            self._fields[place] = field

    def store_address(self, chunk: Chunk, place: int, size: int, target: int) -> None:
        chunk.write(place, size, target)
        self.refer(chunk, place, target)
        if place in self._references and target >= IMAGE_BASE and size >= 4:
            self.pointers[place] = target

    def store_distance(self, chunk: Chunk, place: int, size: int, target: int) -> None:
        """Stores `target - place` in data, where it may be an entry of a jump table."""
        chunk.write(place, size, target - place)
        self.refer(chunk, place, target)
        if size == 4 and place in self._references:
            self._distances[place] = target

    def program(
        self,
        data: bytes,
        path: str,
        form: Literal["elf", "coff", "macho"],
        abi: Abi,
        symbols: Iterable[Symbol],
    ) -> Program:
        """What every object has, once all relocations are applied."""
        image = Image([*self._placed, self.got])
        symbols = sorted_symbols(symbols)
        references = self._references | self._table_entries(symbols)
        return Program(
            path=path,
            format=form,
            kind="object",
            abi=abi,
            sections=image.sections(),
            symbols=symbols,
            externals=self.externals.by_address(),
            pointers=self.pointers,
            bound_slots=self.bound_slots,
            image=data,
            branch_targets=self.branch_targets,
            references=references,
            relaxable_padding=self.relaxable_padding,
            fields=self._fields,
            taken={place: target for place, target in references.items() if image.is_code(target)},
        )

    def _table_entries(self, symbols: Iterable[Symbol]) -> dict[int, int]:
        """The targets of `.long case - table`, which is relocated as `case + (. - table) - .`.

        A table starts where something refers to it. One whose entries all reach a function as they stand
        is a list of `.long function - .` instead.
        """
        referred = {target for place, target in self._references.items() if place not in self._distances}
        functions = {symbol.address for symbol in symbols if symbol.kind == "function" or symbol.exported}
        tables: dict[int, int] = {}
        for place in sorted(self._distances):
            if place in referred:
                tables[place] = place
            elif place - 4 in tables:
                tables[place] = tables[place - 4]
        entries = {}
        for table, group in groupby(tables, tables.__getitem__):
            places = list(group)
            if not all(self._distances[place] in functions for place in places):
                entries.update({place: self._distances[place] - (place - table) for place in places})
        return entries
