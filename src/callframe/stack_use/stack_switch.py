"""A function that sets sp: what it uses of the stack it was entered on, and where the new stacks start."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Access, Block, Call, Facts, Move
from callframe.analysis.domain.values import Base, Place, bounds, lineage
from callframe.arch.effects import Op
from callframe.graphs import reachable
from callframe.stack_use.constants.state import Evaluator
from callframe.stack_use.constants.variables import InitialValues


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
    after: int = 0
    """Its own bytes on the other stacks."""
    scratch_level: str | None = None
    """It takes its one other stack from the scratch register of this privilege level."""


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


def read_switch(facts: Facts, code: Code, depth: Callable[[Place], int]) -> Switch | None:
    """`depth` gives how far a place is below the start of its stack."""
    moves, switches = facts.located(Move), stack_switches(facts)
    if not switches:
        return None
    calls = facts.events(Call)
    places = [facts.sp(facts.blocks[0].before), *(move.after for _, move in moves)]
    places += [each.place for each in facts.events(Access) if each.action in ("write", "push")]
    roots = {base: _roots(facts, base) for base, _ in (*places, *(call.sp for call in calls))}
    # A stack that is only popped from is the first one, come back by a way that was not followed.
    halves = {move.after[0]: each.after[1] for block, move in switches for each in lower_halves(block, move)}
    lowered = (base for base, offset in places if offset < min(halves.get(base, 0), 0))
    used = [roots[base] for base in (*lowered, *(call.sp[0] for call in calls))]
    starts = set[Base]().union(*used)
    tops = [_top(facts, code, block, move) for block, move in switches if move.after[0] in starts]
    known = [each for each in tops if each is not None]
    mixed = any(facts.cfa in each and len(each) > 1 for each in used)
    earliest = min(switches, key=lambda each: each[1].address)
    first = [each for each in places if roots[each[0]] == {facts.cfa}]
    return Switch(
        max(0, *(-(bounds(each)[0] or 0) for each in places), *map(depth, first)),
        frozenset(call.address for call in calls if roots[call.sp[0]] == {facts.cfa}),
        None if mixed or len(known) < len(tops) else tuple(dict.fromkeys(known)),
        earliest[1].address,
        _top(facts, code, *earliest),
        max([0, *(depth(each) for each in places if facts.cfa not in roots[each[0]])]),
        None if mixed else _scratch_level([each for each in switches if each[1].after[0] in starts]),
    )


def _scratch_level(switches: Sequence[tuple[Block, Move]]) -> str | None:
    if len(switches) != 1 or switches[0][1].address not in switches[0][0].addresses:
        return None
    block, move = switches[0]
    control = block.instructions[block.addresses.index(move.address)].control
    return control.level if control and control.register == "scratch" else None


def _roots(facts: Facts, base: Base) -> set[Base]:
    """The stacks that a base may lie in: that of the CFA, or of some switches."""

    def sources(each: Base) -> list[Base]:
        return [source for source, _ in facts.merges.get(each, ())] or lineage(each)[1:2]

    return {each for each in reachable([base], sources) if not sources(each)}


def _top(facts: Facts, code: Code, block: Block, move: Move) -> int | None:
    value = next(iter(move.after[0].members), None)
    if move.address not in block.addresses:
        return None
    lower = lower_halves(block, move)
    if not isinstance(value, int):
        return _top_from_data(facts, code, block, move.address)
    if lower:
        return value + lower[0].after[1] if lower[0].after[0] is move.after[0] else None
    return value


def _top_from_data(facts: Facts, code: Code, block: Block, last: int) -> int | None:
    """By the global pointer, or from a variable that nothing stores to, such as a constant in small data."""
    if code.program.kind != "executable" or code.program.position_independent:
        return None
    evaluator = Evaluator(code, InitialValues(code, code.starts).holds)
    state = evaluator.start()
    for number, value in enumerate(block.before.registers):
        state.registers[number] = value if isinstance(value, int) else evaluator.fixed.get(number)
    for address, instruction in zip(block.addresses, block.instructions, strict=True):
        if address <= last:
            evaluator.step(state, address, instruction)
    return state.registers[facts.stack_pointer] or None


def name_of_top(code: Code, top: int) -> str | None:
    """The variable that ends at an address, or the symbol that stands there."""
    ending = (each for each in code.program.symbols if each.size and each.address + each.size == top)
    return next((each.name for each in ending), None) or code.name_at(top)
