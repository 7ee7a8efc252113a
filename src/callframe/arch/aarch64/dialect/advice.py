"""Plainer words for the slips that people bring from other CPUs."""

from __future__ import annotations

import re

from callframe.toolchain.statements import Statement, split_operands

_OTHER_CPUS = {
    "push": "AArch64 has no push; store a pair, as in 'stp x29, x30, [sp, #-16]!'",
    "pop": "AArch64 has no pop; load a pair, as in 'ldp x29, x30, [sp], #16'",
    "call": "AArch64 calls with 'bl', or with 'blr' through a register",
    "jmp": "AArch64 jumps with 'b', or with 'br' through a register",
    "bx": "AArch64 returns with 'ret', and jumps through a register with 'br'",
    "div": "AArch64 divides with 'sdiv' or 'udiv'",
    "xor": "AArch64 spells it 'eor'",
    "or": "AArch64 spells it 'orr'",
}
_ARMASM = ("area", "export", "import", "ttl")


def why_wrong(statement: Statement, error: str) -> str | None:
    word, operands = statement.word, [each.lower() for each in split_operands(statement.operands)]
    if word in _OTHER_CPUS:
        return _OTHER_CPUS[word]
    if word in _ARMASM or statement.operands.startswith(("PROC", "ENDP")):
        return "this is armasm syntax, which callframe does not read; assemble it and give the .obj file"
    widths = {each[0] for each in operands if re.fullmatch(r"[xw](\d+|zr)", each)}
    if len(widths) > 1 and word in ("mov", "add", "sub", "mul", "and", "orr", "eor", "cmp", "ldp", "stp"):
        return "it mixes x and w registers, which must all have one width here"
    if word == "mov" and "logical immediate" in error and re.fullmatch(r"#?-?\d\w*", operands[-1]):
        return f"no mov can hold this number; write 'ldr {operands[0]}, ={operands[-1].lstrip('#')}'"
    return None
