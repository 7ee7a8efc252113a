"""x86 operands and instructions in the two syntaxes of the GNU assembler."""

from __future__ import annotations

import re
from typing import NamedTuple

from callframe.emitter.assembler import Assembler
from callframe.emitter.steps import Emitted
from callframe.errors import CallframeError

# In Intel syntax a symbol of such a name would be read as a register or an operator.
RESERVED = re.compile(
    r"[re]?([abcd]x|[sd]i|[sbi]p)|[abcd][lh]|([sd]i|[sb]p)l|r(8|9|[12][0-9]|3[01])[bwdl]?|[c-gs]s|[re]iz"
    r"|([xyzt]?mm|[cdt]r|st|k|bnd)[0-9]+|st|([dqftoyz]|[xyz]?mm|t)?(word|byte)|ptr|offset|flat|short|near|far"
    r"|and|or|xor|not|mod|shl|shr|eq|ne|lt|le|gt|ge",
    re.IGNORECASE,
)
_UNSIZED = {"call", "jmp", "je", "jne", "leave", "ret", "movaps"}


class Address(NamedTuple):
    base: str
    displacement: int | str


class BranchTarget(NamedTuple):
    text: str


Operand = str | int | Address | BranchTarget


class Att(Assembler):
    alignment_bits = 4
    displacements = range(-1 << 31, 1 << 31)
    plt_suffix = "@PLT"

    def callee(self, name: str) -> str:
        # The PLT of 32-bit code needs the address of the GOT in ebx, which is for the body to arrange.
        through_plt = self.abi.word == 8 and self.is_elf
        return self.symbol(name) + self.plt_suffix * through_plt

    def memory(self, base: str, displacement: int | str) -> str:
        return super().memory(base, displacement or "")

    def instruction(self, mnemonic: str, *operands: Operand, comment: str = "") -> Emitted:
        """`operands` come destination first."""
        if mnemonic not in _UNSIZED:
            mnemonic += "b" if "al" in operands else "l" if "eax" in operands or self.abi.word == 4 else "q"
        return Emitted(mnemonic, ", ".join(map(self._operand, reversed(operands))), comment)

    def _operand(self, operand: Operand) -> str:
        if isinstance(operand, Address):
            return self.memory(*operand)
        if isinstance(operand, BranchTarget):
            return operand.text
        if isinstance(operand, int):
            return f"${operand}" if self.syntax == "att" else str(operand)
        return self.register(operand)


class Intel(Att):
    syntax = "intel"
    preamble = (Emitted(".intel_syntax", "noprefix"),)
    size_suffix = " ptr"

    def symbol(self, name: str) -> str:
        if RESERVED.fullmatch(name):
            raise CallframeError(
                f"'{name}' is a reserved word of Intel syntax; choose another name, or --syntax att or nasm"
            )
        return name

    def memory(self, base: str, displacement: int | str) -> str:
        spaced = re.sub("[+-]", r" \g<0> ", super().memory(base, displacement))
        return spaced if displacement else f"[{base}]"

    def instruction(self, mnemonic: str, *operands: Operand, comment: str = "") -> Emitted:
        spelled = list(map(self._operand, operands))
        if operands and isinstance(operands[0], Address) and isinstance(operands[-1], int):
            spelled[0] = f"{'qword' if self.abi.word == 8 else 'dword'}{self.size_suffix} {spelled[0]}"
        return Emitted(mnemonic, ", ".join(spelled), comment)
