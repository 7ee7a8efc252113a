"""The deepest path from every function, in time linear in the graph.

Components are settled callees first. One whose calls take no stack is a loop of tail calls, and bounded.
One with recursion limits is cut at the limited functions, and the pieces are multiplied out.
In any other the deepest path without a cycle is wanted, and that is NP-hard: it is searched for in a
small component, and in a large one only paths that follow one depth-first order are tried.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from callframe.graphs import components, postorder
from callframe.stack_use.model import Transfer

_LARGEST_SEARCHED = 8


class Edge(NamedTuple):
    callee: int
    offset: int
    address: int
    kind: Transfer


class Vertex(NamedTuple):
    frame: int
    edges: Sequence[Edge]
    """At most one to each callee."""


class Route(NamedTuple):
    """A path as a linked list, so that callers share what their callees have found."""

    bytes: int
    vertex: int
    edge: Edge | None = None
    rest: Route | None = None
    times: int = 1


class Cycle(NamedTuple):
    vertices: tuple[int, ...]
    bytes: int


_Routes = dict[int, Route]
_Edges = Mapping[int, Sequence[Edge]]
_Search = Callable[[list[int], _Edges, _Routes], _Routes]


class Solution:
    def __init__(
        self, vertices: Sequence[Vertex], order: Sequence[list[int]], limits: Mapping[int, int]
    ) -> None:
        """`order` has the components, callees first."""
        self.routes: _Routes = {}
        self.cycles: dict[int, list[Cycle]] = {}
        """Those without a limit, by the number of their component."""
        for number, members in enumerate(order):
            inside = set(members)
            inner = {
                each: [edge for edge in vertices[each].edges if edge.callee in inside] for each in members
            }
            leaving = {each: self._leaving(each, vertices[each]) for each in members}
            if not inner[members[0]]:
                self.routes |= leaving
                continue
            cycles: list[Cycle] = []
            self.routes |= _within(members, inner, leaving, limits, cycles)
            if cycles:
                self.cycles[number] = cycles

    def _leaving(self, number: int, vertex: Vertex) -> Route:
        """The deepest path that ends here, or goes on to a component that is settled."""
        best = Route(vertex.frame, number)
        for edge in vertex.edges:
            rest = self.routes.get(edge.callee)
            if rest is not None and edge.offset + rest.bytes + (best.edge is None) > best.bytes:
                best = _through(number, edge, rest)
        return best


def _through(vertex: int, edge: Edge, rest: Route, times: int = 1) -> Route:
    return Route(edge.offset * times + rest.bytes, vertex, edge, rest, times)


def _deepest(routes: Iterable[Route | None]) -> Route | None:
    return max(filter(None, routes), key=lambda route: route.bytes, default=None)


def _joined(first: Route, rest: Route, times: int) -> Route:
    """A route whose last step is a mere mark, with `rest` in the place of that."""
    steps = []
    while first.edge is not None and first.rest is not None:
        steps.append((first.vertex, first.edge))
        first = first.rest
    for vertex, edge in reversed(steps) if times else ():
        rest = _through(vertex, edge, rest, times)
    return rest


def _within(
    members: list[int], inner: _Edges, leaving: _Routes, limits: Mapping[int, int], cycles: list[Cycle]
) -> _Routes:
    heads = [each for each in members if each in limits]
    if not heads or not any(edge.offset for each in members for edge in inner[each]):
        return _extended(members, inner, leaving, cycles)
    cut = {each: [edge for edge in inner[each] if edge.callee not in limits] for each in members}
    out = _extended(members, cut, leaving, cycles)

    def towards_heads(beyond: _Routes) -> _Routes:
        last_calls = {each: route for each in members if (route := _onward(each, inner, beyond, {}))}
        return _extended(members, cut, last_calls, [])

    # Each activation of a head is followed by a way round to some head, but the last by a way out.
    rounds = towards_heads({head: Route(0, head) for head in heads})
    last = max(heads, key=lambda head: out[head].bytes - (rounds[head].bytes if head in rounds else 0))
    routes = out[last]
    for head in sorted(rounds.keys() & set(heads), key=lambda head: (head != last, head)):
        routes = _joined(rounds[head], routes, limits[head] - (head == last))
    # The rounds of several heads can come in any order, so one route stands for all of them.
    whole = {
        head: routes if head == routes.vertex else Route(routes.bytes, head, None, routes) for head in heads
    }
    entering = towards_heads(whole)
    return {
        each: whole.get(each) or _deepest([out[each], entering.get(each)]) or out[each] for each in members
    }


def _extended(members: list[int], edges: _Edges, ends: _Routes, cycles: list[Cycle]) -> _Routes:
    """The deepest way from each member along `edges` and then on by one of `ends`, where there is one."""
    routes: _Routes = {}
    for group in components(members, lambda each: (edge.callee for edge in edges[each])):
        inside = set(group)
        own = {each: best for each in group if (best := _onward(each, edges, routes, ends))}
        inner = {each: [edge for edge in edges[each] if edge.callee in inside] for each in group}
        if not any(edge.offset for each in group for edge in inner[each]):
            routes |= _level(inner, own)
            continue
        search = _searched if len(group) <= _LARGEST_SEARCHED else _one_way
        cycles.append(_heavy_cycle(group, inner, search))
        routes |= search(group, inner, own)
    return routes


def _onward(vertex: int, edges: _Edges, routes: _Routes, ends: _Routes) -> Route | None:
    """The deepest way on from `vertex`: to a callee that has a route, or by its own end."""
    known = (edge for edge in edges[vertex] if edge.callee in routes)
    return _deepest([*(_through(vertex, edge, routes[edge.callee]) for edge in known), ends.get(vertex)])


def _level(inner: _Edges, ends: _Routes) -> _Routes:
    """Where no call takes stack, every member goes as deep as the deepest."""
    best = _deepest(ends.values())
    if best is None:
        return {}
    callers: dict[int, list[tuple[int, Edge]]] = {each: [] for each in inner}
    for each, edges in inner.items():
        for edge in edges:
            callers[edge.callee].append((each, edge))
    routes = {each: route for each, route in ends.items() if route.bytes == best.bytes}
    reached = list(routes)
    for callee in reached:
        for caller, edge in callers[callee]:
            if caller not in routes:
                routes[caller] = _through(caller, edge, routes[callee])
                reached.append(caller)
    return routes


def _searched(group: list[int], inner: _Edges, ends: _Routes) -> _Routes:
    @cache
    def best(vertex: int, used: frozenset[int]) -> Route | None:
        rests = (
            (edge, best(edge.callee, used | {edge.callee}))
            for edge in inner[vertex]
            if edge.callee not in used
        )
        return _deepest([*(_through(vertex, edge, rest) for edge, rest in rests if rest), ends.get(vertex)])

    return {each: route for each in group if (route := best(each, frozenset([each])))}


def _one_way(group: list[int], inner: _Edges, ends: _Routes) -> _Routes:
    routes: _Routes = {}
    for each in postorder(group[:1], lambda each: (edge.callee for edge in inner[each])):
        if best := _onward(each, inner, routes, ends):
            routes[each] = best
    return routes


def _heavy_cycle(group: list[int], inner: _Edges, search: _Search) -> Cycle:
    """The heaviest found through the deepest call, or through a call back to where the group is entered."""
    calls = [(each, edge) for each in group for edge in inner[each]]
    deepest = max(calls, key=lambda call: call[1].offset)[1].callee
    found = []
    for head in dict.fromkeys((group[0], deepest)):
        closing = {each: _through(each, edge, Route(0, head)) for each, edge in calls if edge.callee == head}
        found.append(search([head], inner, closing)[head])
    route = max(found, key=lambda each: each.bytes)
    size, ring = route.bytes, []
    while route.rest is not None:
        ring.append(route.vertex)
        route = route.rest
    first = ring.index(group[0]) if group[0] in ring else 0
    return Cycle((*ring[first:], *ring[:first]), size)
