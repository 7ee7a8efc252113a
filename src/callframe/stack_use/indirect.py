"""Settles the indirect calls that one function alone does not show, and tells how each was settled."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from callframe.graphs import reachable
from callframe.stack_use.graph import CallGraph, Link, Node
from callframe.stack_use.matching import FactMatcher
from callframe.stack_use.model import CallTarget, DepthReport, How, IndirectCall, Recursion
from callframe.stack_use.names import original_name
from callframe.stack_use.resolution import Resolution

_BY_DOUBT: Sequence[How] = ("table", "stated", "flow", "signature", "open")


def settle_indirect_calls(
    graph: CallGraph, matcher: FactMatcher, entries: Collection[Node], handlers: Collection[Node]
) -> None:
    """Programs in which no entry reaches such a call pay nothing for this."""
    made = ((unit, each.function) for unit in graph.units for each in unit.firmware.found.tasks)
    tasks = {node for unit, each in made if each is not None for node in graph.resolve(Node("", unit), each)}
    reached = reachable([*entries, *handlers], Node.callees) if entries else graph.nodes
    unsettled = [node for node in reached if any(each.callees is None or each.fact for each in node.links)]
    if not unsettled and not matcher.source_facts:
        return
    outcome = None
    if any(node.unit.image for node in unsettled or graph.nodes):
        from callframe.stack_use.pointers.follow import follow_pointers

        roots = set(entries) - tasks if entries or tasks else None
        started = tasks | _shells(graph)
        outcome = follow_pointers(graph, matcher.source_facts, roots, started, handlers)
        matcher.notes += outcome.notes
    matcher.check_source_facts(*(outcome[1:] if outcome else ((), None)))
    large = dict.fromkeys(
        node.unit.path for node in unsettled if node.has_unresolved_call() and not node.unit.image
    )
    matcher.notes += (
        f"pointers to functions are not followed in a file as large as {each}" for each in large
    )


def _shells(graph: CallGraph) -> set[Node]:
    """The functions that kernels put in the first context of a task."""
    names = {each.start for unit in graph.units for each in unit.firmware.found.creators.values()}
    return {each for each in graph.nodes if each.body and original_name(each.name) in names}


def with_indirect_calls(report: DepthReport, reached: Sequence[Node], taken: tuple[str, ...]) -> DepthReport:
    """`reached` are the nodes of the report's functions."""
    calls: dict[tuple[int, int], list[tuple[Node, Link]]] = {}
    for node in reached:
        indirect = {each.site.address for each in node.links if each.site.indirect}
        for link in node.links if node.body and node.cost is None else ():
            if link.site.address in indirect:
                calls.setdefault((id(node.unit), link.site.address), []).append((node, link))
    listed = tuple(map(_described, calls.values()))
    is_wanted = any(each.how not in ("table", "stated") for each in listed)
    report = replace(
        report, indirect_calls=listed, address_taken=taken if is_wanted else report.address_taken
    )
    if not report.recursions or not listed:
        return report
    sure = set(_sure_calls(reached))

    def is_widened(cycle: Sequence[str]) -> bool:
        return not sure.issuperset(zip(cycle, (*cycle[1:], cycle[0]), strict=True))

    def marked(recursions: Sequence[Recursion]) -> tuple[Recursion, ...]:
        """The versions of a function have the same cycles, of which the tightest is kept."""
        tightest = sorted(recursions, key=lambda each: (-(each.levels_that_fit or 0), each.bytes_per_level))
        kept = {frozenset(each.cycle): each for each in tightest}
        unique = dict.fromkeys(kept[frozenset(each.cycle)] for each in recursions)
        return tuple(replace(each, widened=is_widened(each.cycle)) for each in unique)

    entries = tuple(replace(each, recursions=marked(each.recursions)) for each in report.entries)
    return replace(report, entries=entries, recursions=marked(report.recursions))


def _sure_calls(nodes: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """Each caller and callee that need no guess."""
    for node in nodes:
        for link in node.links:
            guessed = link.resolution.guessed if link.resolution else ()
            yield from ((node.name, each.name) for each in link.callees or () if each.name not in guessed)


def _how(link: Link) -> How:
    found = link.resolution
    if link.callees is None:
        return "open"
    if found is None:
        return "stated" if link.fact else "table"
    return "signature" if found.signatures else "stated" if found.stated else "flow"


def _described(copies: Sequence[tuple[Node, Link]]) -> IndirectCall:
    """One call, in all the versions of its function."""
    node, link = max(copies, key=lambda each: _BY_DOUBT.index(_how(each[1])))
    found, targets = link.resolution or Resolution(), dict[str, CallTarget]()
    for _, each in copies:
        plain = ("stated",) if each.fact else ("a constant at the call",)
        own = each.resolution or Resolution(origins={e.name: plain for e in each.callees or ()})
        for callee, origins in own.origins.items():
            before = targets.get(callee, CallTarget(callee, (), True))
            guessed = before.by_signature and callee in own.fitting
            targets[callee] = CallTarget(callee, tuple(dict.fromkeys(before.origins + origins)), guessed)
    assert node.body is not None
    address, line = node.body.places[link.site.address]
    return IndirectCall(
        node.name,
        node.label(link.site.address),
        address,
        line.file if line else None,
        line.line if line else None,
        _how(link),
        found.through,
        tuple(sorted(targets.values(), key=lambda each: (each.by_signature, each.name))),
        found.signatures,
        found.open,
    )
