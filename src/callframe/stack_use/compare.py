"""What has changed since an older build, or since the JSON report of one."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple, get_args

from callframe.errors import CallframeError
from callframe.files import read_structured
from callframe.stack_use.model import Bound, Change, DepthChanges, DepthReport
from callframe.stack_use.names import original_name

_SCHEMA = 1
_Sizes = Mapping[str, tuple[int, Bound | None]]


class Sizes(NamedTuple):
    entries: _Sizes
    frames: _Sizes


def sizes_of(report: DepthReport) -> Sizes:
    return Sizes(
        _by_name((each.name, each.bytes, each.bound) for each in report.entries),
        _by_name((each.name, each.frame, None) for each in report.functions),
    )


def read_sizes(path: str) -> Sizes:
    """From the output of `callframe depth --format json`."""
    try:
        document = json.loads(read_structured(path))
        if document["schema"] != _SCHEMA:
            raise CallframeError(f"this callframe reads schema {_SCHEMA}, not {document['schema']!r}", path)
        entries = [(each["name"], each["bytes"], each["bound"]) for each in document["entries"]]
        frames = [(each["name"], each["frame"], None) for each in document["functions"]]
        if all(type(name) is str and type(size) is int for name, size, _ in (*entries, *frames)) and all(
            bound in get_args(Bound) for _, _, bound in entries
        ):
            return Sizes(_by_name(entries), _by_name(frames))
    except json.JSONDecodeError as error:
        raise CallframeError(f"this is not valid JSON: {error.msg}", path, error.lineno) from None
    except (KeyError, TypeError, ValueError, RecursionError):
        pass
    raise CallframeError("this is not a report from 'callframe depth --format json'", path)


def _by_name(sizes: Iterable[tuple[str, int, Bound | None]]) -> _Sizes:
    """Of static functions that share a name, and of a function and its clones, the largest."""
    return {
        original_name(name): (size, bound) for name, size, bound in sorted(sizes, key=lambda each: each[1])
    }


def compare(label: str, old: Sizes, new: Sizes) -> DepthChanges:
    return DepthChanges(label, _changes(old.entries, new.entries), _changes(old.frames, new.frames))


def _changes(old: _Sizes, new: _Sizes) -> tuple[Change, ...]:
    changes = []
    for name in old.keys() | new.keys():
        before, after = old.get(name, (None, None)), new.get(name, (None, None))
        # A function without a frame changes nothing by coming or going.
        if (before[0] or 0, before[1]) != (after[0] or 0, after[1]):
            changes.append(Change(name, before[0], after[0], before[1], after[1]))
    return tuple(sorted(changes, key=lambda each: (-each.growth, each.name)))
