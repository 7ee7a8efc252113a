"""What each instruction does to the frame, with probes and pops that only move sp told apart."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from callframe.analysis.domain import values
from callframe.analysis.domain.facts import Access, Block, Call, Facts, Move
from callframe.analysis.domain.values import Value
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE, Instruction
from callframe.frame.geometry import Geometry, Spot, distance
from callframe.frame.junk import Junk, passed_registers
from callframe.frame.probes import inline_probes


@dataclass(slots=True, eq=False)
class Touch:
    address: int
    block: Block
    instruction: Instruction
    action: Literal["read", "write", "address", "probe", "discard"]
    spot: Spot
    size: int
    value: Value
    held: str | None
    """The register whose value at entry this is."""
    register: str | None
    indexed: bool
    moves_sp: bool
    below_sp: int
    """How far under the stack pointer it lies."""
    in_transit: bool = False
    """It is one of a push and a pop in a row, which only carry a value into a register."""
    leads_to: Touch | None = None
    """For an address, the next touch if it is made through that address."""

    @property
    def end(self) -> int:
        return self.spot.offset + self.size

    @property
    def direct(self) -> bool:
        """It reaches these very bytes, and is no start from which others are reached."""
        return self.action != "address" and not self.indexed


class Touches:
    """Those of one function, with the facts and the geometry that they were read from."""

    def __init__(self, facts: Facts, cpu: Cpu, geometry: Geometry) -> None:
        self.facts, self.cpu, self.geometry = facts, cpu, geometry
        self.probes = inline_probes(facts, geometry)
        self.junk = Junk(facts, cpu)
        self.by_block = {block: list(self._of_block(block)) for block in facts.blocks}
        self.all = [touch for touches in self.by_block.values() for touch in touches]
        for touches in self.by_block.values():
            self._link_addresses(touches)
        for push, pop in pairwise(self.all):
            adjacent = push.address + push.instruction.size == pop.address and push.spot == pop.spot
            if adjacent and push.moves_sp and pop.moves_sp and (push.action, pop.action) == ("write", "read"):
                push.in_transit = pop.in_transit = True
        self.all += self._stored_addresses()
        self.escaped = {spot for value in self._handed_on() if (spot := self._place(value)[0])}
        """Addresses that go to a callee or into memory."""

    def having(self, *actions: str) -> list[Touch]:
        return [touch for touch in self.all if touch.action in actions]

    def _link_addresses(self, touches: list[Touch]) -> None:
        for first, second in pairwise(touches):
            if first.action == "address" and first.register:
                first.leads_to = second if second.instruction.reads(self.cpu.number(first.register)) else None

    def _stored_addresses(self) -> list[Touch]:
        """Storing sp itself hands on an address that no register was given."""
        unformed = self.geometry.stack_pointers - {touch.spot for touch in self.having("address")}
        unformed -= {Spot(base.parent, base.parent_offset) for base in self.geometry.bases.values()}
        return [
            replace(touch, action="address", spot=spot, size=0, register=None, indexed=False, below_sp=0)
            for touch in self.having("write")
            if (spot := self.geometry.locate(touch.value)) and spot in unformed
        ]

    def _handed_on(self) -> Iterator[Value]:
        yield from (
            access.value for access in self.facts.events(Access) if access.action in ("write", "push")
        )
        for call in self.facts.events(Call):
            if not call.callee.helper:
                named = (self.cpu.number(name) for name in passed_registers(call) if name in self.cpu.lanes)
                yield from (call.state.registers[each] for each in (*named, *call.callee.summary.reads))

    def _place(self, place: Value) -> tuple[Spot | None, bool]:
        """Also whether it is only the lowest that the place can be, as for a pointer aligned by hand."""
        spot = self.geometry.locate(place)
        if spot or not isinstance(place, tuple):
            return spot, False
        base = place[0]
        if base.kind != "realigned" or base.parent is None or base.limit is None:
            return None, False
        return self.geometry.locate((base.parent[0], base.parent[1] - base.limit)), True

    def _below_sp(self, access: Access, spot: Spot) -> int:
        if access.action == "address" or access.indexed:
            # An address may be formed before its place is allocated.
            return max(self.geometry.lowest(spot.base) - spot.offset, 0)
        return 0 if access.action == "push" else distance(access.sp, access.place)

    def _of_block(self, block: Block) -> Iterator[Touch]:
        moves = {event.address: event for event in block.events if isinstance(event, Move)}
        positions = {address: position for position, address in enumerate(block.addresses)}
        last: Touch | None = None
        for access in block.events:
            if not isinstance(access, Access):
                continue
            position = positions[access.address]
            probes = access.address in self.probes
            spot, inexact = self._place(access.place)
            if spot is None:
                continue
            move = moves.get(access.address)
            held = values.entry_register(access.value)
            touch = Touch(
                access.address,
                block,
                block.instructions[position],
                "probe" if probes else "write" if access.action == "push" else access.action,
                spot,
                access.size,
                access.value,
                self.cpu.names[held] if held != NONE else None,
                self.cpu.names[access.register] if access.register != NONE else None,
                access.indexed or inexact,
                move is not None,
                0 if move else self._below_sp(access, spot),
            )
            if move and access.action == "read" and self.junk.is_discarded(access, move, block, position):
                touch.action = "discard"
            if last and _continues(last, touch):
                last.size += touch.size
            else:
                yield (last := touch)


def _continues(first: Touch, second: Touch) -> bool:
    """Whether they are lanes of one vector."""
    same = (first.address, first.action, first.spot.base) == (second.address, second.action, second.spot.base)
    is_same_value = second.register in (first.register, None) and second.held in (first.held, None)
    if isinstance(first.value, tuple) and first.value == second.value:
        return False  # A pair that names one register twice.
    is_named = bool(second.held or second.register)
    return same and is_same_value and first.end == second.spot.offset and (is_named or not first.moves_sp)
