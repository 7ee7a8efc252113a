"""The instructions and directives that each simulator has, so that what it would refuse is refused."""

from __future__ import annotations

import re
from typing import NamedTuple

from callframe.toolchain.statements import Statement

_INTEGER = (
    r"(?:add|s[lr]l|sra)i?w?|(?:sub|neg|mul)w?|(?:and|x?or)i?|slti?u?|(?:div|rem)u?w?|mulh(?:s?u)?|[ls][bhwd]"
    r"|l[bhw]u|l[ia]|lui|auipc|b(?:eq|ne|lt|ge|gt|le)[uz]?|j|jr|jalr?|call|tail|ret|mv|not|nop|ecall"
    r"|s(?:eq|ne|lt|gt)z|sext\.w"
)
_SYSTEM = r"ebreak|fence(?:\.i)?|f[ls][wd]|f[a-z]+(?:\.(?:[sdx]|[wl]u?)){1,2}|csrr[wsc]i?|sgtu?"


class _Vocabulary(NamedTuple):
    title: str
    instructions: str
    directives: str
    instead: dict[str, str]
    """Its own spelling of the directives of other assemblers."""


_KNOWN = {
    "rars": _Vocabulary(
        "RARS",
        rf"{_INTEGER}|{_SYSTEM}|b|csr[rwsc]i?|f[rs](?:c?sr|rm|flags)|rd(?:cycle|time|instret)h?"
        r"|[sz]ext\.[bhw]|uret|wfi",
        # It passes over any other with a warning, which does no harm if that makes no data and no name.
        r"(?!(?:asciiz|zero|skip|long|int|short|quad|[248]byte|equ|equiv|set|comm|rept|fill|endm)$).*",
        {".asciiz": ".asciz", ".zero": ".space", ".equ": ".eqv", ".set": ".eqv", ".endm": ".end_macro"},
    ),
    "venus": _Vocabulary(
        "Venus",
        rf"{_INTEGER}|{_SYSTEM}|seq|sne|s[gl]eu?|(?:amo\w+|lr|sc)\.[wd]|c\.\w+",
        r"data|text|byte|half|word|float|double|string|asciiz|globl|space|align|equ|equiv|set",
        {".asciz": ".asciiz", ".zero": ".space", ".eqv": ".equ", ".global": ".globl"},
    ),
    "ripes": _Vocabulary(
        "Ripes",
        rf"{_INTEGER}|c\.\w+",
        r"data|text|bss|byte|half|short|word|long|dword|[24]byte|string|asciz|globa?l|zero|align|equ",
        {".asciiz": ".string", ".space": ".zero", ".eqv": ".equ", ".set": ".equ"},
    ),
}


def lack(statement: Statement, simulator: str) -> str | None:
    """Why the simulator would not take the statement's first word, if so."""
    title, instructions, directives, instead = _KNOWN[simulator]
    word = statement.word
    if statement.is_instruction:
        return None if re.fullmatch(instructions, word) else f"{title} has no instruction '{word}'"
    if word[0] != "." or word == ".error" or re.fullmatch(directives, word[1:]):
        return None
    return f"{title} has no directive {word}" + (f"; write {instead[word]}" if word in instead else "")
