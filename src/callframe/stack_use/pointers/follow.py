"""Follows the pointers of all inputs, and puts what it finds into the call graph."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.stack_use.graph import CallGraph, Link, Node
from callframe.stack_use.pointers.cells import TooMuchWork
from callframe.stack_use.pointers.contexts import Contexts, Version, classes
from callframe.stack_use.pointers.flow import Flow
from callframe.stack_use.pointers.sites import CallSite
from callframe.stack_use.pointers.source_facts import BY_FACT, SourceFacts
from callframe.stack_use.pointers.targets import Resolver, Targets
from callframe.stack_use.resolution import Resolution

_WHOLE = "no code outside the inputs sets a pointer to a function, unless it is handed the place"
_IN_BOUNDS = "a pointer stays inside its variable, and no address is made up from numbers"
_BY_FIELD = "an object that is allocated, or whose address escapes, is read and copied only as its own type"
_BY_SIGNATURE = (
    "where a pointer cannot be followed, it holds a function whose address is taken and whose signature fits "
    "the call, and that is no task or handler; no function is cast to another signature on such a way"
)


class Outcome(NamedTuple):
    notes: Sequence[str] = ()
    used: Collection[str] = ()
    """The keys of the facts that cover some value."""
    names: Collection[str] | None = None
    """Every field, variable and parameter that points to a function; None if pointers were not followed."""


def follow_pointers(
    graph: CallGraph,
    facts: Mapping[str, Sequence[Node]],
    entries: Collection[Node] | None,
    tasks: Collection[Node],
    handlers: Collection[Node],
) -> Outcome:
    for node in graph.nodes:
        if node.body and node.unit.image and node.unit.image.outlines[node.entry].is_obscure:
            return Outcome(
                [f"pointers to functions were not followed: {node.name} lends its frame to a callee"]
            )
    stated = SourceFacts(facts)
    try:
        flow = Flow(graph, stated)
        resolver = Resolver(graph, flow, tasks, handlers)
        resolver.solve(entries)
        contexts = Contexts(flow, resolver)
    except TooMuchWork:
        return Outcome(
            ["pointers to functions were not followed: their flow is too tangled to settle in good time"]
        )
    applier = _Applier(graph, flow, resolver)
    applier.apply(contexts)
    return Outcome(applier.notes, stated.used, _names(flow) if facts else ())


def _names(flow: Flow) -> set[str]:
    found = {each.name for record in list(flow.records.values()) for _, each in record.callbacks}
    found.update(
        each.name
        for space in flow.spaces.values()
        for each in space.regions
        if each.type and each.type.callbacks
    )
    for node, routine in flow.routines.items():
        found.update(
            each.name
            for each in routine.statics.declarations.locals(node.entry, node.names)
            if each.type.signature
        )
    return found - {""}


class _Applier:
    def __init__(self, graph: CallGraph, flow: Flow, resolver: Resolver) -> None:
        self._graph, self._flow, self._resolver = graph, flow, resolver
        self._miscast = tuple(each.name for each in resolver.miscast())
        self.notes: list[str] = []
        self._sites: dict[Link, list[CallSite]] = {}
        for site in resolver.open_sites:
            for link in site.links:
                self._sites.setdefault(link, []).append(site)

    def apply(self, contexts: Contexts) -> None:
        standing = classes(contexts.versions)
        nodes = {version: node for node, version in contexts.originals.items()}
        members: dict[Version, list[Version]] = {}
        for version, first in standing.items():
            members.setdefault(first, []).append(version)
            if first not in nodes:
                original = first.routine.node
                original.has_copies = True
                nodes[first] = replace(original, original=original, assumptions=list(original.assumptions))
                self._graph.nodes.append(nodes[first])
        for version, alike in members.items():
            node = nodes[version]
            links = []
            for link in node.links:
                callees = version.callees.get(link, ())
                found = [nodes[standing[each]] if isinstance(each, Version) else each for each in callees]
                found = list(dict.fromkeys(found))
                if (targets := version.targets.get(link)) is None:
                    links.append(replace(link, callees=found) if found else link)
                    continue
                resolution = self._resolution(link, targets, [each.targets[link] for each in alike])
                links.append(replace(link, callees=None if targets.open else found, resolution=resolution))
                if targets.open and found:  # What is known of it still makes a path.
                    links.append(replace(link, callees=found, resolution=resolution))
                node.assumptions += self._assumptions(targets)
                if targets.stated and (targets.open or targets.signatures):
                    self.notes.append(
                        f"a fact under [indirect] covers only some pointers that a call in {node.name} "
                        "goes through; one about that function would cover the rest"
                    )
            node.links = links

    def _resolution(self, link: Link, targets: Targets, alike: Sequence[Targets]) -> Resolution:
        origins: dict[Node, dict[str, None]] = {each.node: {} for each in targets.followed}
        for each in (each for one in alike for each in one.followed):
            origins.setdefault(each.node, {})[each.origin] = None
        origins.update((each, {BY_FACT: None}) for each in link.callees or () if each not in origins)
        origins.update((each, dict.fromkeys(self._resolver.origins(each))) for each in targets.fitting)
        return Resolution(
            tuple(dict.fromkeys(name for site in self._sites[link] for name in self._through(site))),
            {node.name: tuple(each) for node, each in origins.items()},
            frozenset(each.name for each in targets.fitting),
            tuple(map(str, targets.signatures)),
            targets.stated,
            targets.open,
            self._miscast if targets.signatures and not targets.open else (),
            frozenset(
                each.name for each in (origins if targets.open and targets.by_field else targets.fitting)
            ),
        )

    def _through(self, site: CallSite) -> list[str]:
        """Empty unless facts about these would cover the call."""
        typing, names = site.routine.typing, list[str]()
        for source in dict.fromkeys(each.base for each in self._resolver.terms(site)):
            if source.kind == "constant" or (source.kind == "slot" and not site.routine.cell(source).items):
                continue
            fields = [each.name for each in typing.fields(source) if each.type.signature]
            variables = [each.name for each in typing.variables(source) if each.type.signature]
            if not (own := fields if fields and all(fields) else variables[:1]):
                return []
            names += own
        return names

    def _assumptions(self, targets: Targets) -> list[str]:
        if targets.open or (targets.stated and not targets.by_field):
            return []
        by_signature = [_BY_SIGNATURE] * bool(targets.signatures)
        return [*by_signature, *[_BY_FIELD] * targets.by_field, _WHOLE, _IN_BOUNDS]
