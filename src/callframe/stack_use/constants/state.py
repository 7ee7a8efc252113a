"""Registers and memory as plain numbers, where they are known. The stack lies at a made-up address."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass

from callframe.analysis.code.view import Code
from callframe.arch.effects import (
    ABOVE,
    AGAINST_ZERO,
    ANY_RELATION,
    BELOW,
    EQUAL,
    GREATER,
    LESS,
    NONE,
    UNRELATED,
    Effect,
    Instruction,
    Op,
    fixed_operand,
)

Number = int | None
AREA = 1 << 20
STACK_TOP = 0x7A500000
"""No program keeps data here."""
_WIDEST = 8
_BINARY: dict[Op, Callable[[int, int], int]] = {
    Op.SUBTRACT: operator.sub,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.MULTIPLY: operator.mul,
    Op.SHIFT_RIGHT: lambda value, count: value >> min(count, 64),
}


@dataclass(slots=True)
class Known:
    registers: list[Number]
    cells: dict[int, tuple[Number, int]]
    """By address, what was stored and its size."""
    flags: tuple[int, int] | None = None
    """The relations of which one holds, and the number that was compared with."""

    def copy(self) -> Known:
        return Known(self.registers.copy(), self.cells.copy(), self.flags)


def in_stack(value: Number) -> bool:
    return value is not None and STACK_TOP - AREA <= value < STACK_TOP + AREA


def global_pointer(code: Code) -> dict[int, int]:
    """The register by which the linker reaches small data, with its value."""
    name, value = code.program.abi.platform_register, code.program.global_pointer
    return {} if name is None or value is None else {code.cpu.number(name): value}


class Evaluator:
    """Applies effects. A variable is unknown, unless `initial` tells which of its words keep their values."""

    def __init__(self, code: Code, initial: Callable[[int], bool] | None = None) -> None:
        self.code = code
        self.word = code.cpu.word
        self.mask = (1 << 8 * self.word) - 1
        self.fixed = {**dict(code.cpu.constants), **global_pointer(code)}
        self._initial = initial

    def start(self) -> Known:
        cpu = self.code.cpu
        registers = [self.fixed.get(each) for each in range(len(cpu.names))]
        registers[cpu.stack_pointer] = STACK_TOP - self.code.program.abi.return_address_size
        return Known(registers, {})

    def step(self, state: Known, address: int, instruction: Instruction) -> None:
        registers, flags = state.registers, None
        for effect in instruction.effects:
            op, target = effect.op, effect.target
            if op == Op.COMPARE:
                flags = self.compare(state, effect)
            elif op in (Op.STORE, Op.PUSH):
                value = None if target == NONE else registers[target]
                self.store(state, self.sum(state, effect, address), effect.size, value)
            elif op == Op.FILL:
                count = registers[effect.right]
                self.forget(state, registers[effect.left], AREA if count is None else count * effect.size)
            elif target != NONE:
                value = self._value(state, effect, address)
                registers[target] = None if value is None else value & self.mask
        for register in instruction.clobbers:
            registers[register] = None
        if instruction.sets_flags:
            state.flags = flags or self._zero_test(state, instruction)

    @staticmethod
    def _zero_test(state: Known, instruction: Instruction) -> tuple[int, int] | None:
        """Arithmetic that sets the flags tells at least whether its result is zero."""
        if len(instruction.effects) != 1 or instruction.effects[0].op not in (Op.ADD, *_BINARY):
            return None
        result = state.registers[instruction.effects[0].target]
        return (ANY_RELATION ^ EQUAL, 0) if result else None if result is None else (EQUAL, 0)

    def sum(self, state: Known, effect: Effect, address: int) -> Number:
        left = state.registers[effect.left] if effect.left >= 0 else fixed_operand(effect.left, address)
        right = 0 if effect.right == NONE else state.registers[effect.right]
        if left is None or right is None:
            return None
        return (left + right * effect.scale + effect.constant) & self.mask

    def _operands(self, state: Known, effect: Effect) -> tuple[Number, Number]:
        left = state.registers[effect.left] if effect.left >= 0 else None
        return left, effect.constant & self.mask if effect.right == NONE else state.registers[effect.right]

    def _value(self, state: Known, effect: Effect, address: int) -> Number:
        op = effect.op
        if op == Op.ADD:
            return self.sum(state, effect, address)
        if op in (Op.LOAD, Op.LOAD_SIGNED):
            loaded = self.load(state, self.sum(state, effect, address), effect.size)
            return _narrowed(loaded, effect.size, signed=op == Op.LOAD_SIGNED)
        left, right = self._operands(state, effect)
        if op in (Op.COPY, Op.EXTEND):
            return _narrowed(left, effect.size, signed=op == Op.EXTEND)
        if op == Op.SELECT:
            chosen = holds(state.flags, effect.constant)
            return self.either(left, right) if chosen is None else right if chosen else left
        return _BINARY[op](left, right) if op in _BINARY and left is not None and right is not None else None

    def compare(self, state: Known, effect: Effect) -> tuple[int, int] | None:
        size = effect.size or self.word
        left, right = (_narrowed(each, size) for each in self._operands(state, effect))
        if left is None or right is None:
            return None
        if left == right:
            return EQUAL, right
        sign = 1 << 8 * size - 1
        return (LESS if left ^ sign < right ^ sign else GREATER) & (BELOW if left < right else ABOVE), right

    def load(self, state: Known, address: Number, size: int) -> Number:
        if address is None or not 0 < size <= _WIDEST:
            return None
        cell = state.cells.get(address)
        if cell is not None and cell[1] == size:
            return cell[0]
        if overlapping := _overlapping(state, address, size):
            return _assembled(state, overlapping, address, size)
        value = self.code.read(address, size)
        if value is None and self._initial is not None and self._initial(address):
            return self.code.read(address, size, writable=True)
        return value

    def store(self, state: Known, address: Number, size: int, value: Number) -> None:
        if address is None:
            return
        if in_stack(address) or (self._initial and self.code.program.section_at(address)):
            self.forget(state, address, size)
            if size <= _WIDEST:
                state.cells[address] = (_narrowed(value, size), size)

    @staticmethod
    def forget(state: Known, address: Number, size: int) -> None:
        """A variable keeps its cell, so that its initial value is not read again."""
        for start in () if address is None else _overlapping(state, address, size):
            if in_stack(start):
                del state.cells[start]
            else:
                state.cells[start] = (None, state.cells[start][1])

    def either(self, first: Number, second: Number) -> Number:
        return first if first == second else None

    def joined(self, old: Known, new: Known) -> Known:
        registers = [
            ours if ours == theirs else self.either(ours, theirs)
            for ours, theirs in zip(old.registers, new.registers, strict=True)
        ]
        cells = old.cells
        if cells != new.cells:
            cells = {}
            for start, (_, size) in (new.cells | old.cells).items():
                ours, theirs = (each.cells.get(start, (None, size)) for each in (old, new))
                value = self.either(ours[0], theirs[0]) if ours[1] == theirs[1] else None
                if value is not None or not in_stack(start):
                    cells[start] = (value, size)
        return Known(registers, cells, old.flags if old.flags == new.flags else None)


def holds(flags: tuple[int, int] | None, condition: int) -> bool | None:
    """None if it may or may not."""
    if flags is None or not condition or condition & UNRELATED or (condition & AGAINST_ZERO and flags[1]):
        return None
    met = flags[0] & condition
    return True if met == flags[0] else None if met else False


def _narrowed(value: Number, size: int, *, signed: bool = False) -> Number:
    if value is None or not size:
        return None
    sign = (1 << 8 * size - 1) * signed
    return ((value & (1 << 8 * size) - 1) ^ sign) - sign


def _overlapping(state: Known, address: int, size: int) -> list[int]:
    cells = state.cells
    near = range(address - _WIDEST + 1, address + size)
    starts = filter(near.__contains__, cells) if len(cells) < len(near) else filter(cells.__contains__, near)
    return [start for start in starts if start + cells[start][1] > address]


def _assembled(state: Known, starts: list[int], address: int, size: int) -> Number:
    octets: dict[int, int] = {}
    for start in starts:
        value, stored = state.cells[start]
        if value is not None:
            octets.update(enumerate(value.to_bytes(stored, "little"), start))
    wanted = range(address, address + size)
    if not all(each in octets for each in wanted):
        return None
    return int.from_bytes(bytes(octets[each] for each in wanted), "little")
