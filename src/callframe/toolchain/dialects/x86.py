"""x86 assembly: its two syntaxes, and GCC's and the books' spelling of Intel's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Literal

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.toolchain.dialects import Guess, Translation
from callframe.toolchain.lexer import STRING
from callframe.toolchain.statements import Statement, defined_names, macro_names, names_in

_WIDE = r"[re](?:[abcd]x|[sd]i|[sb]p|ip)|r(?:[89]|1[0-5])[dwb]?|[xyz]mm\d\d?"
_REGISTER = re.compile(rf"(?i)%?(?:{_WIDE}|[abcd][lhx]|(?:[sd]i|[sb]p)l?|[c-gs]s|mm\d|k[0-7]|st)")
_CONDITION = r"(?:n?(?:[abgl]e?|[ceopsz])|p[eo])"
_ALIASES = (
    rf"(?:j|set|cmov){_CONDITION}[bwlq]?|loopn?[ez]|mov[sz][bwl][wlq]|movabs[bwlq]?|c(?:bt|wt|lt|qt)[wldqo]"
    r"|(?:movs|stos|lods|scas|cmps|ins|outs)[bwlq]?|v?cmp\w+[ps][sd]|l(?:call|jmp|ret)[wlq]?|retn|fwait|xlat"
    r"|fi(?:ld|stt?p)ll|ud2[ab]|v?pclmul\w+|vcvt\w+[xy]"
)
_PREFIXES = "rep repe repz repne repnz lock notrack bnd data16 addr32 rex64 rex.w cs ds"
_SIZE = r"(?:byte|[dqt]?word|tbyte|[xyz]mmword)"
_OPERATORS = r"mod|not|and|x?or|sh[lr]|offset"
"""Words of Intel expressions that also make likely names of functions."""

Syntax = Literal["att", "intel"]


class X86:
    TITLE = "x86"
    UNDECODABLE = "0x0f, 0x04, 0x90"
    PREFIXES = frozenset(_PREFIXES.split())
    INSTRUCTION_DATA = frozenset((".byte",))

    def is_register(self, name: str) -> bool:
        return _REGISTER.fullmatch(name) is not None

    def is_mnemonic(self, word: str) -> bool:
        known = _mnemonics()
        suffixed = word[-1:] in "bwlqst" and word[:-1] in known
        return word in known or suffixed or re.fullmatch(_ALIASES, word) is not None

    def flow(self, statement: Statement) -> Literal["call", "jump", "branch", "return"] | None:
        word = statement.word
        if word in self.PREFIXES:
            word = statement.operands.lower().replace("\t", " ").partition(" ")[0]
        if word in ("call", "callq", "calll"):
            return "call"
        if word.startswith(("j", "loop")):
            return "jump" if word.startswith("jmp") else "branch"
        return "return" if word in ("ret", "retq", "retl", "retn", "ud2", "hlt", "int3") else None

    def lacks(self, word: str, complaint: str) -> bool:
        unknown = complaint.startswith(("invalid instruction mnemonic", "no such instruction"))
        return unknown and word in _mnemonics() and word not in _NOT_MNEMONICS

    def guess_abi(self, statements: Sequence[Statement], course: bool) -> Guess:
        from callframe.toolchain.dialects.x86_evidence import guess_abi

        return guess_abi(statements, _first_syntax(statements) == "intel")

    def translate(self, statements: list[Statement], abi: Abi, course: bool) -> Translation:
        syntax = first = _first_syntax(statements)
        result = [statements[0].becomes(*_DIRECTIVES[syntax])] if statements else []
        macros = macro_names(statements)
        defined = defined_names(statements)
        for each in statements:
            if each.word in (".intel_syntax", ".att_syntax"):
                syntax = "intel" if each.word == ".intel_syntax" else "att"
                each = each.becomes(*_DIRECTIVES[syntax])
            elif each.is_instruction and each.word not in macros:
                each = _after_prefix(each) if each.word in self.PREFIXES else each
                result += _from_intel(each) if syntax == "intel" else [_from_att(each, defined)]
                continue
            result.append(each)
        return Translation(result, syntax=first)


_DIRECTIVES = {"att": (".att_syntax", ""), "intel": (".intel_syntax", "noprefix")}
_NOT_MNEMONICS = ("invalid", "db", "dw", "dd", "dq", "movsxd", "movsd", "cmpsd", "lodsd", "stosd", "scasd")


@cache
def _mnemonics() -> frozenset[str]:
    from iced_x86 import Mnemonic

    return frozenset(name.lower() for name in vars(Mnemonic) if name.isupper())


def _first_syntax(statements: Sequence[Statement]) -> Syntax:
    """The syntax of the first instructions.

    It is decided from the text, since `push rbp` also assembles as AT&T: as a push from memory.
    """
    macros = macro_names(statements)
    stated: Syntax | None = None
    lead = weak_lead = 0
    for each in statements:
        if each.word in (".intel_syntax", ".att_syntax"):
            if lead or weak_lead:
                break
            stated = "intel" if each.word == ".intel_syntax" else "att"
        elif each.is_instruction and each.word not in macros:
            if stated or abs(lead) > 50:
                break
            operands = each.operands.lower()
            if re.search(r"%[a-z\\]|(?<![\w.])\$", operands):
                lead -= 1
            elif re.search(rf"(?<![\w.$])(?:{_WIDE}|[abcd][lx]|ptr|offset)\b|\[", operands):
                lead += 1
            elif each.word in ("ret", "push", "int") and operands[:1].isdigit():
                weak_lead += 1
    return stated or ("intel" if (lead or weak_lead) > 0 else "att")


def _after_prefix(statement: Statement) -> Statement:
    operands = re.sub(r"^\w+", lambda mnemonic: mnemonic[0].lower(), statement.operands)
    return statement.becomes("rex64" if statement.word == "rex.w" else statement.word, operands)


def _from_att(statement: Statement, defined: set[str]) -> Statement:
    for name in names_in(statement.operands):
        if name not in defined and re.fullmatch(_WIDE, name.lower()):
            raise CallframeError(
                f"'{name}' lacks its '%': this text is in AT&T syntax, where it would name memory",
                *statement.place,
            )
    return statement


def _from_intel(statement: Statement) -> list[Statement]:
    word, operands = statement.word, statement.operands
    pieces = re.split(f"({STRING})", operands)
    pieces[::2] = map(_plain_intel, pieces[::2])
    operands = "".join(pieces)
    # GCC brackets the memory operand of an indirect call or jump once more.
    operands = re.sub(rf"(?i)^((?:call|jmp)\s+)?\[({_SIZE} ptr .*)\]$", r"\1\2", operands)
    if word.startswith(("call", "j")) and re.fullmatch(rf"(?i)(?:{_OPERATORS}|{_SIZE})(@plt)?", operands):
        operands = re.sub(r"^\w+", r'"\g<0>"', operands)
    if word == "movsx" and re.search(r"(?i),\s*(?:e\w\w$|r\d+d$|dword\b)", operands):
        word = "movsxd"
    # Compilers print these two uses of `offset`, which clang cannot read.
    address = re.fullmatch(r"(?i)(?:([er]\w\w?\w?),\s*)?offset\s+(.+)", operands)
    if address and (word == "push" or (address[1] and len(names_in(address[2])) > 1)):
        in_att = (word, f"${address[2]}" + (f", %{address[1]}" if address[1] else ""))
        return [statement.becomes(*each) for each in (_DIRECTIVES["att"], in_att, _DIRECTIVES["intel"])]
    return [statement.becomes("ret" if word == "retn" else word, operands)]


def _plain_intel(text: str) -> str:
    text = re.sub(r"(?i)\b(?:flat:|(?:short|near(?: ptr)?)\s+(?=[\w.$]))|%(?=[a-z])", "", text)
    text = re.sub(rf"(?i)\b({_SIZE})\s*(?=\[|[fg]s:)", r"\1 ptr ", text)
    text = re.sub(r"(?i)\[\s*rel\s+", "[rip + ", text)
    return re.sub(r"(?i)(?<![\w.$@])(\d[\da-f]*+)h\b", r"0x\1", text)
