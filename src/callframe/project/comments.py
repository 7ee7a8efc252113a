"""Suppression by a comment in the source.

On a function's name, a comment covers the whole function. On any other line it covers only what it clearly
means: where several subjects or causes meet and it does not say which, it covers none and gets a note.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from callframe.abi import find_abi
from callframe.files import use
from callframe.findings import FileReport, Finding, FunctionReport
from callframe.load.program import Source
from callframe.project.comment_syntax import Comment, IgnoredRule, read_comments, words_of
from callframe.project.suppression import UNDECIDED, Suppressed, Suppressible, set_aside
from callframe.wording import listed, unknown

_LARGEST_SOURCE = 64 << 20
_HEADING_LINES = 4
"""How far above its first instruction's line a function may be named by a declarator or a macro."""
_OPENING_MACRO = r"(?i)(?:c(?:global|visible)\w*|(?:\w+_)?(?:func|function|entry|proc))[ \t]+(\w+)"

_Place = tuple[str | None, int | None]
_Key = tuple[str | None, int, IgnoredRule]
"""A file, the line of a comment in it, and one of that comment's targets."""


def apply_comments(
    file: FileReport, source: Source | None, known: Collection[str], ran: Collection[str], *, confine: bool
) -> tuple[FileReport, list[Suppressed]]:
    """`file` without the findings that comments suppress, and with notes on the comments that do nothing.

    `known` names every rule, and `ran` those that were checked in every function.
    """
    comments = _Comments(source, [*known, UNDECIDED], confine)
    file, suppressed = set_aside(file, "comment", comments.choose)
    return replace(file, notes=(*file.notes, *comments.notes(ran))), suppressed


def is_about_an_idle_comment(note: str) -> bool:
    return note.startswith("the comment on line ") and "which was not found there" in note


class _Comments:
    def __init__(self, source: Source | None, rules: Collection[str], confine: bool) -> None:
        self._confine = confine
        self._rules = rules
        self._main = source.path if source else None
        self._by_file = {self._main: read_comments(source.text, rules, source.comments) if source else []}
        self._met: dict[_Key, dict[str, None]] = {}
        """The subjects of the target's rule that were found where it stands."""
        self._unclear: list[str] = []

    def choose(self, function: FunctionReport, complaints: Sequence[Suppressible]) -> Iterator[Suppressible]:
        starts = [(function.file or self._main, function.line), *(link[:2] for link in function.expansion)]
        at: dict[_Place, list[Suppressible]] = {}
        for each in complaints:
            for place in {*self._origin(each), *self._exposures(each)}:
                at.setdefault(place, []).append(each)
        for path in dict.fromkeys([*(path for path, _ in starts), *(path for path, _ in at)]):
            for comment in self._in(path):
                heads = any(_heads(comment, function.name, line) for file, line in starts if file == path)
                covered = complaints if heads else at.get((path, comment.code_line), ())
                for target in comment.targets:
                    if here := [each for each in covered if each.rule == target.rule]:
                        met = self._met.setdefault((path, comment.line, target), {})
                        met.update(dict.fromkeys(each.subject for each in here))
                        named = [
                            each for each in here if not target.words or _span(each.subject, target.words)
                        ]
                        yield from (
                            named if heads else self._on_line(named, path, comment, target, function.abi)
                        )

    def _on_line(
        self, here: Sequence[Suppressible], path: str | None, comment: Comment, target: IgnoredRule, abi: str
    ) -> Iterator[Suppressible]:
        lead = f"the comment on line {comment.line}{'' if path == self._main else f' of {path}'}"
        caused = [each for each in here if (path, comment.code_line) in self._origin(each)]
        subjects = list(dict.fromkeys(each.subject for each in here))
        if not target.words:
            subjects = list(dict.fromkeys(each.subject for each in caused or here))
            # A return is where any later fault will show too, so there the prose is always heard.
            rivals = (
                []
                if caused or target.rule != "callee-saved"
                else [name for name, _ in find_abi(abi).preserved]
            )
            meant = _meant(subjects, rivals, comment.prose)
            if not meant:
                self._unclear.append(
                    f"{lead} suppresses nothing: it is not clear that it means {' or '.join(subjects)}; "
                    f"name the subject, as in 'callframe: ignore[{target.rule}:{subjects[0]}]'"
                )
            subjects = meant
        for subject in subjects:
            about = [each for each in caused if each.subject == subject]
            about = about or [each for each in here if each.subject == subject]
            causes = sorted({self._origin(each)[-1][1] or each.cause.address for each in about})
            if (
                all(each in caused for each in about)
                or len({tuple(self._origin(each)) for each in about}) == 1
            ):
                yield from about
            else:
                self._unclear.append(
                    f"{lead} does not suppress {subject}, which has several causes; put the comment on the "
                    f"one that is meant (lines {listed(map(str, causes))}), or on the function's label"
                )

    def notes(self, ran: Collection[str]) -> Iterator[str]:
        yield from dict.fromkeys(self._unclear)
        for comment in self._by_file[self._main]:
            lead = f"the comment on line {comment.line} suppresses"
            if not comment.targets:
                yield f"{lead} nothing: name a rule in brackets, as in 'callframe: ignore[callee-saved]'"
            for target in comment.targets:
                rule, met = target.rule, self._met.get((self._main, comment.line, target), {})
                named = {index for subject in met for index in _span(subject, target.words)}
                rest = [
                    word for index, word in enumerate(target.words) if index not in named and word != "and"
                ]
                if rule not in self._rules:
                    yield f"{lead} an {unknown('rule', rule, self._rules)}"
                elif met and rest and (ran or not named):
                    yield f"{lead} {rule}:{' '.join(rest)}, which was not found there; it has {listed(met)}"
                elif not met and rule in ran:
                    yield f"{lead} {rule}, which was not found there"

    def _cause(self, complaint: Suppressible) -> _Place:
        return complaint.cause.file or self._main, complaint.cause.line

    def _origin(self, complaint: Suppressible) -> list[_Place]:
        """The line of the cause, and those of the macros and includes below it."""
        return [self._cause(complaint), *(link[:2] for link in complaint.cause.expansion)]

    def _exposures(self, complaint: Suppressible) -> list[_Place]:
        steps = complaint.cause.steps if isinstance(complaint.cause, Finding) else ()
        return [
            place
            for step in steps
            if step.role in ("cause", "exposure")
            for place in ((step.file or self._main, step.line), *(link[:2] for link in step.expansion))
        ]

    def _in(self, path: str | None) -> list[Comment]:
        """The comments of the source, or of a file that debug information names."""
        if path not in self._by_file:
            self._by_file[path] = []
            if path and not self._confine and os.path.isfile(path):
                use(path)
                with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                    self._by_file[path] = read_comments(file.read(_LARGEST_SOURCE), self._rules)
        return self._by_file[path]


def _span(subject: str, words: tuple[str, ...]) -> range:
    """Where the words name the subject; empty if they do not."""
    wanted = words_of(subject)
    starts = (at for at in range(len(words)) if words[at : at + len(wanted)] == wanted)
    return next((range(at, at + len(wanted)) for at in starts), range(0))


def _meant(subjects: list[str], rivals: Sequence[str], prose: tuple[str, ...]) -> list[str]:
    """Those that the prose names in one list, as in `rbx and r12 are results`; or else the only one."""
    spans = {name: span for name in (*subjects, *rivals) if (span := _span(name, prose))}
    if not spans:
        return subjects if len(subjects) == 1 else []
    taken = {index for span in spans.values() for index in span}
    is_list = all(index in taken or prose[index] == "and" for index in range(min(taken), max(taken)))
    return [each for each in subjects if each in spans] if is_list or len(subjects) == 1 else []


def _heads(comment: Comment, function: str, line: int | None) -> bool:
    """Whether the comment is on the line that names the function, so that it covers all of it."""
    symbol = re.escape(function)
    if re.match(rf'"?{symbol}"?\s*:|\.?globa?l\s(?:[^;]*[\s,])?{symbol}(?![\w.$@])', comment.code):
        return True
    if line is None or not 0 <= line - comment.code_line <= _HEADING_LINES:
        return False
    if comment.code.endswith(";") and comment.code_line != line:
        return False
    # Such a macro may add to the name: `cglobal blend` defines `lib_blend_avx2`.
    if (opening := re.match(_OPENING_MACRO, comment.code)) and f"_{opening[1]}_" in f"_{function}_":
        return True
    # C and the macros of assembly spell a name without the decorations of its symbol.
    name = re.escape(re.split(r"[@.]", function.lstrip("_@."))[0])
    return re.search(rf"\b_*{name}\s*\(|^\w+\s*\(\s*_*{name}\s*[,)]", comment.code) is not None
