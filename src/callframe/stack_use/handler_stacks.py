"""Which stack a handler runs on, and what it takes of the one that it interrupts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.graphs import reachable
from callframe.stack_use.graph import Node
from callframe.stack_use.handlers import start_up_code
from callframe.stack_use.model import HandlerStack, Unknown
from callframe.stack_use.unit import LinkUnit


class Footing(NamedTuple):
    stack: HandlerStack
    on_top: Node | None
    """What runs on the interrupted stack: the handler, or a new node for its part before the switch."""
    unknown: Unknown | None = None
    takes_first: bool = False
    """It switches to the stack on which the program started, as some kernels do once tasks run."""


def settle_stack(handler: Node, nodes: Sequence[Node], *, stated_own: bool) -> Footing:
    """Once it is known where the handler goes, its switch is no doubt of its own depth any more."""
    switch = handler.traps.switch
    if switch is None or handler.body is None or (handler.cost is not None and not stated_own):
        return Footing("own", None) if stated_own else Footing("interrupted", handler)
    switches = ((node.unit, node.traps.switch) for node in start_up_code(nodes))
    first = [(unit, each.first) for unit, each in switches if each and each.first is not None]
    stack = "own" if stated_own else _judge(handler, switch.tops, first)
    doubts = tuple(each for each in handler.doubts if each.kind != "stack-switch")
    usage = handler.body.usage._replace(fixed=switch.before, dynamic=None, realigns=False)
    before = replace(
        handler,
        body=handler.body._replace(usage=usage),
        links=[link for link in handler.links if link.site.address in switch.calls_before],
        doubts=() if stated_own else tuple(each for each in doubts if each.kind != "alloca"),
        is_entry_material=False,
        cost=None,
    )
    if stack != "unknown":
        handler.doubts = doubts
        return Footing(stack, before, takes_first=_is_among(handler.unit, switch.tops or (), first))
    message = f"the handler {handler.name} sets sp, and nothing shows that it leaves the interrupted stack"
    return Footing(stack, before, handler.unknown("handler-stack", handler.name, switch.address, message))


def _judge(
    handler: Node, tops: tuple[int, ...] | None, first: Sequence[tuple[LinkUnit, int]]
) -> HandlerStack:
    if tops is None:
        return "unknown"
    # To start at a fixed place in the interrupted stack would ruin what it returns to.
    if not tops or any(each.traps.returns_at for each in reachable([handler], Node.callees)):
        return "own"
    if _is_among(handler.unit, tops, first):
        return "restarted"
    apart = bool(first) and all(unit is handler.unit for unit, _ in first)
    return "own" if apart and all(top in handler.unit.stack_tops for top in tops) else "unknown"


def _is_among(unit: LinkUnit, tops: Sequence[int], first: Sequence[tuple[LinkUnit, int]]) -> bool:
    """Between inputs, only a name shows that two stacks are one."""
    return any(
        top == theirs if other is unit else unit.stack_tops.get(top, "") == other.stack_tops.get(theirs)
        for top in tops
        for other, theirs in first
    )
