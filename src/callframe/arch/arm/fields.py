"""Where instructions keep their immediates. A wide Thumb instruction is read as one little-endian word."""

from __future__ import annotations

from typing import NamedTuple

from callframe.arch.arm.registers import THUMB


class Field(NamedTuple):
    size: int
    runs: tuple[tuple[int, int, int], ...]
    """Each is (lowest bit of the value, bits, lowest bit in the word)."""
    is_signed: bool = True
    inverted: int = 0
    """The bits of a value that are stored inverted unless it is negative."""

    @property
    def mask(self) -> int:
        return sum((1 << bits) - 1 << position for _, bits, position in self.runs)

    def read(self, word: int) -> int:
        value = width = 0
        for source, bits, position in self.runs:
            value |= (word >> position & (1 << bits) - 1) << source
            width = max(width, source + bits)
        return value - (1 << width) if self.is_signed and value >> width - 1 else value ^ self.inverted

    def stored(self, word: int, value: int) -> int:
        value ^= self.inverted if value >= 0 else 0
        word &= ~self.mask
        for source, bits, position in self.runs:
            word |= (value >> source & (1 << bits) - 1) << position
        return word

    def holds(self, value: int) -> bool:
        return self.read(self.stored(0, value)) == value


A32_BRANCH = Field(4, ((2, 24, 0),))
A32_EXCHANGE = Field(4, ((1, 1, 24), (2, 24, 0)))
A32_HALF = Field(4, ((0, 12, 0), (12, 4, 16)))
THUMB_FAR = Field(4, ((1, 11, 16), (12, 10, 0), (22, 1, 27), (23, 1, 29), (24, 1, 10)), inverted=3 << 22)
THUMB_CONDITIONAL = Field(4, ((1, 11, 16), (12, 6, 0), (18, 1, 29), (19, 1, 27), (20, 1, 10)))
THUMB_NEAR = Field(2, ((1, 11, 0),))
THUMB_NEAR_CONDITIONAL = Field(2, ((1, 8, 0),))
THUMB_IF_ZERO = Field(2, ((1, 5, 3), (6, 1, 9)), is_signed=False)
THUMB_HALF = Field(4, ((0, 8, 16), (8, 3, 28), (11, 1, 10), (12, 4, 0)))
THUMB_STAYS = 1 << 28
"""Set in `bl` and `b.w`, and clear in `blx`."""


def far_distance(word: int, mode: int, address: int) -> int:
    """From a `b`, `bl` or `blx` of four bytes at `address` to its target."""
    if mode == THUMB:
        return THUMB_FAR.read(word) + 4 - (0 if word & THUMB_STAYS else address & 2)
    return (A32_EXCHANGE if word >> 28 == 0xF else A32_BRANCH).read(word) + 8


def unrotated(immediate: int) -> int:
    """The number that twelve bits of an A32 instruction stand for."""
    byte, turn = immediate & 0xFF, 2 * (immediate >> 8)
    return (byte >> turn | byte << 32 - turn) & 0xFFFFFFFF
