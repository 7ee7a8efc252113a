"""Bytes to instructions, through Capstone."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import capstone

from callframe.arch.cpu import Syntax
from callframe.arch.effects import Flow, Instruction
from callframe.arch.riscv.effects import translate

_EXTENSIONS = ("C", "A", "V", "ZBA", "ZBB", "ZBC", "ZBS", "ZBKB", "ZBKC", "ZBKX")
ORIGIN = 1 << 24
"""Where every instruction is said to stand, so that no branch target wraps around."""


@cache
def _disassembler(word: int, zcmp: bool, aliases: bool) -> capstone.Cs:
    mode = capstone.CS_MODE_RISCV64 if word == 8 else capstone.CS_MODE_RISCV32
    # Zcmp reuses the encodings of the compressed double loads and stores.
    for extension in (*_EXTENSIONS, "ZCMP" if zcmp else "FD"):
        mode |= getattr(capstone, f"CS_MODE_RISCV_{extension}")
    disassembler = capstone.Cs(capstone.CS_ARCH_RISCV, mode)
    if not aliases:
        disassembler.syntax = capstone.CS_OPT_SYNTAX_UNCOMPRESSED_REAL
    return disassembler


def _disassemble(
    word: int, zcmp: bool, encoding: bytes, address: int, aliases: bool
) -> tuple[str, str] | None:
    disassembler = _disassembler(word, zcmp and len(encoding) == 2, aliases)
    return next((found[2:] for found in disassembler.disasm_lite(encoding, address, 1)), None)


@cache
def _translations(word: int, zcmp: bool) -> dict[bytes, Instruction]:
    return {}


class RiscvDecoder:
    def __init__(self, word: int, zcmp: bool, data: bytes) -> None:
        self._word = word
        self._zcmp = zcmp
        self._data = data
        self._known = _translations(word, zcmp)

    def _encoding(self, offset: int) -> bytes:
        return self._data[offset : offset + (4 if self._data[offset] & 3 == 3 else 2)]

    def decode(self, offset: int) -> Instruction:
        encoding = self._encoding(offset)
        instruction = self._known.get(encoding)
        if instruction is None:
            found = _disassemble(self._word, self._zcmp, encoding, ORIGIN, aliases=False)
            if found is None:
                instruction = Instruction(len(encoding), flow=Flow.UNSUPPORTED)
            else:
                instruction = translate(*found, size=len(encoding), word=self._word, address=ORIGIN)
            self._known[encoding] = instruction
        return instruction

    def text(self, offset: int, address: int, syntax: Syntax, name: Callable[[int], str | None]) -> str:
        encoding = self._encoding(offset)
        found = _disassemble(self._word, self._zcmp, encoding, ORIGIN, aliases=True)
        if found is None:
            return f".insn {int.from_bytes(encoding, 'little'):#x}"
        mnemonic, operands = found[0], found[1].split(", ")
        instruction = self.decode(offset)
        if instruction.flow in (Flow.BRANCH, Flow.JUMP, Flow.CALL) and instruction.via < 0:
            target = address + instruction.displacement
            operands[-1] = name(target) or hex(target)
        elif mnemonic not in ("lui", "auipc"):
            operands = [_in_decimal(operand) for operand in operands]
        return f"{mnemonic} {', '.join(operands)}".rstrip()


def _in_decimal(operand: str) -> str:
    number, bracket, rest = operand.partition("(")
    return f"{int(number, 16)}{bracket}{rest}" if number.lstrip("-").startswith("0x") else operand
