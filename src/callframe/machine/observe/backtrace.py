"""The true call stack as a backtrace, with recursion folded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from callframe.machine.guest.image import LinkedImage
from callframe.machine.guest.state import Guest
from callframe.machine.model import BacktraceEntry

_NEVER_FOLDED = 16
_LONGEST_CYCLE = 12
_LEAST_REPEATS = 3
_INNERMOST, _OUTERMOST = 30, 10
"""How many entries are kept of a backtrace that folding leaves long."""


class Level(NamedTuple):
    function: str
    address: int | None
    """In the linked program."""
    cfa: int | None = None
    tail_calls: int = 0


def true_levels(guest: Guest) -> list[Level]:
    """Innermost first."""
    levels = []
    address: int | None = guest.place.address
    for frame in reversed(guest.calls.frames):
        function = frame.function
        levels.append(Level(function.name, address if function.unit else None, frame.cfa, frame.tail_calls))
        address = frame.call and frame.call.address
    return levels


def backtrace(levels: Sequence[Level], image: LinkedImage) -> tuple[BacktraceEntry, ...]:
    places = [level[:2] for level in levels]
    kept: list[tuple[int, int, int | None]] = []
    start = 0
    while start < len(levels):
        length, repeats = _cycle_at(places, start) if len(levels) > _NEVER_FOLDED else (1, 1)
        kept += [(start + offset, repeats, start if repeats > 1 else None) for offset in range(length)]
        start += length * repeats
    del kept[_INNERMOST:-_OUTERMOST]
    return tuple(_entry(levels[index], image, index, repeats, cycle) for index, repeats, cycle in kept)


def _cycle_at(places: Sequence[object], start: int) -> tuple[int, int]:
    """The length of the cycle that covers most from here on, and how often it occurs."""
    best = (1, 1)
    for length in range(1, _LONGEST_CYCLE + 1):
        end = start + length
        while end < len(places) and places[end] == places[end - length]:
            end += 1
        repeats = (end - start) // length
        if repeats >= _LEAST_REPEATS and repeats * length > best[0] * best[1] + length:
            best = (length, repeats)
        if repeats > _LONGEST_CYCLE:
            break
    return best


def _entry(level: Level, image: LinkedImage, index: int, repeats: int, cycle: int | None) -> BacktraceEntry:
    address = level.address
    step = None if address is None else image.step(address, "")
    return BacktraceEntry(
        function=level.function,
        address=step.address if step else None,
        file=step.file if step else None,
        line=step.line if step else None,
        cfa=level.cfa,
        level=index,
        repeats=repeats,
        cycle=cycle,
        tail_calls=level.tail_calls,
    )
