"""Bytes to instructions. Those that hold a distance are read from their bits, the rest through Capstone."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from callframe.arch.aarch64.effects import translate
from callframe.arch.aarch64.effects.relative import relative, signed
from callframe.arch.cpu import Modes, Syntax
from callframe.arch.effects import GOES_ON, NONE, PAGE, PC, Flow, Instruction, fixed_operand
from callframe.arch.translations import translations

if TYPE_CHECKING:
    import capstone

_CALL, _JUMP = re.compile(rb"[\x94-\x97]"), re.compile(rb"[\x14-\x17]")
"""The top bytes of `bl` and `b`."""
_HEXADECIMAL = re.compile(r"#(-?0x[0-9a-f]+)")
_BIT_PATTERNS = ("and", "orr", "eor", "tst", "bic", "movk", "movi", "mvni", "dupm", "brk", "hlt")
_AHEAD = 256
_LARGEST_DECIMAL = 1 << 20


@cache
def _disassembler() -> capstone.Cs:
    import capstone

    disassembler = capstone.Cs(capstone.CS_ARCH_AARCH64, capstone.CS_MODE_ARM)
    disassembler.skipdata = True
    return disassembler


def _spellings(encodings: list[bytes]) -> list[tuple[str, str] | None]:
    """The mnemonic and the operands of each. A call to Capstone costs more than a word does."""
    found = _disassembler().disasm_lite(b"".join(encodings), 0)
    return [None if mnemonic == ".byte" else (mnemonic, operands) for _, _, mnemonic, operands in found]


def disassemble(encoding: bytes) -> tuple[str, str] | None:
    return _spellings([encoding])[0] if len(encoding) == 4 else None


def _learn(encodings: Iterable[bytes], known: dict[bytes, Instruction]) -> None:
    others = []
    for encoding in encodings:
        if len(encoding) < 4:
            known[encoding] = Instruction(len(encoding), flow=Flow.UNSUPPORTED)
        elif instruction := relative(int.from_bytes(encoding, "little")):
            known[encoding] = instruction
        else:
            others.append(encoding)
    for encoding, found in zip(others, _spellings(others) if others else (), strict=True):
        word = int.from_bytes(encoding, "little")
        known[encoding] = translate(word, *found) if found else Instruction(4, flow=Flow.UNSUPPORTED)


class A64Decoder:
    def __init__(self, data: bytes, address: int = 0, modes: Modes = ()) -> None:
        self._data = data
        self._known = translations("aarch64")

    def decode(self, offset: int) -> Instruction:
        return self.straight(offset, offset + 1)[0]

    def straight(self, offset: int, end: int) -> list[Instruction]:
        found, data, known = [], self._data, self._known
        for place in range(offset, end, 4):
            encoding = data[place : place + 4]
            instruction = known.get(encoding)
            if instruction is None:
                ahead = range(place, min(end, place + _AHEAD), 4)
                _learn([new for at in ahead if (new := data[at : at + 4]) not in known], known)
                instruction = known[encoding]
            found.append(instruction)
            if instruction.flow not in GOES_ON:
                break
        return found

    def _far_branches(self, top_byte: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
        for match in top_byte.finditer(self._data[3::4]):
            offset = 4 * match.start()
            word = int.from_bytes(self._data[offset : offset + 4], "little")
            yield offset + 4, offset + 4 * signed(word, 26)

    def direct_calls(self) -> Iterator[tuple[int, int]]:
        return self._far_branches(_CALL)

    def direct_jumps(self) -> Iterator[tuple[int, int]]:
        return self._far_branches(_JUMP)

    def text(self, offset: int, address: int, syntax: Syntax, name: Callable[[int], str | None]) -> str:
        encoding = self._data[offset : offset + 4]
        found = disassemble(encoding)
        if found is None:
            return f".inst {int.from_bytes(encoding, 'little'):#010x}"
        mnemonic, operands = found
        target = _target(self.decode(offset), address)
        if target is not None:
            others, comma, _ = operands.rpartition(", ")
            operands = others + comma + (name(target) or hex(target))
        elif not mnemonic.startswith(_BIT_PATTERNS):
            operands = _HEXADECIMAL.sub(_in_decimal, operands)
        return f"{mnemonic} {operands.replace('{ ', '{').replace(' }', '}')}".rstrip()


def _target(instruction: Instruction, address: int) -> int | None:
    if instruction.flow in (Flow.BRANCH, Flow.JUMP, Flow.CALL) and instruction.via == NONE:
        return (address + instruction.displacement) % (1 << 64)
    for effect in instruction.effects[:1]:
        if effect.left in (PC, PAGE):
            return (fixed_operand(effect.left, address) + effect.constant) % (1 << 64)
    return None


def _in_decimal(match: re.Match[str]) -> str:
    number = int(match[1], 16)
    return f"#{number}" if abs(number) <= _LARGEST_DECIMAL else match[0]
