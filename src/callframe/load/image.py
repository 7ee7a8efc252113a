"""What every loader builds: sections that relocations patch, and addresses for what lies outside them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from callframe.abi import Abi
from callframe.abi.rounding import round_up
from callframe.errors import CallframeError
from callframe.load.program import External, Section, Symbol
from callframe.unwind.memory import FileMemory, Region, corrupt

_WIDEST_SPACING = 0x10000
_EXTERNAL_SPACE = 0x10000000
_SHARED_EXTERNAL_SPACE = 0x400000
_MOST_ZEROS = 16 << 20
"""How far relocations may reach into the zero-filled ends of sections, in all."""


def choose_abi(implied: Abi, chosen: Abi | None) -> Abi:
    if chosen is not None and chosen.cpu != implied.cpu:
        raise CallframeError(
            f"the file holds {implied.cpu} code, but the ABI {chosen.name} is for {chosen.cpu}; "
            f"leave out --abi, or use --abi {implied.name}"
        )
    return chosen or implied


def check_total_size(sizes: Iterable[int], data: bytes) -> None:
    """Sections that all claim the same bytes would multiply the memory that a file takes."""
    if sum(sizes) > 2 * len(data):
        raise corrupt("its sections are larger than the file")


@dataclass(slots=True)
class Chunk:
    """A section while it is being relocated."""

    name: str
    address: int
    size: int
    data: bytearray
    executable: bool = False
    writable: bool = False
    stubs: bool = False
    alignment: int = 1

    def _span(self, place: int, size: int) -> slice:
        offset = place - self.address
        if not 0 <= offset <= len(self.data) - size:
            raise corrupt(f"a relocation lies outside {self.name}")
        return slice(offset, offset + size)

    def read(self, place: int, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.data[self._span(place, size)], "little", signed=signed)

    def write(self, place: int, size: int, value: int) -> None:
        self.data[self._span(place, size)] = (value & ((1 << 8 * size) - 1)).to_bytes(size, "little")

    def before(self, place: int, size: int) -> bytes:
        """Up to `size` bytes that end at `place`."""
        offset = place - self.address
        return bytes(self.data[max(offset - size, 0) : offset])


class Externals:
    """Gives each external an address, so far from the next that an addend does not reach it."""

    def __init__(self, start: int, most: int, bound: Mapping[str, int] | None = None) -> None:
        """`bound` has what other objects define, if this one is to share its addresses with them."""
        space = _EXTERNAL_SPACE if bound is None else _SHARED_EXTERNAL_SPACE
        self._bound = bound or {}
        self._spacing = min(_WIDEST_SPACING, max(16, space >> most.bit_length()))
        self._start = round_up(start, _WIDEST_SPACING) + _WIDEST_SPACING
        self._addresses: dict[External, int] = {}
        self.end = self._start + (most + 1) * self._spacing

    @classmethod
    def beside(cls, chunks: Sequence[Chunk], most: int, word: int) -> Externals:
        """Above the sections of a linked file or, where they reach the top of memory, in a gap below."""
        floors = [chunk.address + chunk.size for chunk in chunks]
        ceilings = [*(chunk.address for chunk in chunks), 1 << 8 * word]
        for floor, ceiling in reversed(list(zip([0, *floors], ceilings, strict=True))):
            externals = cls(floor + _WIDEST_SPACING, most)
            if externals.end <= ceiling:
                return externals
        raise corrupt("its sections fill the whole address space")

    def address(self, name: str, definition: int | None = None) -> int:
        if name in self._bound:
            return self._bound[name]
        following = self._start + len(self._addresses) * self._spacing
        return self._addresses.setdefault(External(name, definition), following)

    def by_address(self) -> dict[int, External]:
        return {address: external for external, address in self._addresses.items()}


class Image:
    """Chunks at their final addresses."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self.chunks: list[Chunk] = []
        for chunk in sorted((chunk for chunk in chunks if chunk.size), key=attrgetter("address")):
            last = self.chunks[-1] if self.chunks else None
            # Linker scripts for firmware lay empty sections, such as a heap, over others.
            if last and last.address + last.size > chunk.address:
                if not chunk.data:
                    continue
                if last.data:
                    raise CallframeError(
                        f"the sections {last.name} and {chunk.name} share addresses: "
                        "the file is corrupt or has overlays, which are not supported"
                    )
                self.chunks.pop()
            self.chunks.append(chunk)
        self._starts = [chunk.address for chunk in self.chunks]
        self._spare_zeros = _MOST_ZEROS

    def chunk_at(self, address: int) -> Chunk | None:
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address - self._starts[index] >= self.chunks[index].size:
            return None
        return self.chunks[index]

    def is_code(self, address: int) -> bool:
        chunk = self.chunk_at(address)
        return chunk is not None and chunk.executable

    def holding(self, place: int, size: int) -> Chunk:
        """The chunk with stored bytes for a relocation at `place`."""
        chunk = self.chunk_at(place)
        if chunk is None:
            raise corrupt(f"a relocation at {place:#x} lies outside every section")
        missing = place + size - chunk.address - len(chunk.data)
        if 0 < missing <= min(self._spare_zeros, chunk.size - len(chunk.data)):
            self._spare_zeros -= missing
            chunk.data += bytes(missing)
        return chunk

    def sections(self) -> list[Section]:
        return [
            Section(b.name, b.address, b.size, bytes(b.data), b.executable, b.writable, b.stubs)
            for b in self.chunks
        ]


def memory_of(sections: Iterable[Section | Chunk]) -> FileMemory:
    return FileMemory(
        Region(section.address, bytes(section.data), section.executable) for section in sections
    )


def sorted_symbols(symbols: Iterable[Symbol]) -> list[Symbol]:
    return sorted(symbols, key=attrgetter("address"))
