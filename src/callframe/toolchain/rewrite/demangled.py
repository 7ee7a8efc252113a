"""Quotes the names that an assembler cannot read bare: demangled C++ and Rust, and accented ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from callframe.toolchain.dialect import Dialect
from callframe.toolchain.lexer import STRING
from callframe.toolchain.statements import LABEL, Statement, defined_names, macro_names, rename

_PLAIN = re.compile(r'[\w.$?@]+|".*"|.*\\.*')
_SIGN = re.compile(r"::|(?<![%\w])[A-Za-z_]\w*+(?:<(?!<)|\((?![%,\d]))|operator|\b(?:for|to) |\[abi:")
_START = rf"{STRING}|(?<![%\w.@\\])(?:[A-Za-z_]\w*+|<(?=[\w&\[(*])|\((?=anonymous))"
_PIECE = (
    r"(?:(?:construction )?vtable|VTT|typeinfo(?: name)?|guard variable|TLS \w+ function) for "
    r"|(?:non-)?virtual thunk to |operator(?: (?:new|delete)(?:\[\])?|\(\)|\[\]|[-+*/%^&|~!=<>,]+ ?| )"
    r"|::~?|[\w.$]+|\[abi:\w+\]| \[(?:clone [\w.]+|[a-z ]+structor)\]| (?=\(\.)"
    r"| (?:const|volatile)\b(?: ?&&?)?"
)
_AFTER_A_TYPE = r"[*&]* (?=[A-Za-z_]|\(anonymous|\([^()]*\)>)|[*&]+(?=$|[@\[\]]|\(%| const)"
_CLOSERS = {"<": ">", "(": ")", "{": "}"}
_NAMING = (".quad", ".long", ".word", ".dword", ".xword", ".globl", ".global", ".weak", ".type", ".size")
_LONGEST_LINE = 20_000


def quote_names(statements: Sequence[Statement], dialect: Dialect) -> list[Statement]:
    quoter = _Quoter(statements, dialect)
    return [quoter.rewrite(each) for each in statements]


class _Quoter:
    def __init__(self, statements: Sequence[Statement], dialect: Dialect) -> None:
        self._dialect = dialect
        self._defined = defined_names(statements)
        self._macros = macro_names(statements)
        labels = (each.operands for each in statements if each.word == LABEL)
        self._demangled = {name for name in labels if not _PLAIN.fullmatch(name)}
        self._times: Counter[str] = Counter()

    def rewrite(self, statement: Statement) -> Statement:
        word, operands = statement.word, statement.operands
        if word == LABEL and operands in self._demangled:
            # The variants of a constructor or destructor demangle to one name.
            self._times[operands] += 1
            times = self._times[operands]
            operands = _quoted(operands if times == 1 else f"{operands}.{times}")
        elif word in self._macros or len(operands) > _LONGEST_LINE:
            return statement
        elif (statement.is_instruction or word in _NAMING or (word == ".set" and self._demangled)) and (
            _SIGN.search(operands)
        ):
            operands = self._target(operands) if self._dialect.flow(statement) else self._within(operands)
        if not operands.isascii():
            operands = rename(operands, lambda name: name if name.isascii() else _quoted(name))
        return statement if operands == statement.operands else statement.becomes(word, operands)

    def _target(self, operands: str) -> str:
        """The operand of a direct call is one name, whatever it holds."""
        name = re.sub(r"(?i)@plt$", "", operands)
        first = re.split(r"[\s,(]", name, maxsplit=1)[0]
        base = name.rpartition("(")[2].rstrip(")")
        indirect = re.match(r'(?i)[-*\["%\d\\.]|\w+ ptr\b', name) or base.startswith(("%", ",", "\\"))
        if indirect or self._dialect.is_register(first) or self._dialect.is_register(base):
            return self._within(operands)
        return _quoted(name) + operands[len(name) :]

    def _within(self, operands: str) -> str:
        pieces, position = [], 0
        start = re.compile(_START)
        while found := start.search(operands, position):
            end = found.end()
            is_reserved = self._dialect.is_register(found[0]) or re.fullmatch(self._dialect.KEYWORD, found[0])
            if not (found[0][0] == '"' or is_reserved):
                end = max(end, self._end_of_name(operands, found.start()))
            name = operands[found.start() : end]
            is_demangled = name in self._demangled or (
                end > found.end() and found[0] not in self._defined and re.search(r"[ :(<\[]", name)
            )
            pieces += [operands[position : found.start()], _quoted(name) if is_demangled else name]
            position = end
        return "".join(pieces) + operands[position:]

    def _end_of_name(self, text: str, start: int) -> int:
        piece, after_a_type = re.compile(_PIECE), re.compile(_AFTER_A_TYPE)
        position = start
        first_gap = None
        while position < len(text):
            if found := piece.match(text, position):
                position = found.end()
            elif end := self._end_of_brackets(text, position):
                position = end
            elif found := after_a_type.match(text, position):
                # The name of a function template starts with its result type.
                first_gap = first_gap or position
                position = found.end()
            else:
                break
        return (
            position if first_gap is None or re.search(r"[(<]|::| for ", text[start:position]) else first_gap
        )

    def _end_of_brackets(self, text: str, start: int) -> int | None:
        """In `table(%rip)`, `x(a0)` and `st(1)` the brackets belong to the instruction, and do not count."""
        opener = text[start]
        if opener not in _CLOSERS or re.match(r"\(\s*[%,\d\\]|<<", text[start : start + 4]):
            return None
        depth = 0
        for index in range(start, len(text)):
            depth += (text[index] == opener) - (text[index] == _CLOSERS[opener])
            if depth == 0:
                return None if self._dialect.is_register(text[start + 1 : index].strip()) else index + 1
        return None


def _quoted(name: str) -> str:
    """Parts and clones get back the suffix that they have in a symbol table, such as `.cold`."""
    name = re.sub(r" (?:\[clone ([\w.]+)\]|\((\.[\w.]+)\))", r"\1\2", name)
    return name if name[0] == '"' else '"' + name.replace('"', "'") + '"'
