"""Start-up code that moves on to the thread stack, and which of its calls are made on which stack."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap, reachable_from
from callframe.graphs import reachable
from callframe.stack_use.firmware_model import Move
from callframe.stack_use.unit import Body


def read_moves(analysis: Analysis, bodies: Mapping[int, Body]) -> dict[int, Move]:
    callers: dict[object, set[int]] = {}
    movers = [entry for entry, body in bodies.items() if body.traps.exceptions.picks_thread_stack]
    for entry, body in bodies.items() if movers else ():
        for target in (target for site in body.usage.sites for target in site.targets):
            callers.setdefault(target, set()).add(entry)
    moved: set[int] = set()
    """The functions that never come back on the main stack."""
    found, leading = {}, list(reachable(movers, lambda each: sorted(callers.get(each, ()))))
    for entry in leading:
        facts, own = analysis.facts(entry), bodies[entry].traps.exceptions.picks_thread_stack
        if not facts.located(Gap):
            early, comes_back = _before_move(facts, own, moved)
            found[entry] = Move(early, _after_move(facts, own, leading))
            moved.update(() if comes_back else [entry])
    return found


def _after_move(facts: Facts, moves: Collection[int], leading: Collection[int]) -> frozenset[int]:
    starts = [block for block in facts.blocks if any(each in moves for each in block.addresses)]
    calling = (block for block, call in facts.located(Call) if call.callee.entry in leading)
    starts += (each for block in calling for each in block.successors)
    return frozenset(address for block in reachable_from(starts) for address in block.addresses)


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
