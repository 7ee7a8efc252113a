"""An order in which to analyse functions, so that workers seldom need a callee that is not finished.

A wrong guess at the call graph costs time, and changes no result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from heapq import heapify, heappop, heappush

from callframe.analysis.code.call_graph import CallGraph
from callframe.analysis.code.view import Code
from callframe.graphs import components

_BATCH_BYTES = 8192
_FIXED_COST = 100
"""What any function costs, in bytes of code."""


def _could_be_called(code: Code, address: int) -> bool:
    return code.stated_extent(address) is None and code.is_code(address) and not code.is_stub(address)


class Schedule:
    """Hands out groups by number. A group is one function, or a cycle of them."""

    def __init__(self, code: Code, graph: CallGraph, entries: Sequence[int], done: Container[int]) -> None:
        nameless = (each for each in code.direct_calls if each not in done and _could_be_called(code, each))
        wanted = set(entries)
        sizes, cut = graph.sizes(sorted(wanted.union(nameless))), graph.in_large_cycles
        callees = {
            entry: [each for each in found if each not in cut]
            for entry, found in graph.callees(sizes).items()
        }
        groups = components(entries, callees.__getitem__)
        self.groups = [sorted(wanted.intersection(each), key=code.precedence) for each in groups]
        numbers = {entry: number for number, group in enumerate(groups) for entry in group}
        self._sizes = [sum(map(sizes.__getitem__, group)) + _FIXED_COST for group in groups]
        self._callers: list[list[int]] = [[] for _ in groups]
        self._awaited: list[int] = []
        for number, group in enumerate(groups):
            needed = {numbers[callee] for entry in group for callee in callees[entry]} - {number}
            self._awaited.append(len(needed))
            for each in needed:
                self._callers[each].append(number)
        # What the longest chain of callers waits for goes first, or that chain would be left to the end.
        self._ranks = [0] * len(self.groups)
        for number in reversed(range(len(self.groups))):
            above = min(map(self._ranks.__getitem__, self._callers[number]), default=0)
            self._ranks[number] = above - self._sizes[number]
        self._ready = [(self._ranks[number], number) for number, n in enumerate(self._awaited) if not n]
        heapify(self._ready)
        self._given: set[int] = set()

    def take(self) -> list[int]:
        """Groups that wait for nothing but earlier ones of this batch. Empty if all others have to wait."""
        batch: list[int] = []
        unlocked: list[tuple[int, int]] = []
        supplied, size = Counter[int](), 0
        while size < _BATCH_BYTES and (unlocked or self._ready):
            number = heappop(unlocked or self._ready)[1]
            batch.append(number)
            size += self._sizes[number]
            for caller in self._callers[number]:
                supplied[caller] += 1
                if supplied[caller] == self._awaited[caller]:
                    heappush(unlocked, (self._ranks[caller], caller))
        self._given.update(batch)
        return batch

    def finish(self, batch: Sequence[int]) -> None:
        for number in batch:
            for caller in self._callers[number]:
                self._awaited[caller] -= 1
                if not self._awaited[caller] and caller not in self._given:
                    heappush(self._ready, (self._ranks[caller], caller))
