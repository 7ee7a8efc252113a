"""Where instructions keep the numbers that a linker fills in, in any format of object."""

from __future__ import annotations

from typing import NamedTuple

from callframe.load.image import Chunk
from callframe.load.linker import Linker


class Immediate(NamedTuple):
    """A run of bits that holds a value without its `dropped` low bits."""

    position: int
    bits: int
    dropped: int = 0

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1 << self.position

    def store(self, chunk: Chunk, place: int, value: int) -> None:
        field = value >> self.dropped << self.position & self.mask
        chunk.write(place, 4, chunk.read(place, 4) & ~self.mask | field)

    def reaches(self, distance: int) -> bool:
        limit = 1 << self.bits + self.dropped - 1
        return -limit <= distance < limit


BRANCH26, BRANCH19, BRANCH14 = Immediate(0, 26, 2), Immediate(5, 19, 2), Immediate(5, 14, 2)
_ADR_LOW = Immediate(29, 2)
ADR_MASK = _ADR_LOW.mask | BRANCH19.mask
LOW12 = Immediate(10, 12)


def store_branch(linker: Linker, chunk: Chunk, place: int, field: Immediate, target: int) -> None:
    if field.reaches(target - place):
        field.store(chunk, place, target - place)
    else:
        linker.branch_targets[place] = target


def store_adr(chunk: Chunk, place: int, distance: int) -> None:
    _ADR_LOW.store(chunk, place, distance)
    BRANCH19.store(chunk, place, distance)


def store_page(chunk: Chunk, place: int, target: int) -> None:
    """In an `adrp`."""
    store_adr(chunk, place, (target >> 12) - (place >> 12))


def low12_scale(word: int) -> int:
    """An `add` counts in bytes, and a load or store in units of its size."""
    if word & 0x3B000000 != 0x39000000:
        return 0
    return 4 if word & 0x04800000 == 0x04800000 else word >> 30


def store_low12(chunk: Chunk, place: int, target: int) -> None:
    LOW12.store(chunk, place, (target & 0xFFF) >> low12_scale(chunk.read(place, 4)))
