"""Decodes the guest's code when it is first reached, and cuts Unicorn's blocks into segments."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.arch.cpu import Syntax
from callframe.findings import Step
from callframe.machine.guest import memory
from callframe.machine.guest.decoding import derive
from callframe.machine.guest.image import LinkedImage
from callframe.machine.guest.instruction import NEW_STACK, SP, UNKNOWN, Decoded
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
        code = self._memory.peek(address, 2 * _LONGEST).ljust(2 * _LONGEST, b"\0")
        [first] = self._cpu.model.decoder(code).straight(0, 1)
        instruction = self._cpu.amend(
            derive(self._cpu, first, address), code, self._memory.peek(address - 4, 4)
        )
        return (
            instruction._replace(flow="return", reads=0, uses=0, writes=0, sp=None) if served else instruction
        )

    def text(self, address: int) -> str:
        before, code = self._memory.peek(address - 4, 4), self._memory.peek(address, _LONGEST)
        decoder = self._cpu.model.decoder(before + code)
        return decoder.text(len(before), address, self._syntax, self._symbol_at) if code else ""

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
        sp_is_known = True
        for instruction in self._line(start, end):
            if instruction.address != start and (self._needs_attention(instruction) or not sp_is_known):
                found.append(instruction.address)
            sp_is_known = instruction.sp is None or instruction.sp.base != UNKNOWN
        return [address for address in found if address not in self.watched]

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
