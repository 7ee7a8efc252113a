"""Quotes the names that an assembler cannot read bare: demangled C++ and Rust, and accented ones."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.toolchain.dialects import Family
from callframe.toolchain.lexer import STRING
from callframe.toolchain.statements import LABEL, Statement, rename

_PLAIN = re.compile(r'[\w.$?@]+|".*"|.*\\.*', re.ASCII)
_SIGN = re.compile(
    r"::|(?<![%\w])[A-Za-z_]\w*+(?:<(?!<)|\((?![%,\d]|\w{1,4}\)$))|operator|\b(?:for|to) |\[abi:"
)
_START = rf"{STRING}|(?<![%\w.@])(?:[A-Za-z_]|<(?=[\w&\[(*])|\((?=anonymous))"
_PIECE = (
    r"(?:(?:construction )?vtable|VTT|typeinfo(?: name)?|guard variable|TLS \w+ function) for "
    r"|(?:non-)?virtual thunk to |operator(?: (?:new|delete)(?:\[\])?|\(\)|\[\]|[-+*/%^&|~!=<>,]+ ?| )"
    r"|::~?|[\w.$]+|\[abi:\w+\]| \[clone [\w.]+\]| (?=\(\.)| (?:const|volatile)\b(?: ?&&?)?"
)
_CLOSERS = {"<": ">", "(": ")", "{": "}"}
_LONGEST_LINE = 20_000


def quote_names(statements: Sequence[Statement], family: Family) -> list[Statement]:
    labels = {each.operands for each in statements if each.word == LABEL}
    odd = {name for name in labels if not _PLAIN.fullmatch(name)}
    result = []
    for each in statements:
        operands = each.operands
        if each.word == LABEL:
            operands = _quoted(operands) if operands in odd else operands
        elif (flow := family.flow(each)) and flow != "return":
            operands = _quote_target(operands, odd, family)
        elif each.word != ".macro" and (odd or _SIGN.search(operands)):
            operands = _quote_within(operands, odd, family)
        if not operands.isascii() and each.word != LABEL:
            operands = rename(operands, lambda name: name if name.isascii() else _quoted(name))
        result.append(each if operands == each.operands else each.becomes(each.word, operands))
    return result


def _quoted(name: str) -> str:
    """Parts and clones get back the suffix that they have in a symbol table, such as `.cold`."""
    name = re.sub(r" (?:\[clone ([\w.]+)\]|\((\.[\w.]+)\))", r"\1\2", name)
    return name if name[0] == '"' else '"' + name.replace('"', "'") + '"'


def _quote_target(operands: str, odd: set[str], family: Family) -> str:
    """The operand of a direct call is one name, whatever it holds: a template's has a result type."""
    name, suffix = re.findall(r"(?is)(.*?)(@plt|)$", operands)[0]
    if name in odd:
        return _quoted(name) + suffix
    if "(" not in name and "::" not in name:
        return operands
    first = re.split(r"[\s,(]", name, maxsplit=1)[0]
    indirect = re.match(r'(?i)[-*\["%\d\\]|\w+ ptr\b', name) or family.is_register(first)
    if indirect or _ends_in_register(name, family):
        return _quote_within(operands, odd, family)
    return _quoted(name) + suffix


def _quote_within(operands: str, odd: set[str], family: Family) -> str:
    if len(operands) > _LONGEST_LINE:
        return operands
    pieces, position = [], 0
    start = re.compile(_START)
    while found := start.search(operands, position):
        end = found.end() if found[0][0] == '"' else _end_of_name(operands, found.start(), family)
        name = operands[found.start() : end]
        is_odd = name in odd or (name[0] != '"' and len(name) > 1 and re.search(r"[ :(<\[]", name))
        pieces += [operands[position : found.start()], _quoted(name) if is_odd else name]
        position = end
    return "".join(pieces) + operands[position:]


def _end_of_name(text: str, start: int, family: Family) -> int:
    piece = re.compile(_PIECE)
    position = start
    while position < len(text):
        if found := piece.match(text, position):
            position = found.end()
            continue
        end = _end_of_brackets(text, position)
        # In `table(%rip)`, `x(a0)` and `st(1)` the brackets belong to the instruction.
        if end is None or re.match(r"\(\s*[%,\d\\]|<<", text[position:end]):
            break
        if family.is_register(text[position + 1 : end - 1].strip()):
            break
        position = end
    return max(position, start + 1)


def _end_of_brackets(text: str, start: int) -> int | None:
    opener = text[start]
    if opener not in _CLOSERS:
        return None
    depth = 0
    for index in range(start, len(text)):
        depth += (text[index] == opener) - (text[index] == _CLOSERS[opener])
        if depth == 0:
            return index + 1
    return None


def _ends_in_register(operand: str, family: Family) -> bool:
    inside = operand.rpartition("(")[2].rstrip(")")
    return inside.startswith(("%", ",")) or family.is_register(inside)
