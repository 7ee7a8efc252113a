"""Bytes to instructions, through iced."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import iced_x86
from iced_x86 import Decoder, Formatter, FormatterSyntax, MemorySizeOptions, Mnemonic, OpKind

from callframe.arch.cpu import Syntax
from callframe.arch.details import TAIL_JUMP
from callframe.arch.effects import GOES_ON, Flow, Instruction
from callframe.arch.translations import translations
from callframe.arch.x86.effects import translate

_REX_W = 0x48
_NEAR_CALL = re.compile(rb"\xe8(?=(...[\x00\xff]))", re.DOTALL)
_NEAR_JUMP = re.compile(rb"\xe9(?=(...[\x00\xff]))", re.DOTALL)
_NEAR_BRANCHES = (OpKind.NEAR_BRANCH32, OpKind.NEAR_BRANCH64)
_NUMBERED = (Mnemonic.INT, Mnemonic.IN, Mnemonic.OUT)
_FULL_TURN = {
    4: [b"\xc1\xc7" + bytes([bits]) for bits in (3, 13, 29, 19)],
    8: [b"\x48\xc1\xc7" + bytes([bits]) for bits in (3, 13, 61, 51)],
}
"""Four rotations of di that leave it as it was. Libraries mark requests to Valgrind so."""


@cache
def _formatter(syntax: Syntax, names_a_number: bool = False) -> Formatter:
    """The number of an interrupt or a port has no sign, and is known in hexadecimal."""
    formatter = Formatter(FormatterSyntax.GAS if syntax == "att" else FormatterSyntax.INTEL)
    formatter.number_base = 16 if names_a_number else 10
    formatter.hex_prefix, formatter.hex_suffix, formatter.uppercase_hex = "0x", "", False
    formatter.space_after_operand_separator = True
    formatter.gas_show_mnemonic_size_suffix = True
    formatter.signed_immediate_operands = not names_a_number
    formatter.rip_relative_addresses = True
    formatter.show_branch_size = False
    if syntax == "intel":
        formatter.memory_size_options = MemorySizeOptions.ALWAYS
    return formatter


class X86Decoder:
    def __init__(self, word: int, data: bytes) -> None:
        self._word = word
        self._data = data
        self._decoder = Decoder(8 * word, data)
        self._decoded = iced_x86.Instruction()
        self._known = translations("x86", word)

    def straight(self, offset: int, end: int) -> list[Instruction]:
        decoder, decoded, data, known = self._decoder, self._decoded, self._data, self._known
        decoder.position = decoder.ip = offset
        decode, found = decoder.decode_out, []
        while offset < end:
            decode(decoded)
            encoding = data[offset : (offset := decoded.next_ip)]
            instruction = known.get(encoding) or self._translate(encoding, offset)
            found.append(instruction)
            if instruction.flow not in GOES_ON:
                break
        return found

    def _translate(self, encoding: bytes, following: int) -> Instruction:
        instruction = translate(self._decoded, self._word)
        if encoding == b"\0\0":
            instruction = replace(instruction, unlikely=True)
        if instruction.flow is Flow.JUMP and self._word == 8 and encoding[0] & 0xF8 == _REX_W:
            instruction = replace(instruction, details=(*instruction.details, TAIL_JUMP))
        if encoding in _FULL_TURN[self._word]:
            return self._in_full_turn(encoding, following) or instruction
        if instruction.flow is not Flow.UNSUPPORTED:
            self._known[encoding] = instruction
        return instruction

    def _in_full_turn(self, encoding: bytes, following: int) -> Instruction | None:
        steps = _FULL_TURN[self._word]
        start = following - len(encoding) * (steps.index(encoding) + 1)
        is_whole = start >= 0 and self._data.startswith(b"".join(steps), start)
        return Instruction(len(encoding), sets_flags=True) if is_whole else None

    def direct_calls(self) -> Iterator[tuple[int, int]]:
        return self._transfers(_NEAR_CALL)

    def direct_jumps(self) -> Iterator[tuple[int, int]]:
        return self._transfers(_NEAR_JUMP)

    def _transfers(self, pattern: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
        for match in pattern.finditer(self._data):
            following = match.start() + 5
            yield following, following + int.from_bytes(match[1], "little", signed=True)

    def text(self, offset: int, address: int, syntax: Syntax, name: Callable[[int], str | None]) -> str:
        self._decoder.position = offset
        self._decoder.ip = address
        decoded = self._decoder.decode()
        if decoded.is_invalid:
            return ".byte " + ", ".join(f"{byte:#04x}" for byte in self._data[offset : offset + 4])
        formatter = _formatter(syntax, decoded.mnemonic in _NUMBERED)
        if decoded.op0_kind in _NEAR_BRANCHES:
            target = decoded.near_branch_target
            mnemonic = _formatter("intel").format_mnemonic(decoded)
            return f"{mnemonic} {name(target) or hex(target)}"
        text = formatter.format(decoded)
        if decoded.is_ip_rel_memory_operand and (symbol := name(decoded.ip_rel_memory_address)):
            distance = (decoded.ip_rel_memory_address - decoded.next_ip + 2**63) % 2**64 - 2**63
            text = text.replace(f"[rip{distance:+}]", f"[rip+{symbol}]")
            return text.replace(f"{distance}(%rip)", f"{symbol}(%rip)")
        return text
