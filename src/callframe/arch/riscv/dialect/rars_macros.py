"""The `.eqv` and `.macro` of RARS, which work on text and so can stand for registers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.load.program import SourceLine
from callframe.toolchain.lexer import STRING
from callframe.toolchain.statements import LABEL, Statement, parse

_DEEPEST = 50
_MOST_CHARACTERS = 4 << 20
_ARGUMENT = rf"{STRING}|'\\.'|[^\s,()]+"


class _Macro(NamedTuple):
    parameters: list[str]
    body: list[Statement]


def expand_macros(statements: Sequence[Statement]) -> list[Statement]:
    expander = _Expander()
    expander.emit(expander.without_definitions(statements), 0)
    return expander.result


class _Expander:
    def __init__(self) -> None:
        self.result: list[Statement] = []
        self._texts: dict[str, str] = {}
        self._macros: dict[tuple[str, int], _Macro] = {}
        """Macros of one name differ by the number of their parameters."""
        self._uses = self._characters = 0

    def without_definitions(self, statements: Sequence[Statement]) -> list[Statement]:
        is_rars = any(each.word == ".end_macro" for each in statements)
        program: list[Statement] = []
        current = program
        opened = None
        for each in statements:
            if each.word == ".eqv":
                name, text = [*re.split(r"[\s,]+", each.operands, maxsplit=1), ""][:2]
                if not (name and text):
                    raise CallframeError(".eqv needs a name and what it stands for", *each.place)
                self._texts[name] = self._substituted(each.becomes("", text)).operands
            elif each.word == ".macro" and is_rars:
                if opened:
                    break
                name, *parameters = re.findall(_ARGUMENT, each.operands) or [""]
                opened, current = each, []
                self._macros[name, len(parameters)] = _Macro(parameters, current)
            elif each.word == ".end_macro" and opened:
                opened, current = None, program
            else:
                current.append(each)
        if opened:
            raise CallframeError("this .macro has no .end_macro", *opened.place)
        return program

    def emit(self, statements: Sequence[Statement], depth: int) -> None:
        names = {name for name, _ in self._macros}
        for each in statements:
            each = self._substituted(each)
            arguments = re.findall(_ARGUMENT, each.operands) if each.word in names else []
            macro = self._macros.get((each.word, len(arguments)))
            if macro is None and each.word in names and each.operands.startswith("("):
                counts = " or ".join(sorted(str(count) for name, count in self._macros if name == each.word))
                self.result.append(each.unfit(f"this macro takes {counts} arguments, not {len(arguments)}"))
            elif macro is None:
                self.result.append(each)
            elif depth == _DEEPEST:
                raise CallframeError(f"macros are nested deeper than the limit of {_DEEPEST}", *each.place)
            else:
                self.emit(self._instance(macro, arguments, each.place, frozenset(names)), depth + 1)

    def _substituted(self, statement: Statement) -> Statement:
        if statement.word == LABEL:
            return statement
        changed = statement.renamed(self._texts)
        self._spend(len(changed.operands) - len(statement.operands), statement.place)
        text = self._texts.get(statement.word) or self._texts.get(statement.word.upper())
        if text and not changed.operands:
            return parse(text, statement.place, frozenset())[-1]
        return changed

    def _instance(
        self, macro: _Macro, arguments: list[str], place: SourceLine, names: frozenset[str]
    ) -> list[Statement]:
        """The body, on the line of its use. Each use has labels of its own."""
        self._uses += 1
        values = dict(zip(macro.parameters, arguments, strict=True))
        own = [each.operands for each in macro.body if each.word == LABEL and not each.operands.isdigit()]
        labels = {name: f".L{name}_M{self._uses}" for name in own if name not in values}
        body = []
        self._spend(10, place)
        for each in macro.body:
            text = re.sub(
                rf"{STRING}|[%$]\w+", lambda at: values.get(at[0], at[0]), str(each.renamed(labels))
            )
            self._spend(len(text) + 10, place)
            body += parse(text, place, names)
        return body

    def _spend(self, characters: int, place: SourceLine) -> None:
        self._characters += max(characters, 0)
        if self._characters > _MOST_CHARACTERS:
            raise CallframeError(
                f"macros expand to more than the limit of {_MOST_CHARACTERS >> 20} MiB", *place
            )
