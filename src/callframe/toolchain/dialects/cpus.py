"""Tells from registers and mnemonics which CPU a text is written for."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from callframe.errors import CallframeError
from callframe.toolchain.lexer import Line

_ENOUGH_LINES = 2000
_RISCV_REGISTER = r"(?:[ast]\d|s1[01]|x\d\d?|f[ast]?\d\d?|v\d\d?|zero|ra|sp|fp|gp|tp)\b"
# The first that matches a line claims it.
_SIGNS = {
    "MIPS": r"\w+\s+\$(?:sp|ra|fp|zero|[vast]\d)\b",
    "Arm": r"(?:(?:ld|st)(?:u?r[bh]?|p)|adrp|cbn?z)\s+[wxrqd]\d|blx?\s+[\w.]+$|bx\s+lr|\w+\s+w\d+,|.*\blr\}",
    "x86": r".*?(?:\b[re](?:[abcd]x|[sd]i|[sb]p|ip)\b|\b[xyz]mm\d|(?:word|byte) ptr\b|%(?:r\d|[a-d][lx]\b))"
    r"|(?:push|pop)\w?\s|(?:leave|ret[lq]|syscall|jmp)\b|\.(?:intel|att)_syntax",
    "riscv": rf"(?!mov|call|\.)[\w.]+[\s,]+{_RISCV_REGISTER}"
    r"|(?:jal|j|tail)\s|ecall|\.end_macro|cm\.p|.*\brv(?:32|64)[ieg]",
}
_SIGN = re.compile(
    r"(?:[\w.$@]++:\s*+)*+(?:" + "|".join(f"(?P<{cpu}>{x})" for cpu, x in _SIGNS.items()) + ")"
)


def written_for(lines: Sequence[Line]) -> str | None:
    """`x86` or `riscv`; None where nothing tells."""
    for most_parts in (1, None):  # What follows a `;` may be prose, so it only counts if nothing else does.
        votes: Counter[str | None] = Counter()
        for line in lines:
            for part in line.parts[:most_parts]:
                if '"' not in part or part.startswith(".attribute"):
                    votes.update([found.lastgroup] if (found := _SIGN.match(part[:200].lower())) else [])
            if votes.total() >= _ENOUGH_LINES:
                break
        if votes:
            break
    else:
        return None
    # AArch64 shares the names x0 to x30 and sp with RISC-V, so a few sure signs outweigh many of those.
    votes["Arm"] *= 8
    cpu = votes.most_common(1)[0][0]
    if cpu not in ("x86", "riscv"):
        message = f"this looks like {cpu} assembly; callframe reads x86-64, 32-bit x86 and RISC-V"
        raise CallframeError(message, lines[0].place.file)
    return cpu
