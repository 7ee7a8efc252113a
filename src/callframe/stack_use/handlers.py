"""Finds the interrupt and exception handlers among the linked inputs, whether or not a fact lists them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from callframe.graphs import reachable
from callframe.stack_use.exceptions.table import ExceptionTable
from callframe.stack_use.graph import CallGraph, Node
from callframe.stack_use.model import Evidence, Unknown
from callframe.stack_use.usage import Target
from callframe.stack_use.vector_tables import Vector


@dataclass(slots=True)
class HandlerEvidence:
    """How one function came to be taken for a handler."""

    evidence: Evidence
    level: str = ""
    takes_exceptions: bool = False
    """It stands at the base of a trap vector."""
    causes: int = 0
    """How many slots of a vector lead to it; more than one for a vector that has no table."""
    slots: tuple[int, ...] = ()
    """Its places in a table of exception handlers."""


@dataclass(slots=True)
class FoundHandlers:
    handlers: dict[Node, HandlerEvidence] = field(default_factory=dict)
    unknowns: dict[Node, Unknown] = field(default_factory=dict)
    """By the function that writes it, the first vector that leads out of sight."""
    externals: dict[Node, Unknown] = field(default_factory=dict)
    """Handlers that no input defines."""
    mapped_levels: set[tuple[object, str]] = field(default_factory=set)
    """The families and privilege levels of which it is known where exceptions go."""


def find_handlers(graph: CallGraph, stated_vectors: Mapping[Node, Sequence[Node]]) -> FoundHandlers:
    """`stated_vectors` has, for a function, what a fact says of the vectors that are not known."""
    finder = _Finder(graph)
    finder.follow_exception_tables()
    finder.follow_vectors(stated_vectors)
    finder.add_marked()
    return finder.found


def _exception_tables(graph: CallGraph) -> Iterator[tuple[Node, ExceptionTable]]:
    for unit in graph.units:
        yield from ((Node(unit.path, unit), each) for each in unit.trap_vectors.exception_tables)


def table_targets(graph: CallGraph) -> tuple[list[Node], list[Node]]:
    """The reset handlers, and the other handlers, that tables of exceptions lead to."""
    resets, handlers = list[Node](), list[Node]()
    for holder, table in _exception_tables(graph):
        resets += graph.resolve(holder, table.reset)
        handlers += (node for each in set(table.slots.values()) for node in graph.resolve(holder, each))
    return resets, handlers


class _Finder:
    def __init__(self, graph: CallGraph) -> None:
        self.found = FoundHandlers()
        self._graph = graph
        self._nodes = [node for node in graph.nodes if node.body]
        self._passed: set[Node] = set()
        """Tables and stubs, which only lead on to handlers."""

    def follow_exception_tables(self) -> None:
        for holder, table in _exception_tables(self._graph):
            resets = self._graph.resolve(holder, table.reset)
            for slot, target in table.slots.items():
                # A fault may be sent to a reset handler that starts the stack afresh.
                for node in (
                    e for e in self._graph.resolve(holder, target) if e not in resets or not e.traps.switch
                ):
                    sighting = self.found.handlers.setdefault(node, HandlerEvidence("vector"))
                    sighting.slots = tuple(sorted({*sighting.slots, slot}))
                    if node.body is None:
                        message = f"vector {slot} leads to {node.name}, which no input defines"
                        self.found.externals[node] = Unknown(
                            "external", resets[0].name, node.name, message, 0
                        )

    def follow_vectors(self, stated: Mapping[Node, Sequence[Node]]) -> None:
        written, unmapped = set(), set()
        for node in self._nodes:
            for vector in node.unit.trap_vectors.vectors.get(node.entry, ()):
                level = (node.unit.family, vector.level)
                written.add(level)
                if not self._follow(node, vector, stated.get(node)):
                    unmapped.add(level)
                    message = f"the trap vector set at {node.label(vector.address)} has no known target"
                    if vector.reason:
                        message = f"in {node.name}, a trap vector may be set: {vector.reason}"
                    unknown = node.unknown("trap-vector", node.name, vector.address, message)
                    self.found.unknowns.setdefault(node, unknown)
        self.found.mapped_levels = {each for each in written - unmapped if each[1]}

    def _follow(self, writer: Node, vector: Vector, stated: Sequence[Node] | None) -> bool:
        bases = [] if vector.base is None else self._graph.resolve(writer, vector.base)
        known = bool(bases) and (not vector.vectored or all(map(self._table_of, bases)))
        for base in bases if known else stated or ():
            table = self._table_of(base) if vector.vectored or not known else ()
            if table:
                self._passed.add(base)
                slots = [self._handlers_at(base, each) for each in table]
                for handler, count in Counter(each for slot in slots for each in slot).items():
                    self._enter(handler, vector.level, handler in slots[0], count)
            else:
                for handler in self._past_stubs(base):
                    self._enter(handler, vector.level, True, 2 if vector.level else 1)
        for node in self.found.handlers.keys() - self.found.externals.keys():
            if node.body is None:
                message = f"{writer.name} sends traps to {node.name}, which no input defines"
                self.found.externals[node] = writer.unknown("external", node.name, vector.address, message)
        return known or stated is not None

    def _enter(self, node: Node, level: str, takes_exceptions: bool, causes: int) -> None:
        sighting = self.found.handlers.setdefault(node, HandlerEvidence("vector", level))
        sighting.level = level if level == sighting.level else ""
        sighting.takes_exceptions |= takes_exceptions
        sighting.causes = max(sighting.causes, causes)

    @staticmethod
    def _table_of(node: Node) -> tuple[Target, ...]:
        return node.unit.trap_vectors.jump_tables.get(node.entry, ()) if node.body else ()

    def _handlers_at(self, holder: Node, target: Target) -> list[Node]:
        found = (each for node in self._graph.resolve(holder, target) for each in self._past_stubs(node))
        # Some cores start at one of the slots.
        return [each for each in found if not each.traps.starts_program]

    def _past_stubs(self, start: Node) -> list[Node]:
        def onward(node: Node) -> list[Node]:
            target = node.unit.trap_vectors.stubs.get(node.entry) if node.body else None
            if target is None or (isinstance(target, int) and target not in node.unit.bodies):
                return []
            return self._graph.resolve(node, target)

        reached = set(reachable([start], onward))
        ends = [node for node in reached if not onward(node)] or [start]
        self._passed |= reached.difference(ends)
        return sorted(ends, key=lambda node: node.name)

    def add_marked(self) -> None:
        """First what returns from an interrupt, then what has only the looks or the company of a handler."""
        marked = [node for node in self._nodes if node.traps.sign and self._is_candidate(node)]
        for node in marked:
            if node.traps.sign == "return":
                self.found.handlers.setdefault(node, HandlerEvidence("return", node.traps.level))
        if not marked and all(each.slots for each in self.found.handlers.values()):
            return
        starts = [node for node in self._nodes if node.traps.starts_program]
        calls = (link for node in self._nodes for link in node.links if not link.site.tail)
        called = {callee for link in calls for callee in link.callees or ()}
        for node in marked:
            others = (each for each in (*marked, *self.found.handlers, *starts) if each is not node)
            sign, led_to = node.traps.sign, reachable(others, Node.callees)
            if sign and sign != "return" and node not in called and node not in led_to:
                self.found.handlers.setdefault(node, HandlerEvidence(sign))
        self._add_neighbours(start_up_code(self._nodes))

    def _is_candidate(self, node: Node) -> bool:
        """It is no start-up code, no table, and no weak body that another input replaces."""
        assert node.body is not None
        if node.traps.starts_program or node in self._passed or self._table_of(node):
            return False
        is_weak = bool(node.body.symbols) and all(each.interposable for each in node.body.symbols)
        return not is_weak or node in self._graph.resolve(node, node.entry)

    def _add_neighbours(self, start_up: set[Node]) -> None:
        """What never returns, and stands in one table with a handler."""
        for unit in self._graph.units:
            holder = Node(unit.path, unit)
            for table in (*unit.trap_vectors.jump_tables.values(), *unit.trap_vectors.address_tables):
                present = (each for each in table if isinstance(each, str) or each in unit.bodies)
                members = [node for each in present for node in self._handlers_at(holder, each)]
                if any(node in self.found.handlers for node in members):
                    for node in members:
                        if not node.traps.leaves and node not in start_up:
                            self.found.handlers.setdefault(node, HandlerEvidence("table"))


def start_up_code(nodes: Sequence[Node]) -> set[Node]:
    """Where a program starts, and all that this jumps to."""
    bodies = {(id(node.unit), node.entry): node for node in nodes if node.body}

    def onward(node: Node) -> Iterator[Node]:
        yield from (callee for link in node.links if link.site.tail for callee in link.callees or ())
        stub = node.unit.trap_vectors.stubs.get(node.entry) if node.body else None
        if isinstance(stub, int) and (id(node.unit), stub) in bodies:
            yield bodies[id(node.unit), stub]

    return set(reachable((node for node in nodes if node.traps.starts_program), onward))
