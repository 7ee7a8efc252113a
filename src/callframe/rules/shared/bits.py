"""Follows single bits through registers and memory, for control registers and flags."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from callframe.analysis.domain.branches import is_ruled_out
from callframe.analysis.domain.state import Comparison, State
from callframe.analysis.domain.values import (
    ABSOLUTE,
)
from callframe.arch.details import ControlMove, Masking
from callframe.arch.effects import EQUAL, NONE, PC, Effect, Instruction, Op, opposite
from callframe.rules.shared.witness import cell_key

Bits = tuple[int | None, ...]
"""From the lowest up: 0, 1, `GIVEN + n` for bit n of the control register at entry, or None for anything."""
GIVEN = 2
WIDTH = 64
UNKNOWN: Bits = (None,) * WIDTH
AT_ENTRY: Bits = (*range(GIVEN, GIVEN + 32), *(0,) * 32)
_BYTE = UNKNOWN[:8]
_Claim = frozenset[tuple[int, int]]
"""That each of some given bits has this value."""
_Test = Comparison | _Claim | None
"""Of two constants, or of two values that are equal just if the claim holds."""


def constant(number: int) -> Bits:
    return tuple(number >> index & 1 for index in range(WIDTH))


def _number(bits: Bits) -> int | None:
    return sum((bit or 0) << index for index, bit in enumerate(bits)) if set(bits) <= {0, 1} else None


def _test(left: Bits, right: Bits, size: int) -> _Test:
    first, second = _number(left), _number(right)
    if first is not None and second is not None:
        return Comparison(first, second, size)
    claim = set()
    for pair in zip(left, right, strict=True):
        if pair[0] is None or pair[1] is None:
            return None
        value, given = sorted((pair[0], pair[1]))
        if value < GIVEN <= given:
            claim.add((given, value))
        elif value != given:
            return None
    return frozenset(claim)


def _combined(op: Op, first: int | None, second: int | None) -> int | None:
    neutral = int(op is Op.AND)
    if neutral in (first, second):
        return second if first == neutral else first
    if op is Op.XOR:
        return 0 if first is not None and first == second else None
    return 1 - neutral if 1 - neutral in (first, second) else first if first == second else None


def _bitwise(op: Op, first: Bits, second: Bits) -> Bits:
    return tuple(_combined(op, *pair) for pair in zip(first, second, strict=False))


def _padded(bits: Bits, filler: int | None = 0) -> Bits:
    return (*bits, *(filler,) * (WIDTH - len(bits)))[:WIDTH]


def _common(first: Mapping[int, Bits], second: Mapping[int, Bits]) -> dict[int, Bits]:
    return {
        key: tuple(a if a == b else None for a, b in zip(first[key], second[key], strict=True))
        for key in first.keys() & second.keys()
    }


@dataclass
class BitState:
    control: Bits = AT_ENTRY
    registers: dict[int, Bits] = field(default_factory=dict)
    memory: dict[int, Bits] = field(default_factory=dict)
    """One byte for each cell key."""
    comparison: _Test = None
    """In the flags."""
    own_test: _Test = None
    """That of the last instruction, if it is a branch that compares by itself."""
    refuted: frozenset[_Claim] = frozenset()
    """What branches have shown not to hold."""

    def copy(self) -> BitState:
        return replace(self, registers=dict(self.registers), memory=dict(self.memory))

    def joined(self, other: BitState) -> BitState:
        """With one that has the same control bits."""
        return BitState(
            self.control,
            _common(self.registers, other.registers),
            _common(self.memory, other.memory),
            self.comparison if self.comparison == other.comparison else None,
            refuted=self.refuted & other.refuted,
        )

    def past(self, branch: Instruction, *, taken: bool) -> BitState | None:
        """The state on one edge of a branch; None if that is never taken."""
        test = self.own_test if branch.effects else self.comparison
        if isinstance(test, Comparison):
            return None if is_ruled_out(test, branch.condition, taken=taken) else self
        relations = branch.condition if taken else opposite(branch.condition)
        if test is None or relations not in (EQUAL, opposite(EQUAL)):
            return self
        if relations != EQUAL:
            return replace(self, refuted=self.refuted | {test})
        if any(each <= test for each in self.refuted):
            return None
        # A constant is now as good as the bit that was given.
        pairs = zip(self.control, AT_ENTRY, strict=True)
        return replace(self, control=tuple(given if (given, bit) in test else bit for bit, given in pairs))

    def _read(self, register: int, before: State) -> Bits:
        value = before.registers[register] if register >= 0 else 0 if register == NONE else None
        return self.registers.get(register) or (constant(value) if isinstance(value, int) else UNKNOWN)

    def _load(self, key: int | None, size: int) -> Bits:
        cells = (
            _BYTE if key is None else self.memory.get(key + index, _BYTE) for index in range(min(size, 8))
        )
        return tuple(bit for cell in cells for bit in cell)

    def _store(self, key: int | None, size: int, bits: Bits) -> None:
        if key is not None:
            self.memory = {each: cell for each, cell in self.memory.items() if not key <= each < key + size}
            cells = ((key + index, bits[8 * index : 8 * index + 8]) for index in range(min(size, 8)))
            self.memory.update((each, cell) for each, cell in cells if cell != _BYTE)

    def step(self, address: int, instruction: Instruction, before: State, unit: int, sp: int) -> None:
        """`before` holds the values that the analysis found, which say where memory operands lie."""
        moves = [each for each in instruction.details if type(each) is ControlMove and each.unit == unit]
        sources = [
            self._read(each.source, before) if isinstance(each.source, int) else UNKNOWN for each in moves
        ]
        maskings = [
            (each, self._read(each.register, before)) for each in instruction.details if type(each) is Masking
        ]
        self.own_test = None
        first_key, pushed = None, 0
        for effect in instruction.effects:
            key = _key(effect, before, address if effect.left == PC else pushed * (effect.left == sp))
            pushed += effect.constant * (effect.op is Op.ADD and effect.target == effect.left == sp)
            first_key = key if first_key is None else first_key
            self._apply(effect, key, before)
        self.comparison = self.own_test if instruction.sets_flags else self.comparison
        self.registers.update(dict.fromkeys(instruction.clobbers, UNKNOWN))
        for masking, bits in maskings:
            for op, operand in zip((Op.AND, Op.OR, Op.XOR), masking[1:], strict=True):
                bits = _bitwise(op, bits, constant(operand))
            self.registers[masking.register] = bits
        for move, source in zip(moves, sources, strict=True):
            self._move(move, source, None if first_key is None else first_key + move.offset)

    def _apply(self, effect: Effect, key: int | None, before: State) -> None:
        op, width = effect.op, 8 * effect.size
        left = self._read(effect.left, before)
        right = constant(effect.constant) if effect.right == NONE else self._read(effect.right, before)
        result = UNKNOWN
        if op in (Op.STORE, Op.PUSH):
            self._store(
                key, effect.size, UNKNOWN if effect.target == NONE else self._read(effect.target, before)
            )
            return
        if op is Op.COMPARE:
            self.own_test = _test(left[:width], right[:width], effect.size)
        elif op in (Op.COPY, Op.EXTEND, Op.LOAD, Op.LOAD_SIGNED):
            bits = left[:width] if op in (Op.COPY, Op.EXTEND) else self._load(key, effect.size)
            result = _padded(bits, bits[-1] if op in (Op.EXTEND, Op.LOAD_SIGNED) else 0)
        elif op in (Op.AND, Op.OR, Op.XOR):
            result = _bitwise(op, left, right)
        elif op is Op.ADD and effect.right == NONE and (effect.left == NONE or not effect.constant):
            result = _bitwise(Op.OR, left, right)
        elif op is Op.SHIFT_RIGHT:
            result = _padded(left[effect.constant :], None)
        elif (
            op is Op.MULTIPLY and effect.right == NONE and effect.constant.bit_count() == 1 <= effect.constant
        ):
            result = _padded((0,) * (effect.constant.bit_length() - 1) + left)
        if effect.target != NONE:
            self.registers[effect.target] = result

    def _move(self, move: ControlMove, source: Bits, key: int | None) -> None:
        low, high = move.shift, move.shift + move.width
        old = self.control[low:high]
        if move.source == "memory":
            source = self._load(key, move.width // 8)
        elif move.source == "constant":
            source = constant(move.constant)
        if move.action == "set":
            source = _bitwise(Op.OR, old, source)
        elif move.action == "clear":
            source = _bitwise(Op.AND, old, _bitwise(Op.XOR, source, constant(-1)))
        if move.source is not None:
            self.control = (*self.control[:low], *source[: move.width], *self.control[high:])
        if move.target == "memory":
            self._store(key, move.width // 8, old)
        elif move.target is not None:
            self.registers[move.target] = _padded(old)


def _key(effect: Effect, before: State, more: int) -> int | None:
    """The cell at the effect's sum. `more` is the address for PC, or what sp has moved by since `before`."""
    if effect.right != NONE or effect.op not in (Op.LOAD, Op.LOAD_SIGNED, Op.STORE, Op.PUSH):
        return None
    base = before.registers[effect.left] if effect.left >= 0 else 0
    if isinstance(base, int):
        return ABSOLUTE + base + effect.constant + more
    return cell_key(base) + effect.constant + more if base is not None and base[0].exact else None
