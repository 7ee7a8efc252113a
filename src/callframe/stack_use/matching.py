"""Finds the functions that users name, and applies their facts to the call graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from callframe.abi import find_abi
from callframe.errors import CallframeError
from callframe.frame.names import undecorated
from callframe.load.demangle import demangle
from callframe.stack_use.facts_file import HandlerFact, StackFacts
from callframe.stack_use.graph import CallGraph, Link, Node
from callframe.stack_use.origins import CallOrigin
from callframe.wording import counted

if TYPE_CHECKING:
    from callframe.load.inlined import SourceFunction

_CLONE = re.compile(r"(?:\.(?:part|isra|constprop|lto_priv|llvm|specialized)(?:\.\d+)*)+$")
_SITE = re.compile(r"(.+?)\s*([+-])\s*0x([0-9a-f]+)", re.IGNORECASE)
_ADDRESS = re.compile(r"0x[0-9a-f]+", re.IGNORECASE)
_MOST_LISTED = 8
_BLIND_CALL = "indirect call with unknown targets"


def is_glob(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


class Names:
    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        self._symbols = _index((name, node) for node in nodes for name in node.names)

    def add(self, node: Node) -> Node:
        self._nodes.append(node)
        self._symbols[node.name] = [node]
        return node

    def find(self, wanted: str, *, clones: bool = False) -> list[Node]:
        """By symbol, C or C++ name, address or glob. With `clones`, `f` is also the compiler's `f.part.0`."""
        found = next(filter(None, self._readings(wanted)), [])
        if clones:
            stems = {wanted, *(name for node in found for name in node.names)}
            found = [*found, *(node for stem in sorted(stems) for node in self._clones.get(stem, ()))]
        return list(dict.fromkeys(found))

    def _readings(self, wanted: str) -> Iterator[list[Node]]:
        yield self._symbols.get(wanted, [])
        if _ADDRESS.fullmatch(wanted):
            yield [node for node in self._nodes if node.body and node.body.printed_address == int(wanted, 16)]
        yield self._spellings.get(wanted, [])
        if is_glob(wanted):
            for index in (self._symbols, self._spellings):
                yield [node for name, nodes in index.items() if fnmatchcase(name, wanted) for node in nodes]

    @cached_property
    def _clones(self) -> dict[str, list[Node]]:
        named = ((name, node) for name, nodes in self._symbols.items() for node in nodes if "." in name)
        return _index((_CLONE.sub("", name), node) for name, node in named)

    @cached_property
    def _spellings(self) -> dict[str, list[Node]]:
        return _index(
            (spelling, node)
            for name, nodes in self._symbols.items()
            for node in nodes
            for spelling in _source_names(name, node)
        )

    def missing(self, wanted: str) -> str:
        return f"no function is named '{wanted}'{suggestion(wanted, self._symbols, 'the code has')}"


def _source_names(symbol: str, node: Node) -> set[str]:
    readable = demangle(symbol)
    plain = undecorated(symbol, find_abi(node.unit.abi))
    return {plain, symbol.removeprefix("_"), readable, readable.partition("(")[0]}


def _index(pairs: Iterable[tuple[str, Node]]) -> dict[str, list[Node]]:
    index: dict[str, list[Node]] = {}
    for name, node in pairs:
        index.setdefault(name, []).append(node)
    return index


def suggestion(wanted: str, known: Iterable[str], lead: str) -> str:
    choices = sorted(set(known))
    if nearest := get_close_matches(wanted, choices, n=1):
        return f"; did you mean '{nearest[0]}'?"
    more = ", ..." if len(choices) > _MOST_LISTED else ""
    return f"; {lead} {', '.join(choices[:_MOST_LISTED])}{more}" if choices else ""


class FactMatcher:
    """A fact that matches nothing is an error, unless `lenient`, as for an older build."""

    def __init__(self, graph: CallGraph, facts: StackFacts, *, lenient: bool = False) -> None:
        self.names = Names(graph.nodes)
        self._nodes = graph.nodes
        self._facts = facts
        self._lenient = lenient
        self.notes: list[str] = []
        self.assumptions: list[tuple[Node, str]] = []
        """What is taken on trust if the function is reached."""

    def defined(self, table: str, key: str) -> list[Node]:
        """The functions with a body that a key names."""
        found = self.names.find(key) or self.names.find(key, clones=True)
        bodies = [node for node in found if node.body]
        if not bodies:
            self._fail(
                table,
                key,
                f"'{key}' is called, but no input defines it" if found else self.names.missing(key),
            )
        return bodies

    def _fail(self, table: str, key: str, message: str) -> None:
        if self._lenient:
            return
        if not table:
            raise CallframeError(message)
        raise self._facts.error(table, key, f"[{table}] {message}")

    def _having(
        self, table: str, key: str, wanted: str, what: str, has: Callable[[Node], bool]
    ) -> list[Node]:
        found = self.names.find(wanted, clones=True)
        fitting = [node for node in found if has(node)]
        if not fitting:
            self._refuse(
                table, key, wanted, what, [node.name for node in self._nodes if has(node)] if found else None
            )
        return fitting

    def _refuse(self, table: str, key: str, wanted: str, what: str, others: list[str] | None) -> None:
        """`others` have what the function lacks. They are None if there is no such function."""
        if others is None:
            self._fail(table, key, self.names.missing(wanted))
        else:
            advice = (
                suggestion(wanted, others, "these do:") or ", nor does any other function; remove the fact"
            )
            self._fail(table, key, f"'{wanted}' has no {what}{advice}")

    def apply(self) -> None:
        """The targets of calls, and the sizes of allocations."""
        self._apply_targets()
        for key, limit in self._facts.alloca.items():
            for node in self._having("alloca", key, key, "alloca of unknown size", _allocates):
                node.alloca_limit = max(limit, node.alloca_limit or 0)

    def apply_costs(self) -> None:
        """Once all the functions outside the inputs that facts and vectors name have their nodes."""
        if self._facts.costs:
            self.names = Names(self._nodes)
        for key, cost in self._facts.costs.items():
            for node in self._having("costs", key, key, "cost", lambda node: True):
                node.cost = max(cost, node.cost or 0)

    def handlers(self, found: Iterable[Node]) -> dict[Node, HandlerFact | None]:
        """Where a line and a glob disagree on whether a function is a handler, the line is right."""
        stated: dict[Node, HandlerFact | None] = {}
        outside = {node.name: node for node in found if node.body is None}
        for key, fact in self._facts.interrupts.items():
            for node in [outside[key]] if key in outside else self.defined("interrupts", key):
                if node not in stated or not is_glob(key) or (fact and stated[node]):
                    stated[node] = fact
        return stated

    def vectors(self) -> dict[Node, list[Node]]:
        stated: dict[Node, list[Node]] = {}
        for key, wanted in self._facts.vectors.items():
            targets = self._targets("vectors", key, wanted)
            for node in self._having("vectors", key, key, "write to a trap vector", _sets_vector):
                stated.setdefault(node, []).extend(targets)
        return stated

    def apply_recursion(self, is_recursive: Callable[[Node], bool]) -> None:
        for key, limit in self._facts.recursion.items():
            for node in self._having("recursion", key, key, "way to call itself", is_recursive):
                node.recursion_limit = max(limit, node.recursion_limit or 0)

    def _targets(self, table: str, key: str, wanted: Iterable[str]) -> list[Node]:
        return [
            node for name in wanted for node in self.names.find(name) or self._absent_target(table, key, name)
        ]

    def _absent_target(self, table: str, key: str, name: str) -> list[Node]:
        """A function outside the inputs can be a target if its cost is stated."""
        if name not in self._facts.costs:
            self._fail(table, key, f"{key}: {self.names.missing(name)}")
            return []
        return [self.names.add(Node(name, self._nodes[0].unit, is_entry_material=False))]

    def _apply_targets(self) -> None:
        """A fact about one call goes before one about all the calls of a source function."""
        by_call: dict[Link, list[Node]] = {}
        by_maker: dict[Node | SourceFunction, list[Node]] = {}
        for key, wanted in self._facts.indirect.items():
            targets = self._targets("indirect", key, wanted)
            if site := _SITE.fullmatch(key):
                for link in self._links_at(key, site):
                    by_call.setdefault(link, []).extend(targets)
            else:
                for maker in self._callers_named(key):
                    by_maker.setdefault(maker, []).extend(targets)
        unverified: dict[Node, set[int]] = {}
        for node, link, origin in self._unresolved_calls if by_maker else ():
            makers = _source_callers(node, origin)
            if link not in by_call and makers and all(each in by_maker for each in makers):
                by_call[link] = [target for each in makers for target in by_maker[each]]
                if origin is None:
                    unverified.setdefault(node, set()).add(link.site.address)
        for link, targets in by_call.items():
            link.callees = list(dict.fromkeys(targets))
        for node, calls in unverified.items():
            covers = f"the fact about {node.name} covers {counted(len(calls), 'indirect call')}"
            doubt = "no debug information in the file itself tells those of inlined functions from its own"
            self.assumptions.append((node, f"{covers}; {doubt}"))

    @cached_property
    def _unresolved_calls(self) -> list[tuple[Node, Link, CallOrigin | None]]:
        return [
            (node, link, node.unit.origins.of(node.entry, link.site.address))
            for node in self._nodes
            for link in node.links
            if link.callees is None and node.body
        ]

    @cached_property
    def _inlined(self) -> dict[str, set[SourceFunction]]:
        """By each of their names, the inlined functions that make calls whose targets are not known."""
        index: dict[str, set[SourceFunction]] = {}
        for function in {each for *_, origin in self._unresolved_calls if origin for each in origin.inlined}:
            symbol = function.symbol or function.name
            readable = demangle(symbol)
            for name in (function.name, symbol, readable, readable.partition("(")[0]):
                index.setdefault(name, set()).add(function)
        return index

    def _callers_named(self, key: str) -> list[Node | SourceFunction]:
        """The functions of that name, and their inlined copies."""
        names = [name for name in self._inlined if name == key or (is_glob(key) and fnmatchcase(name, key))]
        inlined = {each for name in names for each in self._inlined[name]}
        found = self.names.find(key, clones=True)
        if not inlined and not any(map(Node.has_unresolved_call, found)):
            known = (node.name for node in self._nodes if node.has_unresolved_call())
            if not found and (nearest := get_close_matches(key, self._inlined, n=1)):
                self._fail("indirect", key, f"no function is named '{key}'; did you mean '{nearest[0]}'?")
            others = [*known, *(each.name for copies in self._inlined.values() for each in copies)]
            self._refuse("indirect", key, key, _BLIND_CALL, others if found else None)
        elif not inlined:
            makers = {
                each for node, _, origin in self._unresolved_calls for each in _source_callers(node, origin)
            }
            if makers.isdisjoint(found):
                why = "its indirect calls all come from functions that were inlined into it"
                self.notes.append(f"the fact about {key} under [indirect] covers no call: {why}")
        return [*found, *inlined]

    def _links_at(self, key: str, site: re.Match[str]) -> list[Link]:
        callers = self._having("indirect", key, site[1], _BLIND_CALL, Node.has_unresolved_call)
        blind = [(node, link) for node in callers for link in node.links if link.callees is None]
        offset = f"{int(site[2] + site[3], 16):+#x}"
        found = [link for node, link in blind if node.label(link.site.address) == node.name + offset]
        if blind and not found:
            labels = ", ".join(f"'{node.label(link.site.address)}'" for node, link in blind[:_MOST_LISTED])
            self._fail("indirect", key, f"there is no unresolved call at '{key}'; did you mean {labels}?")
        return found


def _source_callers(node: Node, origin: CallOrigin | None) -> list[Node | SourceFunction]:
    """A call is covered once there is a fact about each of these."""
    return [node] if origin is None else [*([node] if origin.own else []), *origin.inlined]


def _sets_vector(node: Node) -> bool:
    return (node.body is not None and node.entry in node.unit.trap_vectors.vectors) or bool(
        node.traps.vectors
    )


def _allocates(node: Node) -> bool:
    return node.body is not None and node.body.usage.dynamic is not None
