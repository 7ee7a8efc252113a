"""Bytes to instructions, in the instruction set that each range of a section is in."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from callframe.arch.arm import fields
from callframe.arch.arm.conditions import ALWAYS, BY_ELEMENT, CODES, conditional_places, thumb_size
from callframe.arch.arm.disassembly import Profile, Spelling, spell
from callframe.arch.arm.effects import translate
from callframe.arch.arm.registers import A32, LR, THUMB
from callframe.arch.cpu import Syntax
from callframe.arch.effects import NONE, PC, Flow, Instruction, Op
from callframe.arch.translations import translations

_LINK_BY_HAND = b"\x0f\xe0\xa0"
"""All of `mov lr, pc` but its condition. With the jump after it, it is a call on v4T, which has no `blx`."""
_CALLS = {
    THUMB: re.compile(rb"(?=.[\xf0-\xf7].[\xc0-\xff])", re.DOTALL),
    A32: re.compile(rb"(?=...[\x0b\x1b\x2b\x3b\x4b\x5b\x8b\x9b\xab\xbb\xcb\xdb\xeb\xfa\xfb])", re.DOTALL),
}
_JUMPS = {
    THUMB: re.compile(rb"(?=.[\xf0-\xf7].[\x90-\x9f\xb0-\xbf])", re.DOTALL),
    A32: re.compile(rb"(?=...\xea)", re.DOTALL),
}
_HEXADECIMAL = re.compile(r"(?<=#)-?0x[0-9a-f]+|(?<=:)0x[0-9a-f]+")
_LARGEST_DECIMAL = 0xFFFF
_BIT_PATTERNS = ("and", "bic", "orr", "orn", "eor", "tst", "teq", "movt", "movw", "bkpt", "vmov", "vmvn")


def _rounds_pc(encoding: bytes) -> bool:
    """What the Thumb instruction means may depend on bit 1 of its address."""
    if len(encoding) < 4:
        return encoding[-1] >> 3 in (0b01001, 0b10100) or encoding == b"\x78\x47"
    return encoding[0] & 0xF == 0xF or (encoding[1] >> 3 == 0b11110 and encoding[3] & 0xD0 == 0xC0)


class ArmDecoder:
    def __init__(
        self,
        profile: Profile,
        data: bytes,
        address: int = 0,
        modes: Sequence[tuple[int, int]] = (),
    ) -> None:
        self._profile = profile
        self._data = data
        self._address = address
        if not modes or modes[0][0] > 0:
            modes = [(0, modes[0][1] if modes else THUMB if profile == "m" else A32), *modes]
        self._starts = [offset for offset, _ in modes]
        self._modes = [mode for _, mode in modes]
        self._known = {mode: translations("arm", mode, profile) for mode in (A32, THUMB)}

    def mode_at(self, offset: int) -> int:
        return self._modes[max(bisect_right(self._starts, offset) - 1, 0)]

    @cached_property
    def _codes(self) -> dict[int, int]:
        if THUMB not in self._modes:
            return {}
        return conditional_places(
            self._data, self._starts, None if self._profile == "a" else self._predicated
        )

    def _predicated(self, offset: int) -> int:
        found = spell(self._data[offset : offset + 4], THUMB, self._profile)
        name = found.mnemonic.partition(".")[0] if found else ""
        return len(name) - name.index("t") if name.startswith(("vpt", "vpst")) else 0

    def _translated(self, offset: int, encoding: bytes, mode: int, code: int | None) -> Instruction:
        """Where more than its bytes decides what it means, that is added to its key."""
        known, key, misalignment = self._known[mode], encoding, 0
        if mode == THUMB and (code is not None or _rounds_pc(encoding)):
            misalignment = (self._address + offset) & 2 if _rounds_pc(encoding) else 0
            key = b"%b %d %d    " % (encoding, -1 if code is None else code, misalignment)
        if key not in known:
            spelling = spell(encoding, mode, self._profile, code)
            if spelling is None:
                instruction = Instruction(len(encoding), flow=Flow.UNSUPPORTED)
            else:
                instruction = translate(
                    spelling,
                    len(encoding),
                    thumb=mode == THUMB,
                    misalignment=misalignment,
                    is_partial=code == BY_ELEMENT,
                )
            if not any(encoding):
                instruction = Instruction(
                    len(encoding), sets_flags=mode == THUMB, padding=True, unlikely=True
                )
            known[key] = instruction
        return known[key]

    def _thumb(self, offset: int) -> Instruction:
        encoding, code = self._data[offset : offset + thumb_size(self._data, offset)], self._codes.get(offset)
        found = self._known[THUMB].get(encoding) if code is None else None
        return found or self._translated(offset, encoding, THUMB, code)

    def _a32(self, offset: int) -> Instruction:
        if (self._address + offset) % 4:
            return Instruction(2, flow=Flow.UNSUPPORTED)
        data, encoding = self._data, self._data[offset : offset + 4]
        found = self._known[A32].get(encoding) or self._translated(offset, encoding, A32, None)
        if found.flow and found.via != NONE and data[max(offset - 4, 0) : offset][:3] == _LINK_BY_HAND:
            is_linked = data[offset - 1] in (ALWAYS << 4 | 1, encoding[3] & 0xF0 | 1)
            if is_linked and found.flow is Flow.JUMP:
                return replace(found, flow=Flow.CALL, link=LR)
        return found

    def decode(self, offset: int) -> Instruction:
        return self._thumb(offset) if self.mode_at(offset) == THUMB else self._a32(offset)

    def straight(self, offset: int, end: int) -> list[Instruction]:
        index = bisect_right(self._starts, offset)
        if index < len(self._starts):
            end = min(end, self._starts[index])
        decode = self._thumb if self._modes[index - 1] == THUMB else self._a32
        found = []
        while offset < end:
            found.append(instruction := decode(offset))
            if not instruction.goes_on:
                break
            offset += instruction.size
        return found

    def _direct(self, patterns: dict[int, re.Pattern[bytes]]) -> Iterator[tuple[int, int]]:
        data, ends = self._data, [*self._starts[1:], len(self._data)]
        for start, end, mode in zip(self._starts, ends, self._modes, strict=True):
            for match in patterns[mode].finditer(data, start, end):
                offset = match.start()
                if (self._address + offset) % (2 if mode == THUMB else 4) == 0:
                    word = int.from_bytes(data[offset : offset + 4], "little")
                    yield offset + 4, offset + fields.far_distance(word, mode, self._address + offset)

    def direct_calls(self) -> Iterator[tuple[int, int]]:
        return self._direct(_CALLS)

    def direct_jumps(self) -> Iterator[tuple[int, int]]:
        return self._direct(_JUMPS)

    def text(self, offset: int, address: int, syntax: Syntax, name: Callable[[int], str | None]) -> str:
        mode, instruction = self.mode_at(offset), self.decode(offset)
        encoding = self._data[offset : offset + instruction.size]
        found = spell(encoding, mode, self._profile, self._codes.get(offset) if mode == THUMB else None)
        if found is None:
            number = int.from_bytes(encoding[2:] + encoding[:2] if mode == THUMB else encoding, "little")
            return f".inst {number:#x}"
        operands = found.operands
        if not found.mnemonic.startswith(_BIT_PATTERNS):
            operands = _HEXADECIMAL.sub(_in_decimal, operands)
        is_direct = instruction.flow in (Flow.BRANCH, Flow.JUMP, Flow.CALL) and instruction.via == NONE
        if is_direct and operands != "pc":
            target = address + instruction.displacement
            operands = ", ".join([*operands.split(", ")[:-1], name(target) or hex(target)])
        elif (literal := self._literal(offset, instruction)) is not None and found.mnemonic == "ldr":
            is_thumb_pointer = literal & THUMB and 0 <= literal - self._address < len(self._data)
            symbol = name(literal - THUMB if is_thumb_pointer else literal) or ""
            if symbol and not symbol.startswith("0x"):
                operands = f"{operands.partition(',')[0]}, ={symbol}"
        return f"{_mnemonic(found)} {operands}".rstrip()

    def _literal(self, offset: int, instruction: Instruction) -> int | None:
        """The word that it loads from a pool."""
        for effect in instruction.effects[:1]:
            place = offset + effect.constant
            if (effect.op, effect.left, effect.right) == (Op.LOAD, PC, NONE) and place >= 0:
                return int.from_bytes(self._data[place : place + 4], "little") or None
        return None


def _mnemonic(spelling: Spelling) -> str:
    name, dot, types = spelling.mnemonic.partition(".")
    return name + (*CODES, "")[spelling.code] + dot + types + ".w" * spelling.is_wide


def _in_decimal(match: re.Match[str]) -> str:
    number = int(match[0], 16)
    return str(number) if abs(number) <= _LARGEST_DECIMAL else match[0]
