"""The depth of each function in a weighed graph, how sure it is, and what stands in the way of a bound."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TypeVar

from callframe.graphs import components, postorder
from callframe.stack_use.graph import Node
from callframe.stack_use.model import Bound, Unknown
from callframe.stack_use.routes import Cycle, Route, Solution
from callframe.stack_use.weights import unknowns_of, weigh

_SAMPLE = 12
"""How many unknowns and cycles each component remembers. All of them would take quadratic time."""
_MOST_APPROACHES = 8
_BEYOND_ANY_STACK = 1 << 256
_T = TypeVar("_T")


class Depths:
    def __init__(self, index: Mapping[Node, int], first: Iterable[int]) -> None:
        """The graph is walked from `first`, so that cycles are named from where those vertices enter."""
        self.index, self.nodes, self.vertices = index, list(index), weigh(index)
        self._unknowns = [list(unknowns_of(node)) if node.cost is None else [] for node in index]
        called = {edge.callee for vertex in self.vertices for edge in vertex.edges}
        everything = range(len(self.nodes))
        starts = [*first, *(each for each in everything if each not in called), *everything]
        self._order = components(starts, self.callees)
        self.component = {each: number for number, members in enumerate(self._order) for each in members}

    def callees(self, vertex: int) -> Iterator[int]:
        return (edge.callee for edge in self.vertices[vertex].edges)

    def is_recursive(self, vertex: int) -> bool:
        return any(self.component[each] == self.component[vertex] for each in self.callees(vertex))

    def solve(self) -> None:
        """Once the recursion limits are in place."""
        limits = ((number, node.recursion_limit) for number, node in enumerate(self.nodes))
        self._limits = {number: limit for number, limit in limits if limit is not None}
        solution = Solution(self.vertices, self._order, self._limits)
        self._widest, self._cycles = solution.routes, solution.cycles
        self.sure_routes = self._without_guesses()
        self._approaches: dict[int, Solution] = {}
        self._some_unknowns: list[Sequence[Unknown]] = []
        self._some_cycles: list[Sequence[Cycle]] = []
        for number, members in enumerate(self._order):
            below = dict.fromkeys(self.component[callee] for each in members for callee in self.callees(each))
            below.pop(number, None)
            own = distinct(unknown for each in members for unknown in self._unknowns[each])
            self._some_unknowns.append(_sample(own, [self._some_unknowns[each] for each in below]))
            self._some_cycles.append(
                _sample(self._cycles.get(number, ()), [self._some_cycles[each] for each in below])
            )
        # A figure that is no upper bound is a lower one, so it cannot rest on a guess.
        self.routes = {
            each: route if self.bound(each) == "at-most" else self.sure_routes[each]
            for each, route in self._widest.items()
        }

    def _without_guesses(self) -> Mapping[int, Route]:
        if not any(each.resolution and each.resolution.guessed for node in self.nodes for each in node.links):
            return self._widest
        vertices = weigh(self.index, with_guesses=False)
        starts = (each for members in reversed(self._order) for each in members)
        order = components(starts, lambda vertex: (each.callee for each in vertices[vertex].edges))
        return Solution(vertices, order, self._limits).routes

    def guessed(self, node: Node) -> int:
        """How much of its depth only guessed targets add."""
        return max(self.routes[self.index[node]].bytes - self.sure_routes[self.index[node]].bytes, 0)

    def bound(self, vertex: int) -> Bound:
        number = self.component[vertex]
        if self._some_cycles[number]:
            return "unbounded"
        return "at-least" if self._some_unknowns[number] else "at-most"

    def reached(self, starts: Iterable[int]) -> list[int]:
        """Callers before their callees."""
        return postorder(starts, self.callees)[::-1]

    def obstacles(self, reached: Sequence[int]) -> tuple[list[Unknown], list[Cycle]]:
        groups = dict.fromkeys(self.component[each] for each in reached)
        cycles = [cycle for number in groups for cycle in self._cycles.get(number, ())]
        return distinct(unknown for each in reached for unknown in self._unknowns[each]), cycles

    def some_obstacles(self, starts: Sequence[int]) -> tuple[list[Unknown], list[Cycle], bool]:
        """The nearest few, and whether there may be more."""
        groups = [self.component[each] for each in starts]
        unknowns = _sample((), [self._some_unknowns[each] for each in groups])
        cycles = _sample((), [self._some_cycles[each] for each in groups])
        return distinct(unknowns[:_SAMPLE]), list(cycles[:_SAMPLE]), max(len(unknowns), len(cycles)) > _SAMPLE

    def roots(self) -> list[int]:
        """What nothing else calls. Of a cycle that nothing enters, the members that outside code can call."""
        entered = {
            self.component[callee]
            for each in range(len(self.nodes))
            for callee in self.callees(each)
            if self.component[callee] != self.component[each] and self.nodes[each].is_entry_material
        }
        found = []
        for number, members in enumerate(self._order):
            usable = [
                each for each in members if self.nodes[each].is_entry_material and number not in entered
            ]
            usable = [
                each for each in usable if not (self.nodes[each].original or self.nodes[each].has_copies)
            ]
            visible = [each for each in usable if self.nodes[each].is_visible]
            found += visible[:_SAMPLE] or usable[:1]
        return found

    def through(self, start: int, vertex: int) -> int:
        """The deepest path from `start` that passes `vertex`, or failing that the deepest of all."""
        if start != vertex and (vertex in self._approaches or len(self._approaches) < _MOST_APPROACHES):
            if vertex not in self._approaches:
                # With a frame that outweighs all else, every deepest path leads there.
                vertices = list(self.vertices)
                vertices[vertex] = vertices[vertex]._replace(frame=_BEYOND_ANY_STACK)
                self._approaches[vertex] = Solution(vertices, self._order, self._limits)
            above = self._approaches[vertex].routes[start].bytes - _BEYOND_ANY_STACK
            if above >= 0:
                return above + self._widest[vertex].bytes
        return self._widest[start].bytes


def distinct(unknowns: Iterable[Unknown]) -> list[Unknown]:
    """An external counts once, at its first caller."""
    found: dict[object, Unknown] = {}
    for each in unknowns:
        found.setdefault(each.subject if each.kind == "external" else each, each)
    return list(found.values())


def _sample(own: Sequence[_T], below: Sequence[Sequence[_T]]) -> Sequence[_T]:
    """One more than is shown, to tell that there are more."""
    parts = [part for part in (own, *below) if part]
    if len(parts) == 1:
        return parts[0][: _SAMPLE + 1]
    found: dict[int, _T] = {}
    for part in parts:
        found.update((id(each), each) for each in islice(part, _SAMPLE + 1))
        if len(found) > _SAMPLE:
            break
    return list(islice(found.values(), _SAMPLE + 1))
