"""Which interrupt handlers can be on a stack at once. They all can, unless something shows otherwise.

A user can show it with priorities. On RISC-V the code can: a trap turns interrupts off, so that until some
handler turns them on again, only an exception or a trap to another privilege level gets in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from callframe.graphs import reachable
from callframe.stack_use.facts_file import HandlerFact
from callframe.stack_use.graph import CallGraph, Node
from callframe.stack_use.handler_stacks import settle_stack
from callframe.stack_use.handlers import FoundHandlers, HandlerEvidence
from callframe.stack_use.model import Evidence, HandlerStack, Unknown
from callframe.stack_use.trap_use import TrapUse

_Enabling = Literal["surely", "perhaps", "unseen"] | None
"""`unseen`: by code that is itself an unknown of the report."""


@dataclass(frozen=True, slots=True, eq=False)
class Handler:
    node: Node
    on_top: Node | None
    """The part of it that runs on the interrupted stack."""
    stack: HandlerStack
    takes_first_stack: bool
    evidence: Evidence
    listed: bool
    priority: int | None
    context: int
    nesting: int | None
    """None for once."""
    masked_at: str | None
    """The privilege level at which it is known to be an interrupt, and so to wait for the enable bit."""
    enables: bool
    overruled: bool
    """Its priority is set aside."""
    unknowns: tuple[Unknown, ...]
    slots: tuple[int, ...] = ()
    restores_status: bool = False


class Layer(NamedTuple):
    """A handler on some stack."""

    handler: Handler
    node: Node | None
    times: int
    context: int
    restarts: bool = False


class Load(NamedTuple):
    """What handlers add to one stack."""

    nest: Sequence[Layer] = ()
    """The worst set of handlers on top of the entry."""
    restart: Sequence[Layer] = ()
    """The worst set that starts with a handler which takes the stack over from its top."""
    handlers: Sequence[Handler] = ()
    """All that can interrupt it."""
    vertices: Sequence[int] = ()
    """The code of theirs that runs on its stack."""
    unknowns: Sequence[Unknown] = ()
    """Besides those of that code."""
    priorities_save: int = 0


def describe(
    graph: CallGraph, found: FoundHandlers, stated: Mapping[Node, HandlerFact | None]
) -> list[Handler]:
    """The handlers that were found or stated, less those that a fact denies."""
    sightings = found.handlers | {
        node: HandlerEvidence("stated") for node in stated if node not in found.handlers
    }
    return [
        _describe(node, sighting, stated.get(node), graph, found)
        for node, sighting in sightings.items()
        if node not in stated or stated[node] is not None
    ]


def _describe(
    node: Node, sighting: HandlerEvidence, stated: HandlerFact | None, graph: CallGraph, found: FoundHandlers
) -> Handler:
    fact, model = stated or HandlerFact(), node.unit.trap_model
    if model.exceptions:
        return _describe_exception(node, sighting, stated, found)
    reached = set(reachable([node], Node.callees))
    uses = [use for each in reached for use in _uses(each)]
    enabling = _enabling(reached, uses)
    footing = settle_stack(node, graph.nodes, stated_own=fact.own_stack)
    unknowns = [footing.unknown] if footing.unknown else []
    unknowns += [found.externals[node]] if node in found.externals and node.cost is None else []
    way_in = None
    if sighting.causes > 1 and (enabling == "surely" or (enabling == "perhaps" and stated is None)):
        way_in = "enables interrupts" if enabling == "surely" else "may enable interrupts"
    elif sighting.takes_exceptions and sighting.level == model.highest_level:
        way_in = "makes a system call" if any(use.calls_system for use in uses) else None
    if way_in and fact.nesting is None and not fact.masks and node.body and footing.stack != "restarted":
        message = (
            f"the handler {node.name} takes traps of several causes and {way_in}, so it can interrupt itself"
        )
        unknowns.append(node.unknown("handler-nesting", node.name, node.entry, message))
    is_mapped = (node.unit.family, sighting.level) in found.mapped_levels
    by_cpu = model.frame if sighting.evidence != "stated" and footing.on_top else 0
    return Handler(
        node,
        footing.on_top,
        footing.stack,
        footing.takes_first,
        sighting.evidence,
        stated is not None,
        fact.priority,
        by_cpu if fact.context is None else fact.context,
        fact.nesting,
        sighting.level if stated is None and is_mapped and not sighting.takes_exceptions else None,
        enabling is not None,
        fact.priority is not None and enabling == "surely" and not fact.masks,
        tuple(unknowns),
        restores_status=any(use.restores_status for use in uses),
    )


def _describe_exception(
    node: Node, sighting: HandlerEvidence, stated: HandlerFact | None, found: FoundHandlers
) -> Handler:
    """The CPU enforces priorities whatever the code masks, and has all handlers on one stack."""
    fact = stated or HandlerFact()
    return Handler(
        node,
        settle_stack(node, (), stated_own=True).on_top if fact.own_stack else node,
        "own" if fact.own_stack else "main",
        False,
        sighting.evidence,
        stated is not None,
        fact.priority,
        fact.context or 0,
        fact.nesting,
        None,
        False,
        False,
        (found.externals[node],) if node in found.externals and node.cost is None else (),
        sighting.slots,
    )


def _uses(node: Node) -> Iterator[TrapUse]:
    """Its own, and those of the routines that it runs in place."""
    yield node.traps
    for site in node.body.usage.sites if node.body else ():
        inner = site.targets[0] if site.in_place and site.targets else None
        if isinstance(inner, int) and inner in node.unit.bodies:
            yield node.unit.bodies[inner].traps


def _enabling(reached: set[Node], uses: Sequence[TrapUse]) -> _Enabling:
    seen = {use.enables for use in uses}
    if "surely" in seen:
        return "surely"
    hidden = [
        node
        for node in reached
        if node.body is None
        or node.has_unresolved_call()
        or any(doubt.kind == "undecided" for doubt in node.doubts)
    ]
    if "perhaps" in seen or any(node.cost is not None for node in hidden):
        return "perhaps"
    return "unseen" if hidden else None


def able_to_interrupt(entry: Node, handlers: Sequence[Handler]) -> list[Layer]:
    """All of them for a task. For a handler: itself if it nests, and all that its priority lets in."""
    own = next((each for each in handlers if each.node is entry), None)
    # Handlers that have left the tasks' stacks may well share one.
    apart = own is not None and own.stack in ("own", "unknown")
    layers = []
    for each in handlers:
        times = (each.nesting or 1) - (each is own)
        if times and each.node.unit.family == entry.unit.family and (each is own or _outranks(each, own)):
            node = each.node if apart and each.stack != "restarted" else each.on_top
            layers.append(Layer(each, node, times, each.context))
    return layers


def _outranks(handler: Handler, running: Handler | None) -> bool:
    if running is None or running.priority is None or running.overruled or handler.priority is None:
        return True
    return handler.priority > running.priority


def worst_nest(
    layers: Sequence[Layer], size_of: Callable[[Layer], int], running: Handler | None = None
) -> list[Layer]:
    """The deepest of each priority, the deepest few of the interrupts that wait, and all the others."""
    rivals: dict[int | str, list[Layer]] = {}
    nest = []
    for layer in layers:
        handler = layer.handler
        if handler.priority is not None and not handler.overruled:
            rivals.setdefault(handler.priority, []).append(layer)
        elif handler.masked_at and not handler.enables:
            rivals.setdefault(handler.masked_at, []).append(layer)
        else:
            nest.append(layer)
    # An exception in a handler that keeps interrupts off lets one more in, if its own handler turns them on.
    openings = sum(each.times for each in layers if each.handler.enables and not each.handler.masked_at)
    for group, members in rivals.items():
        is_shut = running is not None and running.masked_at == group and not running.enables
        most = 1 if isinstance(group, int) else openings + (not is_shut)
        nest += sorted(members, key=lambda layer: -size_of(layer))[:most]
    return sorted(nest, key=_innermost_last)


def _innermost_last(layer: Layer) -> tuple[int, int]:
    handler = layer.handler
    if handler.priority is not None:
        return 0, 2 * handler.priority + (not handler.overruled)
    return (1, not handler.enables) if handler.masked_at else (2, not handler.enables)
