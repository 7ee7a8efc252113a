"""Orders in which to walk a graph, found without Python recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

Successors = Callable[[int], Iterable[int]]
_Vertex = TypeVar("_Vertex")


def reachable(
    starts: Iterable[_Vertex], successors: Callable[[_Vertex], Iterable[_Vertex]]
) -> Iterator[_Vertex]:
    """Each vertex once, breadth first. The walk goes only as far as it is read."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for vertex in queue:
        yield vertex
        for successor in successors(vertex):
            if successor not in seen:
                seen.add(successor)
                queue.append(successor)


def postorder(starts: Iterable[int], successors: Successors) -> list[int]:
    """Each vertex comes after all that it leads to, but for those on the way to it."""
    order, seen = [], set[int]()
    stack = [(-1, iter(starts))]
    while stack:
        for vertex in stack[-1][1]:
            if vertex not in seen:
                seen.add(vertex)
                stack.append((vertex, iter(successors(vertex))))
                break
        else:
            order.append(stack.pop()[0])
    return order[:-1]


def components_of(order: Sequence[int], successors: Successors) -> dict[int, int]:
    """Numbers the strongly connected components, callers first, from a postorder. This is Kosaraju's way."""
    callers: dict[int, list[int]] = {vertex: [] for vertex in order}
    for vertex in order:
        for callee in successors(vertex):
            callers[callee].append(vertex)
    numbers: dict[int, int] = {}
    for number, root in enumerate(reversed(order)):
        if root not in numbers:
            numbers[root] = number
            members = [root]
            for member in members:
                for caller in callers[member]:
                    if caller not in numbers:
                        numbers[caller] = number
                        members.append(caller)
    return numbers


def components(starts: Iterable[int], successors: Successors) -> list[list[int]]:
    """The strongly connected components, callees first. Each starts where it was first entered."""
    numbers = components_of(postorder(starts, successors), successors)
    return [list(members) for _, members in groupby(numbers, numbers.__getitem__)][::-1]
