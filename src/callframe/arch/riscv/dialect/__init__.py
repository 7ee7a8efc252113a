"""RISC-V source, and how to build it. Any text may be shown to this, so it imports the rest on use."""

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

_REGISTER = r"(?i)[xfv](?:[12]?\d|3[01])|f?a[0-7]|(?:f?s|ft)(?:\d|1[01])|t[0-6]|zero|ra|[sfgt]p"
_BRANCH = r"(?:c\.)?b(?:eq|ne|lt|ge|gt|le)[uz]?"
_MNEMONIC = (
    r"(?:add|s[lr]l|sra|ror)i?w?|(?:sub|neg|mul|rol|clz|ctz|cpop)w?|(?:and|x?or|slt|bset|bclr|binv|bext)i?"
    r"|(?:div|rem)u?w?|mulh(?:s?u)?|(?:slti?|sgt|min|max)u?|[ls][bhwd]|l[bhw]u|f[ls][hwd]|l(?:i|l?a|ui)|auipc"
    rf"|{_BRANCH}|j|jr|jalr?|call|tail|[ms]?ret|mv|not|nop|s(?:eq|ne|lt|gt)z|e(?:call|break)|fence|wfi|unimp"
    r"|csr\w+|rd(?:cycle|time|instret)h?|f[rs](?:csr|rm|flags)|andn|orn|xnor|rev8|sh[123]add|clmul[hr]?"
    r"|vseti?vli?|[a-z][a-z\d]+(?:\.[a-z\d]+)+|c\.\w+"
)
_USUAL_EXTENSIONS = {"e": "emc", "": "imac", "f": "imafc", "d": "imafdc"}


class RiscvDialect(Dialect):
    EVIDENCE = (
        r"(?!mov|call|\.)[\w.]+[\s,]+(?:[ast]\d|s1[01]|x\d\d?|f[ast]?\d\d?|v\d\d?|zero|ra|sp|fp|gp|tp)\b"
        r"|(?:jal|j|tail)\s|ecall|\.end_macro|cm\.p|.*\brv(?:32|64)[ieg]"
    )
    COMMENTS = ("#", "//")
    SEMICOLON_MAY_COMMENT = True
    INSTRUCTION_DATA = frozenset((".byte", ".half", ".short", ".2byte", ".word", ".long", ".4byte"))
    UNDECODABLE = "0x7b, 0xff, 0xff, 0xff"
    BRANCHES_ARE_LOCAL = True
    WRONG_WIDTH = r"RV(32|64)I|Zilsd"
    OBJDUMP_FORMATS = {"elf64-littleriscv": "lp64d"}  # noqa: RUF012

    def is_register(self, name: str) -> bool:
        return re.fullmatch(_REGISTER, name) is not None

    def is_mnemonic(self, word: str) -> bool:
        return re.fullmatch(_MNEMONIC, word) is not None

    def flow(self, statement: Statement) -> Flow | None:
        word = statement.word.removeprefix("c.")
        if word in ("jal", "jalr", "call"):
            return "jump" if re.match(r"(?i)(x0|zero)\b", statement.operands) else "call"
        if word in ("j", "jr", "tail", "jump"):
            return "jump"
        if word in ("ret", "mret", "sret", "unimp", "ebreak", "cm.popret", "cm.popretz"):
            return "return"
        return "branch" if word[:1] == "b" and re.fullmatch(_BRANCH, word) else None

    def lacks(self, word: str, error: str) -> bool:
        if error.startswith("instruction requires"):
            return not re.search(r"RV(32|64)I|Zilsd|Zclsd", error)
        vendors = r"(?:th|cv|vt|sf|qc|qk|nds|mips|esp|ee|p|pv|lp|smt|ri|xt|bn)\.[a-z].*|uret"
        return re.fullmatch(vendors, word) is not None

    def from_simulator(
        self, statements: list[Statement], imported: Sequence[str], simulator: str | None
    ) -> tuple[list[Statement], str | None]:
        from callframe.arch.riscv.dialect.simulators import from_simulator

        return from_simulator(statements, imported, simulator)

    def needs_simulator(self, statements: Sequence[Statement]) -> bool:
        from callframe.arch.riscv.dialect.simulators import console_call

        # Clang would take the address for a subsection, and pass over the size.
        memory = re.compile(r"(?i)\.(?:data|text) 0x\w{5}|\.extern [\w.$]+[\s,]+\d")
        return console_call(statements) is not None or any(memory.match(str(each)) for each in statements)

    def for_simulator(self, statements: list[Statement], abi: Abi, simulator: str) -> list[Statement]:
        from callframe.arch.riscv.dialect.forms import load_immediate

        return [
            step
            for each in statements
            for step in (load_immediate(each, simulator, 8 * abi.word) if each.word == "li" else [each])
        ]

    def apply_defines(self, text: str, name: str, simulator: str | None) -> str | None:
        from callframe.arch.riscv.dialect.defines import apply_defines

        return apply_defines(text, name, simulator, self.is_register)

    def labels_used(self, statement: Statement) -> list[str]:
        from callframe.toolchain.statements import names_in, split_operands

        operands = split_operands(statement.operands)
        if statement.word in (".word", ".dword"):
            places = operands
        elif re.fullmatch(r"l?la|f?[ls][bhwd]u?", statement.word):
            places = [each for each in operands[1:2] if "(" not in each]
        elif self.flow(statement) and statement.word not in ("jr", "jalr"):
            places = operands[-1:]
        else:
            places = re.findall(r"%(?:hi|lo)\((.*?)\)", statement.operands)
        names = (name for each in places for name in names_in(each.partition("@")[0]))
        return [name for name in names if name[0] != '"' and name != "." and not self.is_register(name)]

    def explain(self, statement: Statement, error: str, constants: Set[str], abi: Abi) -> str | None:
        from callframe.arch.riscv.dialect.advice import why_unknown, why_wrong

        if re.search(self.WRONG_WIDTH, error) or (abi.word == 4 and statement.word in ("ld", "sd")):
            why = f"{statement.word} is for RV{96 - 8 * abi.word}, and this code is RV{8 * abi.word}"
            is_access = abi.word == 4 and statement.word in ("ld", "sd")
            return why + f"; use {statement.word[0]}w, or pass --abi lp64d" * is_access
        if error.startswith("unrecognized instruction") or not self.is_mnemonic(statement.word):
            return why_unknown(statement)
        return why_wrong(statement, constants, 8 * abi.word)

    def guess_abi(self, statements: Sequence[Statement], course: bool) -> tuple[str, Statement | None]:
        from callframe.arch.riscv.dialect.syntax import guess_abi

        return guess_abi(statements, course)

    def translate(self, statements: list[Statement], abi: Abi, course: bool) -> Translation:
        from callframe.arch.riscv.dialect.syntax import translate

        return translate(statements, abi, course, self)

    def rebuild(self, rows: list[DisassemblyRow]) -> tuple[list[Line], dict[SourceLine, str]]:
        from callframe.arch.riscv.dialect.objdump import RiscvRebuilder

        return RiscvRebuilder(rows, self).rebuild()

    def flagged_abi(self, flags: Sequence[str], target: Abi) -> str | None:
        joined = " ".join(flags)
        names = re.findall(r"(?:^| )-mabi=(i?lp\w+)", joined)
        names = names or re.findall(r"(?:^| )-march=(rv(?:32|64)[a-y]*)", joined)
        return names[-1] if names else None

    def gcc_flags(self, abi: Abi) -> list[str]:
        variant = _variant(abi)
        march = f"rv{abi.word * 8}{_USUAL_EXTENSIONS[variant]}_zicsr_zifencei"
        return [f"-march={march}", f"-mabi={'lp64' if abi.word == 8 else 'ilp32'}{variant}"]

    def clang_flags(self, abi: Abi) -> list[str]:
        return [*self.gcc_flags(abi), "-mno-relax"]

    def headers(self, abi: Abi) -> tuple[str, str]:
        """glibc has headers for the double-float conventions only."""
        library = "riscv-linux-gnu" if _variant(abi) == "d" else f"riscv{abi.word * 8}-linux-musl"
        return library, "riscv-linux-any"


DIALECT = RiscvDialect()


def _variant(abi: Abi) -> str:
    """The letter that ends the convention's name in -mabi."""
    if "a7" not in abi.integer_arguments:
        return "e"
    return {0: "", 4: "f", 8: "d"}[dict(abi.preserved).get("fs0", 0)]
