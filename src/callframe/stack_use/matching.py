"""Finds the functions that users name, and applies their facts to the call graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property

from callframe.abi import find_abi
from callframe.errors import CallframeError
from callframe.frame.names import undecorated
from callframe.load.demangle import demangle
from callframe.stack_use.facts_file import StackFacts
from callframe.stack_use.graph import CallGraph, Link, Node

_CLONE = re.compile(r"(?:\.(?:part|isra|constprop|lto_priv|llvm|specialized)(?:\.\d+)*)+$")
_SITE = re.compile(r"(.+?)\s*([+-])\s*0x([0-9a-f]+)", re.IGNORECASE)
_ADDRESS = re.compile(r"0x[0-9a-f]+", re.IGNORECASE)
_MOST_LISTED = 8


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


class Matcher:
    """A fact that matches nothing is an error, unless `lenient`, as for an older build."""

    def __init__(self, graph: CallGraph, facts: StackFacts, *, lenient: bool = False) -> None:
        self.names = Names(graph.nodes)
        self._nodes = graph.nodes
        self._facts = facts
        self._lenient = lenient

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
        if not found:
            self._fail(table, key, self.names.missing(wanted))
        elif not fitting:
            others = (node.name for node in self._nodes if has(node))
            advice = (
                suggestion(wanted, others, "these do:") or ", nor does any other function; remove the fact"
            )
            self._fail(table, key, f"'{wanted}' has no {what}{advice}")
        return fitting

    def apply(self) -> None:
        """All but the recursion limits, which can be matched only once the calls are known."""
        self._apply_targets()
        for key, limit in self._facts.alloca.items():
            for node in self._having("alloca", key, key, "alloca of unknown size", _allocates):
                node.alloca_limit = max(limit, node.alloca_limit or 0)
        for key, cost in self._facts.costs.items():
            for node in self._having("costs", key, key, "cost", lambda node: True):
                node.cost = max(cost, node.cost or 0)

    def apply_recursion(self, is_recursive: Callable[[Node], bool]) -> None:
        for key, limit in self._facts.recursion.items():
            for node in self._having("recursion", key, key, "way to call itself", is_recursive):
                node.recursion_limit = max(limit, node.recursion_limit or 0)

    def _apply_targets(self) -> None:
        """A fact about one call goes before one about all the calls of its function."""
        stated: dict[tuple[bool, Link], list[Node]] = {}
        for key, wanted in self._facts.indirect.items():
            targets = []
            for name in wanted:
                targets += self.names.find(name) or self._absent_target(key, name)
            for link in self._links(key):
                stated.setdefault((_SITE.fullmatch(key) is not None, link), []).extend(targets)
        for (_, link), targets in sorted(stated.items(), key=lambda item: item[0][0]):
            link.callees = list(dict.fromkeys(targets))

    def _absent_target(self, key: str, name: str) -> list[Node]:
        """A function outside the inputs can be a target if its cost is stated."""
        if name not in self._facts.costs:
            self._fail("indirect", key, f"{key}: {self.names.missing(name)}")
            return []
        return [self.names.add(Node(name, self._nodes[0].unit, is_entry_material=False))]

    def _links(self, key: str) -> list[Link]:
        site = _SITE.fullmatch(key)
        wanted = site[1] if site else key
        callers = self._having("indirect", key, wanted, "indirect call with unknown targets", _calls_blindly)
        blind = [(node, link) for node in callers for link in node.links if link.callees is None]
        if site is None:
            return [link for _, link in blind]
        offset = f"{int(site[2] + site[3], 16):+#x}"
        found = [link for node, link in blind if node.label(link.site.address) == node.name + offset]
        if blind and not found:
            labels = ", ".join(f"'{node.label(link.site.address)}'" for node, link in blind[:_MOST_LISTED])
            self._fail("indirect", key, f"there is no unresolved call at '{key}'; did you mean {labels}?")
        return found


def _allocates(node: Node) -> bool:
    return node.body is not None and node.body.usage.dynamic is not None


def _calls_blindly(node: Node) -> bool:
    return any(link.callees is None for link in node.links)
