"""An instruction while its effects are being written down."""

from __future__ import annotations

import re

from callframe.arch.arm.registers import DESTINATION, NUMBERS, TEMPORARY
from callframe.arch.details import Detail
from callframe.arch.effects import NONE, PC, Effect, Flow, Instruction, Op

_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]!?|[^, ][^,]*")
_REGISTERS = {**NUMBERS, "pc": PC}


class UnknownForm(Exception):
    """The instruction has no meaning that can be relied on."""


def signed(number: int) -> int:
    return (number + (1 << 31) & 0xFFFFFFFF) - (1 << 31)


def immediate(operand: str) -> int:
    return signed(int(operand.removeprefix("#"), 0))


def core(operand: str) -> int:
    """The number of a core register, or PC."""
    if operand not in _REGISTERS:
        raise UnknownForm
    return _REGISTERS[operand]


def listed(operand: str) -> list[str]:
    return operand[1:-1].split(", ")


class Draft:
    def __init__(self, mnemonic: str, operands: str, size: int, *, thumb: bool, misalignment: int) -> None:
        self.mnemonic = mnemonic
        self.name, _, self.types = mnemonic.partition(".")
        self.operands: list[str] = _OPERAND.findall(operands)
        self.thumb = thumb
        self.pc = 4 if thumb else 8
        """How far ahead of the instruction pc reads."""
        self.rounded_pc = self.pc - misalignment
        self.is_partial = False
        """A predicate may leave out some elements of its vectors."""
        self.effects: list[Effect] = []
        self.uses: list[int] = []
        self.clobbers: list[int] = []
        self.merges: list[int] = []
        self.details: list[Detail] = []
        self.result = Instruction(size)

    def emit(
        self, op: Op, target: int, left: int = NONE, right: int = NONE, constant: int = 0, size: int = 0
    ) -> None:
        self.effects.append(Effect(op, target, left, right, 1, constant, size))

    def copy(self, target: int, source: int) -> None:
        self.emit(Op.COPY, target, source, size=4)

    def value(self, operand: str, spare: int = TEMPORARY) -> int:
        """A register that holds the operand's value: `spare`, if that is pc."""
        register = core(operand)
        if register != PC:
            return register
        self.emit(Op.ADD, spare, PC, constant=self.pc)
        return spare

    def read(self, operand: str, spare: int = TEMPORARY) -> int:
        """The same, for a value that matters to the instruction."""
        if operand in NUMBERS:
            self.uses.append(NUMBERS[operand])
        return self.value(operand, spare)

    def target(self, operand: str) -> int:
        """Where to put what is written to a core register. Writing pc is a jump."""
        register = core(operand)
        if register != PC:
            return register
        self.result.flow, self.result.via = Flow.JUMP, DESTINATION
        return DESTINATION

    def forget(self, *operands: str) -> None:
        if any(each not in NUMBERS for each in operands):
            raise UnknownForm
        self.clobbers += [NUMBERS[each] for each in operands]

    def use(self, *operands: str) -> None:
        """Those of the operands that are core registers, or shifts by one."""
        names = (each.rpartition(" ")[2] for each in operands)
        self.uses += [NUMBERS[each] for each in names if each in NUMBERS]

    def finished(self) -> Instruction:
        result = self.result
        result.effects, result.details = tuple(self.effects), tuple(self.details)
        result.uses, result.clobbers = tuple(dict.fromkeys(self.uses)), tuple(dict.fromkeys(self.clobbers))
        result.merges = tuple(each for each in dict.fromkeys(self.merges) if each not in self.uses)
        return result
