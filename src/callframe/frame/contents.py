"""Which slots have been stored to before each instruction. A set of slots is a mask of their indexes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Block, Facts, Move
from callframe.arch.effects import Flow, Instruction, Op
from callframe.frame.geometry import Geometry, Spot
from callframe.frame.model import Action, Frame

Actions = Mapping[int, Mapping[int, Action]]
"""By address, what the instruction does to each slot."""
_DATA = ("local", "home", "stack-argument", "outgoing-argument")


class Contents(NamedTuple):
    surely: int
    """Stored to on every path."""
    perhaps: int
    """Also those stored to on some path, or open to a callee or to a store through a pointer."""
    exposed: int = 0
    """Those that a pointer may lead to."""


def contents(frame: Frame, facts: Facts, geometry: Geometry, actions: Actions) -> dict[int, Contents]:
    """By address."""
    if not (frame.slots and facts.blocks):
        return {}
    stores = _Stores(frame, geometry, actions)
    before = {facts.blocks[0]: Contents(stores.given, stores.given)}
    pending = dict.fromkeys(before)
    while pending:
        block = next(iter(pending))
        del pending[block]
        *_, after = stores.along(block, before[block])
        for successor in block.successors:
            met = _met(before.get(successor, after), after)
            if before.get(successor) != met:
                before[successor], pending[successor] = met, None
    found: dict[int, Contents] = {}
    for block in facts.blocks:
        # No edge leads to a landing pad, so anything may have been stored by then.
        start = before.get(block, Contents(stores.given, -1, -1))
        for address, state in zip(block.addresses, stores.along(block, start), strict=False):
            found[address] = _met(found.get(address, state), state)
    return found


def _met(one: Contents, other: Contents) -> Contents:
    return Contents(one.surely & other.surely, one.perhaps | other.perhaps, one.exposed | other.exposed)


class _Stores:
    def __init__(self, frame: Frame, geometry: Geometry, actions: Actions) -> None:
        self._slots, self._geometry, self._actions = frame.slots, geometry, actions
        self._below = cache(self._slots_below)
        self._reach = cache(self._reach_of)
        self.given = self._shadows = self._unwritten = 0
        """What the caller has stored; what any callee may use; locals that only a pointer can fill."""
        for index, slot in enumerate(frame.slots):
            pushed = slot.kind == "return-address" and not (slot.register or slot.note)
            unwritten = all(use.action not in ("write", "update") for use in slot.uses)
            self.given |= (pushed or slot.kind == "stack-argument") << index
            self._shadows |= (slot.kind == "shadow-space") << index
            self._unwritten |= (slot.kind == "local" and unwritten) << index

    def along(self, block: Block, state: Contents) -> Iterator[Contents]:
        """Before each instruction, and after the last."""
        writes = {
            event.address: not event.indexed
            for event in block.events
            if isinstance(event, Access) and event.action in ("write", "push")
        }
        moves = {event.address: event for event in block.events if isinstance(event, Move)}
        surely, perhaps, exposed = state
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            yield Contents(surely, perhaps, exposed)
            for index, action in self._actions.get(address, {}).items():
                if action in ("write", "update") and writes.get(address):
                    surely |= 1 << index
                elif action not in ("read", "probe"):
                    exposed |= self._reach(index)
            if _stores_unseen(instruction, placed=writes.get(address, False)):
                perhaps |= exposed | self._shadows * (instruction.flow is Flow.CALL)
            perhaps |= surely
            if address in moves:
                freed = self._freed(moves[address])
                surely, perhaps = surely & ~freed & ~self._left(moves[address]), perhaps & ~freed
        yield Contents(surely, perhaps, exposed)

    def _reach_of(self, index: int) -> int:
        """Nothing says where a nameless object ends, so it may go on through the nameless slots above."""
        slots, reach = self._slots, self._unwritten
        if slots[index].kind not in _DATA:
            return reach
        while not slots[index].type and index and slots[index - 1].kind in (*_DATA, "padding"):
            if slots[index - 1].type:
                break
            reach |= 1 << index
            index -= 1
        return reach | 1 << index

    def _freed(self, move: Move) -> int:
        """What sp rises past is given up, and is empty when it is allocated again."""
        before, after = self._geometry.locate(move.before), self._geometry.locate(move.after)
        return self._below(after) & ~self._below(before) & ~self.given if before and after else 0

    def _left(self, move: Move) -> int:
        """The slots of the bases that sp goes back up from. They no longer have a place of their own."""
        before, after = self._geometry.measure(move.before), self._geometry.measure(move.after)
        name, left = before.base if before else None, set()
        while after and name is not None and name != after.base:
            left.add(name)
            name = self._geometry.bases[name].parent if name in self._geometry.bases else None
        if not (left and after and name == after.base):
            return 0
        return sum(1 << index for index, slot in enumerate(self._slots) if slot.base in left)

    def _slots_below(self, sp: Spot) -> int:
        return sum(
            1 << index
            for index, slot in enumerate(self._slots)
            if slot.base == sp.base and slot.offset + slot.size <= sp.offset and not slot.red_zone
        )


def _stores_unseen(instruction: Instruction, *, placed: bool) -> bool:
    """`placed` says that it stores to a known place in the frame."""
    if instruction.flow in (Flow.CALL, Flow.SYSTEM_CALL):
        return True
    return any(each.op is Op.FILL or (each.op is Op.STORE and not placed) for each in instruction.effects)
