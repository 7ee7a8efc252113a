"""Decodes the guest's code when it is first reached, and cuts Unicorn's blocks into segments."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.arch.cpu import Decoder, Syntax
from callframe.arch.effects import Instruction
from callframe.findings import Step
from callframe.machine.guest import memory
from callframe.machine.guest.decoding import derive
from callframe.machine.guest.image import LinkedImage, Placed
from callframe.machine.guest.instruction import FP, NEW_STACK, SP, UNKNOWN, Decoded
from callframe.machine.guest.processor import Processor
from callframe.machine.guest.segments import BlockSegment

EXIT = memory.STUBS
"""The return address of the first call."""
PAST_THE_END = "runs past the end of the code"
_LONGEST = 16


class GuestCode:
    def __init__(
        self, image: LinkedImage, cpu: Processor, space: memory.AddressSpace, *, intel: bool
    ) -> None:
        self._image = image
        self._cpu = cpu
        self._memory = space
        self._syntax: Syntax = "intel" if intel else "att"
        self._decoded: dict[int, Decoded] = {}
        self._decoders: dict[int, Decoder] = {}
        self._reserved = cpu.mask(image.abi.reserved)
        self.breakpoints: set[int] = set()
        self.moves_to_new_stacks = False
        """Some instruction that has been reached writes `NEW_STACK`."""
        self.entries: set[int] = set()
        """The starts of functions that nothing should fall into."""
        self.slips: set[int] = set()
        """The instructions at which `check` has found a slip."""
        self.watched: set[int] = set()
        """Addresses at which a segment must start."""
        cpu.note_mode(image.runtime_mode)
        space.map(memory.STUBS, memory.STUB_SPACE, writable=False, executable=True)
        space.place(EXIT, cpu.stub(0, None))
        for address, routine in image.routines.items():
            space.place(address, cpu.stub(routine.pops, routine.link))

    def is_hosted(self, address: int) -> bool:
        return memory.STUBS <= address < memory.RUNTIME_DATA

    def at(self, address: int) -> Decoded:
        if address not in self._decoded:
            self._decoded[address] = instruction = self._decode(address)
            self.moves_to_new_stacks |= bool(instruction.writes & NEW_STACK)
        return self._decoded[address]

    def _decode(self, address: int) -> Decoded:
        served = address in self._image.imports and self.is_hosted(address)
        if not (served or self._image.is_code(address)):
            return Decoded(address, 1, "", "invalid", why=PAST_THE_END)
        mode, code = self._image.mode_at(address), self._bytes_at(address)
        derived = derive(self._cpu, self.effects_at(address), address, mode)
        instruction = self._cpu.amend(derived, code, self._memory.peek(address - 4, 4), mode)
        if self._cpu.calls_as_far_jumps and self._is_far_jump(instruction):
            return instruction._replace(flow="jump", link=None)
        return (
            instruction._replace(flow="return", reads=0, uses=0, writes=0, sp=None) if served else instruction
        )

    def _is_far_jump(self, call: Decoded) -> bool:
        """A compiler calls a place in the same function."""
        image, target = self._image, call.target
        if call.flow != "call" or target is None or not (placed := image.placed_at(call.address)):
            return False
        if placed.unit.source and placed.unit.source.language == "assembly":
            return False
        name, inside, _ = image.name_of(target).partition("+")
        return bool(inside) and name == image.name_of(call.address).partition("+")[0]

    def _bytes_at(self, address: int) -> bytes:
        code = self._cpu.withheld.get(address) or self._memory.peek(address, 2 * _LONGEST)
        return code.ljust(2 * _LONGEST, b"\0")

    def _decoder_at(self, address: int) -> tuple[Decoder, int]:
        """Also the offset of the address. With modes, earlier instructions can decide its meaning."""
        model = self._cpu.model
        if model.mode_bits and (placed := self._image.placed_at(address)):
            return self.decoder_of(placed), address - placed.start
        before = self._memory.peek(address - 4, 4)
        modes = [(0, self._image.runtime_mode)]
        return model.decoder(before + self._bytes_at(address), address - len(before), modes), len(before)

    def decoder_of(self, placed: Placed) -> Decoder:
        if placed.start not in self._decoders:
            first, size = placed.start - placed.shift, placed.end - placed.start
            modes = [(start - first, mode) for start, mode in placed.unit.modes if 0 < start - first < size]
            self._decoders[placed.start] = self._cpu.model.decoder(
                self._memory.peek(placed.start, size),
                placed.start,
                [(0, self._image.mode_at(placed.start)), *modes],
            )
        return self._decoders[placed.start]

    def effects_at(self, address: int) -> Instruction:
        decoder, offset = self._decoder_at(address)
        return decoder.straight(offset, offset + 1)[0]

    def text(self, address: int) -> str:
        if not self._memory.region_at(address):
            return ""
        decoder, offset = self._decoder_at(address)
        return decoder.text(offset, address, self._syntax, self._symbol_at)

    def _symbol_at(self, address: int) -> str | None:
        name = self._image.name_of(address)
        return None if name == hex(address) else name

    def step(self, address: int, label: str = "") -> Step:
        return self._image.step(address, self.text(address), label)

    def _needs_attention(self, instruction: Decoded) -> bool:
        abi, sp = self._image.abi, instruction.sp
        return bool(
            instruction.flow in ("system", "refused", "invalid")
            or instruction.alignment
            or instruction.spins
            or instruction.upper_uses
            or instruction.mode
            or instruction.control_moves
            or (instruction.flow == "next" and instruction.end in self.entries)
            or instruction.writes & self._reserved
            or (abi.body_alignment == "always" and sp and sp.base == SP and sp.offset % abi.call_alignment)
            or self.is_hosted(instruction.address)
            or instruction.address in self.breakpoints
            or instruction.address in self.slips
        )

    def _line(self, start: int, end: int) -> Iterator[Decoded]:
        while True:
            instruction = self.at(start)
            yield instruction
            start = instruction.end
            if start >= end or instruction.flow != "next":
                return

    def to_watch(self, start: int, end: int) -> list[int]:
        """The addresses inside a block at which the engine must see the registers."""
        found = []
        follows_on = True
        for instruction in self._line(start, end):
            if instruction.guard or (
                instruction.address != start and (self._needs_attention(instruction) or not follows_on)
            ):
                found.append(instruction.address)
            follows_on = not instruction.guard and self._keeps_track_of_sp(instruction)
        return [address for address in found if address not in self.watched]

    def _keeps_track_of_sp(self, instruction: Decoded) -> bool:
        """The new sp is known from the start of the segment, and so is whether it can be a base."""
        sp, alignment = instruction.sp, self._image.abi.base_alignment
        if sp is None or sp.base == UNKNOWN:
            return sp is None
        return alignment == 1 or (sp.base != FP and sp.offset % alignment == 0)

    def segment(self, start: int, end: int) -> BlockSegment:
        instructions = []
        for instruction in self._line(start, end):
            if instruction.address != start and instruction.address in self.watched:
                break
            instructions.append(instruction)
        return BlockSegment(
            instructions,
            end,
            attention=self._needs_attention(instructions[0]),
            hosted=self.is_hosted(start),
            pushed=self._image.abi.return_address_size,
        )
