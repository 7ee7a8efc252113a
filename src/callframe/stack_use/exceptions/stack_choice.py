"""Start-up code that moves on to the thread stack, and what it calls while it is still on the main one."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap
from callframe.graphs import reachable
from callframe.stack_use.unit import Body


def read_early_calls(analysis: Analysis, bodies: Mapping[int, Body]) -> dict[int, frozenset[int]]:
    """For each function that leads to such a move, the calls that it can make before it."""
    callers: dict[object, set[int]] = {}
    movers = [entry for entry, body in bodies.items() if body.traps.exceptions.picks_thread_stack]
    for entry, body in bodies.items() if movers else ():
        for target in (target for site in body.usage.sites for target in site.targets):
            callers.setdefault(target, set()).add(entry)
    moved: set[int] = set()
    """The functions that never come back on the main stack."""
    early = {}
    for entry in reachable(movers, lambda each: sorted(callers.get(each, ()))):
        facts = analysis.facts(entry)
        early[entry], comes_back = _before_move(
            facts, bodies[entry].traps.exceptions.picks_thread_stack, moved
        )
        if facts.located(Gap):
            del early[entry]
        elif not comes_back:
            moved.add(entry)
    return early


def _before_move(facts: Facts, moves: Collection[int], moved: Collection[int]) -> tuple[frozenset[int], bool]:
    """The instructions that can run before it, and whether a return is among them."""

    def stays(block: Block) -> bool:
        calls = (each for each in block.events if isinstance(each, Call))
        return not any(each in moves for each in block.addresses) and not any(
            each.callee.entry in moved for each in calls
        )

    blocks = list(reachable(facts.blocks[:1], lambda block: block.successors if stays(block) else ()))
    addresses = (
        each for block in blocks if not any(e in moves for e in block.addresses) for each in block.addresses
    )
    returns = (isinstance(each, Exit) for block in blocks if stays(block) for each in block.events)
    return frozenset(addresses), any(returns)
