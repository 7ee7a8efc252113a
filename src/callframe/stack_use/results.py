"""From linked inputs and stated facts to the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.analysis.collector import fewer_collections
from callframe.errors import CallframeError
from callframe.stack_use.depths import Depths
from callframe.stack_use.facts_file import EntryFact, HandlerFact, StackFacts
from callframe.stack_use.graph import CallGraph
from callframe.stack_use.interrupts import able_to_interrupt, worst_nest
from callframe.stack_use.matching import Matcher, is_glob
from callframe.stack_use.model import (
    Bound,
    DepthCall,
    DepthReport,
    EntryDepth,
    FunctionDepth,
    InterruptDepth,
    PathStep,
    Recursion,
    Unknown,
)
from callframe.stack_use.routes import Cycle, Route
from callframe.stack_use.unit import Unit
from callframe.stack_use.weights import weigh

_MOST_ENTRIES_IN_FULL = 32
_MOST_CANDIDATES = 16
_BY_DOUBT: tuple[Bound, ...] = ("at-most", "at-least", "unbounded")


class Question(NamedTuple):
    entries: tuple[str, ...] = ()
    facts: StackFacts = StackFacts()
    limit: int | None = None
    stack_size: int | None = None
    lenient: bool = False
    """Names that match nothing are passed over."""


@fewer_collections()
def answer(units: Sequence[Unit], question: Question) -> DepthReport:
    graph, facts = CallGraph(units), question.facts
    matcher = Matcher(graph, facts, lenient=question.lenient)
    matcher.apply()
    index = {node: number for number, node in enumerate(graph.nodes)}

    def find(table: str, key: str) -> list[int]:
        return [index[node] for node in matcher.defined(table, key)]

    stated = {vertex: fact for key, fact in _loosest_first(facts.entries) for vertex in find("entries", key)}
    handlers = {vertex: fact for key, fact in facts.interrupts.items() for vertex in find("interrupts", key)}
    asked = [vertex for name in question.entries for vertex in find("", name)]
    entries = list(dict.fromkeys(asked or stated))
    depths = Depths(weigh(graph.nodes), entries)
    matcher.apply_recursion(lambda node: depths.is_recursive(index[node]))
    depths.solve()
    if not question.entries and not facts.entries:
        entries = [each for each in depths.roots() if each not in handlers] or list(handlers)
        entries.sort(key=lambda each: (-depths.routes[each].bytes, graph.nodes[each].name))
    if not entries and not question.lenient:
        raise CallframeError("no function was found", units[0].path if len(units) == 1 else None)
    taken = sorted((index[node] for node in graph.address_taken), key=lambda each: -depths.routes[each].bytes)
    report = _Builder(depths, entries, handlers, taken).report(stated, question)
    return replace(report, notes=tuple(dict.fromkeys(note for unit in units for note in unit.notes)))


def _loosest_first(entries: Mapping[str, EntryFact]) -> list[tuple[str, EntryFact]]:
    """So that a function's own line has the last word over a glob's."""
    return sorted(entries.items(), key=lambda item: not is_glob(item[0]))


class _Builder:
    def __init__(
        self,
        depths: Depths,
        entries: Sequence[int],
        handlers: Mapping[int, HandlerFact],
        taken: Sequence[int],
    ) -> None:
        self._depths = depths
        self._nodes = depths.nodes
        self._entries = entries
        self._handlers = handlers
        self._taken = tuple(dict.fromkeys(self._nodes[each].name for each in taken))
        self._reached = depths.reached([*entries, *handlers][::-1])
        self._positions = {vertex: position for position, vertex in enumerate(self._reached)}
        self._steps: dict[int, PathStep] = {}
        self._completed: dict[int, Unknown] = {}

    def report(self, stated: Mapping[int, EntryFact], question: Question) -> DepthReport:
        unknowns, cycles = self._depths.obstacles(self._reached)
        reached = [self._nodes[each] for each in self._reached]
        unlisted = (
            node.name
            for number, node in enumerate(self._nodes)
            if node.body and node.body.usage.handles_interrupt and number not in self._handlers
        )
        return DepthReport(
            tuple(self._entry(each, stated.get(each, EntryFact()), question) for each in self._entries),
            tuple(map(self._function, self._reached)),
            tuple(map(self._with_candidates, unknowns)),
            tuple(Recursion(self._names(each.vertices), each.bytes) for each in cycles),
            self._taken if any(each.kind == "indirect-call" for each in unknowns) else (),
            tuple(unlisted),
            tuple(dict.fromkeys(each for node in reached if node.cost is None for each in node.assumptions)),
        )

    def _names(self, vertices: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._nodes[each].name for each in vertices)

    def _with_candidates(self, unknown: Unknown) -> Unknown:
        if unknown.kind != "indirect-call":
            return unknown
        if id(unknown) not in self._completed:
            self._completed[id(unknown)] = replace(unknown, candidates=self._taken[:_MOST_CANDIDATES])
        return self._completed[id(unknown)]

    def _entry(self, vertex: int, fact: EntryFact, question: Question) -> EntryDepth:
        depths = self._depths
        above = able_to_interrupt(vertex, self._handlers) if fact.interrupts else {}
        interrupts = tuple(
            InterruptDepth(
                self._nodes[each].name, size, above[each].context, above[each].nesting, self._path(each)
            )
            for each, size in worst_nest(above, lambda each: depths.routes[each].bytes)
        )
        on_top = sum(each.bytes for each in interrupts)
        starts, abridged = [vertex, *above], False
        if len(self._entries) <= _MOST_ENTRIES_IN_FULL:
            unknowns, cycles = depths.obstacles(depths.reached(starts[::-1]))
        else:
            unknowns, cycles, abridged = depths.some_obstacles(starts)
        budget = min((each for each in (fact.budget, question.limit) if each is not None), default=None)
        stack = budget if question.stack_size is None else question.stack_size
        return EntryDepth(
            self._nodes[vertex].name,
            depths.routes[vertex].bytes + on_top,
            max(map(depths.bound, starts), key=_BY_DOUBT.index),
            self._path(vertex),
            tuple(map(self._with_candidates, unknowns)),
            tuple(self._recursion(each, vertex, stack, on_top) for each in cycles),
            interrupts,
            budget,
            abridged,
        )

    def _recursion(self, cycle: Cycle, entry: int, stack: int | None, on_top: int) -> Recursion:
        first = cycle.vertices.index(entry) if entry in cycle.vertices else 0
        ring = (*cycle.vertices[first:], *cycle.vertices[:first])
        if stack is None:
            return Recursion(self._names(ring), cycle.bytes)
        spare = stack - on_top - self._depths.through(entry, ring[0])
        return Recursion(self._names(ring), cycle.bytes, stack, max(spare // cycle.bytes + 1, 0))

    def _path(self, vertex: int) -> tuple[PathStep, ...]:
        steps = []
        route: Route | None = self._depths.routes[vertex]
        while route is not None:
            if id(route) not in self._steps:
                self._steps[id(route)] = self._step(route)
            steps.append(self._steps[id(route)])
            route = route.rest
        return tuple(steps)

    def _step(self, route: Route) -> PathStep:
        node, position, edge = self._nodes[route.vertex], self._positions[route.vertex], route.edge
        if edge is None or node.body is None:
            return PathStep(node.name, 0 if route.rest else route.bytes, position)
        address, line = node.body.places[edge.address]
        return PathStep(node.name, edge.offset, position, route.times, edge.kind, address, *(line or ()))

    def _function(self, vertex: int) -> FunctionDepth:
        depths, node = self._depths, self._nodes[vertex]
        frame, edges = depths.vertices[vertex]
        calls = (
            DepthCall(
                self._positions[edge.callee],
                edge.offset,
                edge.kind,
                depths.component[edge.callee] == depths.component[vertex],
            )
            for edge in sorted(edges, key=lambda edge: -edge.offset - depths.routes[edge.callee].bytes)
        )
        return FunctionDepth(
            node.name,
            node.unit.path if node.body else None,
            node.body.printed_address if node.body else None,
            frame,
            depths.routes[vertex].bytes,
            depths.bound(vertex) if node.body or node.cost is not None else "at-least",
            tuple(calls),
            node.cost is not None,
        )
