"""What the text and the page of `depth` say of indirect calls."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from callframe.report.shared.locations import from_here
from callframe.report.shared.names import readable_name
from callframe.stack_use.model import CallTarget, DepthReport, IndirectCall
from callframe.wording import counted

_BY_INTEREST = ("signature", "flow", "stated", "table")
_MOST_TARGETS, _MOST_ORIGINS, _MOST_PLACES = 4, 1, 1


def settled_calls(report: DepthReport, *, verbose: bool) -> list[str]:
    """A line for all the calls that go through one pointer to the same targets. The least sure come first."""
    groups: dict[IndirectCall, list[IndirectCall]] = {}
    for each in report.indirect_calls:
        if each.how != "open":
            owner = "" if each.through else each.function
            key = replace(each, function=owner, label="", address=0, file=None, line=None)
            groups.setdefault(key, []).append(each)
    ordered = sorted(groups.values(), key=lambda calls: _BY_INTEREST.index(calls[0].how))
    depths = {each.name: each.bytes for each in sorted(report.functions, key=lambda each: each.bytes)}
    return [_line(each, depths, verbose) for each in ordered]


def _line(calls: Sequence[IndirectCall], depths: Mapping[str, int], verbose: bool) -> str:
    first = calls[0]
    how = {
        "table": "from a constant table or choice",
        "flow": "followed",
        "stated": "stated",
        "signature": f"by the signature {' or '.join(first.signatures)}",
    }[first.how]
    places = _some(list(dict.fromkeys(map(place_of, calls))), None if verbose else _MOST_PLACES)

    def listed(targets: Iterable[CallTarget]) -> str:
        deepest = sorted(targets, key=lambda each: -depths.get(each.name, 0))
        return _some([_target(each, first, verbose) for each in deepest], None if verbose else _MOST_TARGETS)

    targets = listed(each for each in first.targets if not each.by_signature)
    if guessed := listed(each for each in first.targets if each.by_signature):
        how, targets = f"followed: {targets}; " * bool(targets) + f"guessed {how}", guessed
    subject = ", ".join(first.through) or readable_name(first.function)
    count = f"{counted(len(calls), 'call')}, " * (len(calls) > 1)
    return f"{subject} ({count}{places}), {how}: {targets or 'nothing, as it is never set'}"


def place_of(call: IndirectCall) -> str:
    return f"{from_here(call.file)}:{call.line}" if call.file else call.label


def _target(target: CallTarget, call: IndirectCall, verbose: bool) -> str:
    origins = () if call.how == "table" else [each for each in target.origins if each != "stated"]
    where = _some(origins, None if verbose else _MOST_ORIGINS)
    return readable_name(target.name) + f" ({where})" * bool(where)


def _some(items: Sequence[str], most: int | None) -> str:
    rest = len(items[most:]) if most else 0
    return ", ".join(items[:most]) + f" and {rest:,} more" * bool(rest)


def call_remarks(report: DepthReport) -> Iterator[str]:
    return (f"Indirect call through {each}" for each in settled_calls(report, verbose=True))
