"""Keeps callers apart: a function gets a version for each set of pointers that its calls depend on.

A version reads its arguments from its own caller, and all else from the solution for the whole program.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from callframe.stack_use.graph import Link, Node
from callframe.stack_use.pointers.cells import Function, Item, Pointer
from callframe.stack_use.pointers.flow import Flow
from callframe.stack_use.pointers.routine import Routine, may_be_callback
from callframe.stack_use.pointers.sites import CallSite
from callframe.stack_use.pointers.targets import Resolver, Targets
from callframe.stack_use.pointers.terms import whole
from callframe.stack_use.pointers.values import FRAME, NUMBER, Key, Term, Value

_MOST_VERSIONS, _MOST_IN_ALL = 48, 4000
_MOST_LOADS = 3
"""Between an argument and the call."""


class InFrame(NamedTuple):
    """A pointer into the frame of one version."""

    pointer: Pointer
    owner: Version


_Item = Item | InFrame


@dataclass(eq=False)
class Version:
    routine: Routine
    arguments: Mapping[Key, Iterable[_Item]]
    """Empty in the version that stands for all callers."""
    targets: dict[Link, Targets] = field(default_factory=dict)
    callees: dict[Link, dict[Version | Node, None]] = field(default_factory=dict)


class Contexts:
    def __init__(self, flow: Flow, resolver: Resolver) -> None:
        self._flow, self._resolver = flow, resolver
        self._sites: dict[Node, list[CallSite]] = {node: [] for node in flow.routines}
        for site in flow.sites.values():
            self._sites[site.routine.node].append(site)
        self._overall = {
            site: resolver.of(site, partial(resolver.everywhere, site), may_be_empty=False)
            for site in resolver.open_sites
        }
        self._leave_to_facts()
        self._wanted: dict[Node, dict[Key, int]] = {node: {} for node in flow.routines}
        """The arguments that matter, each with the number of loads that may still follow."""
        self._find_wanted()
        self._versions: dict[tuple[Node, frozenset[object]], Version] = {}
        self._counts = Counter[Node]()
        self.originals = {node: self._version(node, {}) for node in flow.routines}
        self.versions = list(self.originals.values())
        for version in self.versions:
            self._expand(version)

    def _leave_to_facts(self) -> None:
        """A fact about a function is about its unresolved calls; only if it has none, about the others."""
        unsettled = {site for site, found in self._overall.items() if found.open or found.signatures}
        needed = {site.fact for site in unsettled}
        for site in list(self._overall):
            if site.fact and (site in unsettled or site.fact not in needed):
                del self._overall[site]

    def _find_wanted(self) -> None:
        callers: dict[Node, list[CallSite]] = {}
        for site in self._flow.sites.values():
            for callee in site.callees:
                callers.setdefault(callee, []).append(site)
        work = [
            (site.routine, site.call.target, 0)
            for site, found in self._overall.items()
            if site.call.target and (found.open or found.nodes)
        ]
        for routine, value, loads in work:
            wanted = self._wanted[routine.node]
            for key, depth in self._arguments_behind(routine, value, loads):
                if depth < wanted.get(key, _MOST_LOADS + 1):
                    wanted[key] = depth
                    for site in callers.get(routine.node, ()):
                        work.append((site.routine, site.routine.passed(site.call, key), depth))

    def _arguments_behind(self, routine: Routine, value: Value, loads: int) -> Iterator[tuple[Key, int]]:
        for term in routine.terms(value):
            base = term.base
            if base.kind == "argument":
                yield base.key, loads
            elif base.kind == "load" and loads < _MOST_LOADS:
                yield from self._arguments_behind(routine, base.operands[0], loads + 1)
            elif base is FRAME and loads:
                yield from ((each.key, loads) for each in self._callbacks_in_frame(routine))

    @staticmethod
    def _callbacks_in_frame(routine: Routine) -> Iterator[Value]:
        """The arguments that are functions, and that it puts in its frame."""
        for value in (each for stored in routine.lifted.slot_stores.values() for each in stored):
            for base in (term.base for term in routine.terms(value)):
                items = routine.cells[base].items if base.kind == "argument" and base in routine.cells else ()
                if any(isinstance(each, Function) for each in items):
                    yield base

    def _version(self, node: Node, arguments: Mapping[Key, Iterable[_Item]]) -> Version:
        key = node, frozenset[object]((name, frozenset(items)) for name, items in arguments.items())
        if key not in self._versions:
            if arguments and (
                self._counts[node] >= _MOST_VERSIONS
                or len(self.versions) > len(self.originals) + _MOST_IN_ALL
            ):
                return self.originals[node]
            self._counts[node] += 1
            self._versions[key] = Version(self._flow.routines[node], arguments)
            if arguments:
                self.versions.append(self._versions[key])
        return self._versions[key]

    def _expand(self, version: Version) -> None:
        for site in self._sites[version.routine.node]:
            for link in site.links:
                callees = link.callees
                if (callees is None or link.fact) and site in self._overall:
                    found = self._targets(version, site)
                    version.targets[link] = (
                        _united(version.targets[link], found) if link in version.targets else found
                    )
                    callees = [
                        *(callees or ()),
                        *([each.node for each in found.followed] if found.open else found.nodes),
                    ]
                entered = version.callees.setdefault(link, {})
                entered.update(dict.fromkeys(self._entered(version, site, each) for each in callees or ()))

    def _targets(self, version: Version, site: CallSite) -> Targets:
        overall = self._overall[site]
        if not version.arguments:
            return overall
        found = self._resolver.of(
            site,
            lambda term: [
                each.pointer if isinstance(each, InFrame) else each for each in self._read(version, term, 0)
            ],
            may_be_empty=bool(overall.followed),
        )
        return overall if found.open and not overall.open else found

    def _entered(self, version: Version, site: CallSite, callee: Node) -> Version | Node:
        if callee not in self._wanted:
            return callee
        routine, arguments = self._flow.routines[callee], {}
        for key in self._wanted[callee] if not site.links[0].site.in_place else ():
            source = routine.lifted.argument(key)
            if source in routine.cells and source not in routine.is_stated:
                passed = site.routine.passed(site.call, key)
                items = (
                    each
                    for term in site.routine.terms(passed)
                    for each in self._read(version, whole(term), 0)
                )
                viewed = self._viewed(routine, source, items)
                if viewed.keys() != routine.cells[source].items.keys():
                    arguments[key] = viewed
        return self._version(callee, arguments)

    def _viewed(self, routine: Routine, source: Value, items: Iterable[_Item]) -> dict[_Item, None]:
        views, found = routine.typing.views(source), dict[_Item, None]()
        is_either = routine.typing.is_either(source)
        for item in items:
            plain = item.pointer if isinstance(item, InFrame) else item
            found.update(
                (item if each is plain else each, None)
                for each in self._flow.memory.viewed(views, plain, is_either)
            )
        return found

    def _read(self, version: Version, term: Term, loads: int) -> Iterable[_Item]:
        routine, base = version.routine, term.base
        if base is NUMBER or base is FRAME:
            items = routine.constants(term)
            is_own = base is FRAME and any(
                each.key in version.arguments for each in self._callbacks_in_frame(routine)
            )
            return [
                InFrame(each, version) if is_own and isinstance(each, Pointer) else each for each in items
            ]
        found: Iterable[_Item] = routine.cell(base).items
        self._flow.network.settle()
        if base.kind == "argument":
            found = version.arguments.get(base.key, found)
        elif (
            base.kind == "load"
            and version.arguments
            and loads < _MOST_LOADS
            and base not in routine.is_stated
        ) and (places := routine.addresses(base.operands[0])):
            addresses = dict.fromkeys(
                each
                for place in places
                for each in self._read(version, place, loads + 1)
                if may_be_callback(each) or not routine.is_callback(place)
            )
            found = self._viewed(
                routine, base, (each for at in addresses for each in self._loaded(at, loads))
            )
        return [each for item in list(found) for each in self._moved(routine, term, item)]

    @staticmethod
    def _moved(routine: Routine, term: Term, item: _Item) -> Iterable[_Item]:
        if not isinstance(item, InFrame):
            return routine.moved(term, item)
        return [
            InFrame(each, item.owner) if isinstance(each, Pointer) else each
            for each in routine.moved(term, item.pointer)
        ]

    def _loaded(self, address: _Item, loads: int) -> Iterable[_Item]:
        own: list[_Item] = []
        is_apart = False
        if isinstance(address, InFrame):
            address, owner = address
            terms = [
                term
                for each in owner.routine.slot_values(address.address)
                for term in owner.routine.terms(each)
            ]
            is_apart = (
                not address.stride
                and not address.address % owner.routine.image.word
                and not any(each.piece for each in terms)
            )
            own = [each for term in terms for each in self._read(owner, term, loads + 1)] if is_apart else []
        cell = self._flow.memory.read(address, own=is_apart)
        self._flow.network.settle()
        return [*own, *cell.items]


def _united(one: Targets, other: Targets) -> Targets:
    """One instruction can end several blocks."""
    return Targets(
        tuple(dict.fromkeys(one.followed + other.followed)),
        tuple(dict.fromkeys(one.fitting + other.fitting)),
        tuple(dict.fromkeys(one.signatures + other.signatures)),
        one.by_field or other.by_field,
        one.stated or other.stated,
        one.open or other.open,
    )


def classes(versions: Iterable[Version]) -> dict[Version, Version]:
    """For each version, the first that makes the same calls all the way down."""
    found = dict.fromkeys(versions)

    def split(describe: Mapping[Version, object]) -> dict[Version, Version]:
        first: dict[object, Version] = {}
        return {each: first.setdefault(describe[each], each) for each in found}

    def own(version: Version) -> object:
        calls = (
            (link, each.open, frozenset(each.fitting), bool(each.signatures))
            for link, each in version.targets.items()
        )
        return version.routine, frozenset(calls)

    def onward(version: Version) -> object:
        calls = (
            (standing[e] if isinstance(e, Version) else e for e in each) for each in version.callees.values()
        )
        return standing[version], *map(frozenset, calls)

    standing = split({each: own(each) for each in found})
    while (finer := split({each: onward(each) for each in found})) != standing:
        standing = finer
    return standing
