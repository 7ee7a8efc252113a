"""Laying slots side by side, so that every byte belongs to exactly one."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace

from callframe.abi.rounding import round_down
from callframe.frame.model import Slot


class Tiling:
    """The slots that count from one base. A byte goes to the first slot that claims it."""

    def __init__(self, base: str | None = None) -> None:
        self.base = base
        self.slots: list[Slot] = []
        """From low addresses to high."""
        self._starts: list[int] = []

    def claim(self, slot: Slot) -> None:
        """Add whatever parts of `slot` are still free."""
        for start, end in list(self.gaps(slot.offset, slot.end)):
            index = bisect_left(self._starts, start)
            self._starts.insert(index, start)
            self.slots.insert(index, replace(slot, offset=start, size=end - start, base=self.base))

    def overlapping(self, start: int, end: int) -> range:
        """The indexes of the slots that hold any byte of [start, end)."""
        first = bisect_right(self._starts, start)
        if first and self.slots[first - 1].end > start:
            first -= 1
        return range(first, bisect_left(self._starts, end))

    def is_free(self, start: int, end: int) -> bool:
        return not self.overlapping(start, end)

    def gaps(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The free ranges within [start, end)."""
        for index in self.overlapping(start, end):
            slot = self.slots[index]
            if start < slot.offset:
                yield start, slot.offset
            start = slot.end
        if start < end:
            yield start, end

    def release(self, start: int, end: int) -> list[Slot]:
        """Take out the slots that hold any byte of [start, end)."""
        taken = self.overlapping(start, end)
        slots = self.slots[taken.start : taken.stop]
        del self.slots[taken.start : taken.stop], self._starts[taken.start : taken.stop]
        return slots

    def highest_fit(self, size: int, alignment: int, top: int) -> int:
        """The highest aligned offset at which `size` bytes are free below `top`."""
        offset = round_down(top - size, alignment)
        while taken := self.overlapping(offset, offset + size):
            offset = round_down(self.slots[taken[-1]].offset - size, alignment)
        return offset

    def bottom(self, at_most: int = 0) -> int:
        return min(self._starts[0], at_most) if self._starts else at_most

    def top(self, at_least: int = 0) -> int:
        return max(self.slots[-1].end, at_least) if self.slots else at_least

    def pad(self, start: int, end: int) -> None:
        self.claim(Slot(start, end - start, "padding"))
