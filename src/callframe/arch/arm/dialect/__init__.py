"""32-bit Arm source, and how to build it. Any text may be shown to this, so it imports the rest on use."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from typing import TYPE_CHECKING

from callframe.abi import Abi
from callframe.arch.arm.dialect import targets, vocabulary
from callframe.toolchain.dialect import Dialect, DisassemblyRow, Flow, Translation

if TYPE_CHECKING:
    from callframe.load.program import SourceLine
    from callframe.toolchain.lexer import Line
    from callframe.toolchain.statements import Statement

_CORE = r"(?:r\d|r1[0-5]|ip|lr|pc)\b"


class ArmDialect(Dialect):
    # x86 has r8 to r15 too, AArch64 has lr and the s, d and q registers, and many CPUs have an r0.
    EVIDENCE = (
        r"[a-z][\w.]*\s+(?:(?:r[0-7]|pc)\s*,|(?:r[89]|r1[0-2]|ip)\s*,\s*(?:#-?\d|=))"
        r"|(?:bl?|b(?:eq|ne|[lg][te]))\s+[\w.$]+$"
    )
    SURE_EVIDENCE = (
        r"\.(?:thumb|arm$|code\s+(?:16|32)|syntax\s+(?:uni|div)|fnstart|eabi_attr|fpu\s|cpu\s+cortex-[mr])"
        r"|v?(?:push|pop)\w{0,2}(?:\.w)?\s*\{|bl?x(?:\w\w)?\s+\w+$|it[te]{0,3}\s+[a-z]{2}$"
        r"|(?:ldm|stm)\w{0,4}(?:\.w)?\s+\w+!?,\s*\{|v[a-z]+\d?\.[fisup]?\d+\S*\s+\{?[sdq]\d|v(?:ld|st)r\s+[sd]\d"
        rf"|(?:(?:ld|st)r\w{{0,4}}|movs|[ar][ds][db]s|cbn?z|m[rs][sr]|eors?|orrs?|bics?|ls[lr]s)(?:\.w)?\s+{_CORE}"
        rf"|mov\s+(?:pc\s*,\s*lr|r[0-7]\s*,\s*(?:#|$))|(?:add|sub)\s+{_CORE}\s*,\s*(?:{_CORE}|sp\b|fp\b)\s*,"
    )
    COMMENTS = ("@", "//")
    SEMICOLON_MAY_COMMENT = True
    KEYWORD = r"(?i)\b(?:ls[lr]|as[lr]|ror|rrx)\b"
    INSTRUCTION_DATA = frozenset((".inst", ".inst.n", ".inst.w"))
    UNDECODABLE = "0xff, 0xff, 0xff, 0xff"
    WRONG_WIDTH = r"requires:.*(?:arm-mode|thumb2|armv)"
    OBJDUMP_FORMATS = {}  # noqa: RUF012
    KEPT_DIRECTIVES = frozenset({".arch"})
    GNU_COMPILER = "arm-none-eabi-gcc"
    HAS_POOLS = True

    def is_register(self, name: str) -> bool:
        return vocabulary.is_register(name)

    def is_mnemonic(self, word: str) -> bool:
        return vocabulary.is_mnemonic(word)

    def flow(self, statement: Statement) -> Flow | None:
        return vocabulary.flow(statement.word, statement.operands)

    def lacks(self, word: str, error: str) -> bool:
        return (
            re.match(r"w(?:ldr|str)|t(?:mcr|mrc|bcst|extr|insr)|m(?:ia|ar$|ra$)|v?cx[123]", word) is not None
        )

    def with_flags(self, statements: list[Statement], flags: Sequence[str]) -> list[Statement]:
        is_thumb = re.search(r"(?:-Wa,(?:\S*,)?|-Xassembler )-mthumb(?![\w-])", " ".join(flags))
        return [statements[0].becomes(".thumb"), *statements] if statements and is_thumb else statements

    def explain(self, statement: Statement, error: str, constants: Set[str], abi: Abi) -> str | None:
        if "arm-mode" in error:
            return "it is an A32 instruction, and this code is Thumb"
        if not error.startswith("invalid instruction"):
            return None
        if not self.is_mnemonic(statement.word):
            return "unknown instruction" + error.partition("invalid instruction")[2].replace(",", ";", 1)
        is_move = statement.word.startswith("mov") and re.search(r",\s*#", statement.operands)
        advice = "; `ldr` with `=` before a number loads any" * bool(is_move)
        return f"{statement.word} has no form with these operands on this core{advice}"

    def guess_abi(self, statements: Sequence[Statement], course: bool) -> tuple[str, Statement | None]:
        from callframe.arch.arm.dialect.features import guess_abi

        return guess_abi(statements)

    def translate(self, statements: list[Statement], abi: Abi, course: bool) -> Translation:
        from callframe.arch.arm.dialect.syntax import translate

        return translate(statements, abi)

    def rebuild(self, rows: list[DisassemblyRow]) -> tuple[list[Line], dict[SourceLine, str]]:
        from callframe.arch.arm.dialect.objdump import ArmRebuilder

        return ArmRebuilder(rows, self).rebuild()

    def flagged_abi(self, flags: Sequence[str], target: Abi) -> str | None:
        return targets.flagged_abi(flags, target)

    def gcc_flags(self, abi: Abi) -> list[str]:
        return targets.gcc_flags(abi)

    def headers(self, abi: Abi) -> tuple[str, str]:
        return "arm-linux-gnu", "arm-linux-any"


DIALECT = ArmDialect()
