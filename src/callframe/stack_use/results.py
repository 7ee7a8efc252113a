"""From linked inputs and stated facts to the report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.analysis.survey.collector import fewer_collections
from callframe.errors import CallframeError
from callframe.stack_use.context_switches import settle_context_switches
from callframe.stack_use.depths import Depths
from callframe.stack_use.entries import BY_DOUBT, by_default, lowered, sized, with_thread_stack
from callframe.stack_use.facts_file import EntryFact, StackFacts
from callframe.stack_use.firmware import check_creators
from callframe.stack_use.graph import CallGraph, Node
from callframe.stack_use.handlers import find_handlers, table_targets
from callframe.stack_use.indirect import settle_indirect_calls, with_indirect_calls
from callframe.stack_use.interrupts import Layer, Load, describe
from callframe.stack_use.matching import FactMatcher
from callframe.stack_use.model import (
    DepthCall,
    DepthReport,
    EntryDepth,
    FunctionDepth,
    InterruptDepth,
    PathStep,
    Recursion,
    Unknown,
)
from callframe.stack_use.names import is_glob
from callframe.stack_use.origins import CallOrigin, attributed
from callframe.stack_use.routes import Cycle, Route
from callframe.stack_use.stacks import Stack, Stacks
from callframe.stack_use.trap_load import Traps
from callframe.stack_use.unit import LinkUnit

_MOST_ENTRIES_IN_FULL = 32
_MOST_CANDIDATES = 16


class Question(NamedTuple):
    entries: tuple[str, ...] = ()
    facts: StackFacts = StackFacts()
    limit: int | None = None
    stack_size: int | None = None
    lenient: bool = False
    """Names that match nothing are passed over."""


@fewer_collections()
def answer(units: Sequence[LinkUnit], question: Question) -> DepthReport:
    graph, facts = CallGraph(units), question.facts
    matcher = FactMatcher(graph, facts, lenient=question.lenient)
    with matcher.collecting():
        check_creators(units, facts)
    settle_context_switches(graph)
    matcher.apply()
    found = find_handlers(graph, matcher.vectors())
    given = [
        *(matcher.defined("", e) for e in question.entries),
        *(matcher.defined("entries", e) for e in facts.entries),
    ]
    starts = [node for each in given for node in each]
    if not starts and not any(unit.firmware.found.creators for unit in units):
        starts = table_targets(graph)[0]  # They will be the only entries, so dead code need not be followed.
    settle_indirect_calls(graph, matcher, starts, found.handlers)
    matcher.apply_costs()
    handlers = describe(graph, found, matcher.handlers(found.handlers))
    stacks = Stacks(graph, handlers)
    parts = (each.on_top for each in handlers if each.on_top)
    nodes = list(dict.fromkeys([*graph.nodes, *parts, *stacks.nodes()]))
    index = {node: number for number, node in enumerate(nodes)}

    def find(table: str, key: str) -> list[int]:
        return [index[node] for node in matcher.defined(table, key)]

    stated = {vertex: fact for key, fact in _loosest_first(facts.entries) for vertex in find("entries", key)}
    asked = [vertex for name in question.entries for vertex in find("", name)]
    entries = list(dict.fromkeys(asked or stated))
    depths = Depths(index, entries or [index[each.first] for each in (*stacks.tasks, *stacks.resets)])
    matcher.apply_recursion(lambda node: depths.is_recursive(index[node]))
    matcher.raise_errors()
    depths.solve()
    chosen = {stacks.of(nodes[each]): stated.get(each, EntryFact()) for each in entries}
    named = {each.function for each in chosen}
    beside = [each for each in stacks.others if each.kind == "interrupt" or each.function in named]
    if not question.entries and not facts.entries:
        chosen, beside = by_default(stacks, handlers, depths), [*stacks.start_up, *stacks.others]
    if not chosen and not question.lenient:
        raise CallframeError("no function was found", units[0].path if len(units) == 1 else None)
    shown = {(each.function, each.kind) for each in chosen}
    beside = [each for each in beside if (each.function, each.kind) not in shown]
    taken = sorted((index[node] for node in graph.address_taken), key=lambda each: -depths.routes[each].bytes)
    traps = Traps(depths, handlers, found.unknowns, [each.first for each in stacks.resets])
    trusted = [
        *((each.first, text) for each in stacks.tasks for text in stacks.assumptions),
        *matcher.assumptions,
    ]
    builder = _Builder(depths, chosen, beside, traps, taken)
    report = builder.report(question, trusted)
    notes = (*(note for unit in units for note in unit.notes), *matcher.notes, *stacks.notes)
    return with_indirect_calls(
        replace(report, notes=tuple(dict.fromkeys(notes))), builder.reached(), builder.taken
    )


def _loosest_first(entries: Mapping[str, EntryFact]) -> list[tuple[str, EntryFact]]:
    """So that a function's own line has the last word over a glob's."""
    return sorted(entries.items(), key=lambda item: not is_glob(item[0]))


class _Builder:
    def __init__(
        self,
        depths: Depths,
        entries: Mapping[Stack, EntryFact],
        beside: Sequence[Stack],
        traps: Traps,
        taken: Sequence[int],
    ) -> None:
        """The stacks in `beside` are measured too, but are no entries and have no budget."""
        self._depths = depths
        self._nodes = depths.nodes
        self._entries = entries
        self._beside = beside
        self._traps = traps
        self._loads = {
            each: traps.load_on(each.function if each.kind == "interrupt" else each.first, each.kind)
            if entries.get(each, EntryFact()).interrupts
            else Load()
            for each in (*entries, *beside)
        }
        self.taken = tuple(dict.fromkeys(self._nodes[each].name for each in taken))
        above = dict.fromkeys(each for load in self._loads.values() for each in load.vertices)
        self._reached = depths.reached([*(depths.index[each.first] for each in self._loads), *above][::-1])
        self._positions = {vertex: position for position, vertex in enumerate(self._reached)}
        self._steps: dict[int, PathStep] = {}
        self._completed: dict[int, Unknown] = {}
        self._reached_by_name: dict[str, list[Node]] = {}
        for vertex in self._reached:
            self._reached_by_name.setdefault(self._nodes[vertex].name, []).append(self._nodes[vertex])

    def report(self, question: Question, trusted: Sequence[tuple[Node, str]]) -> DepthReport:
        unknowns, cycles = self._depths.obstacles(self._reached)
        unknowns += dict.fromkeys(each for load in self._loads.values() for each in load.unknowns)
        reached = dict.fromkeys(self._nodes[each] for each in self._reached if self._nodes[each].cost is None)
        counted = {each for load in self._loads.values() for each in load.handlers}
        handlers = self._traps.summaries()
        assumptions = (
            *self._traps.assumptions(counted),
            *(text for node, text in trusted if node in reached),
            *(each for node in reached for each in node.assumptions),
        )
        needs = {each: self._entry(each, fact, question) for each, fact in self._entries.items()}
        others = {each: self._entry(each, EntryFact(), Question()) for each in self._beside}
        stacks = (sized(stack, need) for stack, need in (needs | others).items())
        return DepthReport(
            tuple(with_thread_stack(stack, need, others) for stack, need in needs.items()),
            tuple(map(self._function, self._reached)),
            tuple(map(self._complete, unknowns)),
            tuple(Recursion(self._names(each.vertices), each.bytes) for each in cycles),
            self.taken if any(each.kind == "indirect-call" for each in unknowns) else (),
            tuple(each.name for each in handlers if not each.listed),
            tuple(dict.fromkeys(assumptions)),
            handlers=handlers,
            stacks=tuple(sorted(stacks, key=lambda each: (each.margin is None, each.margin or 0))),
        )

    def reached(self) -> list[Node]:
        return [self._nodes[each] for each in self._reached]

    def _names(self, vertices: Sequence[int]) -> tuple[str, ...]:
        return tuple(self._nodes[each].name for each in vertices)

    def _complete(self, unknown: Unknown) -> Unknown:
        """An indirect call gets its candidates, and the name of the source function that makes it."""
        if unknown.kind != "indirect-call":
            return unknown
        if id(unknown) not in self._completed:
            origin = self._origin_of(unknown)
            named = attributed(unknown, origin) if origin else unknown
            self._completed[id(unknown)] = replace(named, candidates=self.taken[:_MOST_CANDIDATES])
        return self._completed[id(unknown)]

    def _origin_of(self, unknown: Unknown) -> CallOrigin | None:
        for node in self._reached_by_name[unknown.function]:
            for link in node.links:
                if link.callees is None and node.body:
                    address, line = node.body.places[link.site.address]
                    if (address, *(line or (None, None))) == (unknown.address, unknown.file, unknown.line):
                        return node.unit.origins.of(node.entry, link.site.address)
        return None

    def _entry(self, start: Stack, fact: EntryFact, question: Question) -> EntryDepth:
        depths, load, vertex = self._depths, self._loads[start], self._depths.index[start.first]
        on_top = sum(map(self._traps.size_of, load.nest)) + start.reserved
        starts, abridged = [vertex, *load.vertices], False
        bound = max(*map(depths.bound, starts), BY_DOUBT[bool(load.unknowns)], key=BY_DOUBT.index)
        route = (depths.routes if bound == "at-most" else depths.sure_routes)[vertex]
        steps, nest = lowered(self._path(route), start.reserved), load.nest
        size, guessed = route.bytes + on_top, depths.guessed(start.first) if bound == "at-most" else 0
        if (restarted := sum(map(self._traps.size_of, load.restart))) > size:
            steps, nest, size = (PathStep(steps[0].name, 0, steps[0].function),), load.restart, restarted
            guessed = 0
        guessed += sum(depths.guessed(each.node) * each.times for each in nest if each.node)
        if len(self._entries) <= _MOST_ENTRIES_IN_FULL:
            unknowns, cycles = depths.obstacles(depths.reached(starts[::-1]))
        else:
            unknowns, cycles, abridged = depths.some_obstacles(starts)
        budget = min((each for each in (fact.budget, question.limit) if each is not None), default=None)
        stack = budget if question.stack_size is None else question.stack_size
        return EntryDepth(
            start.name,
            size,
            bound,
            steps,
            tuple(map(self._complete, (*unknowns, *load.unknowns))),
            tuple(self._recursion(each, vertex, stack, on_top) for each in cycles),
            tuple(map(self._interrupt, nest)),
            budget,
            abridged,
            start.reserved,
            load.priorities_save,
            guessed,
        )

    def _interrupt(self, layer: Layer) -> InterruptDepth:
        steps = self._path(self._depths.routes[self._depths.index[layer.node]]) if layer.node else ()
        name, size = layer.handler.node.name, self._traps.size_of(layer)
        return InterruptDepth(name, size, layer.context, layer.times, steps, layer.restarts)

    def _recursion(self, cycle: Cycle, entry: int, stack: int | None, on_top: int) -> Recursion:
        first = cycle.vertices.index(entry) if entry in cycle.vertices else 0
        ring = (*cycle.vertices[first:], *cycle.vertices[:first])
        if stack is None:
            return Recursion(self._names(ring), cycle.bytes)
        spare = stack - on_top - self._depths.through(entry, ring[0])
        return Recursion(self._names(ring), cycle.bytes, stack, max(spare // cycle.bytes + 1, 0))

    def _path(self, route: Route | None) -> tuple[PathStep, ...]:
        steps = []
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
