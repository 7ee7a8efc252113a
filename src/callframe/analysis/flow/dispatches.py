"""Threaded code, where each of many cases ends in a jump to all of them.

Such jumps share one joined state, so that the work grows with the cases and not with their square.
"""

from __future__ import annotations

from collections.abc import Set

from callframe.analysis.domain.facts import Block
from callframe.analysis.domain.joins import Joiner
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import Place
from callframe.analysis.flow.context import RunContext

_FEWEST_CASES = 24
_CHANGES_BEFORE_WIDENING = 2


class Dispatch:
    def __init__(self, joiner: Joiner, state: State) -> None:
        self._joiner = joiner
        self._changes = 0
        self.successors: list[Block] = []
        """The cases, once they have all been entered by plain edges."""
        self.state = state

    def admit(self, state: State, address: int) -> bool:
        """Join a state in. Whether the cases have to hear of it."""
        widen = self._changes > _CHANGES_BEFORE_WIDENING
        if joined := self._joiner.states(self.state, state, address, widen=widen):
            self.state = joined
            self._changes += 1
        return joined is not None or not self.successors


class Dispatches:
    def __init__(self, context: RunContext, joiner: Joiner) -> None:
        self._run = context
        self._joiner = joiner
        self._first: dict[tuple[frozenset[int], Place], int] = {}
        self._shared: dict[tuple[frozenset[int], Place], Dispatch] = {}

    def shared(self, address: int, destinations: Set[int]) -> Dispatch | None:
        """None until a second jump has the same destinations."""
        run = self._run
        if len(destinations) < _FEWEST_CASES or run.options.path_sensitive or run.cpu.has_guards:
            return None
        key = (frozenset(destinations), run.stepper.sp)
        if key not in self._shared and self._first.setdefault(key, address) != address:
            self._shared[key] = Dispatch(self._joiner, run.stepper.state)
        return self._shared.get(key)
