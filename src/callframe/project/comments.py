"""Suppression by a comment in the source: `callframe: ignore[rule, ...]`.

A comment belongs to the code on its line or, if it stands alone, to the next line of code.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from callframe.findings import FileReport, Finding, FunctionReport
from callframe.load.program import Source
from callframe.project.suppression import UNDECIDED, Suppressed, set_aside
from callframe.wording import unknown

_MARK = r"(?i)callframe\s*:\s*ignore(?:\s*\[(?P<rules>[^\[\]]*)\])?"
_STRING_OR_COMMENT = r"""(?m)("(?:\\.|[^"\\\n])*"?)|/\*(?s:.*?)(?:\*/|\Z)|(?:#|//|^[ \t]*;).*"""
_PREAMBLE = r"\.(?:p2align|b?align|type|text|section|def|hidden|weak|seh_proc)\b"
"""Directives that may stand between a comment and the label that it is about."""
_LARGEST_SOURCE = 64 << 20
_HEADING_LINES = 4
"""How far above its first instruction's line a function may be named by a declarator or a macro."""


class _Comment(NamedTuple):
    line: int
    rules: tuple[str, ...]
    code_line: int
    code: str


def apply_comments(
    file: FileReport, source: Source | None, known: Collection[str], ran: Collection[str], *, confine: bool
) -> tuple[FileReport, list[Suppressed]]:
    """`file` without the findings that comments suppress, and with notes on the comments that do nothing.

    `known` names every rule, and `ran` those that were checked in every function.
    """
    comments = _Comments(source, confine)
    file, suppressed = set_aside(file, "comment", comments.accepts)
    return replace(file, notes=(*file.notes, *comments.notes(known, ran))), suppressed


class _Comments:
    def __init__(self, source: Source | None, confine: bool) -> None:
        self._confine = confine
        self._main = source.path if source else None
        self._by_file = {self._main: _parse(source.text) if source else []}
        self._used: set[tuple[int, str]] = set()

    def accepts(self, function: FunctionReport, finding: Finding | None) -> bool:
        rule = finding.rule if finding else UNDECIDED
        covering = [(path, each) for path, each in self._covering(function, finding) if rule in each.rules]
        self._used.update((comment.line, rule) for path, comment in covering if path == self._main)
        return bool(covering)

    def notes(self, known: Collection[str], ran: Collection[str]) -> Iterator[str]:
        for comment in self._by_file[self._main]:
            lead = f"the comment on line {comment.line} suppresses"
            if not comment.rules:
                yield f"{lead} nothing: name a rule in brackets, as in 'callframe: ignore[callee-saved]'"
            for rule in comment.rules:
                if rule != UNDECIDED and rule not in known:
                    yield f"{lead} an {unknown('rule', rule, known)}"
                elif rule in ran and (comment.line, rule) not in self._used:
                    yield f"{lead} {rule}, which was not found there"

    def _covering(
        self, function: FunctionReport, finding: Finding | None
    ) -> Iterator[tuple[str | None, _Comment]]:
        home = function.file or self._main
        for comment in self._in(home):
            if _heads(comment, function):
                yield home, comment
        if finding is not None:
            places = {(step.file, step.line) for step in finding.steps if step.role in ("cause", "exposure")}
            for file, line in places | {(finding.file, finding.line)}:
                path = file or self._main
                yield from ((path, comment) for comment in self._in(path) if comment.code_line == line)

    def _in(self, path: str | None) -> list[_Comment]:
        """The comments of the source, or of a file that debug information names."""
        if path not in self._by_file:
            self._by_file[path] = []
            if path and not self._confine and os.path.isfile(path):
                with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                    self._by_file[path] = _parse(file.read(_LARGEST_SOURCE))
        return self._by_file[path]


def _parse(text: str) -> list[_Comment]:
    if "callframe" not in text.lower():
        return []
    text = re.sub(r"\r\n?", "\n", text)
    bare = re.sub(_STRING_OR_COMMENT, lambda found: found[1] or "\n" * found[0].count("\n"), text)
    comments = []
    waiting: list[tuple[int, tuple[str, ...]]] = []
    for number, (line, code) in enumerate(zip(text.split("\n"), bare.split("\n"), strict=True), 1):
        # What is left in the code may be a comment too: after `;`, or in the string of an `asm`.
        if not re.search(_MARK, re.split("[;#]", code)[0]):
            for mark in re.finditer(_MARK, line):
                waiting.append((number, tuple((mark["rules"] or "").lower().replace(",", " ").split())))
        if waiting and (code := code.strip()) and not re.match(_PREAMBLE, code):
            comments += [_Comment(at, rules, number, code) for at, rules in waiting]
            waiting = []
    return comments + [_Comment(at, rules, 0, "") for at, rules in waiting]


def _heads(comment: _Comment, function: FunctionReport) -> bool:
    """Whether the comment is on the line that names the function, so that it covers all of it."""
    symbol = re.escape(function.name)
    if re.match(rf'"?{symbol}"?\s*:|\.?globa?l\s(?:[^;]*[\s,])?{symbol}(?![\w.$@])', comment.code):
        return True
    if function.line is None or not 0 <= function.line - comment.code_line <= _HEADING_LINES:
        return False
    if comment.code.endswith(";") and comment.code_line != function.line:
        return False
    # C and the macros of assembly spell a name without the decorations of its symbol.
    name = re.escape(re.split(r"[@.]", function.name.lstrip("_@."))[0])
    return re.search(rf"\b_*{name}\s*\(|^\w+\s*\(\s*_*{name}\s*[,)]", comment.code) is not None
