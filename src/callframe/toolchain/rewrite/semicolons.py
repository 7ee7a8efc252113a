"""Decides at each `;` whether a statement or a comment follows.

In GNU syntax `;` separates statements, and in books it starts a comment. It separates wherever what
follows is a statement. A statement is told here by its first word and its shape; the assembler has the
last word on its operands. Only a dialect that asks for this guessing gets it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Literal

from callframe.load.program import SourceLine
from callframe.toolchain.dialect import Dialect
from callframe.toolchain.lexer import STRING, Line
from callframe.toolchain.statements import LABEL, Statement, defined_names, macro_names, names_in, parse

_Kind = Literal["code", "doubtful", "unknown", "prose"]
_ENGLISH = "save restore copy move set get use load store clear zero keep return is to if"
_USUAL_WORDS = frozenset(_ENGLISH.split())
_LINES_NAMED = 5


class SemicolonReader:
    """`rejected` holds the statements that the assembler refused, which are prose after all."""

    def __init__(
        self,
        lines: Sequence[Line],
        dialect: Dialect,
        rejected: Collection[Statement] = (),
        literal: bool = False,
    ) -> None:
        self._separates_always = literal or not dialect.SEMICOLON_MAY_COMMENT
        self._dropped = False
        self._lines = lines
        self._dialect = dialect
        self._rejected = rejected
        heads = ((line.place, part) for line in lines for part in line.parts if part[:6].lower() == ".macro")
        self._macros = macro_names(each for place, head in heads for each in parse(head, place, frozenset()))
        self._heads = [parse(line.parts[0], line.place, self._macros) for line in lines]
        self._as_code: list[SourceLine] = []
        self._as_comment: list[SourceLine] = []
        self._after_semicolon: dict[SourceLine, list[Statement]] = {}
        self.statements: list[Statement] = []
        for line, head in zip(lines, self._heads, strict=True):
            self.statements += head if len(line.parts) == 1 else self._read(line, head)

    @property
    def may_have_dropped_code(self) -> bool:
        """A paste with no directive is no file for the assembler, even if that would take it."""
        return self._dropped and self._has_directives

    def notes(self) -> list[str]:
        notes = []
        if self._as_code:
            notes.append(
                f"{_where(self._as_code)}: took ';' to separate statements, as the GNU assembler does; "
                "if a comment is meant, start it with '#'"
            )
        if self._as_comment:
            notes.append(
                f"{_where(self._as_comment)}: took ';' to start a comment, though code could be meant; "
                "if it is, give it a line of its own"
            )
        return notes

    def as_prose(self, refused: Statement) -> list[Statement]:
        """How a statement that the assembler refused was written, if it can be a comment and no mistake."""
        if self._separates_always or not (refused.after_semicolon and refused.is_instruction):
            return []
        meant_as_code = self._could_be_code(refused, "unknown") or self._separates
        if self._has_operands(refused) and not self._has_prose and meant_as_code:
            return []
        written = [each for each in self._after_semicolon.get(refused.place, ()) if each.word == refused.word]
        return [refused] if refused in written else written[:1]

    def _read(self, line: Line, head: list[Statement]) -> list[Statement]:
        statements = list(head)
        tails = self._tails(line)
        if self._separates_always:
            return statements + [each for tail in tails for each in tail]
        # A `;` with nothing before it separates nothing, except in a file that is GNU syntax throughout.
        commented_out = not head and (self._has_prose or not self._has_directives)
        for index, tail in enumerate(tails):
            before = statements[-1] if statements else None
            kind = self._kind(tail, before)
            if kind == "prose" and not self._has_prose and any(self._is_sure(t) for t in tails[index + 1 :]):
                kind = "unknown"
            if commented_out or kind == "prose" or (kind != "code" and self._has_prose):
                if self._could_be_code(tail[-1], kind) or any(map(self._is_sure, tails[index:])):
                    self._as_comment.append(line.place)
                self._dropped = True
                break
            if tail[-1].is_instruction and not (before and before.word in self._dialect.PREFIXES):
                self._as_code.append(line.place)
            statements += tail
            self._after_semicolon.setdefault(line.place, []).extend(tail)
        return statements

    def _tails(self, line: Line) -> list[list[Statement]]:
        return [parse(part, line.place, self._macros, later=True) for part in line.parts[1:] if part]

    def _kind(self, tail: list[Statement], before: Statement | None) -> _Kind:
        last = tail[-1]
        if last in self._rejected:
            return "prose"
        if last.word == LABEL:
            return "code" if last.operands.isdigit() or last.operands in self._used else "doubtful"
        if last.word == ".set":
            name = last.operands.partition(",")[0]
            return "doubtful" if name in self._used and not self._dialect.is_register(name) else "prose"
        if not last.is_instruction:
            return "code" if re.fullmatch(r"\.\w[\w.]*", last.word) else "prose"
        if last.word in self._macros or last.word in self._dialect.PREFIXES or "\\" in last.word:
            return "doubtful" if last.word == "lock" and self._is_sentence(last.operands) else "code"
        if not self._dialect.is_mnemonic(last.word):
            shaped = self._has_operands(last) and not self._is_sentence(last.operands)
            return "unknown" if shaped and last.word not in _USUAL_WORDS else "prose"
        if self._is_sentence(last.operands):
            # Teaching simulators let commas be left out.
            return "code" if all(map(self._is_known, last.operands.replace(",", " ").split())) else "prose"
        names = names_in(re.sub(self._dialect.KEYWORD, "", last.operands))
        unknown = [name for name in names if not self._is_known(name)]
        # Such are `push argument` and, after a call, `call it`. A call to a new name is usual in code.
        is_new_call = self._dialect.flow(last) in ("call", "jump") and not (
            before and before.word == last.word
        )
        return "doubtful" if unknown == [last.operands] and not is_new_call else "code"

    def _could_be_code(self, statement: Statement, kind: _Kind) -> bool:
        if kind == "unknown" or statement in self._rejected:
            return self._dialect.is_mnemonic(statement.word) or self._is_typo(statement.word)
        return kind != "prose"

    def _is_sure(self, tail: list[Statement]) -> bool:
        return tail[-1].is_instruction and self._kind(tail, None) == "code"

    def _is_known(self, name: str) -> bool:
        return self._dialect.is_register(name) or name in self._used or name.lstrip("-")[:1].isdigit()

    def _has_operands(self, statement: Statement) -> bool:
        words = re.findall(r"\w+", statement.operands)
        return any(map(self._dialect.is_register, words))

    def _is_sentence(self, operands: str) -> bool:
        """Whether it has two words in a row, or punctuation, which operands never have."""
        bare = re.sub(self._dialect.KEYWORD, ",", re.sub(STRING, "0", operands))
        return re.search(r"[\w)\]]\s+[%$]?\w|[?!=]|\w[.,:]$", bare) is not None

    def _is_typo(self, word: str) -> bool:
        """Whether two letters swapped, or one missing or doubled, make it a mnemonic."""
        if len(word) > 16:
            return False
        cuts = [(word[:index], word[index:]) for index in range(len(word) + 1)]
        swapped = [left + right[1::-1] + right[2:] for left, right in cuts]
        undoubled = [left + right[1:] for left, right in cuts if left and right[:1] == left[-1]]
        filled = [left + letter + right for left, right in cuts for letter in "abcdeilmopqrstuvx"]
        return any(map(self._dialect.is_mnemonic, swapped + undoubled + filled))

    @cached_property
    def _used(self) -> set[str]:
        """The names that stand before a `;`, and the labels that code after one both defines and uses."""
        heads = [each for head in self._heads for each in head]
        tails = [each for line in self._lines for tail in self._tails(line) for each in tail]
        linked = defined_names(each for each in tails if each.word == LABEL) & _names_used(tails)
        return defined_names(heads) | _names_used(heads) | linked

    @cached_property
    def _has_prose(self) -> bool:
        """Whether some `;` surely starts a comment."""
        tails = (self._tails(line) for line in self._lines if len(line.parts) > 1)
        return any(
            each and self._kind(each[0], None) == "prose" and not any(map(self._is_sure, each[1:]))
            for each in tails
        )

    @cached_property
    def _separates(self) -> bool:
        """Whether some `;` surely separates instructions."""
        return any(self._is_sure([each]) for tail in self._after_semicolon.values() for each in tail)

    @cached_property
    def _has_directives(self) -> bool:
        return any(re.match(r"\.\w+(\s|$)", part) for line in self._lines for part in line.parts)


def _names_used(statements: Iterable[Statement]) -> set[str]:
    return {name for each in statements if each.word != LABEL for name in names_in(each.operands)}


def _where(places: Sequence[SourceLine]) -> str:
    file = places[0].file
    numbers = list(dict.fromkeys(place.line for place in places if place.file == file))
    more = f" and {len(numbers) - _LINES_NAMED} more" if len(numbers) > _LINES_NAMED else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_LINES_NAMED]))}{more}"
