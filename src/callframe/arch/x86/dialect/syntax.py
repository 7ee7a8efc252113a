"""The two syntaxes, and GCC's and the books' spelling of Intel's."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.arch.cpu import Syntax
from callframe.arch.x86.registers import WIDE_NAME
from callframe.errors import CallframeError
from callframe.toolchain.dialect import Translation
from callframe.toolchain.lexer import STRING
from callframe.toolchain.statements import Statement, defined_names, macro_names, names_in

_DIRECTIVES = {"att": (".att_syntax", ""), "intel": (".intel_syntax", "noprefix")}
_SIZE = r"(?:byte|[dqt]?word|tbyte|[xyz]mmword)"
_OPERATORS = r"mod|not|and|x?or|sh[lr]|offset"
"""Words of Intel expressions that also make likely names of functions."""


def translate(statements: list[Statement], prefixes: frozenset[str]) -> Translation:
    syntax = first = first_syntax(statements)
    result = [statements[0].becomes(*_DIRECTIVES[syntax])] if statements else []
    macros = macro_names(statements)
    defined = defined_names(statements)
    for each in statements:
        if each.word in (".intel_syntax", ".att_syntax"):
            syntax = "intel" if each.word == ".intel_syntax" else "att"
            each = each.becomes(*_DIRECTIVES[syntax])
        elif each.is_instruction and each.word not in macros:
            each = _after_prefix(each) if each.word in prefixes else each
            result += _from_intel(each) if syntax == "intel" else [_from_att(each, defined)]
            continue
        result.append(each)
    return Translation(result, syntax=first)


def first_syntax(statements: Sequence[Statement]) -> Syntax:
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
            elif re.search(rf"(?<![\w.$])(?:{WIDE_NAME}|[abcd][lx]|ptr|offset)\b|\[", operands):
                lead += 1
            elif each.word in ("ret", "push", "int") and operands[:1].isdigit():
                weak_lead += 1
    return stated or ("intel" if (lead or weak_lead) > 0 else "att")


def _after_prefix(statement: Statement) -> Statement:
    operands = re.sub(r"^\w+", lambda mnemonic: mnemonic[0].lower(), statement.operands)
    return statement.becomes("rex64" if statement.word == "rex.w" else statement.word, operands)


def _from_att(statement: Statement, defined: set[str]) -> Statement:
    for name in names_in(statement.operands):
        if name not in defined and re.fullmatch(WIDE_NAME, name.lower()):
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
        return _in_att(statement, f"${address[2]}" + (f", %{address[1]}" if address[1] else ""))
    if word in ("pushf", "popf", "iret"):
        return _in_att(statement, operands)  # Clang would take these for the 16-bit forms, and GNU does not.
    return [statement.becomes("ret" if word == "retn" else word, operands)]


def _in_att(statement: Statement, operands: str) -> list[Statement]:
    steps = (_DIRECTIVES["att"], (statement.word, operands), _DIRECTIVES["intel"])
    return [statement.becomes(*each) for each in steps]


def _plain_intel(text: str) -> str:
    text = re.sub(r"(?i)\b(?:flat:|(?:short|near(?: ptr)?)\s+(?=[\w.$]))|%(?=[a-z])", "", text)
    text = re.sub(rf"(?i)\b({_SIZE})\s*(?=\[|[fg]s:)", r"\1 ptr ", text)
    text = re.sub(r"(?i)\[\s*rel\s+", "[rip + ", text)
    return re.sub(r"(?i)(?<![\w.$@])(\d[\da-f]*+)h\b", r"0x\1", text)
