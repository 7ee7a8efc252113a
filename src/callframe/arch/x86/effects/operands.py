"""Collects the effects of one x86 instruction as its operands are read and written."""

from __future__ import annotations

from functools import cache
from typing import Any

import iced_x86
from iced_x86 import MemorySizeExt, OpKind, Register, RflagsBits

from callframe.arch.effects import NONE, PC, Effect, Instruction, Op
from callframe.arch.x86.effects.iced_registers import OPERANDS
from callframe.arch.x86.registers import ADDRESS, FS, GS, MM, MMX_STATE, SP, VALUE, XMM

_IMMEDIATES = frozenset(value for name, value in vars(OpKind).items() if name.startswith("IMMEDIATE"))
_SEGMENTS = {Register.FS: FS, Register.GS: GS}
_X87_STATUS = RflagsBits.C0 | RflagsBits.C1 | RflagsBits.C2 | RflagsBits.C3
memory_size = cache(MemorySizeExt.size)
Address = tuple[int, int, int, int]
"""The left, right, scale and constant of an effect."""


def signed(number: int, size: int) -> int:
    sign = 1 << (8 * size - 1)
    return ((number & (2 * sign - 1)) ^ sign) - sign


class Operands:
    def __init__(self, decoded: iced_x86.Instruction, word: int) -> None:
        self.decoded = decoded
        self.word = word
        self.effects: list[Effect] = []
        self.uses: list[int] = []
        self.clobbers: list[int] = []
        self.count = count = decoded.op_count
        self.has_memory = False
        self.memory_size = 0
        self.registers = registers = [NONE] * count
        """For each operand, our number for it; NONE for memory, immediates and registers not tracked."""
        self.sizes = sizes = [0] * count
        self.tracked = True
        """Each operand is memory, an immediate, or the low part of a register that has a number."""
        self._kinds = kinds = sizes.copy()
        for index in range(count):
            kind = kinds[index] = decoded.op_kind(index)
            if kind == OpKind.REGISTER:
                registers[index], sizes[index] = OPERANDS.get(decoded.op_register(index), (NONE, 0))
                if MM <= registers[index] < MM + 8:
                    self.effects.append(Effect(Op.MODE_ON, MMX_STATE))
            elif kind == OpKind.MEMORY:
                self.has_memory = True
                self.memory_size = sizes[index] = memory_size(decoded.memory_size)
            if not sizes[index] and kind not in _IMMEDIATES:
                self.tracked = False
        self._address: Address | None = None

    def is_memory(self, index: int) -> bool:
        return self._kinds[index] == OpKind.MEMORY

    def is_immediate(self, index: int) -> bool:
        return self._kinds[index] in _IMMEDIATES

    def is_vector(self, index: int) -> bool:
        return XMM <= self.registers[index] < MM

    def immediate(self, index: int, size: int) -> int:
        return signed(self.decoded.immediate(index), size)

    def emit(
        self,
        op: Op,
        target: int = NONE,
        left: int = NONE,
        right: int = NONE,
        scale: int = 1,
        constant: int = 0,
        size: int = 0,
    ) -> None:
        self.effects.append(Effect(op, target, left, right, scale, constant, size))

    def address(self, *, segmented: bool = True) -> Address:
        if self._address is not None:
            return self._address
        decoded = self.decoded
        base, constant = decoded.memory_base, decoded.memory_displacement
        left, left_size = OPERANDS.get(base, (NONE, self.word))
        right, right_size = OPERANDS.get(decoded.memory_index, (NONE, self.word))
        for register in (left, right):
            if register != NONE and register != SP:
                self.uses.append(register)
        if base == Register.RIP:
            left, constant = PC, constant - decoded.ip
        elif base == Register.EIP:
            self.emit(Op.FORGET, ADDRESS)
            left, constant = ADDRESS, 0
        elif right >= XMM or (segmented and min(left_size, right_size) < self.word):
            self.emit(Op.FORGET, ADDRESS)
            left, right = (left, ADDRESS) if left_size == self.word else (ADDRESS, NONE)
        elif segmented and decoded.segment_prefix in _SEGMENTS:
            self.emit(Op.ADD, ADDRESS, _SEGMENTS[decoded.segment_prefix], left)
            left = ADDRESS
        self._address = (left, right, decoded.memory_index_scale, signed(constant, self.word))
        return self._address

    def access(self, op: Op, register: int, size: int, skip: int = 0) -> None:
        """Adds an effect on the memory operand, or on a part of it that starts `skip` bytes in."""
        left, right, scale, constant = self.address()
        self.effects.append(Effect(op, register, left, right, scale, constant + skip, size))

    def read(self, index: int, size: int, into: int = VALUE) -> int:
        """The register that holds an operand: its own, or the temporary `into`."""
        if self.is_memory(index):
            self.access(Op.LOAD, into, size)
        elif self.is_immediate(index):
            self.emit(Op.ADD, into, constant=self.immediate(index, size))
        elif self.registers[index] == NONE:
            self.emit(Op.FORGET, into)
        else:
            return self.registers[index]
        return into

    def write(self, index: int, source: int, size: int) -> None:
        if self.is_memory(index):
            self.access(Op.STORE, source, size)
        elif size < 4:
            self.emit(Op.FORGET, self.registers[index])
        else:
            self.emit(Op.COPY, self.registers[index], source, size=size)

    def push(self, source: int, size: int) -> None:
        self.emit(Op.ADD, SP, SP, constant=-size)
        self.emit(Op.PUSH, source, SP, size=size)

    def pop(self, target: int, size: int) -> None:
        self.emit(Op.LOAD, target, SP, size=size)
        self.emit(Op.ADD, SP, SP, constant=size)

    def finish(self, **flow: Any) -> Instruction:
        return Instruction(
            self.decoded.len,
            tuple(self.effects),
            tuple(self.uses),
            tuple(self.clobbers),
            self.decoded.rflags_modified & ~_X87_STATUS != 0,
            **flow,
        )
