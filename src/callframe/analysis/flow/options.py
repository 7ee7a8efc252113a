"""How closely one run looks at a function, and the signals that interrupt a run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from callframe.analysis.domain.values import Value

Arguments = tuple[tuple[int, Value], ...]
Relations = tuple[tuple[int, int, int, int], ...]
"""Each a register, a constant, the size at which they are compared, and how they can relate."""


@dataclass(frozen=True, slots=True)
class RunOptions:
    symbolic: bool = False
    """Give unknown values names, so that what a comparison shows of one is known of its copies."""
    sizes: bool = False
    """Keep the ranges of numbers where paths meet, to bound an alloca."""
    path_sensitive: bool = False
    """Do not join paths that differ in their frames, and drop paths that contradict themselves."""
    unrolls: bool = False
    """Nor paths that differ in a constant or a pointer into the stack, so that counted loops run out."""
    interrupt: bool = False
    """It returns from an interrupt, and so has to keep every register."""
    leaders: frozenset[int] = frozenset()
    """Where an earlier run found that blocks start."""
    watched: tuple[int, ...] = ()
    """Registers whose loss to a call also keeps paths apart."""
    pops: Mapping[int, int] = field(default_factory=dict)
    """By call site, the bytes that an unseen callee removes."""
    known_data: frozenset[int] = frozenset()
    """Addresses that an earlier run found the function to name. Tables end at them."""
    arguments: Arguments = ()
    """Registers with the constants that one caller passes. Branches that these decide go only that way."""
    relations: Relations = ()
    """What one caller knows of the registers."""
    dead_ends: frozenset[int] = frozenset()
    """Calls after which there are only faults if they return. Each makes the function undecided."""


class Pending(Exception):
    """The function at `entry` has to be analysed first."""

    def __init__(self, entry: int) -> None:
        super().__init__(entry)
        self.entry = entry


class IsInterrupt(Exception):
    """The function has turned out to be an interrupt handler."""


class Overrun(Exception):
    """A table with no bound was read on into the next, before that one was known."""

    def __init__(self, known_data: frozenset[int]) -> None:
        super().__init__()
        self.known_data = known_data


class NeedsSymbols(Exception):
    """A jump table or an alloca has been met, and its bounds are wanted."""

    def __init__(self, *, sizes: bool = False) -> None:
        super().__init__()
        self.sizes = sizes
