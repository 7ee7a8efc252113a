"""A forward pass over the blocks of a function, for state that is no part of its values."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from callframe.analysis.domain.facts import Block

_S = TypeVar("_S")


def forward(
    first: Block,
    initial: _S,
    edges: Callable[[Block, _S], Iterable[tuple[Block, _S]]],
    join: Callable[[Block, _S, _S], _S],
) -> dict[Block, _S]:
    """The state before each block. `join` must move its states one way only, for a finite number of steps."""
    states, work, waiting = {first: initial}, deque([first]), {first}
    while work:
        waiting.remove(block := work.popleft())
        for successor, state in edges(block, states[block]):
            if (
                successor in states
                and (state := join(successor, states[successor], state)) == states[successor]
            ):
                continue
            states[successor] = state
            if successor not in waiting:
                waiting.add(successor)
                work.append(successor)
    return states
