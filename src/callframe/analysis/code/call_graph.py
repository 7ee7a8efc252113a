"""Who seems to call whom, from a search for calls and jumps in the bytes. Some edges are false or missing."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property

from callframe.analysis.code.view import Code
from callframe.arch.effects import NONE, Flow
from callframe.graphs import components

_LARGE_PROGRAM = 2 << 20
_LARGE_CYCLE = 32 << 10
"""Both are bytes of code."""


class CallGraph:
    def __init__(self, code: Code, *, cuts_cycles: bool) -> None:
        self._code = code
        self._cuts_cycles = cuts_cycles
        self._cut: dict[int, bool] = {}

    def sizes(self, entries: Sequence[int]) -> dict[int, int]:
        """`entries` are in order."""
        limits = zip(entries, (*entries[1:], self._code.high), strict=True)
        return {entry: min(limit, self._code.extent(entry)[1]) - entry for entry, limit in limits}

    def callees(self, sizes: Mapping[int, int]) -> dict[int, list[int]]:
        """Among these functions. What a cold part calls counts for its function."""
        code = self._code
        spans = [(entry, entry + size, entry) for entry, size in sizes.items()]
        spans += [(*code.extent(part), owner) for part, owner in self._owners.items() if owner in sizes]
        spans.sort()
        starts = [start for start, _, _ in spans]
        callees: dict[int, list[int]] = {entry: [] for entry in sizes}
        for callee in sizes:
            for following in (*code.direct_calls.get(callee, ()), *code.direct_jumps.get(callee, ())):
                start, end, caller = spans[bisect_right(starts, following - 1) - 1]
                if start < following <= end:
                    callees[caller].append(callee)
        return callees

    @cached_property
    def _owners(self) -> dict[int, int]:
        """For each cold part that jumps back, the function to which it does."""
        code, parts = self._code, self._code.parts
        owners = {}
        for target, sites in code.direct_jumps.items() if parts else ():
            if (extent := code.stated_extent(target)) and target != extent[0] and extent[0] not in parts:
                for site in sites:
                    if not extent[0] < site <= extent[1] and (own := code.stated_extent(site - 1)):
                        owners[own[0]] = extent[0]
        return {part: owner for part, owner in owners.items() if part in parts}

    @cached_property
    def in_large_cycles(self) -> frozenset[int]:
        """Compiled functions of a large program that all lead to one another. They owe the convention.

        Compilers rely on nothing more of a function that leads back to itself.
        """
        code = self._code
        is_large = sum(len(each.data) for each in code.sections) >= _LARGE_PROGRAM
        if not (self._cuts_cycles and is_large):
            return frozenset()
        sizes = self.sizes(sorted(each for each in code.starts - code.parts if code.stated_extent(each)))
        groups = components(sizes, self.callees(sizes).__getitem__)
        large = (
            each for each in groups if len(each) > 1 and sum(map(sizes.__getitem__, each)) >= _LARGE_CYCLE
        )
        return frozenset(each for group in large for each in group if code.author(each) == "compiler")

    def is_cut(self, entry: int) -> bool:
        """Its callers go by the convention, so that a large cycle need not be analysed as a whole."""
        if entry not in self.in_large_cycles:
            return False
        if entry not in self._cut:
            self._cut[entry] = self._calls_on_and_returns(entry) and not self._code.ends_functions(entry)
        return self._cut[entry]

    def _calls_on_and_returns(self, entry: int) -> bool:
        """Its instructions confirm what the bytes suggest."""
        calls = returns = False
        for address, each in self._code.sweep(*self._code.extent(entry)):
            returns = returns or each.flow is Flow.RETURN
            if each.flow is Flow.CALL and each.via == NONE:
                calls = calls or address + each.displacement in self.in_large_cycles
            if calls and returns:
                return True
        return False
