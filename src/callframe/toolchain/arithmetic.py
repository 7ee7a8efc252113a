"""Evaluates the constant expressions that every assembler reads alike, to foresee a huge count."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping

_OPERATORS: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: lambda value, count: value << min(count, 64),
    ast.RShift: operator.rshift,
}
_LONGEST = 200


def value_of(text: str, constants: Mapping[str, int]) -> int | None:
    """None if it is not plain."""

    def number(token: re.Match[str]) -> str:
        word = token[0]
        if word in constants:
            return f"({constants[word]})"
        return str(int(word[:-1], 16) if re.fullmatch(r"(?i)\d[\da-f]*h", word) else int(word, 0))

    # Assemblers disagree on how tightly a shift binds.
    if len(text) > _LONGEST or re.search(r"[-+][^()]*(<<|>>)|(<<|>>)[^()]*[-+]", text):
        return None
    try:
        return _evaluate(ast.parse(re.sub(r"[\w.$]+", number, text).strip(), mode="eval").body)
    except (ValueError, SyntaxError, ZeroDivisionError):
        return None


def _evaluate(node: ast.AST) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        value = _OPERATORS[type(node.op)](_evaluate(node.left), _evaluate(node.right))
        if value.bit_length() <= 64:
            return value
    raise ValueError("not a plain expression")


def constants_of(definitions: list[tuple[str, str]]) -> dict[str, int]:
    """The values of the names that are defined only once."""
    known: dict[str, int] = {}
    seen = set()
    for name, text in definitions:
        known.pop(name, None)
        if name not in seen and (value := value_of(text, known)) is not None:
            known[name] = value
        seen.add(name)
    return known
