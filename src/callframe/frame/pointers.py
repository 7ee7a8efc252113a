"""Where the stack pointer rests once the prologue has run, and which register is the frame pointer."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from callframe.abi.rounding import round_up
from callframe.analysis.domain.facts import Access, Move
from callframe.errors import CallframeError
from callframe.frame.geometry import Spot
from callframe.frame.model import ALLOCA, Pointer, Slot
from callframe.frame.outgoing import Passing
from callframe.frame.touches import Touches
from callframe.load.program import Program


class Anchors:
    """The preserved registers that hold one fixed address in the frame."""

    def __init__(self, program: Program, touches: Touches) -> None:
        self._program, self._touches = program, touches
        self._facts, self._cpu, self._geometry = touches.facts, touches.cpu, touches.geometry
        self._code = {
            address: instruction
            for block in self._facts.blocks
            for address, instruction in zip(block.addresses, block.instructions, strict=True)
        }

    def frame_pointer(self, saves: Sequence[Slot]) -> Pointer | None:
        """A register that merely points to a buffer is none, so the address alone does not tell."""
        abi = self._facts.abi
        usual = list(filter(None, (abi.frame_pointer, abi.other_frame_pointer)))
        for register in usual:
            for spot in self._spots(register):
                if self._heads_record(register, spot, saves):
                    return Pointer(register, "frame", spot.offset, spot.base)
        for register in dict.fromkeys([*usual, *dict(abi.preserved)]):
            only = self._only_spot(register)
            if only and (self._restores_sp(register) or self._is_meant(register, only)):
                return Pointer(register, "frame", only.offset, only.base)
        # GCC's Thumb code points it at the locals, and moves it past them before it restores sp.
        other = abi.other_frame_pointer
        if other and (spots := self._spots(other)) and self._restores_sp(other):
            return Pointer(other, "frame", spots[0].offset, spots[0].base)
        return None

    def base_pointer(self, sp: Pointer, fp: Pointer | None, named: Container[str | None]) -> Pointer | None:
        """What reaches realigned locals while an alloca moves sp. Debug information may have `named` it."""
        if not (self._geometry.dynamic and sp.base and fp and fp.base != sp.base):
            return None
        for register in sorted(dict(self._facts.abi.preserved), key=lambda name: name not in named):
            if self._only_spot(register) == (sp.base, sp.offset):
                return Pointer(register, "base", sp.offset, sp.base)
        return None

    def _spots(self, register: str) -> list[Spot]:
        number = self._cpu.number(register)
        formed = (each.spot for each in self._touches.having("address") if each.register == register)
        held = (self._geometry.locate(block.after.registers[number]) for block in self._facts.blocks)
        return [spot for spot in dict.fromkeys([*formed, *held]) if spot and spot.base != ALLOCA]

    def _only_spot(self, register: str) -> Spot | None:
        """The address in the register, if it holds no other value but the caller's."""
        spots, number = self._spots(register), self._cpu.number(register)
        if not spots:
            return None
        own = [each for each in self._touches.having("address", "read") if each.register == register]
        setting = {each.address for each in own if each.action == "address" and each.spot == spots[-1]}
        reloading = {each.address for each in own if each.action == "read" and each.held == register}
        writing = {address for address, instruction in self._code.items() if instruction.writes(number)}
        return spots[-1] if writing <= setting | reloading else None

    def _heads_record(self, register: str, spot: Spot, saves: Sequence[Slot]) -> bool:
        abi = self._facts.abi
        saves = [slot for slot in saves if slot.base == spot.base]
        if abi.frame_record == "at-saved-pointer":
            return any((slot.register, slot.offset) == (register, spot.offset) for slot in saves)
        if abi.frame_record == "by-compiler":
            # At its own save, at the return address's, or just above that, at a copy of the pc.
            own = {slot.offset for slot in saves if slot.register in (register, abi.link_register)}
            return bool(own & {spot.offset, spot.offset - abi.word}) and self._only_spot(register) == spot
        top = max((slot.end for slot in saves), default=0)
        above = top <= spot.offset <= round_up(top, abi.call_alignment) and spot.base is None
        return above and self._only_spot(register) == spot

    def _restores_sp(self, register: str) -> bool:
        number = self._cpu.number(register)
        pushes = {
            access.address for access in self._facts.events(Access) if access.action in ("push", "write")
        }
        return any(
            move.address not in pushes and self._code[move.address].reads(number)
            for move in self._facts.events(Move)
        )

    def _is_meant(self, register: str, spot: Spot) -> bool:
        """Whether the unwind data, or the way a person uses it, makes it the frame pointer."""
        program, abi = self._program, self._facts.abi
        if entry := program.unwind_at(self._facts.entry):
            with suppress(CallframeError):  # A corrupt table is for `check` to report.
                return any(row.cfa.register == register for row in entry.rows())
        if register not in (abi.frame_pointer, abi.other_frame_pointer) or not (
            program.source and program.source.language == "assembly"
        ):
            return False
        return spot not in self._touches.escaped


def stack_pointers(touches: Touches, passings: Sequence[Passing], slots: Sequence[Slot]) -> Iterator[Pointer]:
    """After the prologue, and again after an alloca. Pushed arguments lie below it."""
    geometry, register = touches.geometry, touches.facts.abi.stack_pointer
    base = max((spot for spot in geometry.stack_pointers if spot.base != ALLOCA), key=geometry.depth).base
    yield Pointer(register, "stack", _resting_offset(base, touches, passings, slots), base)
    if geometry.dynamic:
        yield Pointer(register, "stack", 0, ALLOCA)


def _resting_offset(
    base: str | None, touches: Touches, passings: Sequence[Passing], slots: Sequence[Slot]
) -> int:
    facts, geometry = touches.facts, touches.geometry
    own = [passing for passing in passings if passing.sp.base == base]
    if not own:
        return geometry.lowest(base)
    pushes = [touch for touch in touches.having("write") if touch.moves_sp]
    pushed = {touch.spot.offset for touch in pushes if touch.spot.base == base}
    kept = (
        slot.offset
        for slot in slots
        if slot.base == base
        and slot.kind not in ("outgoing-argument", "padding")
        and not (slot.red_zone or (slot.kind == "local" and slot.offset in pushed))
    )
    ceiling = min(kept, default=0)
    floor = min(passing.top if passing.pushed else passing.sp.offset for passing in own)
    covering = [
        spot.offset for spot in geometry.stack_pointers if spot.base == base and spot.offset <= ceiling
    ]
    if not any(passing.pushed for passing in own):
        return floor if floor <= ceiling else max(covering, default=floor)
    pushing = {touch.address for touch in pushes}
    allocations = (
        spot.offset
        for move in facts.events(Move)
        if move.address not in pushing and move.after[1] < move.before[1]
        if (spot := geometry.locate(move.after)) and spot.base == base and floor <= spot.offset <= ceiling
    )
    return max(allocations, default=max(covering, default=floor))
