"""Which interrupt handlers can be on a stack at the same time."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from callframe.stack_use.facts_file import HandlerFact


def able_to_interrupt(entry: int, handlers: Mapping[int, HandlerFact]) -> dict[int, HandlerFact]:
    """All of them for a task. For a handler: itself if it nests, and those of a greater priority."""
    own = handlers.get(entry)
    if own is None:
        return dict(handlers)
    found = {
        vertex: fact
        for vertex, fact in handlers.items()
        if vertex != entry and (own.priority is None or fact.priority is None or fact.priority > own.priority)
    }
    return found | ({entry: own._replace(nesting=own.nesting - 1)} if own.nesting > 1 else {})


def worst_nest(handlers: Mapping[int, HandlerFact], depth_of: Callable[[int], int]) -> list[tuple[int, int]]:
    """The deepest handler of each priority and every one that has none, each with all that it takes."""
    levels: dict[tuple[int, int], tuple[int, int]] = {}
    for vertex, fact in handlers.items():
        level = (1, vertex) if fact.priority is None else (0, fact.priority)
        size = (fact.context + depth_of(vertex)) * fact.nesting
        if level not in levels or size > levels[level][1]:
            levels[level] = (vertex, size)
    return [levels[level] for level in sorted(levels)]
