"""Ranges of addresses, each from its start up to its end."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence

Range = tuple[int, int]


def merged(ranges: Iterable[Range]) -> list[Range]:
    """Sorted, and with those that touch made one."""
    found: list[Range] = []
    low = high = -1
    for start, end in sorted(ranges):
        if start > high:
            found.append((low, high))
            low, high = start, end
        elif end > high:
            high = end
    return [*found, (low, high)][1:]


def containing(address: int, ranges: Sequence[Range]) -> Range | None:
    index = bisect_right(ranges, (address, 1 << 64)) - 1
    return ranges[index] if index >= 0 and address < ranges[index][1] else None
