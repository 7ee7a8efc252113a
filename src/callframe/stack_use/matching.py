"""Applies the facts that users state to the call graph."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from callframe.errors import CallframeError
from callframe.load.demangle import demangle
from callframe.stack_use.facts_file import HandlerFact, StackFacts
from callframe.stack_use.graph import CallGraph, Link, Node
from callframe.stack_use.names import MOST_LISTED, Names, is_glob, original_name, suggestion
from callframe.stack_use.origins import CallOrigin
from callframe.wording import counted

if TYPE_CHECKING:
    from callframe.load.inlined import SourceFunction

_SITE = re.compile(r"(.+?)\s*([+-])\s*0x([0-9a-f]+)", re.IGNORECASE)
_BLIND_CALL = "indirect call with unknown targets"


class FactMatcher:
    """A fact that matches nothing is an error, unless `lenient`, as for an older build."""

    def __init__(self, graph: CallGraph, facts: StackFacts, *, lenient: bool = False) -> None:
        self.names = Names(graph.nodes)
        self._nodes = graph.nodes
        self._facts = facts
        self._lenient = lenient
        self._units = graph.units
        self._errors = list(facts.malformed)
        self.source_facts: dict[str, list[Node]] = {}
        """Those under [indirect] that name no function with such a call, and so perhaps a pointer."""
        self.notes: list[str] = []
        self.assumptions: list[tuple[Node, str]] = []
        """What is taken on trust if the function is reached."""

    def defined(self, table: str, key: str) -> list[Node]:
        """The functions with a body that a key names."""
        found = self.names.find(key) or self.names.find(key, clones=True)
        bodies = [node for node in found if node.body and not node.original]
        if not bodies:
            self._fail(
                table,
                key,
                f"'{key}' is called, but no input defines it" if found else self.names.missing(key),
            )
        return bodies

    def _fail(self, table: str, key: str, message: str) -> None:
        with self.collecting():
            raise self._facts.error(table, key, f"[{table}] {message}") if table else CallframeError(message)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except CallframeError as error:
            self._errors += error.errors

    def raise_errors(self) -> None:
        if errors := self._facts.malformed if self._lenient else self._errors:
            raise CallframeError.of(sorted(errors, key=lambda each: each.line or 0))

    @cached_property
    def _described(self) -> set[str]:
        from callframe.stack_use.pointers.declarations import Declarations

        images = (unit.image for unit in self._units if unit.image)
        return {
            name for each in images for name in Declarations(each.debug_sections(), {}, 0).function_names()
        }

    def _is_removed(self, table: str, name: str) -> bool:
        """Debug information tells a function that has no code left from a slip of the pen."""
        if is_removed := original_name(name) in self._described:
            self.notes.append(
                f"[{table}] names {name}, which the compiler or the linker has inlined or removed"
            )
        return is_removed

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
            if not self._is_removed(table, wanted):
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
        if self._facts.costs or self._facts.recursion:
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
        found = ((name, self.names.find(name) or self.names.find(name, clones=True)) for name in wanted)
        return [node for name, nodes in found for node in nodes or self._absent_target(table, key, name)]

    def _absent_target(self, table: str, key: str, name: str) -> list[Node]:
        """A function outside the inputs can be a target if its cost is stated."""
        if name not in self._facts.costs:
            if not self._is_removed(table, name):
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
                    link.fact = link
            elif makers := self._callers_named(key):
                for maker in makers:
                    by_maker.setdefault(maker, []).extend(targets)
            else:
                self.source_facts[key] = targets
        unverified: dict[Node, set[int]] = {}
        for node, link, origin in self._unresolved_calls if by_maker else ():
            makers = _source_callers(node, origin)
            if link not in by_call and makers and all(each in by_maker for each in makers):
                by_call[link] = [target for each in makers for target in by_maker[each]]
                link.fact = frozenset(makers)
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
            return []
        if not inlined:
            makers = {
                each for node, _, origin in self._unresolved_calls for each in _source_callers(node, origin)
            }
            if makers.isdisjoint(found):
                why = "its indirect calls all come from functions that were inlined into it"
                self.notes.append(f"the fact about {key} under [indirect] covers no call: {why}")
        return [*found, *inlined]

    def check_source_facts(self, used: Collection[str], pointers: Collection[str] | None) -> None:
        """`pointers` are the fields, variables and parameters that can hold a function, if known."""
        for key in (each for each in self.source_facts if each not in used):
            found = self.names.find(key, clones=True)
            if any(name == key or fnmatchcase(name, key) for name in pointers or ()):
                self.notes.append(f"the fact about {key} under [indirect] covers no call in this build")
            elif not found and self._is_removed("indirect", key):
                continue
            elif not found and (
                nearest := get_close_matches(key, [*self._inlined, *sorted(pointers or ())], n=1)
            ):
                what = "function" if nearest[0] in self._inlined else "function or pointer"
                self._fail("indirect", key, f"no {what} is named '{key}'; did you mean '{nearest[0]}'?")
            elif not found and "." in original_name(key) and not self._described:
                self._fail("indirect", key, f"'{key}' names no function; to name a field, build with -g")
            else:
                known = (node.name for node, *_ in self._unresolved_calls)
                others = [*known, *(each.name for copies in self._inlined.values() for each in copies)]
                self._refuse("indirect", key, key, _BLIND_CALL, others if found else None)

    def _links_at(self, key: str, site: re.Match[str]) -> list[Link]:
        callers = self._having("indirect", key, site[1], _BLIND_CALL, Node.has_unresolved_call)
        blind = [(node, link) for node in callers for link in node.links if link.callees is None]
        offset = f"{int(site[2] + site[3], 16):+#x}"
        found = [link for node, link in blind if node.label(link.site.address) == node.name + offset]
        if blind and not found:
            labels = ", ".join(f"'{node.label(link.site.address)}'" for node, link in blind[:MOST_LISTED])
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
