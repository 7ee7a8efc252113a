"""Reads and writes the file of a baseline."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from typing import Any, NamedTuple, get_args

from callframe.errors import CallframeError
from callframe.files import LOOK_ALIKES, read_structured, replace_file
from callframe.findings import Severity
from callframe.wording import unknown

FORMAT_VERSION = 2
_VERSION_KEY = "callframe_baseline"
_ENTRY_VERSION_KEY = "version"
# Rust's hash of the crate; the numbers that GCC and LLVM give to clones; a made-up name's address.
_BUILD_SUFFIX = re.compile(r"17h[0-9a-f]{16}(?=E)|\.llvm\.\d+|(?<=[a-z])\.\d+(?=\.|$)|(?<=\bsub_)[0-9a-f]+\b")


class Entry(NamedTuple):
    """One cause. It holds nothing that a rebuild changes: no address, line or symbol hash."""

    file: str
    """From the baseline's own folder, so that it does not matter where the check is run."""
    abi: str
    function: str
    rule: str
    subject: str
    severity: str
    cause: str
    path: tuple[str, ...]


class EntryV1(NamedTuple):
    """A finding with all its causes."""

    file: str
    abi: str
    function: str
    rule: str
    subject: str


def lasting(name: str) -> str:
    """Without the parts of a symbol that differ from one build to the next."""
    return _BUILD_SUFFIX.sub("", name)


def write_entries(path: str, entries: Counter[Entry], older: Counter[EntryV1]) -> None:
    items = [each._asdict() for each in sorted(entries.elements())]
    items += [{**each._asdict(), _ENTRY_VERSION_KEY: 1} for each in sorted(older.elements())]
    # One entry a line makes diffs and merges easy to read.
    lines = ",".join(f"\n    {json.dumps(item)}" for item in sorted(items, key=lambda item: item["file"]))
    replace_file(path, f'{{\n  "{_VERSION_KEY}": {FORMAT_VERSION},\n  "accepted": [{lines}\n  ]\n}}\n')


def read_entries(path: str, *, may_be_missing: bool) -> tuple[Counter[Entry], Counter[EntryV1]]:
    """Any other file than a baseline is refused, so that it is never overwritten."""
    entries: Counter[Entry] = Counter()
    older: Counter[EntryV1] = Counter()
    if may_be_missing and not (os.path.exists(path) and os.path.getsize(path)):
        return entries, older
    document = _document(path)
    for number, item in enumerate(document["accepted"], 1):
        try:
            if not isinstance(item, dict):
                raise CallframeError("must be an object")
            if 1 in (document[_VERSION_KEY], item.get(_ENTRY_VERSION_KEY)):
                older[EntryV1(*(_string(item, field) for field in EntryV1._fields))] += 1
            else:
                entries[_entry(item)] += 1
        except CallframeError as error:
            raise CallframeError(f'entry {number} of "accepted" {error.message}', path) from None
    return entries, older


def _document(path: str) -> dict[str, Any]:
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
    if (found := document[_VERSION_KEY]) not in (1, FORMAT_VERSION):
        raise CallframeError(
            f"this callframe reads baseline formats 1 and {FORMAT_VERSION}, not {found!r}", path
        )
    if not isinstance(document.get("accepted"), list):
        raise CallframeError('"accepted" must be a list', path)
    return document


def _string(item: dict[str, Any], field: str) -> str:
    value = item.get(field)
    if not isinstance(value, str):
        raise CallframeError(f'needs a string for "{field}"')
    return value.translate(LOOK_ALIKES) if field in ("subject", "cause") else value


def _entry(item: dict[str, Any]) -> Entry:
    file, abi, function, rule, subject, severity, cause = (_string(item, each) for each in Entry._fields[:-1])
    if severity not in get_args(Severity):
        raise CallframeError(f"has an {unknown('severity', severity, get_args(Severity))}")
    path = item.get("path")
    if not isinstance(path, list) or not all(isinstance(each, str) for each in path):
        raise CallframeError('needs a list of strings for "path"')
    path = [each.translate(LOOK_ALIKES) for each in path]
    return Entry(file, abi, function, rule, subject, severity, cause, tuple(path))
