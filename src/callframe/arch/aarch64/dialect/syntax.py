"""What the GNU assembler takes and Clang does not, and the extensions that a text may use."""

from __future__ import annotations

import re

from callframe.abi import Abi
from callframe.arch.aarch64.dialect.apple import from_apple
from callframe.arch.aarch64.dialect.evidence import other_prefix
from callframe.toolchain.dialect import Translation
from callframe.toolchain.statements import Statement, defined_names

_EVERY_EXTENSION = ("-Xclangas", "-target-feature", "-Xclangas", "+all")
_CHOOSES_EXTENSIONS = (".arch", ".arch_extension", ".cpu")
_VENEER_REGISTERS = {"ip0": "x16", "ip1": "x17", "IP0": "x16", "IP1": "x17"}
_COUNTED_ELEMENT = re.compile(r"(?i)\.(?:(?:8|16)(b)|[48](h)|[24](s)|[12](d))(?=\s*\}?\s*\[)")
_WIDE_SOURCE = re.compile(r"(?i)\bx(\d+|zr)(?=\s*,\s*[su]xt[bhw]\b[^\]]*$)")
_NARROW_LAST = re.compile(r"(?i)(?:x\d+|sp)\s*,(?:\s*(?:x\d+|sp)\s*,)?\s*w\d+")
_WIDE_ALIAS = re.compile(r"(?i)\.req\s+x(\d+|\\\S+)")
_TWIN = "callframe_low_"
_EXTENDING = ("add", "adds", "sub", "subs", "cmp", "cmn")


def translate(statements: list[Statement], abi: Abi) -> Translation:
    taken = defined_names(statements) | {each.word for each in statements if each.operands.startswith(".req")}
    aliases = {name: register for name, register in _VENEER_REGISTERS.items() if name not in taken}
    result = [_from_gnu(each, aliases) for each in from_apple(statements)]
    result = _with_narrow_aliases(result)
    return Translation(result, _EVERY_EXTENSION, spell=_spell, symbol_prefix=other_prefix(statements, abi))


def _with_narrow_aliases(statements: list[Statement]) -> list[Statement]:
    """An x register before `uxtw` may go by a name of `.req`, which then gets a twin for its w register."""
    wide = {each: found[1] for each in statements if (found := _WIDE_ALIAS.fullmatch(each.operands))}
    # A macro makes names such as `x_\name`.
    names = [re.sub(r"\\\\\w+(\\\\\\\(\\\))?", r"\\w+", re.escape(each.word)) for each in wide]
    if not wide:
        return statements
    source = re.compile(rf"(?i)(?<=[\s,])({'|'.join(names)})(?=\s*,\s*[su]xt[bhw]\b[^\]]*$)")
    result = []
    for each in statements:
        if each.word in _EXTENDING:
            each = each.becomes(each.word, source.sub(rf"{_TWIN}\1", each.operands))
        elif each in wide:
            result.append(each.becomes(_TWIN + each.word, f".req w{wide[each]}"))
        elif each.word == ".unreq" and any(re.fullmatch(name, each.operands, re.IGNORECASE) for name in names):
            result.append(each.becomes(".unreq", _TWIN + each.operands))
        result.append(each)
    return result


def _spell(statement: Statement) -> str:
    """The embedded assembler has them all, and knows some of GNU's by other names."""
    return "" if statement.word in _CHOOSES_EXTENSIONS else str(statement)


def _from_gnu(statement: Statement, aliases: dict[str, str]) -> Statement:
    word, operands = statement.word, statement.operands
    if word in (".xword", ".dword"):
        return statement.becomes(".quad", operands)
    if "ip" in operands.lower() and (statement.is_instruction or word.startswith(".cfi")):
        operands = statement.renamed(aliases).operands
    if not statement.is_instruction:
        return statement.becomes(word, operands)
    if "[" in operands:
        operands = _COUNTED_ELEMENT.sub(lambda found: "." + "".join(found.groups("")), operands)
    if word in _EXTENDING:
        operands = _WIDE_SOURCE.sub(r"w\1", operands) + ", uxtw" * bool(_NARROW_LAST.fullmatch(operands))
    elif word.startswith("fcm"):
        operands = re.sub(r",\s*#?0$", ", #0.0", operands)
    return statement if operands == statement.operands else statement.becomes(word, operands)
