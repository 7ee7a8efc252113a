"""An instruction while its effects are being worked out."""

from __future__ import annotations

import re

from callframe.arch.aarch64.registers import GENERAL, SP, VALUE, ZERO
from callframe.arch.details import Detail
from callframe.arch.effects import NONE, Effect, Flow, Instruction, Op
from callframe.arch.traps import Control

_OPERAND = re.compile(r"(?! )(?:[^,\[{]+|\[[^\]]*\]|\{[^}]*\})+")
_EXTENDED_SIZES = {"b": 1, "h": 2, "w": 4}


class NotUnderstood(Exception):
    """What the instruction writes is not known, so no path may go on through it."""


def immediate(operand: str) -> int:
    """Of `#16`, and of `lsl #2`; 0 for an extension with no shift."""
    _, mark, digits = operand.partition("#")
    return int(digits, 0) if mark else 0


class Draft:
    def __init__(self, mnemonic: str, text: str) -> None:
        self.mnemonic = mnemonic
        self.operands: list[str] = _OPERAND.findall(text) if "[" in text or "{" in text else text.split(", ")
        self.effects: list[Effect] = []
        self.uses: list[int] = []
        self.clobbers: list[int] = []
        self.merges: list[int] = []
        self.details: list[Detail] = []
        self.sets_flags = self.padding = self.unlikely = False
        self.flow = Flow.NEXT
        self.via = self.link = NONE
        self.control: Control | None = None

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

    def read(self, operand: str) -> int:
        """The integer register of that name, whose value matters."""
        register = GENERAL[operand][0]
        if register != ZERO:
            self.uses.append(register)
        return register

    def read_all(self, operands: list[str]) -> None:
        for operand in operands:
            if operand in GENERAL:
                self.read(operand)

    @staticmethod
    def target(operand: str) -> int:
        """The integer register of that name, or for the zero register a place to drop the result."""
        register = GENERAL[operand][0]
        return VALUE if register == ZERO else register

    def clobber(self, *operands: str) -> None:
        self.clobbers += [GENERAL[each][0] for each in operands if GENERAL[each][0] != ZERO]

    def scaled(self, operand: str, modifier: str, temporary: int) -> tuple[int, int]:
        """A register with its shift or extension, as some register times a number."""
        register, amount = self.read(operand), immediate(modifier)
        if modifier[1:3] == "xt" and modifier[3] != "x":
            op = Op.COPY if modifier[0] == "u" else Op.EXTEND
            self.emit(op, temporary, register, size=_EXTENDED_SIZES[modifier[3]])
            return temporary, 1 << amount
        if modifier.startswith("lsr"):
            if operand[0] == "w":
                self.emit(Op.COPY, temporary, register, size=4)
                register = temporary
            self.emit(Op.SHIFT_RIGHT, temporary, register, constant=amount)
            return temporary, 1
        if modifier.startswith(("asr", "ror")):
            self.emit(Op.FORGET, temporary)
            return temporary, 1
        return register, 1 << amount

    def base(self, operand: str) -> int:
        """The base of an access to memory. If that is sp, it faults unless sp is aligned."""
        register = self.read(operand)
        if register == SP:
            self.emit(Op.ALIGNED, NONE, SP, size=16)
        return register

    def finished(self) -> Instruction:
        return Instruction(
            4,
            tuple(self.effects),
            tuple(dict.fromkeys(self.uses) if len(self.uses) > 1 else self.uses),
            tuple(self.clobbers),
            self.sets_flags,
            self.flow,
            self.via,
            link=self.link,
            padding=self.padding,
            unlikely=self.unlikely,
            control=self.control,
            details=tuple(self.details),
            merges=tuple(self.merges),
        )
