"""Finds the comments `callframe: ignore[rule:subject, ...]` in a source, and the code that each is about.

A comment belongs to the code on its line or, if it stands alone, to the next line of code.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from callframe.load.program import Source

_MARK = r"(?i)callframe\s*:\s*ignore(?:\s*\[(?P<rules>[^\[\]]*)\])?"
_STRING_OR_COMMENT = r"""(?m)("(?:\\.|[^"\\\n])*"?)|/\*(?s:.*?)(?:\*/|\Z)|(?:%s|^[ \t]*;).*"""
_PREAMBLE = r"\.(?:p2align|b?align|type|text|section|def|hidden|weak|seh_proc)\b"
"""Directives that may stand between a comment and the label that it is about."""
_WORD = r"[\w$@?]+(?:(?:[.-]|(?<=cfa)\+)[\w$@?]+)*"


class IgnoredRule(NamedTuple):
    """One rule in the brackets."""

    rule: str
    words: tuple[str, ...]
    """Those after it, which name its subjects."""


class Comment(NamedTuple):
    line: int
    targets: tuple[IgnoredRule, ...]
    prose: tuple[str, ...]
    """The other words of the comment, on the same line."""
    code_line: int = 0
    code: str = ""


def words_of(text: str) -> tuple[str, ...]:
    """Without case or punctuation, so that `(rbx)`, `= %rbx` and `: RBX` are the same."""
    return tuple(re.findall(_WORD, text.lower()))


def read_comments(
    text: str, rules: Collection[str], starts: Sequence[str] = Source.comments
) -> list[Comment]:
    """`starts` are what begins a comment in its language, besides `/*` and `;`."""
    if "callframe" not in text.lower():
        return []
    text = re.sub(r"\r\n?", "\n", text)
    syntax = _STRING_OR_COMMENT % "|".join(map(re.escape, starts))
    bare = re.sub(syntax, lambda found: found[1] or "\n" * found[0].count("\n"), text)
    comments = []
    waiting: list[Comment] = []
    for number, (line, code) in enumerate(zip(text.split("\n"), bare.split("\n"), strict=True), 1):
        # What is left in the code may be a comment too: after `;`, or in the string of an `asm`.
        if not re.search(_MARK, re.split("[;#]", code)[0]):
            for mark in re.finditer(_MARK, line):
                targets = _targets(mark["rules"] or "", rules)
                waiting.append(Comment(number, targets, _prose(mark, code, syntax)))
        if waiting and (code := code.strip()) and not re.match(_PREAMBLE, code):
            comments += [each._replace(code_line=number, code=code) for each in waiting]
            waiting = []
    return comments + waiting


def _targets(text: str, rules: Collection[str]) -> tuple[IgnoredRule, ...]:
    """After a comma comes another rule, unless the one before it has begun a list of subjects."""
    targets: list[IgnoredRule] = []
    for piece in text.split(","):
        for position, word in enumerate(words_of(piece)):
            if word in rules or not targets or not (position or targets[-1].words):
                targets.append(IgnoredRule(word, ()))
            else:
                targets[-1] = targets[-1]._replace(words=(*targets[-1].words, word))
    return tuple(targets)


def _prose(mark: re.Match[str], code: str, syntax: str) -> tuple[str, ...]:
    before, after = mark.string[: mark.start()], mark.string[mark.end() :]
    if re.search(_MARK, code):
        before = re.split("[;#]", before)[-1]
    else:
        before = [before, *(found[0] for found in re.finditer(syntax, before))][-1]
    return words_of(re.sub(_MARK, " ", before + " " + re.split(r"\*/|\\n", after)[0]))
