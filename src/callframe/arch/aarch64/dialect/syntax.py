"""What the GNU assembler takes and Clang does not, and the extensions that a text may use."""

from __future__ import annotations

import re

from callframe.abi import Abi
from callframe.arch.aarch64.dialect.apple import from_apple
from callframe.arch.aarch64.dialect.evidence import other_prefix
from callframe.toolchain.dialect import Translation
from callframe.toolchain.statements import Statement, defined_names, split_operands

_EVERY_EXTENSION = ("-Xclangas", "-target-feature", "-Xclangas", "+all")
_CHOOSES_EXTENSIONS = (".arch", ".arch_extension", ".cpu")
_VENEER_REGISTERS = {"ip0": "x16", "ip1": "x17", "IP0": "x16", "IP1": "x17"}
_COUNTED_ELEMENT = re.compile(r"(?i)\.(?:(?:8|16)(b)|[48](h)|[24](s)|[12](d))(?=\s*\[)")
_WIDE_SOURCE = re.compile(r"(?i)\bx(\d+|zr)(?=\s*,\s*[su]xt[bhw]\b[^\]]*$)")
_EXTENDED = re.compile(r"(?i)[^\s,]+(?=\s*,\s*[su]xt[bhw]\b[^\]]*$)")
_NARROW_SOURCE = re.compile(r"(?i)\bw(\d+|zr)(?=\s*,\s*[su]xtx\b)")
_HIDES_WIDTH = re.compile(r"(?i)\\|\b(?:fp|lr|wzr)\b")
_TWINS_HERE = (".ident", '"callframe"')
_LOW_HALVES = {
    **{f"{letter}{n}": f"w{min(n, 30)}" for letter in "xwvqdshbzp" for n in range(32)},
    **dict.fromkeys(("xzr", "wzr", "sp", "wsp"), "wzr"),
    "fp": "w29",
    "lr": "w30",
}
_TWIN = "callframe_low_"
_EXTENDING = ("add", "adds", "sub", "subs", "cmp", "cmn")


def translate(statements: list[Statement], abi: Abi) -> Translation:
    taken = defined_names(statements) | {each.word for each in statements if each.operands.startswith(".req")}
    aliases = {name: register for name, register in _VENEER_REGISTERS.items() if name not in taken}
    result = [_from_gnu(each, aliases) for each in from_apple(statements)]
    spell = _spell
    extending = [each.operands for each in result if _extends(each)]
    if extending and (
        any(map(_HIDES_WIDTH.search, extending)) or any(each.operands.startswith(".req") for each in result)
    ):
        result, spell = [result[0].becomes(*_TWINS_HERE), *result], _spell_with_twins
    return Translation(result, _EVERY_EXTENSION, spell=spell, symbol_prefix=other_prefix(statements, abi))


def _extends(statement: Statement) -> bool:
    return statement.word == "uxtw" or (
        statement.word in _EXTENDING and bool(_EXTENDED.search(statement.operands))
    )


def _spell(statement: Statement) -> str:
    """The embedded assembler has all extensions, and knows some of GNU's by other names."""
    return "" if statement.word in _CHOOSES_EXTENSIONS else str(statement)


def _spell_with_twins(statement: Statement) -> str:
    """GNU takes a register of either width where only its low half counts, and a name may hide which.

    So each register and each alias gets a twin, which stands for the w register of that number.
    """
    word, operands = statement.word, statement.operands
    if statement[1:3] == _TWINS_HERE:
        return "; ".join(f"{_TWIN}{name} .req {low}" for name, low in _LOW_HALVES.items())
    if operands.startswith(".req"):
        return f"{statement}; {_TWIN}{word} .req {_TWIN}{operands[4:].strip()}"
    if word == ".unreq":
        return f"{statement}; .unreq {_TWIN}{operands}"
    if word == "uxtw":
        return f"mov {', '.join(_TWIN + each for each in split_operands(operands))}"
    if word in _EXTENDING:
        return f"{word} {_EXTENDED.sub(lambda found: _TWIN + found[0], operands)}"
    return _spell(statement)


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
        operands = _WIDE_SOURCE.sub(r"w\1", operands)
        if re.match(r"(?i)x|sp\b", operands):
            operands = _NARROW_SOURCE.sub(r"x\1", operands)
    elif word == "uxtw" and re.fullmatch(r"(?i)w\d+\s*,\s*w\d+", operands):
        return statement.becomes("mov", operands)
    elif word.startswith("fcm"):
        operands = re.sub(r",\s*#?0$", ", #0.0", operands)
    return statement if operands == statement.operands else statement.becomes(word, operands)
