"""What a pointer can be, the sets of that which only grow, and the regions of memory that hold such sets.

Dictionaries stand in for sets, so that the order is the same in every run.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, Literal, NamedTuple

from callframe.stack_use.graph import Node
from callframe.stack_use.pointers.types import Array, Field, Type


class Function(NamedTuple):
    node: Node
    origin: str
    """In words, where this copy of its address comes from."""


class Pointer(NamedTuple):
    """Into a variable or a frame: address + some multiple of stride."""

    region: Region
    address: int
    stride: int = 0

    @property
    def is_past_end(self) -> bool:
        return self.address == self.region.end and not self.stride


class Untracked(NamedTuple):
    """Into any object of a type that is allocated, or whose address has escaped."""

    type: Type
    offset: int | None
    """None for anywhere in it."""


class Loose(NamedTuple):
    """Any function whose address was put where no type says that it is one, and can come to a field."""

    field: str
    """Empty for any place."""


LOST: Final = "lost"
"""Any function of the program, or a pointer to anything that is allocated or has escaped."""
LOOSE: Final = Loose("")
OUTSIDE: Final = "outside"
"""It comes from outside the inputs."""
FIGURE: Final = "figure"
"""It is like that, but has been held as a number. It is not taken to point to a struct out there."""
COMPUTED: Final = "computed"
"""A number, as far as can be seen."""
NULL: Final = "null"
STATED: Final = "stated"
"""Marks what a fact gives."""
Mark = Literal["lost", "outside", "figure", "computed", "null", "stated"]
Item = Function | Pointer | Untracked | Loose | Mark
Watcher = Callable[[Item], object]


class TooMuchWork(Exception):
    pass


class Network:
    def __init__(self, steps: int) -> None:
        self.pending: deque[tuple[Cell, Watcher | None, int]] = deque()
        self.later: deque[Callable[[], object]] = deque()
        """Work that is put off, so that a long chain of it takes no recursion."""
        self.steps = steps

    def settle(self) -> None:
        pending = self.pending
        while pending or self.later:
            if self.later:
                self.later.popleft()()
                continue
            cell, late, count = pending.popleft()
            if late is None:
                count, watchers = len(cell.items), cell.watchers[:]
                fresh, cell.told = list(cell.items)[cell.told :], count
            else:
                fresh, watchers = list(cell.items)[:count], [late]
            self.steps -= len(fresh) * len(watchers)
            if self.steps < 0:
                raise TooMuchWork
            for watcher in watchers:
                for item in fresh:
                    watcher(item)


class Cell:
    __slots__ = ("_admit", "_network", "items", "told", "watchers")

    def __init__(self, network: Network, admit: Callable[[Cell, Item], Iterable[Item]] | None = None) -> None:
        """`admit` gives what to hold in place of an item."""
        self.items: dict[Item, None] = {}
        self.watchers: list[Watcher] = []
        self.told = 0
        self._network = network
        self._admit = admit

    def add(self, item: Item) -> None:
        items = self.items
        if item in items:
            return
        for each in self._admit(self, item) if self._admit else (item,):
            if each not in items:
                if len(items) == self.told:
                    self._network.pending.append((self, None, 0))
                items[each] = None

    def admitted(self, item: Item) -> Iterable[Item]:
        return self._admit(self, item) if self._admit else (item,)

    def watch(self, watcher: Watcher) -> None:
        self.watchers.append(watcher)
        if self.told:
            self._network.pending.append((self, watcher, self.told))


class Space(ABC):
    """The data of one input, or the frame of one function."""

    word: int

    @abstractmethod
    def region_at(self, address: int) -> Region | None: ...

    @abstractmethod
    def neighbours(self) -> Sequence[Region]:
        """Those that may be meant by an address that has a part of an index folded in."""

    @abstractmethod
    def filled(self, start: int, end: int) -> Iterable[int]:
        """The words that may hold something although no pointer has stored it."""

    @abstractmethod
    def feed(self, region: Region, address: int, to: Watcher) -> None:
        """What that is."""

    def gathered_with(self, region: Region, stride: int) -> Sequence[Region]:
        """The pieces of a table that the linker has put together."""
        return ()


class Span(NamedTuple):
    """The words that a pointer can reach."""

    start: int
    end: int
    stride: int
    blurred: bool = False
    """It takes no notice of the fields, as a copy of bytes does."""

    def has(self, address: int) -> bool:
        return self.start <= address < self.end and (self.blurred or not (address - self.start) % self.stride)


@dataclass(eq=False, repr=False)
class Region:
    """A variable, or what lies between variables."""

    space: Space
    start: int
    end: int
    name: str = ""
    type: Type | None = None
    writable: bool = True
    escaped: bool = False
    is_shared: bool = False
    """Variables of different scopes take turns in it."""
    readers: dict[tuple[Span, bool], Cell] = field(default_factory=dict)
    writers: dict[Span, Cell] = field(default_factory=dict)
    waiting: list[Callable[[], object]] = field(default_factory=list)
    """What is to be done if a pointer may write to it."""

    def fields_at(self, address: int) -> tuple[Field, ...]:
        return self.type.fields_at(address - self.start) if self.type else ()

    def array_for(self, address: int, stride: int) -> Array | None:
        return array_for(self.type, address - self.start, stride) if self.type else None

    @cached_property
    def tables(self) -> Sequence[Array]:
        """Its arrays that hold pointers."""
        kind = self.type
        return [*dict.fromkeys(a for at in kind.pointer_offsets for a in kind.arrays_at(at))] if kind else ()


def array_for(kind: Type, offset: int, stride: int) -> Array | None:
    """The array that a pointer with this stride walks through."""
    for each in kind.arrays_at(offset):
        is_bytes = each.element.kind in ("integer", "real")
        if (is_bytes or not stride % each.element.size) and (stride < each.size or each.size == kind.size):
            return each
    return None
