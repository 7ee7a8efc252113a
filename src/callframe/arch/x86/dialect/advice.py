"""Says in a student's words what is wrong with an instruction, in AT&T or Intel syntax."""

from __future__ import annotations

import re
from typing import NamedTuple

from callframe.toolchain.statements import split_operands

_SIZES = {
    8: r"r(?:[abcd]x|[sd]i|[sb]p|[89]|1[0-5])",
    4: r"e(?:[abcd]x|[sd]i|[sb]p)|r(?:[89]|1[0-5])d",
    2: r"[abcd]x|[sd]i|[sb]p|r(?:[89]|1[0-5])w",
    1: r"[abcd][lh]|(?:[sd]i|[sb]p)l|r(?:[89]|1[0-5])b",
}
_SUFFIXES = {"b": 1, "w": 2, "l": 4, "q": 8}
_PAIRED = "mov|add|sub|and|or|xor|cmp|test|adc|sbb|xchg|imul"
_USUAL = rf"({_PAIRED}|lea|push|pop|i?div|mul|inc|dec|neg|not|call|s[ah][lr])([bwlq]?)"
_NUMBER = r"[-+]?\d\w*|'.'"


class _Operand(NamedTuple):
    text: str
    size: int
    """Of an integer register; else 0."""
    is_memory: bool
    is_number: bool


def _operand(text: str, *, att: bool) -> _Operand:
    name = text.lower().removeprefix("%") if text.startswith("%") == att else ""
    size = next((size for size, names in _SIZES.items() if re.fullmatch(names, name)), 0)
    if att:
        return _Operand(text, size, not text.startswith(("%", "$")), text.startswith("$"))
    return _Operand(text, size, "[" in text, re.fullmatch(_NUMBER, text) is not None)


def why_wrong(word: str, text: str, *, att: bool, bits: int) -> str | None:
    """For an instruction that the assembler has refused."""
    usual = re.fullmatch(_USUAL, word)
    if usual is None:
        return None
    stem, suffix = usual.groups()
    operands = [_operand(each, att=att) for each in split_operands(text)]
    if not operands:
        return None
    if att and stem == "call" and operands[0].text[0] in "$%":
        return "call takes a label with no $, or * before a register"
    target, source = (operands[-1], operands[0]) if att else (operands[0], operands[-1])
    if len(operands) == 1:
        return _why_one(stem, target, bits)
    if len(operands) > 2:
        return None
    if stem in ("div", "idiv", "mul"):
        return f"{stem} takes one operand: the other is in {'rax' if bits == 64 else 'eax'}"
    if target.is_number:
        order = "last in AT&T syntax" if att else "first in Intel syntax"
        what = "what is compared with a number" if stem in ("cmp", "test") else "the destination"
        return f"{what} comes {order}, so swap the operands"
    if target.is_memory and source.is_memory:
        return "only one operand can be in memory; go through a register"
    if stem == "lea" and not source.is_memory:
        return "lea takes an address" + (", with no $" if att else " in brackets")
    if stem in ("shl", "shr", "sal", "sar") and source.size and source.text.lstrip("%") != "cl":
        return "the count of a shift is a number, or is in cl"
    return _why_sizes(stem, suffix, target, source, att=att) if re.fullmatch(_PAIRED, stem) else None


def _why_one(stem: str, operand: _Operand, bits: int) -> str | None:
    if stem in ("push", "pop") and operand.size not in (0, 2, bits // 8):
        return f"here {stem} takes a register of {bits} bits, and {operand.text} has {8 * operand.size}"
    if operand.is_number and stem in ("div", "idiv", "mul", "imul"):
        return f"{stem} takes no number by itself; put it in a register first"
    return None


def _why_sizes(stem: str, suffix: str, target: _Operand, source: _Operand, *, att: bool) -> str | None:
    if target.size and source.size and target.size != source.size:
        widens = "; to widen a value, use movsx or movzx" * (stem == "mov" and target.size > source.size)
        sizes = f"{target.text} has {8 * target.size} bits and {source.text} has {8 * source.size}"
        return f"{sizes}, but they must be alike{widens}"
    register = target if target.size else source
    if att and suffix and register.size and _SUFFIXES[suffix] != register.size:
        right = next(letter for letter, size in _SUFFIXES.items() if size == register.size)
        meant = f"the suffix {suffix} means {8 * _SUFFIXES[suffix]} bits"
        return f"{meant}, but {register.text} has {8 * register.size}; use {stem}{right}"
    return None


def why_nasm_refuses(message: str, line: str, bits: int) -> str | None:
    code = re.sub(r"^\s*[\w.$@?]+:", "", line.partition(";")[0]).strip()
    word, operands = [*code.split(None, 1), "", ""][:2]
    if re.search(r"(?i)\bptr\b", operands):
        return "NASM has no `ptr`: write the size alone, as in `dword [x]`"
    if re.search(r"%[re]?[a-ds]\w\w?\b|%r\d", operands):
        return "this is AT&T syntax; NASM has no % or $, no suffixes, and the destination first"
    if message.startswith("operation size not specified"):
        return "say how much memory is meant, with byte, word, dword or qword before the brackets"
    if message.startswith("symbol"):
        return None
    return why_wrong(word.lower(), operands, att=False, bits=bits)


def misplaced_in_nasm(text: str) -> tuple[int, str] | None:
    """The first line that NASM accepts in a section where it is of no use."""
    section = ".text"
    if re.search(r"(?im)^\s*%(?:i?macro|include|if)", text):
        return None
    first = 0
    for number, line in enumerate(text.split("\n"), 1):
        code = re.sub(r"^\s*[\w.$@?]+:", "", line.partition(";")[0]).strip().lower()
        if named := re.match(r"\[?(?:section|segment)\s+([\w.]+)(.*)", code):
            section, first = ".text" if "exec" in named[2] else named[1], 0
        elif section in (".data", ".bss", ".rodata") and re.match(
            rf"(?:{_USUAL}|ret|syscall|int)\b(?!\s+(?:d[bwdq]|res|equ))", code
        ):
            first = first or number
            if re.match(r"ret|call|syscall|int", code):
                return first, f"this code is in the section {section}; put 'section .text' before it"
        elif section == ".bss" and re.match(r"(?:\w+\s+)?d[bwdq]\s+[1-9\"'`]", code):
            return number, "the section .bss only reserves room, so this value is lost; put it in .data"
    return None
