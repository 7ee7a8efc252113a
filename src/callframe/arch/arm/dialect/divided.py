"""Thumb in divided syntax, where `add r0, r1` sets the flags, as unified syntax spells it.

Where a macro's arguments decide what a line means, the assembler is given a test to make.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from callframe.arch.arm.dialect.vocabulary import HIGH_REGISTERS, LOW_REGISTERS, NUMBERS
from callframe.toolchain.statements import split_operands

_ALWAYS_SET = ("adc", "and", "asr", "bic", "eor", "lsl", "lsr", "mul", "mvn", "neg", "orr", "ror", "sbc")
_BLOCKS = {"ldmia": "ldm", "ldmfd": "ldm", "ldm": "ldm", "stmia": "stm", "stmea": "stm", "stm": "stm"}
MNEMONICS = (*_ALWAYS_SET, "add", "sub", "mov", "movs", *_BLOCKS)
"""Those that mean something else in unified syntax."""
_FOUND = ".Lcallframe_found"


class DividedThumb:
    def __init__(self, aliases: Mapping[str, str]) -> None:
        """`aliases` has the register for each name that `.req` has given so far. Its owner keeps it so."""
        self._aliases = aliases

    def _names(self, registers: Sequence[str]) -> list[str]:
        return [*registers, *(name for name, each in self._aliases.items() if each in registers)]

    def _if_any(self, operands: Sequence[str], registers: Sequence[str], then: str, otherwise: str) -> str:
        """`then`, if one of the operands is among the registers."""
        names = self._names(registers)
        if any(each.lower() in names for each in operands):
            return then
        unknown = [each for each in operands if "\\" in each and each[0] not in "#$"]
        if not unknown:
            return otherwise
        spellings = ", ".join(dict.fromkeys([*names, *map(str.upper, names)]))
        tests = "".join(f".ifc \\callframe_name,{each}; .set {_FOUND}, 1; .endif; " for each in unknown)
        search = f".set {_FOUND}, 0; .irp callframe_name, {spellings}; {tests}.endr"
        return f"{search}; .if {_FOUND}; {then}; .else; {otherwise}; .endif"

    def spell(self, word: str, text: str) -> str:
        operands = split_operands(text)
        if word in _ALWAYS_SET:
            return f"{word}s {text}"
        if len(operands) < 2 and "\\" in text:
            return f'.error "cannot tell what {word} means here in divided syntax; use .syntax unified"'
        if len(operands) < 2:
            return f"{word} {text}"
        if word in _BLOCKS:
            return self._block(_BLOCKS[word], operands[0].rstrip("! "), text.partition(",")[2])
        name = word.removesuffix("s")
        low = f"{name}s {text}"
        if name == "mov":
            low = self._if_any(operands[1:], LOW_REGISTERS, f"adds {text}, #0", low)
        elif len(operands) == 2:
            low = self._if_any(operands[1:], LOW_REGISTERS, f"{name}s {operands[0]}, {text}", low)
        return self._if_any(operands, HIGH_REGISTERS, f"{name} {text}", low)

    def _block(self, word: str, base: str, registers: str) -> str:
        """The base is written back, whatever the line says, unless it is loaded."""
        moving = f"{word} {base}!,{registers}"
        if word == "stm" or "\\" in base + registers:  # The assembler refuses this for a base that is loaded.
            return moving
        numbers = [self._number(each) for each in re.findall(r"\w+|-", f"{base} {registers}")]
        ranges = [
            range(a, b) for a, dash, b in zip(numbers[1:], numbers[2:], numbers[3:], strict=False) if dash < 0
        ]
        is_loaded = numbers[0] in numbers[1:] or any(numbers[0] in each for each in ranges)
        return f"{word} {base},{registers}" if is_loaded else moving

    def _number(self, name: str) -> int:
        """-1 for what is no register."""
        return NUMBERS.get(self._aliases.get(name.lower(), name.lower()), -1)
