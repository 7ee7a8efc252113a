"""What each instruction does to the frame, with probes and pops that only move sp told apart."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from callframe.analysis import values
from callframe.analysis.facts import Access, Block, Call, Exit, Facts, Move
from callframe.analysis.values import Place, Value
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE, Instruction
from callframe.frame.geometry import Geometry, Spot

_NEAR = 64
_LONGEST_SEARCH = 200
"""Instructions, when looking for a use of a popped value."""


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
    stepping_stone: bool = False
    """An address that is formed to reach another place, too far away for one instruction."""

    @property
    def end(self) -> int:
        return self.spot.offset + self.size


class Touches:
    def __init__(self, facts: Facts, cpu: Cpu, geometry: Geometry) -> None:
        self._facts, self._cpu, self._geometry = facts, cpu, geometry
        self.probes_inline = False
        self.by_block = {block: list(self._of_block(block)) for block in facts.blocks}
        self.all = [touch for touches in self.by_block.values() for touch in touches]
        for touches in self.by_block.values():
            self._mark_stepping_stones(touches)
        self.escaped = {spot for value in self._handed_on() if (spot := self._place(value)[0])}
        """Addresses that go to a callee or into memory."""

    def having(self, *actions: str) -> list[Touch]:
        return [touch for touch in self.all if touch.action in actions]

    def is_junk(self, value: Value) -> bool:
        """Whether it is what a register happened to hold, which no caller or callee put there."""
        if values.kind_of(value) in ("lost", "copied"):
            return True
        abi, register = self._facts.abi, values.entry_register(value)
        return (
            register != NONE and self._cpu.names[register] not in self._incoming | dict(abi.preserved).keys()
        )

    @property
    def _incoming(self) -> set[str]:
        abi, signature = self._facts.abi, self._facts.signature
        named = (
            piece.register for value in (signature.parameters if signature else ()) for piece in value.pieces
        )
        return {*abi.integer_arguments, *abi.float_arguments, *filter(None, named)}

    def _mark_stepping_stones(self, touches: list[Touch]) -> None:
        for first, second in pairwise(touches):
            if first.action == "address" and first.register and first.spot != second.spot:
                far = abs(first.spot.offset - second.spot.offset) > _NEAR
                first.stepping_stone = far and second.instruction.reads(self._cpu.number(first.register))

    def _handed_on(self) -> Iterator[Value]:
        yield from (
            access.value for access in self._facts.events(Access) if access.action in ("write", "push")
        )
        for call in self._facts.events(Call):
            if not call.callee.helper:
                passed = (
                    *map(self._cpu.number, call.callee.abi.integer_arguments),
                    *call.callee.summary.reads,
                )
                yield from (call.state.registers[register] for register in passed)

    def _place(self, place: Value) -> tuple[Spot | None, bool]:
        """Also whether it is only the lowest that the place can be, as for a pointer aligned by hand."""
        spot = self._geometry.locate(place)
        if spot or not isinstance(place, tuple):
            return spot, False
        base = place[0]
        if base.kind != "realigned" or base.parent is None or base.limit is None:
            return None, False
        return self._geometry.locate((base.parent[0], base.parent[1] - base.limit)), True

    def _of_block(self, block: Block) -> Iterator[Touch]:
        moves = {event.address: event for event in block.events if isinstance(event, Move)}
        positions = {address: position for position, address in enumerate(block.addresses)}
        last: Touch | None = None
        for access in block.events:
            if not isinstance(access, Access):
                continue
            position = positions[access.address]
            probes = self._is_probe(access, block, position, moves)
            self.probes_inline |= probes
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
                self._cpu.names[held] if held != NONE else None,
                self._cpu.names[access.register] if access.register != NONE else None,
                access.indexed or inexact,
                move is not None,
                0 if move or access.action == "push" or inexact else _distance(access.sp, access.place),
            )
            if move and access.action == "read" and self._is_discarded(access, move, block, position):
                touch.action = "discard"
            if last and _continues(last, touch):
                last.size += touch.size
            else:
                yield (last := touch)

    def _is_probe(self, access: Access, block: Block, position: int, moves: dict[int, Move]) -> bool:
        """A touch that keeps nothing and goes with a step of about a page, as a memory fence does not."""
        page = self._facts.abi.page_size
        keeps = access.action == "probe" or (access.action == "read" and access.register == NONE)
        if not keeps and not (access.action == "write" and access.value == 0):
            return False
        if keeps and _distance(access.sp, access.place) >= page // 4:
            return True
        steps = [_distance(move.before, move.after) for move in moves.values()]
        if page in steps and block in self._geometry.probe_loops:
            return True
        if access.action == "probe":
            return any(step >= page // 4 for step in steps)
        follows_step = position > 0 and block.addresses[position - 1] in moves and access.place == access.sp
        return follows_step and (self.probes_inline or any(page // 4 <= step <= page for step in steps))

    def _is_discarded(self, access: Access, move: Move, block: Block, position: int) -> bool:
        """Whether it pops a value only to raise sp."""
        abi, register = self._facts.abi, access.register
        if register not in self._cpu.general or _distance(move.after, move.before) != access.size:
            return False
        name = self._cpu.names[register]
        if name in dict(abi.preserved) or access.value == values.RETURN_ADDRESS:
            return False
        if self.is_junk(access.value) and self._facts.contract != "interrupt":
            return values.entry_register(access.value) != register or name in abi.integer_results[:1]
        return values.entry_register(access.value) != register and not self._is_live(
            register, block, position + 1
        )

    def _is_live(self, register: int, block: Block, position: int) -> bool:
        name, budget = self._cpu.names[register], _LONGEST_SEARCH
        pending, seen = [(block, position)], set[Block]()
        while pending:
            block, position = pending.pop()
            for instruction in block.instructions[position:]:
                budget -= 1
                if instruction.reads(register) or budget < 0:
                    return True
                if instruction.writes(register):
                    break
            else:
                ends = [event for event in block.events if isinstance(event, Call | Exit)]
                if any(self._takes(event, register, name) for event in ends):
                    return True
                fresh = [] if ends else [each for each in block.successors if each not in seen]
                seen.update(fresh)
                pending += [(each, 0) for each in fresh]
        return False

    def _takes(self, event: Call | Exit, register: int, name: str) -> bool:
        if isinstance(event, Exit):
            signature = self._facts.signature
            return name == self._facts.abi.integer_results[0] and not (signature and signature.result is None)
        return name in event.callee.abi.integer_arguments or register in event.callee.summary.reads


def _distance(upper: Place, lower: Place) -> int:
    """How far `lower` is under `upper`; 0 where it is not, or that is not known."""
    return max(upper[1] - lower[1], 0) if upper[0] is lower[0] else 0


def _continues(first: Touch, second: Touch) -> bool:
    """Whether they are lanes of one vector."""
    same = (first.address, first.action, first.spot.base) == (second.address, second.action, second.spot.base)
    return (
        same and first.end == second.spot.offset and not first.moves_sp and second.held in (first.held, None)
    )
