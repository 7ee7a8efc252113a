"""The two ends of a call: the place that makes it, and what a function takes and gives."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from callframe.stack_use.graph import Link, Node
from callframe.stack_use.pointers.cells import Cell, Item
from callframe.stack_use.pointers.routine import Routine
from callframe.stack_use.pointers.values import Call, Key


@dataclass(eq=False)
class CallSite:
    routine: Routine
    call: Call
    links: list[Link]
    callees: dict[Node, None] = field(default_factory=dict)
    results: dict[int, Cell] = field(default_factory=dict)
    blind_results: list[Item] = field(default_factory=list)
    """What it may give if it goes out of sight."""

    @property
    def is_open(self) -> bool:
        return any(link.callees is None for link in self.links)

    @property
    def fact(self) -> object:
        return next((link.fact for link in self.links if link.fact), None)


@dataclass(eq=False)
class Interface:
    callers: list[CallSite] = field(default_factory=list)
    arguments: dict[Key, Cell] = field(default_factory=dict)
    results: dict[int, Cell] = field(default_factory=dict)
    given: dict[Item, None] = field(default_factory=dict)
    """What callers out of sight may pass."""


def sites_of(routine: Routine) -> Iterator[tuple[Call, CallSite]]:
    links: dict[int, list[Link]] = {}
    for link in routine.node.links:
        links.setdefault(link.site.address, []).append(link)
    return (
        (each, CallSite(routine, each, links.get(each.transfer.address, []))) for each in routine.lifted.calls
    )
