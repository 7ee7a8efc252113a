"""The findings that a project has accepted, so that only new ones fail.

An entry holds nothing that a rebuild changes: no address, line, version number or symbol hash.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.files import read_structured, replace_file
from callframe.findings import FileReport, Finding, FunctionReport
from callframe.project.suppression import UNDECIDED, Suppressed, set_aside

FORMAT_VERSION = 1
_VERSION_KEY = "callframe_baseline"
_RELEASE_NUMBER = re.compile(r"(?<=\.so)(\.\d+)+|(?<=[-_])v?\d+(\.\d+)+")
# Rust's hash of the crate; the numbers that GCC and LLVM give to clones; a made-up name's address.
_BUILD_SUFFIX = re.compile(r"17h[0-9a-f]{16}(?=E)|\.llvm\.\d+|(?<=[a-z])\.\d+(?=\.|$)|(?<=\bsub_)[0-9a-f]+\b")


class Entry(NamedTuple):
    file: str
    """From the baseline's own folder, so that it does not matter where the check is run."""
    abi: str
    function: str
    rule: str
    subject: str


class Scope(NamedTuple):
    """What a check looked at. It says nothing about entries outside that."""

    files: Sequence[FileReport]
    rules: Collection[str]
    every_function: bool


class Baseline:
    def __init__(self, path: str, entries: Counter[Entry]) -> None:
        self.path = path
        self._entries = entries
        self._folder = os.path.realpath(os.path.dirname(path))

    def apply(self, scope: Scope) -> tuple[list[FileReport], list[Suppressed], int]:
        """The files without their accepted findings; those findings; and how many entries matched none."""
        unspent = self._entries.copy()
        files = []
        suppressed = []
        for file in scope.files:
            name = self._file_name(file)

            def accepts(function: FunctionReport, finding: Finding | None, name: str = name) -> bool:
                entry = Entry(name, *identity(function, finding))
                unspent[entry] -= 1
                return unspent[entry] >= 0

            remaining, accepted = set_aside(file, "baseline", accepts)
            files.append(remaining)
            suppressed += accepted
        return files, suppressed, sum(max(unspent[entry], 0) for entry in self._within(scope))

    def rewrite(self, scope: Scope) -> None:
        """Accept all that the check found, in place of the entries within its scope."""
        for entry in list(self._within(scope)):
            del self._entries[entry]
        for file in scope.files:
            name = self._file_name(file)
            for function in file.functions:
                accepted = [*function.findings, *([] if function.reason is None else [None])]
                self._entries.update(Entry(name, *identity(function, finding)) for finding in accepted)
        # One entry a line makes diffs and merges easy to read.
        lines = ",".join(f"\n    {json.dumps(entry._asdict())}" for entry in sorted(self._entries.elements()))
        replace_file(
            self.path, f'{{\n  "{_VERSION_KEY}": {FORMAT_VERSION},\n  "accepted": [{lines}\n  ]\n}}\n'
        )

    def _within(self, scope: Scope) -> Iterator[Entry]:
        checked: dict[tuple[str, str], set[str]] = {}
        for file in scope.files:
            name = self._file_name(file)
            for function in file.functions:
                checked.setdefault((name, function.abi), set()).add(_function_name(function))
        for entry in self._entries:
            functions = checked.get((entry.file, entry.abi), ())
            seen = entry.function in functions or (scope.every_function and functions)
            if seen and (entry.rule in scope.rules or entry.rule == UNDECIDED):
                yield entry

    def _file_name(self, file: FileReport) -> str:
        folder, name = os.path.split(file.path)
        if not folder and name.startswith(("<", "-")):
            return name
        path = os.path.join(os.path.realpath(folder), name)
        if os.path.splitdrive(path)[0] == os.path.splitdrive(self._folder)[0]:
            path = os.path.relpath(path, self._folder)
        return _RELEASE_NUMBER.sub("", path.replace(os.sep, "/"))


def identity(function: FunctionReport, finding: Finding | None) -> tuple[str, str, str, str]:
    """The ABI, function, rule and subject by which a finding is known from one build to the next."""
    rule, subject = (finding.rule, finding.subject) if finding else (UNDECIDED, function.reason_kind or "")
    return function.abi, _function_name(function), rule, _BUILD_SUFFIX.sub("", subject)


def _function_name(function: FunctionReport) -> str:
    return _BUILD_SUFFIX.sub("", function.name) if function.named else f"code:{function.fingerprint}"


def read_baseline(path: str, *, may_be_missing: bool = False) -> Baseline:
    """The baseline at `path`. Any other file is refused, so that it is never overwritten."""
    if may_be_missing and not (os.path.exists(path) and os.path.getsize(path)):
        return Baseline(path, Counter())
    if not os.path.exists(path):
        raise CallframeError("there is no such baseline; create it with --write-baseline", path)
    try:
        document = json.loads(read_structured(path))
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", None)
        reason = getattr(error, "msg", error)
        raise CallframeError(f"this is not a baseline: it is not valid JSON ({reason})", path, line) from None
    if not isinstance(document, dict) or _VERSION_KEY not in document:
        raise CallframeError(f'this is not a baseline: it has no "{_VERSION_KEY}" key', path)
    if document[_VERSION_KEY] != FORMAT_VERSION:
        found = document[_VERSION_KEY]
        raise CallframeError(f"this callframe reads baseline format {FORMAT_VERSION}, not {found!r}", path)
    accepted = document.get("accepted")
    if not isinstance(accepted, list):
        raise CallframeError('"accepted" must be a list', path)
    return Baseline(path, Counter(_entry(item, number, path) for number, item in enumerate(accepted, 1)))


def _entry(item: object, number: int, path: str) -> Entry:
    if not isinstance(item, dict):
        raise CallframeError(f'entry {number} of "accepted" must be an object', path)
    for field in Entry._fields:
        if not isinstance(item.get(field), str):
            raise CallframeError(f'entry {number} of "accepted" needs a string for "{field}"', path)
    return Entry(*(item[field] for field in Entry._fields))
