"""Entries of version 1 go on accepting what they did: a finding with all its causes, of any severity."""

from __future__ import annotations

import glob
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from callframe.findings import FileReport, Finding, FormerFingerprint, FunctionReport, subjects_of
from callframe.project.baseline_file import EntryV1, lasting
from callframe.project.releases import RELEASE_NUMBER, container
from callframe.project.suppression import UNDECIDED, Suppressible


def identity(function: FunctionReport, finding: Finding | None) -> tuple[str, str, str, str]:
    """The ABI, function, rule and subject by which version 1 knew a finding."""
    rule, subject = (finding.rule, finding.subject) if finding else (UNDECIDED, function.reason_kind or "")
    return function.abi, next(iter(names_of(function)), "code:"), rule, lasting(subject)


def file_name(name: str) -> str:
    return RELEASE_NUMBER.sub("", name)


def namesakes(name: str, folder: str) -> list[str]:
    """The files, or the members of them, for which version 1 had the same name as for this one."""
    outer = container(name)
    if file_name(outer) == outer:
        return []
    found = glob.glob(RELEASE_NUMBER.sub("*", glob.escape(outer)), root_dir=folder)
    # A link such as libx.so.1 is no other file.
    files = (each.replace(os.sep, "/") for each in found if not os.path.islink(os.path.join(folder, each)))
    return [each + name[len(outer) :] for each in files if file_name(each) == file_name(outer)]


def names_of(function: FunctionReport) -> dict[str, FormerFingerprint]:
    """What version 1 may have called it, the likeliest first."""
    if function.named:
        return {lasting(function.name): FormerFingerprint("")}
    return {f"code:{each.digest}": each for each in function.former_fingerprints}


class EntryMatcher:
    """Each entry is spent on one function."""

    def __init__(self, entries: Counter[EntryV1]) -> None:
        self._unspent: dict[tuple[str, str, str], list[EntryV1]] = {}
        for entry in entries.elements():
            self._unspent.setdefault(entry[:3], []).append(entry)
        self._whole: set[str] = set()
        self._file = ""

    @property
    def unspent(self) -> Counter[EntryV1]:
        return Counter(entry for entries in self._unspent.values() for entry in entries)

    def start(self, name: str, file: FileReport) -> None:
        self._file = file_name(name)
        self._whole = {known for each in file.functions for known, how in names_of(each).items() if how.whole}

    def choose(self, function: FunctionReport, complaints: Sequence[Suppressible]) -> Iterator[Suppressible]:
        # Under one name only. A part of this function does not pass for another function that is here whole.
        for name, how in names_of(function).items():
            entries = self._unspent.get((self._file, function.abi, name))
            if entries and (how.whole or name not in self._whole):
                taken = list(_spend(entries, complaints, how))
                if taken:
                    yield from taken
                    return


def _spend(
    entries: list[EntryV1], complaints: Sequence[Suppressible], how: FormerFingerprint
) -> Iterable[Suppressible]:
    left = list(complaints)
    # Clones share a name, so each takes the entries that were written for it first.
    shown = {(each.rule, lasting(each.cause.subject)) for each in left if isinstance(each.cause, Finding)}
    shown.update([(each.rule, each.subject) for each in left if each.rule == UNDECIDED][:1])
    for entry in sorted(dict.fromkeys(entries), key=lambda entry: entry[3:] not in shown):
        subjects = subjects_of(entry.rule, entry.subject)
        of_rule = [each for each in left if each.rule == entry.rule]
        taken = [each for each in of_rule if lasting(each.subject) in subjects]
        if all(each.cause.address in how.unreached for each in taken):
            continue
        if entry.rule == UNDECIDED:
            # It names the first doubt, behind which the others stood.
            taken = of_rule[of_rule.index(taken[0]) :]
        entries.remove(entry)
        left = [each for each in left if each not in taken]
        yield from taken
