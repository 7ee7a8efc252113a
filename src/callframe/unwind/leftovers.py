"""A linker that drops a function keeps its entry in .debug_frame, and gives that the address 0."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from callframe.unwind.model import UnwindEntry

_LONGEST_PADDING = 3
_ZERO_WITH_MODE = 1
"""The lowest bit of a code address may say how to decode it."""


def without_leftovers(
    entries: Sequence[UnwindEntry], functions: Iterable[tuple[int, int]]
) -> Sequence[UnwindEntry]:
    """Firmware may have a vector table or real code at 0, so an entry there stays only if nothing else fits.

    `functions` are the addresses and sizes of symbols that may name code.
    """
    doubtful = [each for each in entries if each.start <= _ZERO_WITH_MODE]
    if not doubtful:
        return entries
    others = [each for each in entries if each.start > _ZERO_WITH_MODE]
    functions = list(functions)
    sizes = {size for address, size in functions if address <= _ZERO_WITH_MODE}
    if any(sizes):
        fitting = [each for each in doubtful if each.end - each.start in sizes]
    elif sizes:
        starts = (*(each.start for each in others), *(address for address, size in functions if size))
        following = min(starts, default=0)
        fitting = [each for each in doubtful if 0 <= following - each.end <= _LONGEST_PADDING]
    else:
        fitting = []
    return [*fitting, *others] if len(fitting) == 1 else others
