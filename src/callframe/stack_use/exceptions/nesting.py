"""The worst set of exceptions that can be active at once, where only a more urgent one preempts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from callframe.arch.traps import ExceptionModel
from callframe.stack_use.interrupts import Handler, Layer


class Activation(NamedTuple):
    """One exception, by way of its handler."""

    handler: Handler
    priority: int | None
    """None for any that a program can choose."""
    takes_level: bool = True
    """It has one of the priorities that a program can choose from."""


def is_placeholder(handler: Handler) -> bool:
    """It stands in several slots, and either never returns or does nothing."""
    traps = handler.node.traps
    return len(handler.slots) > 1 and (not traps.leaves or traps.exceptions.is_idle)


def activations(handler: Handler, model: ExceptionModel) -> Iterator[Activation]:
    """A handler that serves several exceptions can preempt itself, unless they are stated to be equal."""
    fixed = [model.fixed_priorities[each] for each in handler.slots if each in model.fixed_priorities]
    others = len(handler.slots) - len(fixed) if handler.slots else 1
    if is_placeholder(handler) and handler.nesting is None:
        yield Activation(handler, None if fixed else handler.priority, not fixed)
        return
    yield from (Activation(handler, each, False) for each in fixed)
    if handler.priority is not None and handler.nesting in (None, 1):
        yield from [Activation(handler, handler.priority, handler.priority >= 0)] if others else ()
    else:
        times = others if handler.nesting is None else handler.nesting - len(fixed)
        yield from [Activation(handler, None)] * min(times, model.levels)


def preempts(upper: Activation, lower: Activation) -> bool:
    if upper.priority is not None and lower.priority is not None:
        return upper.priority < lower.priority
    return lower.priority is None or lower.priority >= 0 or not upper.takes_level


def worst_nest(
    candidates: Sequence[Activation],
    levels: int,
    size: Callable[[Handler], int],
    cover: Callable[[Handler], int],
) -> list[Activation]:
    """Outermost first. `cover` is the frame that goes on top of a handler, which the innermost lacks."""
    costs = {each.handler: size(each.handler) + cover(each.handler) for each in candidates}
    ranked = sorted(candidates, key=lambda each: -costs[each.handler])

    def under(last: Activation) -> list[Activation]:
        rest, room, nest = list(ranked), levels - last.takes_level, list[Activation]()
        rest.remove(last)
        taken: set[int | None] = set()
        for each in rest:
            if preempts(last, each) and each.priority not in taken and (room > 0 or not each.takes_level):
                nest.append(each)
                room -= each.takes_level
                taken.update(() if each.priority is None else [each.priority])
        return [*nest, last]

    nests = (under(each) for each in dict.fromkeys(ranked) if levels > 0 or not each.takes_level)
    worst = max(
        nests, key=lambda nest: sum(costs[e.handler] for e in nest) - cover(nest[-1].handler), default=[]
    )
    return [*sorted(worst[:-1], key=lambda each: -(each.priority or 0)), *worst[-1:]]


def layers_of(nest: Sequence[Activation], first_frame: int, cover: Callable[[Handler], int]) -> list[Layer]:
    frames = [first_frame, *(cover(each.handler) for each in nest)]
    runs = groupby(zip((each.handler for each in nest), frames, strict=False))
    return [Layer(handler, handler.on_top, len(list(run)), frame) for (handler, frame), run in runs]
