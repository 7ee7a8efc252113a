"""The findings that a project has accepted, so that only new ones fail."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, get_args

from callframe.findings import FileReport, Finding, FunctionReport, Severity
from callframe.project import baseline_v1, releases
from callframe.project.baseline_file import Entry, EntryV1, lasting, read_entries, write_entries
from callframe.project.suppression import UNDECIDED, Suppressed, Suppressible, complaints, set_aside

_GRAVEST_FIRST = get_args(Severity)
_Unspent = dict[tuple[str, ...], list[Entry]]
"""By file, ABI, function, rule and subject."""


class Scope(NamedTuple):
    """What a check looked at. It says nothing about entries outside that."""

    files: Sequence[FileReport]
    rules: Collection[str]
    every_function: bool
    every_doubt: bool = True
    """Rules raise doubts too, so a check that leaves some out does not see them all."""

    def has_rule(self, rule: str) -> bool:
        return self.every_doubt if rule == UNDECIDED else rule in self.rules


class _Outcome(NamedTuple):
    files: list[FileReport]
    suppressed: list[Suppressed]
    unspent: Counter[Entry]
    unspent_v1: Counter[EntryV1]


class Baseline:
    def __init__(self, path: str, entries: Counter[Entry], older: Counter[EntryV1]) -> None:
        self.path = path
        self._entries = entries
        self._older = older
        self._folder = os.path.realpath(os.path.dirname(path))

    def apply(self, scope: Scope) -> tuple[list[FileReport], list[Suppressed], int]:
        """The files without their accepted findings; those findings; and how many entries matched none."""
        outcome = self._match(scope)
        gone = sum(outcome.unspent[entry] for entry in self._within(scope))
        gone += sum(outcome.unspent_v1[entry] for entry in self._within_v1(scope))
        return outcome.files, outcome.suppressed, gone

    def rewrite(self, scope: Scope) -> None:
        """Accept all that the check found, in place of the entries within its scope."""
        doubts = Counter(
            old for old in self._older.elements() if old.rule == UNDECIDED and not scope.every_doubt
        )
        self._older = self._match(scope).unspent_v1 | doubts
        for old in list(self._within_v1(scope)):
            del self._older[old]
        self._carry_over(scope)
        for entry in list(self._within(scope)):
            del self._entries[entry]
        self._entries |= Counter(
            _entry_for(self._file_name(file), function, each)
            for file in scope.files
            for function in file.functions
            for each in complaints(function)
        )
        write_entries(self.path, self._entries, self._older)

    def _carry_over(self, scope: Scope) -> None:
        """A new release takes over the entries of the earlier one, which keeps them if it is still there."""
        successors = {earlier: name for name, earlier in self._predecessors(scope).items()}
        for entry, count in list(self._entries.items()):
            if entry.file in successors:
                self._entries[entry._replace(file=successors[entry.file])] += count
                if not releases.exists(entry.file, self._folder):
                    del self._entries[entry]

    def _match(self, scope: Scope) -> _Outcome:
        unspent: _Unspent = {}
        for entry in self._entries.elements():
            unspent.setdefault(entry[:5], []).append(entry)
        migrated = {entry[:4] for entry in self._entries if entry.rule != UNDECIDED}
        older, earlier = baseline_v1.EntryMatcher(self._older), self._predecessors(scope)

        def choose(
            name: str, function: FunctionReport, every: Sequence[Suppressible]
        ) -> Iterator[Suppressible]:
            yield from _spend(unspent, {each: _entry_for(name, function, each) for each in every})
            key = (name, function.abi, _function_name(function))
            yield from older.choose(function, [each for each in every if (*key, each.rule) not in migrated])

        files, suppressed = [], []
        for file in scope.files:
            name = self._file_name(file)
            older.start(name, file)
            remaining, accepted = set_aside(file, "baseline", partial(choose, earlier.get(name, name)))
            files.append(remaining)
            suppressed += accepted
        return _Outcome(
            files, suppressed, Counter(e for each in unspent.values() for e in each), older.unspent
        )

    def _predecessors(self, scope: Scope) -> Mapping[str, str]:
        checked = [self._file_name(file) for file in scope.files]
        return releases.predecessors(checked, {entry.file for entry in self._entries}, self._folder)

    def _within(self, scope: Scope) -> Iterator[Entry]:
        """An earlier release that is still there may be checked by another job."""
        earlier = self._predecessors(scope)
        checked: dict[tuple[str, str], set[str]] = {}
        for file in scope.files:
            name = self._file_name(file)
            if name in earlier and not releases.exists(earlier[name], self._folder):
                name = earlier[name]
            for function in file.functions:
                checked.setdefault((name, function.abi), set()).add(_function_name(function))
        return (entry for entry in self._entries if _is_checked(entry, checked, scope))

    def _within_v1(self, scope: Scope) -> Iterator[EntryV1]:
        """An entry for `sse-.s` may be about another file than the one that was checked."""
        checked: dict[tuple[str, str], set[str]] = {}
        names = [self._file_name(file) for file in scope.files] if self._older else []
        every = set(names)
        for name, file in zip(names, scope.files, strict=False):
            if every.issuperset(baseline_v1.namesakes(name, self._folder)):
                for function in file.functions:
                    key = (baseline_v1.file_name(name), function.abi)
                    checked.setdefault(key, set()).update(baseline_v1.names_of(function))
        return (entry for entry in self._older if _is_checked(entry, checked, scope))

    def _file_name(self, file: FileReport) -> str:
        folder, name = os.path.split(file.path)
        if not folder and name.startswith(("<", "-")):
            return name
        path = os.path.join(os.path.realpath(folder), name)
        if os.path.splitdrive(path)[0] == os.path.splitdrive(self._folder)[0]:
            path = os.path.relpath(path, self._folder)
        return path.replace(os.sep, "/")


def read_baseline(path: str, *, may_be_missing: bool = False) -> Baseline:
    return Baseline(path, *read_entries(path, may_be_missing=may_be_missing))


def identity(function: FunctionReport, finding: Finding | None) -> tuple[str, ...]:
    """What a finding, or else the doubt that is shown, is known by from one build to the next."""
    rule, subject = (finding.rule, finding.subject) if finding else (UNDECIDED, function.reason_kind or "")
    cause = finding or next((each for each in function.reasons if not each.accepted), None)
    instruction = cause.landmark.instruction if cause else ""
    return function.abi, _function_name(function), rule, lasting(subject), lasting(instruction)


def _entry_for(file: str, function: FunctionReport, complaint: Suppressible) -> Entry:
    landmark = complaint.cause.landmark
    return Entry(
        file,
        function.abi,
        _function_name(function),
        complaint.rule,
        lasting(complaint.subject),
        complaint.severity,
        lasting(landmark.instruction),
        landmark.path,
    )


def _function_name(function: FunctionReport) -> str:
    return lasting(function.name) if function.named else f"code:{function.fingerprint}"


def _is_checked(entry: Entry | EntryV1, checked: Mapping[tuple[str, str], set[str]], scope: Scope) -> bool:
    functions = checked.get((entry.file, entry.abi))
    seen = functions is not None and (scope.every_function or entry.function in functions)
    return seen and scope.has_rule(entry.rule)


def _spend(unspent: _Unspent, found: Mapping[Suppressible, Entry]) -> Iterator[Suppressible]:
    """Each entry takes one complaint: its very own, or else one that fits."""
    left = []
    for complaint, own in found.items():
        if own in unspent.get(own[:5], ()):
            unspent[own[:5]].remove(own)
            yield complaint
        else:
            left.append((complaint, own))
    for complaint, own in left:
        entries = unspent.get(own[:5], [])
        if fitting := [each for each in entries if _fits(each, own, complaint)]:
            entries.remove(max(fitting, key=lambda each: len(each.path)))
            yield complaint


def _fits(entry: Entry, own: Entry, complaint: Suppressible) -> bool:
    """It is no graver, and is still reached only by the same branches, whatever others have been added."""
    return (
        entry.cause == own.cause
        and _GRAVEST_FIRST.index(entry.severity) <= _GRAVEST_FIRST.index(own.severity)
        and complaint.cause.landmark.conditions.issuperset(entry.path)
    )
