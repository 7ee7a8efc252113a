"""Bytes to instructions, through Capstone."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache

import capstone

from callframe.arch.cpu import Syntax
from callframe.arch.effects import GOES_ON, NONE, PC, Flow, Instruction
from callframe.arch.riscv.details import details_of
from callframe.arch.riscv.effects import translate
from callframe.arch.riscv.traps import control_of
from callframe.arch.translations import translations

_EXTENSIONS = ("C", "A", "V", "ZBA", "ZBB", "ZBC", "ZBS", "ZBKB", "ZBKC", "ZBKX")
_LINKING = re.compile(rb"[\xef\x97]")
"""The first byte of `jal ra` and of `auipc ra`."""
_JUMPING = re.compile(rb"\x6f")
"""The first byte of `jal zero`."""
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
    # An unfinished generator is closed by a finaliser, which would swallow a Ctrl-C.
    found = list(disassembler.disasm_lite(encoding, address, 1))
    return next((each[2:] for each in found), None)


class RiscvDecoder:
    def __init__(self, word: int, zcmp: bool, data: bytes) -> None:
        self._word = word
        self._zcmp = zcmp
        self._data = data
        self._known = translations("riscv", word, zcmp)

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
                instruction.control, instruction.details = control_of(*found), tuple(details_of(*found))
            self._known[encoding] = instruction
        return instruction

    def straight(self, offset: int, end: int) -> list[Instruction]:
        found = []
        while offset < end:
            found.append(instruction := self.decode(offset))
            if instruction.flow not in GOES_ON:
                break
            offset += instruction.size
        return found

    def direct_calls(self) -> Iterator[tuple[int, int]]:
        for match in _LINKING.finditer(self._data, 0, len(self._data) - 3):
            offset = match.start()
            if offset % 2 or self._data[offset + 1] & 0xF:
                continue
            instruction = self.decode(offset)
            if instruction.flow is Flow.CALL:
                yield offset + 4, offset + instruction.displacement
            elif (distance := self.far_distance(offset + 4)) is not None:
                yield offset + 8, offset + 4 + distance

    def direct_jumps(self) -> Iterator[tuple[int, int]]:
        for match in _JUMPING.finditer(self._data, 0, len(self._data) - 3):
            offset = match.start()
            if not offset % 2 and not self._data[offset + 1] & 0xF:
                yield offset + 4, offset + self.decode(offset).displacement

    def far_distance(self, offset: int) -> int | None:
        """Where a `jalr` goes, from its own address, if the `auipc` before it has formed the upper part."""
        if not 4 <= offset < len(self._data):
            return None
        upper, jump = self.decode(offset - 4), self.decode(offset)
        if jump.via == NONE or len(upper.effects) != 1 or upper.effects[0].left != PC:
            return None
        if not jump.effects or jump.effects[0].left != upper.effects[0].target:
            return None
        return upper.effects[0].constant - 4 + jump.effects[0].constant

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
        elif (distance := self.far_distance(offset)) is not None:
            pseudo = "call" if instruction.flow is Flow.CALL else "tail"
            return f"{pseudo} {name(address + distance) or hex(address + distance)}"
        elif mnemonic not in ("lui", "auipc"):
            operands = [_in_decimal(operand) for operand in operands]
        return f"{mnemonic} {', '.join(operands)}".rstrip()


def _in_decimal(operand: str) -> str:
    if operand.startswith("e0x"):
        return f"e{int(operand[1:], 16)}"
    number, bracket, rest = operand.partition("(")
    return f"{int(number, 16)}{bracket}{rest}" if number.lstrip("-").startswith("0x") else operand
