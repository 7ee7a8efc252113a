"""Runs single A64 instructions in Unicorn, and says where their effects disagree with what happened."""

import random
import re
from typing import NamedTuple

import unicorn
from unicorn import arm64_const as arm

from callframe.arch import effects as fx
from callframe.arch.aarch64.decoder import A64Decoder, disassemble
from callframe.arch.aarch64.registers import SP, ZERO, P, V
from callframe.arch.effects import NONE, Flow, Op

MASK = (1 << 64) - 1
CODE, PREDICATE_CODE, PREDICATES, POINTERS, MEMORY = 0x381234, 0x390000, 0x391000, 0x20000, 0x500000
VECTOR_LENGTH = 16
_GENERAL = (*(getattr(arm, f"UC_ARM64_REG_X{n}") for n in range(31)), arm.UC_ARM64_REG_SP)
_VECTORS = tuple(getattr(arm, f"UC_ARM64_REG_Q{n}") for n in range(32))
_FLAGS = {fx.EQUAL: 6, fx.LESS_BELOW: 8, fx.LESS_ABOVE: 10, fx.GREATER_BELOW: 0, fx.GREATER_ABOVE: 2}
"""NZCV after a comparison that does not overflow."""
_FAMILIES = (
    (0x00000000, 0x00000000),
    (0x10000000, 0x1C000000),  # integers with an immediate
    (0x0A000000, 0x0E000000),  # integers in registers
    (0x1A800000, 0x3FA00000),  # choices, divisions and the like
    (0x08000000, 0x0A000000),  # loads and stores
    (0x0C000000, 0xBE1F0000),  # of structures
    (0x08007C00, 0x3F007C00),  # exclusive and ordered ones
    (0x38200000, 0x3F200C00),  # atomic ones
    (0x0E000000, 0x0E000000),  # floats and NEON
    (0x0E000400, 0x8FE08400),  # moves of elements
    (0x1E200000, 0x5F203C00),  # conversions and moves of floats
    (0x04000000, 0x1E000000),  # SVE
    (0x04204000, 0xFF204000),  # its counts
)
"""Fixed bits and their mask. Words that are wholly random would hardly reach the small ones."""
_ABORTS_UNICORN = re.compile(r"(f|[su]cvtf)\w* .*\b(v\d+\.\d*h|h\d)|brk |hlt |udf ")
_IGNORES_TAGS = ("irg", "addg", "subg")


class Outcome(NamedTuple):
    text: str
    faults: list[str]


def random_word(chance):
    bits, mask = chance.choice(_FAMILIES)
    word = chance.getrandbits(32) & ~mask | bits
    for position in (0, 5):  # sp or the zero register
        word |= 31 << position if chance.random() < 0.08 else 0
    if chance.random() < 0.15:  # A source that is also the destination.
        word = word & ~31 | word >> chance.choice((5, 16)) & 31
    return word


def _signed(value, size):
    return (value & (1 << 8 * size) - 1 ^ 1 << 8 * size - 1) - (1 << 8 * size - 1)


def _relation(left, right, size):
    left, right = (each & (1 << 8 * size) - 1 for each in (left, right))
    signed = fx.LESS if _signed(left, size) < _signed(right, size) else fx.GREATER
    return fx.EQUAL if left == right else signed & (fx.BELOW if left < right else fx.ABOVE)


def _holds(condition, relation):
    return (
        None if condition & (fx.AGAINST_ZERO | fx.UNRELATED) or not condition else bool(condition & relation)
    )


class _Prediction:
    """What the effects say. None is a value that they do not know."""

    def __init__(self, instruction, registers, relation, machine):
        self.registers, self.relation, self._machine = [*registers, 0, None, None, None], relation, machine
        self.stores, self.stores_anywhere, self.compared = {}, False, None
        for effect in instruction.effects:
            self._apply(effect)
        for register in instruction.clobbers:
            self.registers[register] = None
        if instruction.link != NONE:
            self.registers[instruction.link] = CODE + 4

    def _apply(self, effect):
        op, registers, size = effect.op, self.registers, effect.size
        left = registers[effect.left] if effect.left >= 0 else fx.fixed_operand(effect.left, CODE)
        right = registers[effect.right] if effect.right != NONE else effect.constant & MASK
        index = right if effect.right != NONE else 0
        known = left is not None and right is not None
        total = (left + index * effect.scale + effect.constant) & MASK if known else None
        value = None
        if op in (Op.STORE, Op.FILL):
            stored = registers[effect.target] if effect.target != NONE else None
            self.stores_anywhere |= total is None
            for n in range(size) if known else ():
                self.stores[total + n] = None if stored is None else stored >> 8 * n & 255
            return
        if op is Op.VECTOR_LENGTH:
            value = VECTOR_LENGTH
        elif op is Op.COMPARE:
            self.compared = _relation(left, right, size) if known else None
        elif not known:
            pass
        elif op in (Op.LOAD, Op.LOAD_SIGNED) and total + size < MEMORY:
            value = int.from_bytes(self._machine.mem_read(total, size), "little", signed=op is Op.LOAD_SIGNED)
        elif op is Op.SELECT:
            value = {None: None, False: left, True: right}[_holds(effect.constant, self.relation)]
        elif op in _ARITHMETIC:
            value = _ARITHMETIC[op](left, right, total, size)
        if effect.target != NONE:
            registers[effect.target] = None if value is None else value & MASK


_ARITHMETIC = {
    Op.ADD: lambda left, right, total, size: total,
    Op.COPY: lambda left, right, total, size: left & (1 << 8 * size) - 1,
    Op.EXTEND: lambda left, right, total, size: _signed(left, size),
    Op.SUBTRACT: lambda left, right, *_: left - right,
    Op.AND: lambda left, right, *_: left & right,
    Op.OR: lambda left, right, *_: left | right,
    Op.XOR: lambda left, right, *_: left ^ right,
    Op.MULTIPLY: lambda left, right, *_: left * right,
    Op.SHIFT_RIGHT: lambda left, right, *_: left >> right,
}


class Judge:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self._machine = machine = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
        machine.ctl_set_cpu_model(arm.UC_CPU_ARM64_MAX)
        machine.mem_map(0, MEMORY)
        machine.mem_write(0, self.chance.randbytes(MEMORY))
        machine.reg_write(arm.UC_ARM64_REG_CPACR_EL1, 3 << 20 | 3 << 16)
        machine.reg_write(arm.UC_ARM64_REG_CP_REG, (1, 1, 3, 6, 2, 1 << 8))  # SVE, in CPTR_EL3
        moves = (
            first | n << 10 & 0x1C00 | n >> 3 << 16 | n
            for first in (0x85800000, 0xE5800000)
            for n in range(16)
        )
        machine.mem_write(PREDICATE_CODE, b"".join(each.to_bytes(4, "little") for each in moves))
        self._written = []
        machine.hook_add(unicorn.UC_HOOK_MEM_WRITE, self._note_write)
        self._fresh = machine.context_save()

    def _note_write(self, _machine, _access, address, size, *_):
        self._written += range(address, address + size)

    def _move_predicates(self, store):
        """Unicorn has no access to them, so they go through memory."""
        self._machine.reg_write(_GENERAL[0], PREDICATES)
        self._machine.emu_start(PREDICATE_CODE + 64 * store, PREDICATE_CODE + 64 * store + 64)
        data = self._machine.mem_read(PREDICATES, 32)
        return [int.from_bytes(data[n : n + 2], "little") for n in range(0, 32, 2)]

    def _values(self, pointers):
        chance = self.chance
        if pointers:
            return [POINTERS + 64 * chance.randrange(256) for _ in range(P)]
        return [_signed(chance.getrandbits(64), chance.choice((1, 4, 8, 8))) & MASK for _ in range(P)]

    def try_word(self, word):
        """None if it is no instruction, or one that Unicorn cannot run here."""
        encoding = word.to_bytes(4, "little")
        spelled, instruction = disassemble(encoding), A64Decoder(encoding).decode(0)
        text = " ".join(spelled or ())
        if not spelled or instruction.flow not in (Flow.NEXT, Flow.BRANCH) or _ABORTS_UNICORN.match(text):
            return None
        if word >> 24 == 0xD5:  # System registers would change the machine for good.
            return None
        machine, scalable = self._machine, word >> 25 & 15 == 2
        machine.context_restore(self._fresh)
        machine.mem_write(PREDICATES, self.chance.randbytes(32))
        before = self._values(" [" in text) + (self._move_predicates(False) if scalable else [0] * 16)
        if " [" in text and not re.search(r"\[(x\d+, |sp, )?z", text):
            before[V:P] = self._values(False)[V:P]
        relation = self.chance.choice(list(_FLAGS))
        pairs = (before[V + 2 * n] | before[V + 2 * n + 1] << 64 for n in range(32))
        for name, value in zip((*_GENERAL, *_VECTORS), (*before[:V], *pairs), strict=True):
            machine.reg_write(name, value)
        machine.reg_write(arm.UC_ARM64_REG_NZCV, _FLAGS[relation] << 28)
        machine.mem_write(CODE, encoding)
        machine.ctl_remove_cache(CODE, CODE + 4)
        predicted = _Prediction(instruction, before, relation, machine)
        self._written.clear()
        try:
            machine.emu_start(CODE, CODE + 4, count=1)
        except unicorn.UcError:
            return None
        faults = [*self._flow_faults(text, instruction, predicted), *self._memory_faults(text, predicted)]
        after = [machine.reg_read(name) for name in _GENERAL]
        after += [machine.reg_read(name) >> shift & MASK for name in _VECTORS for shift in (0, 64)]
        after += self._move_predicates(True) if scalable else [0] * 16
        compared = (1 << 56) - 1 if spelled[0] in _IGNORES_TAGS else MASK
        for number, (ours, real) in enumerate(zip(predicted.registers[:ZERO], after, strict=True)):
            if ours is not None and (ours ^ real) & compared:
                faults.append(f"{'sp' if number == SP else f'lane {number}'} is {real:#x}, not {ours:#x}")
        return Outcome(text, faults)

    def _flow_faults(self, text, instruction, predicted):
        flags = self._machine.reg_read(arm.UC_ARM64_REG_NZCV) >> 28
        if flags != _FLAGS[predicted.relation] and not instruction.sets_flags:
            yield "it sets the flags"
        if instruction.sets_flags and predicted.compared:
            negative, zero, carry, overflow = (flags >> bit & 1 for bit in (3, 2, 1, 0))
            carry |= text.startswith(("tst", "ands", "bics"))
            signed = fx.LESS if negative != overflow else fx.GREATER
            if predicted.compared != (fx.EQUAL if zero else signed & (fx.ABOVE if carry else fx.BELOW)):
                yield "the flags are those of another comparison"
        if instruction.flow is Flow.BRANCH:
            taken = _holds(instruction.condition, predicted.compared or predicted.relation)
            ends = {
                CODE + (instruction.displacement if each else 4)
                for each in (True, False)
                if taken != (not each)
            }
            if self._machine.reg_read(arm.UC_ARM64_REG_PC) not in ends:
                yield "it goes elsewhere"

    def _memory_faults(self, text, predicted):
        stores = predicted.stores
        is_predicated = re.search(r"\}, p\d", text) and stores  # Its first element stands for all.
        if not (is_predicated or predicted.stores_anywhere or stores.keys() >= set(self._written)):
            yield "a store is missed"
        if any(byte is not None and self._machine.mem_read(at, 1)[0] != byte for at, byte in stores.items()):
            yield "other bytes are stored"
