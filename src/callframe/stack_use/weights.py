"""The call graph in numbers: each function's frame, the offset of each call, and what stays unknown."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from callframe.graphs import reachable
from callframe.stack_use.descent import Distance
from callframe.stack_use.graph import LAZY_BINDER, Node
from callframe.stack_use.model import Transfer, Unknown
from callframe.stack_use.resolution import WHY_OPEN
from callframe.stack_use.routes import Edge, Vertex
from callframe.stack_use.usage import Site

_ALLOCA_GRAIN = 16
"""Compilers round an allocation up to this, and may add as much again to align it."""


def weigh(index: Mapping[Node, int], *, with_guesses: bool = True) -> list[Vertex]:
    """A vertex for each node, in the order in which `index` numbers them."""
    askew = _entered_misaligned(index)
    vertices = []
    for node in index:
        realigns = node in askew and node.body is not None and node.body.usage.realigns
        slack = node.unit.alignment - node.unit.word if realigns else 0
        frame = max(_frame(node) + slack, node.cost or 0)
        edges: dict[int, Edge] = {}
        for link in node.links if node.cost is None else ():
            offset = _bytes(node, link.site.depth)
            offset += slack if offset else 0
            if link.callees is None:
                # Of an unknown callee, the return address is all that is certain.
                frame = max(frame, offset + node.unit.pushed)
            guessed = () if with_guesses or link.resolution is None else link.resolution.guessed
            for callee in (each for each in link.callees or () if each.name not in guessed):
                number = index[callee]
                if number not in edges or offset > edges[number].offset:
                    edges[number] = Edge(number, offset, link.site.address, _transfer(link.site))
        vertices.append(Vertex(frame, list(edges.values())))
    return vertices


def _entered_misaligned(nodes: Collection[Node]) -> set[Node]:
    """A realignment takes more than the analysis reckons if some caller above has not kept the alignment."""
    handlers = (node for node in nodes if node.traps.sign and node.unit.pushed)
    askew = (link for node in nodes for link in node.links if not link.site.aligned)
    callees = (callee for link in askew for callee in link.callees or ())
    return set(reachable([*handlers, *callees], Node.callees))


def _frame(node: Node) -> int:
    if node.body is None:
        return node.unit.pushed
    usage = node.body.usage
    return max(usage.fixed, _bytes(node, usage.dynamic) if usage.dynamic else 0)


def _bytes(node: Node, distance: Distance) -> int:
    if not distance.allocas or node.alloca_limit is None:
        return distance.bytes
    padded = node.alloca_limit + distance.allocas * (2 * _ALLOCA_GRAIN - 1)
    return distance.bytes + padded - padded % _ALLOCA_GRAIN


def _transfer(site: Site) -> Transfer:
    if site.indirect:
        return "indirect-tail" if site.tail else "indirect"
    return "tail" if site.tail else "call"


def unknowns_of(node: Node) -> Iterator[Unknown]:
    for doubt in node.doubts:
        if doubt.kind != "alloca" or node.alloca_limit is None:
            yield node.unknown(doubt.kind, node.name, doubt.address, f"in {node.name}, {doubt.reason}")
    for link in node.links:
        address, found = link.site.address, link.resolution
        if link.callees is None:
            label, how = node.label(address), "jump" if link.site.tail else "call"
            message = f"the targets of the indirect {how} at {label} are not known"
            if found and found.open:
                message += f": {' or '.join(found.through) or 'its pointer'} {WHY_OPEN[found.open]}"
            yield node.unknown("indirect-call", label, address, message)
        elif found and found.miscast:
            label, cast = node.label(address), found.miscast[0]
            message = (
                f"the call at {label} is known only by its signature, and {cast} escapes and fits no call"
            )
            yield node.unknown("indirect-call", label, address, f"{message}, so it may be cast to this one")
        for callee in link.callees or ():
            if callee.body is None and callee.cost is None:
                yield node.unknown("external", callee.name, address, _absence(node, callee))


def _absence(caller: Node, callee: Node) -> str:
    if callee.name == LAZY_BINDER:
        return f"a first call through the PLT runs {LAZY_BINDER}, unless the program is linked with -z now"
    if callee.name in callee.unit.resolvers.values():
        return f"{caller.name} calls {callee.name}, and what its IFUNC resolver picks is not known"
    return f"{caller.name} calls {callee.name}, which no input defines"
