"""x86 source, and how to build it. Any text may be shown to this, so it imports the rest on use."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from functools import cache
from typing import TYPE_CHECKING

from callframe.abi import Abi
from callframe.arch.x86.registers import WIDE_NAME
from callframe.errors import CallframeError
from callframe.toolchain.dialect import Dialect, DisassemblyRow, Flow, Translation

if TYPE_CHECKING:
    from callframe.load.program import Program, SourceLine
    from callframe.toolchain.lexer import Line
    from callframe.toolchain.options import BuildOptions
    from callframe.toolchain.statements import Statement

_REGISTER = re.compile(rf"(?i)%?(?:{WIDE_NAME}|[abcd][lhx]|(?:[sd]i|[sb]p)l?|[c-gs]s|mm\d|k[0-7]|st)")
_CONDITION = r"(?:n?(?:[abgl]e?|[ceopsz])|p[eo])"
_ALIASES = (
    rf"(?:j|set|cmov){_CONDITION}[bwlq]?|loopn?[ez]|mov[sz][bwl][wlq]|movabs[bwlq]?|c(?:bt|wt|lt|qt)[wldqo]"
    r"|(?:movs|stos|lods|scas|cmps|ins|outs)[bwlq]?|v?cmp\w+[ps][sd]|l(?:call|jmp|ret)[wlq]?|retn|fwait|xlat"
    r"|fi(?:ld|stt?p)ll|ud2[ab]|v?pclmul\w+|vcvt\w+[xy]"
)
_PREFIXES = "rep repe repz repne repnz lock notrack bnd data16 addr32 rex64 rex.w cs ds"
_NOT_MNEMONICS = ("invalid", "db", "dw", "dd", "dq", "movsxd", "movsd", "cmpsd", "lodsd", "stosd", "scasd")
_NASM = (
    r"(?im)^[ \t]*(?:\[?(?:(?:section|segment)[ \t]+\.?\w+|global[ \t]+[\w.$@?]+"
    r"|bits[ \t]+\d+|default[ \t]+rel)"
    r"(?=[ \t]*(?:$|[;,:\]]|align|exec|code|data|progbits))|%(?:i?x?define|i?r?macro|include|assign|if\w*)\b"
    r"|%(?:use|undef|rep|pragma)[ \t]+\w|endstruc\b"
    r"|extern[ \t]+[\w.$@?]+[ \t]*(?:$|,)|\w+:?[ \t]+(?:d[bwdq]|res[bwdq]|equ)[ \t]+\S)"
)
_GNU = r"(?m)^(?:[^;\n]*:)?[ \t]*\.(?:globl|global|macro)[ \t]+[^\s:]"
_MASM = r"(?m)^[\w?@$]+[ \t]+(?:ENDP|endp)\b"
_WINDOWS_FORMATS = {"pe-x86-64": "win64", "pei-x86-64": "win64", "pe-i386": "win32", "pei-i386": "win32"}


class X86Dialect(Dialect):
    EVIDENCE = (
        r".*?(?:\b[re](?:[abcd]x|[sd]i|[sb]p|ip)\b|\b[xyz]mm\d|(?:word|byte) ptr\b|%(?:r\d|[a-d][lx]\b))"
        r"|(?:push|pop)\w?\s|(?:leave|ret[lq]|syscall|jmp)\b|\.(?:intel|att)_syntax"
    )
    COMMENTS = ("#", "//")
    SEMICOLON_MAY_COMMENT = True
    PREFIXES = frozenset(_PREFIXES.split())
    KEYWORD = r"(?i)\b(?:[dqxyzt]?(?:mm)?word|t?byte|ptr|offset|flat|short)\b"
    INSTRUCTION_DATA = frozenset((".byte",))
    UNDECODABLE = "0x0f, 0x04, 0x90"
    WRONG_WIDTH = "64-bit mode"
    OBJDUMP_FORMATS = _WINDOWS_FORMATS | {
        "elf64-x86-64": "sysv64",
        "elf32-i386": "sysv32",
        "mach-o-x86-64": "darwin64",
    }
    ABI_FLAGS = ("-mabi=ms",)

    def is_register(self, name: str) -> bool:
        return _REGISTER.fullmatch(name) is not None

    def is_mnemonic(self, word: str) -> bool:
        known = _mnemonics()
        suffixed = word[-1:] in "bwlqst" and word[:-1] in known
        return word in known or suffixed or re.fullmatch(_ALIASES, word) is not None

    def flow(self, statement: Statement) -> Flow | None:
        word = statement.word
        if word in self.PREFIXES:
            word = statement.operands.lower().replace("\t", " ").partition(" ")[0]
        if word in ("call", "callq", "calll"):
            return "call"
        if word.startswith(("j", "loop")):
            return "jump" if word.startswith("jmp") else "branch"
        return "return" if word in ("ret", "retq", "retl", "retn", "ud2", "hlt", "int3") else None

    def lacks(self, word: str, error: str) -> bool:
        unknown = error.startswith(("invalid instruction mnemonic", "no such instruction"))
        return unknown and word in _mnemonics() and word not in _NOT_MNEMONICS

    def explain(self, statement: Statement, error: str, constants: Set[str], abi: Abi) -> str | None:
        from callframe.arch.x86.dialect.advice import why_wrong

        att = bool(re.search(r"[%$(]", statement.operands)) and "[" not in statement.operands
        return why_wrong(statement.word, statement.operands, att=att, bits=8 * abi.word)

    def guess_abi(self, statements: Sequence[Statement], course: bool) -> tuple[str, Statement | None]:
        from callframe.arch.x86.dialect import evidence, syntax

        return evidence.guess_abi(statements, syntax.first_syntax(statements) == "intel")

    def translate(self, statements: list[Statement], abi: Abi, course: bool) -> Translation:
        from callframe.arch.x86.dialect.apple import from_apple
        from callframe.arch.x86.dialect.syntax import translate

        return translate(
            list(from_apple(statements)) if abi.system == "darwin" else statements, self.PREFIXES
        )

    def rebuild(self, rows: list[DisassemblyRow]) -> tuple[list[Line], dict[SourceLine, str]]:
        from callframe.arch.x86.dialect.objdump import X86Rebuilder

        return X86Rebuilder(rows, self).rebuild()

    def is_other_language(self, code: str, name: str) -> bool:
        if "endp" in code.lower() and re.search(_MASM, code):
            message = "this is MASM syntax, which callframe does not read; assemble it and give the .obj file"
            raise CallframeError(message, name)
        return not re.search(_GNU, code) and re.search(_NASM, code) is not None

    def assemble_other(self, text: str, name: str, options: BuildOptions) -> Program:
        from callframe.arch.x86.dialect.nasm import assemble_nasm

        return assemble_nasm(text, name, options)

    def flagged_abi(self, flags: Sequence[str], target: Abi) -> str | None:
        if "-mabi=ms" in flags:
            return "win64"
        if re.search(r"(?:^| )-arch x86_64h?(?: |$)", " ".join(flags)):
            return "darwin64"
        widths = [flag[2:] for flag in flags if flag in ("-m32", "-m64")]
        system = "mingw" if target.mingw else "win" if target.system == "windows" else "sysv"
        return system + widths[-1] if widths else None

    def gcc_flags(self, abi: Abi) -> list[str]:
        return [f"-m{abi.word * 8}", *["-freg-struct-return"] * abi.returns_small_records]

    def headers(self, abi: Abi) -> tuple[str, str]:
        return "x86-linux-gnu", "x86-linux-any"

    def windows_defines(self, abi: Abi) -> list[str]:
        return ["-D_X86_=1"] if abi.word == 4 else []


DIALECT = X86Dialect()


@cache
def _mnemonics() -> frozenset[str]:
    from iced_x86 import Mnemonic

    return frozenset(name.lower() for name in vars(Mnemonic) if name.isupper())
