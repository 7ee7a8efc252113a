"""What a sweep has learned of a section so far. Places are offsets into it."""

from __future__ import annotations

from array import array
from collections.abc import Mapping

from callframe.load.program import Section

GOES_ON, CALLS, ENDS, FILLS = range(4)
"""What an instruction means for the place after it."""
_SLACK = 64
"""Zeros after the end, so that looking ahead needs no test."""


class Survey:
    def __init__(self, section: Section, known: Mapping[int, int], entries: dict[int, int]) -> None:
        self.data, self.address = section.data, section.address
        self.halves = array("H", section.data[: len(section.data) & ~1] + bytes(_SLACK))
        self.known = known
        """The mode at each place that the file names."""
        self.entries = entries
        """The modes that pointers and far transfers expect. A later sweep starts from these."""
        self.targets = dict(entries)
        """The mode that a branch, a call or a pointer expects at each place."""
        self.literals: set[int] = set()
        self.formed: set[int] = set()
        """Addresses that are formed just before a jump, as those of tables are."""
        self._formed_earlier: set[int] = set()
        self.table_end = self.guarded_until = 0

    def word(self, place: int) -> int:
        return self.halves[place >> 1] | self.halves[(place >> 1) + 1] << 16

    def rounded(self, place: int) -> int:
        return place - (self.address + place) % 4

    def add_entry(self, place: int, mode: int) -> None:
        self.entries.setdefault(place, mode)
        self.targets.setdefault(place, mode)

    def add_literal(self, place: int, size: int) -> None:
        self.literals.update(range(self.rounded(place), place + size, 4))

    def add_formed(self, place: int, target: int, loaded: int) -> None:
        """The instruction at `place` forms an address, from which so many bytes are then loaded."""
        if loaded:
            self.add_literal(target, loaded)
        elif 0 < target - place <= 20:
            self.formed.add(target)
        elif target > place:
            self._formed_earlier.add(target)

    def add_indirect_jump(self, following: int) -> None:
        """A table may stand right after it, however long ago its address was formed."""
        self.formed |= self._formed_earlier & {following, self.rounded(following + 2)}

    def add_table(
        self,
        start: int,
        size: int,
        base: int,
        scale: int,
        mode: int,
        *,
        signed: bool = False,
        most: int = 1 << 16,
    ) -> None:
        """It ends after `most` entries, or where the nearest of its cases or any other known code starts."""
        place, limit = start, min(len(self.data), start + most * size)
        while (
            place + size <= limit
            and place not in self.known
            and (place == start or place not in self.targets)
        ):
            entry = int.from_bytes(self.data[place : place + size], "little", signed=signed)
            target = (base + scale * entry) & ~1
            if not 0 <= target < len(self.data) or (size > 1 and start <= target <= place):
                break
            if target > place:
                limit = min(limit, target)
                self.targets.setdefault(target, mode)
            place += size
        self.table_end = place + place % 2 if place > start else 0

    def past_data(self, place: int, mode: int) -> int:
        """The end of the data that starts at a place which control need not fall into."""
        if place in self.formed and place not in self.targets:
            self.formed.discard(place)
            first = self.word(place) - self.address
            is_absolute = place < first < len(self.data)
            self.add_table(place, 4, -self.address if is_absolute else place, 1, mode, signed=not is_absolute)
        if place < self.table_end:
            return self.table_end
        while place in self.literals and place not in self.known:
            place += 4
        return place
