"""AArch64 source, and how to build it. Any text may be shown to this, so it imports the rest on use."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from typing import TYPE_CHECKING

from callframe.abi import Abi
from callframe.toolchain.dialect import Dialect, DisassemblyRow, Flow, Translation

if TYPE_CHECKING:
    from callframe.load.program import SourceLine
    from callframe.toolchain.lexer import Line
    from callframe.toolchain.statements import Statement

_REGISTER = r"(?i)[xw](?:[12]?\d|30|zr)|w?sp|fp|lr|ip[01]|[bhsdqvz](?:[12]?\d|3[01])(?:\.\w+)?"
_CONDITION = r"(?:eq|ne|[ch]s|cc|lo|mi|pl|v[sc]|hi|ls|[gl][et])"
_BRANCH = rf"(?:bc?\.\w+|b{_CONDITION}|[ct]bn?z)"
_MNEMONIC = (
    rf"{_BRANCH}|bl?r?|ret(?:a[ab])?|eret|svc|brk|nop|hint|bti|(?:pac|aut|xpac)\w+|m(?:rs|sr)|[di][sm]b|adrp?"
    r"|(?:ld|st)(?:[1-4]\w*|[alnutx]*[rp](?:s?[bhw])?|add\w*|clr\w*|set\w*|eor\w*)|(?:cas|swp)[abhlp]*|prfm"
    r"|mov[iknz]?|mvni?|(?:ad[cd]|sub|sbc|neg|and|bic)s?|or[nr]|eo[nr]|c?cm[np]|tst|[al]s[lr]|ror|[su]xt[bhw]"
    r"|[su]?bf(?:iz?|x|xil)|extr?|c(?:s(?:el|etm?)|s?(?:inc|inv|neg)|l[sz])|rev\d*|rbit|[su]div|dup|ins"
    r"|[su]?m(?:ul|add|sub|neg|l[as])[hl]?2?|[su]mov|[su]cvtf"
    r"|f(?:mov|abs|neg|sqrt|div|c?cmpe?|csel|cvt\w*|rint\w|m(?:in|ax)\w*|n?m?(?:add|sub)|n?mul|ml[as])"
)


class A64Dialect(Dialect):
    EVIDENCE = rf"(?:bl?|b{_CONDITION})\s+[\w.$]+$|svc\s"
    SURE_EVIDENCE = (
        r"(?!\.)[\w.]+\s+(?:w\d\d?\s*,|[vz]\d\d?\.\d*[bhsd]\b|\{\s*[vz]\d|.*(?:\b[xw]zr\b|\[\s*x\d))"
        r"|(?:mov[knz]?|cmp|ldr|str|[ls][dt]u?[rp]|adrp?|cbn?z|tbn?z|bl?r|mrs|ret|eor|orr|lsl|lsr|asr|cset)\s+x\d"
        r"|(?:add|sub|mul|[su]div|m(?:add|sub)|neg|and)s?\s+x(?:0\s*,\s*(?:sp|x[1-9]|x0\s*,\s*x)|.*,\s*$)"
        r"|(?:ldp|stp)\s|f[a-z]{3,5}\s+[sd]\d\d?\s*,|\w+\.(?:16b|8[bh]|4[hs]|2[sd])\s+v\d"
        rf"|b\.{_CONDITION}\s|bti\s|paci[ab]sp|.*@(?:got)?page|.*:lo12:|\w+\s+\.req\s+[xwv]\d"
    )
    COMMENTS = ("//",)
    SEMICOLON_MAY_COMMENT = True
    KEYWORD = rf"(?i)\b(?:ls[lr]|asr|ror|msl|[su]xt[bhwx]|mul|vl|{_CONDITION})\b"
    KEPT_DIRECTIVES = frozenset((".arch",))
    INSTRUCTION_DATA = frozenset((".inst", ".word", ".long", ".4byte", ".int", ".byte"))
    UNDECODABLE = "0xff, 0xff, 0xff, 0xff"
    WRONG_WIDTH = "(?!)"
    OBJDUMP_FORMATS = dict.fromkeys(
        ("coff-arm64", "pe-aarch64-little", "pei-aarch64-little"), "win-arm64"
    ) | {"elf64-littleaarch64": "aapcs64", "mach-o-arm64": "apple-arm64"}

    def is_register(self, name: str) -> bool:
        return re.fullmatch(_REGISTER, name) is not None

    def is_mnemonic(self, word: str) -> bool:
        return re.fullmatch(_MNEMONIC, word) is not None

    def flow(self, statement: Statement) -> Flow | None:
        word = statement.word
        if word in ("bl", "blr") or word.startswith("blra"):
            return "call"
        if word in ("b", "br", "b.al", "bal") or word.startswith(("braa", "brab")):
            return "jump"
        if word in ("ret", "retaa", "retab", "eret", "brk", "udf"):
            return "return"
        return "branch" if word[:1] in "bct" and re.fullmatch(_BRANCH, word) else None

    def lacks(self, word: str, error: str) -> bool:
        return False

    def semicolon_comments(self, lines: Sequence[Line], abi: Abi | None) -> bool:
        from callframe.arch.aarch64.dialect.evidence import is_for_apple_assembler

        return is_for_apple_assembler(lines, abi)

    def explain(self, statement: Statement, error: str, constants: Set[str], abi: Abi) -> str | None:
        from callframe.arch.aarch64.dialect.advice import why_wrong

        return why_wrong(statement, error)

    def guess_abi(self, statements: Sequence[Statement], course: bool) -> tuple[str, Statement | None]:
        from callframe.arch.aarch64.dialect.evidence import guess_abi

        return guess_abi(statements)

    def translate(self, statements: list[Statement], abi: Abi, course: bool) -> Translation:
        from callframe.arch.aarch64.dialect.syntax import translate

        return translate(statements, abi)

    def rebuild(self, rows: list[DisassemblyRow]) -> tuple[list[Line], dict[SourceLine, str]]:
        from callframe.arch.aarch64.dialect.objdump import A64Rebuilder

        return A64Rebuilder(rows, self).rebuild()

    def flagged_abi(self, flags: Sequence[str], target: Abi) -> str | None:
        return "apple-arm64" if re.search(r"(?:^| )-arch arm64e?(?: |$)", " ".join(flags)) else None

    def gcc_flags(self, abi: Abi) -> list[str]:
        return []

    def headers(self, abi: Abi) -> tuple[str, str]:
        return "aarch64-linux-gnu", "aarch64-linux-any"


DIALECT = A64Dialect()
