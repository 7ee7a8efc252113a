"""Orders in which to walk a graph, found without Python recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable

Successors = Callable[[int], Iterable[int]]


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


def components(starts: Iterable[int], successors: Successors) -> list[list[int]]:
    """Kosaraju's strongly connected components, callees first. Each starts where it was first entered."""
    order = postorder(starts, successors)
    callers: dict[int, list[int]] = {vertex: [] for vertex in order}
    for vertex in order:
        for callee in successors(vertex):
            callers[callee].append(vertex)
    found, placed = [], set[int]()
    for root in reversed(order):
        if root not in placed:
            placed.add(root)
            members = [root]
            for member in members:
                fresh = [each for each in callers[member] if each not in placed]
                placed.update(fresh)
                members += fresh
            found.append(members)
    return found[::-1]
