"""Which stacks are the entries by default, and how a stack's need is reported."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from callframe.stack_use.depths import Depths
from callframe.stack_use.facts_file import EntryFact
from callframe.stack_use.interrupts import Handler
from callframe.stack_use.model import Bound, EntryDepth, PathStep, StackDepth
from callframe.stack_use.stacks import Stack, Stacks

BY_DOUBT: tuple[Bound, ...] = ("at-most", "at-least", "unbounded")


def by_default(stacks: Stacks, handlers: Sequence[Handler], depths: Depths) -> dict[Stack, EntryFact]:
    """The tasks, each with its size as a budget, and the reset handler. Failing those, what nothing calls."""
    roots = [depths.nodes[each] for each in depths.roots()]
    found = [*stacks.tasks, *stacks.resets]
    suspects = stacks.suspects(roots)
    if found:
        found += suspects
    else:
        # A handler that leaves the stack of the others has one of its own to fill.
        on_top = {each.node for each in handlers if each.listed and each.stack in ("interrupted", "main")}
        nodes = [each for each in roots if each not in on_top] or [each.node for each in handlers]
        found = list(map(stacks.of, nodes))
    found.sort(key=lambda each: (-depths.routes[depths.index[each.first]].bytes, each.function.name))
    return {each: EntryFact(each.size if each.kind == "task" else None) for each in found}


def sized(stack: Stack, need: EntryDepth) -> StackDepth:
    if need.budget in (None, stack.size):
        return StackDepth(stack.kind, need, stack.size, stack.size_from)
    return StackDepth(stack.kind, need, need.budget, "budget")


def with_thread_stack(stack: Stack, need: EntryDepth, others: Mapping[Stack, EntryDepth]) -> EntryDepth:
    """Start-up code that runs on two stacks is one entry, which stands for the fuller of them."""
    for other, second in others.items():
        if other.kind == "thread" and other.function is stack.function:
            return replace(
                max(need, second, key=lambda each: each.bytes),
                bound=max(need.bound, second.bound, key=BY_DOUBT.index),
                unknowns=tuple(dict.fromkeys((*need.unknowns, *second.unknowns))),
                recursions=tuple(dict.fromkeys((*need.recursions, *second.recursions))),
                budget=need.budget,
            )
    return need


def lowered(steps: tuple[PathStep, ...], reserved: int) -> tuple[PathStep, ...]:
    if not reserved:
        return steps
    first = steps[0]
    again = [replace(first, times=first.times - 1)] if first.times > 1 else []
    return (replace(first, bytes=first.bytes + reserved, times=1), *again, *steps[1:])
