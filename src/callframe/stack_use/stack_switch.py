"""A function that sets sp: what it uses of the stack it was entered on, and where the new stacks start."""

from __future__ import annotations

from typing import NamedTuple

from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Access, Block, Call, Facts, Move
from callframe.analysis.domain.values import Base, Place, bounds, lineage
from callframe.arch.effects import Op


class Switch(NamedTuple):
    before: int
    """Its own bytes on the first stack."""
    calls_before: frozenset[int]
    """The calls that it makes while sp is there."""
    tops: tuple[int, ...] | None
    """Where each other stack that it uses starts. None if one is not known, or if only some paths switch."""
    address: int
    first: int | None
    """What the switch at `address`, the earliest, sets sp to."""


def stack_switches(facts: Facts) -> list[tuple[Block, Move]]:
    switched = ((block, move) for block, move in facts.located(Move) if move.after[0].kind == "switched")
    return [(block, move) for block, move in switched if move.after[0] is not move.before[0]]


def lower_halves(block: Block, move: Move) -> list[Move]:
    """`la sp, top` is two instructions. If `move` gave only the upper part, the moves of the next one."""
    if move.address not in block.addresses:
        return []
    position = block.addresses.index(move.address)
    is_upper = any(each.op is Op.ADD and each.size for each in block.instructions[position].effects)
    following = block.addresses[position + 1 : position + 2] if is_upper else []
    return [event for event in block.events if isinstance(event, Move) and event.address in following]


def read_switch(facts: Facts) -> Switch | None:
    moves, switches = facts.located(Move), stack_switches(facts)
    if not switches:
        return None
    calls = facts.events(Call)
    places = [facts.sp(facts.blocks[0].before), *(move.after for _, move in moves)]
    places += [each.place for each in facts.events(Access) if each.action in ("write", "push")]
    # A stack that is only popped from is the first one, come back by a way that was not followed.
    used = {_root(each) for each in places if each[1] < 0} | {_root(call.sp) for call in calls}
    tops = [_top(block, move) for block, move in switches if move.after[0] in used]
    known = [each for each in tops if each is not None]
    mixed = any(each is not facts.cfa and each.kind != "switched" for each in used)
    earliest = min(switches, key=lambda each: each[1].address)
    return Switch(
        max(0, *(-(bounds(each)[0] or 0) for each in places)),
        frozenset(call.address for call in calls if _root(call.sp) is facts.cfa),
        None if mixed or len(known) < len(tops) else tuple(dict.fromkeys(known)),
        earliest[1].address,
        _top(*earliest),
    )


def _root(place: Place) -> Base:
    return lineage(place[0])[-1]


def _top(block: Block, move: Move) -> int | None:
    value = next(iter(move.after[0].members), None)
    if not isinstance(value, int) or move.address not in block.addresses:
        return None
    if lower := lower_halves(block, move):
        return value + lower[0].after[1] if lower[0].after[0] is move.after[0] else None
    return value


def name_of_top(code: Code, top: int) -> str | None:
    """The variable that ends at an address, or the symbol that stands there."""
    ending = (each for each in code.program.symbols if each.size and each.address + each.size == top)
    return next((each.name for each in ending), None) or code.name_at(top)
