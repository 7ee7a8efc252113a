"""A function's frame in regions: the variables that DWARF places there, and the gaps between them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from callframe.stack_use.pointers.cells import Region, Space, Watcher
from callframe.stack_use.pointers.declarations import Local
from callframe.stack_use.pointers.image import Image
from callframe.stack_use.pointers.outline import AREA, Outline
from callframe.stack_use.pointers.types import Member, Type

_INCOMING_WORDS = 24


def frame_base(outline: Outline, register: int) -> int | None:
    """Where a register points once the frame is built, if that is one place."""
    first = outline.blocks[0].places.get(register)
    seen = Counter(each.places[register] for each in outline.blocks if register in each.places)
    del seen[first]
    return next(iter(seen)) if len(seen) == 1 else None


class Frame(Space):
    def __init__(
        self,
        image: Image,
        variables: Sequence[tuple[int, Local]],
        stored: Iterable[int],
        first_argument: int,
        feed: Callable[[int, Watcher], None],
    ) -> None:
        """`stored` are the words that it writes itself. Unnamed arguments start at `first_argument`."""
        self.word = image.word
        self._feed = feed
        top = max([_INCOMING_WORDS * image.word, *(at + each.type.size for at, each in variables)])
        self._filled = sorted({*stored, *range(0, top, image.word)})
        self._variables = list(self._merged(variables))
        self._edges = sorted(
            {first_argument, top, *(e for each in self._variables for e in (each.start, each.end))}
        )
        self._regions = {each.start: each for each in self._variables}

    def _merged(self, variables: Sequence[tuple[int, Local]]) -> Iterable[Region]:
        """Variables of different scopes share their bytes."""
        groups: list[list[tuple[int, Local]]] = []
        end = 0
        for at, each in sorted(
            {(at, each.type): (at, each) for at, each in variables}.values(), key=lambda e: e[0]
        ):
            if not groups or at >= end:
                groups.append([])
                end = at
            groups[-1].append((at, each))
            end = max(end, at + each.type.size)
        for group in groups:
            (start, first), end = group[0], max(at + each.type.size for at, each in group)
            members = [Member(at - start, "", each.type) for at, each in group]
            kind = first.type if len(group) == 1 else Type("union", end - start, "", members.copy)
            yield Region(self, start, end, first.name, kind, is_shared=len(group) > 1)

    def region_at(self, address: int) -> Region | None:
        if address >= self._edges[-1]:
            return None
        index = bisect_right(self._edges, address)
        middle = (address + AREA // 2) // AREA * AREA
        start = max([middle - AREA // 2, *self._edges[max(index - 1, 0) : index]])
        around = next((each for each in self._variables if each.start <= address < each.end), None)
        if around is None and start not in self._regions:
            self._regions[start] = Region(self, start, min(self._edges[index], middle + AREA // 2))
        return around or self._regions[start]

    def neighbours(self) -> Sequence[Region]:
        return self._variables

    def filled(self, start: int, end: int) -> Iterable[int]:
        return self._filled[bisect_left(self._filled, start) : bisect_left(self._filled, end)]

    def feed(self, region: Region, address: int, to: Watcher) -> None:
        self._feed(address, to)
