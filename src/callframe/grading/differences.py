"""Compares what a run gave with what a case expects, and says how they differ."""

from __future__ import annotations

import math
from itertools import zip_longest

from callframe.grading.cases import Expected, Whitespace
from callframe.machine.guest.values import plain_text, quoted
from callframe.machine.model import Value

_LONGEST = 60
_CONTEXT = 20


def agrees(got: Value, wanted: Expected, tolerance: float) -> bool:
    if isinstance(wanted, tuple):
        same_length = isinstance(got, tuple) and len(got) == len(wanted)
        return (
            same_length and isinstance(got, tuple) and all(map(agrees, got, wanted, [tolerance] * len(got)))
        )
    if isinstance(got, float) and isinstance(wanted, int | float):
        close = math.isclose(got, wanted, rel_tol=tolerance, abs_tol=0 if wanted else tolerance)
        return close or (math.isnan(got) and math.isnan(wanted))
    return got == wanted


def value_difference(subject: str, got: Value, wanted: Expected, tolerance: float) -> str | None:
    """`subject` is such as `total is`."""
    if agrees(got, wanted, tolerance):
        return None
    texts = "nothing" if got is None else plain_text(got, "[]"), plain_text(wanted, "[]")
    message = f"{subject} {_cut(texts[0])}, expected {_cut(texts[1])}"
    if max(map(len, texts)) > _LONGEST and isinstance(got, tuple) and isinstance(wanted, tuple):
        for index, (one, other) in enumerate(zip(got, wanted, strict=False)):
            if difference := value_difference(f"index {index} is", one, other, tolerance):
                return f"{message}: {difference}"
    return message


def text_difference(subject: str, got: bytes, wanted: bytes, whitespace: Whitespace) -> str | None:
    """`subject` is such as `the output`."""
    if _normal(got, whitespace) == _normal(wanted, whitespace):
        return None
    if b"\0" in wanted:
        at = _first_difference(got, wanted)
        own, other = (data[at : at + 8].hex(" ") or "its end" for data in (got, wanted))
        return f"at byte {at:,}, {subject} has {own}, expected {other}"
    if not got:
        return f"{subject} is empty, expected {_excerpt(wanted, 0)}"
    hint = "; only spaces or line ends differ" * (got.split() == wanted.split())
    if max(len(got), len(wanted)) <= _LONGEST:
        return f"{subject} is {quoted(got)}, expected {quoted(wanted)}{hint}"
    if whitespace == "any":
        unit, pieces = "word", [got.split(), wanted.split()]
    else:
        unit, pieces = "line", [_normal(each, whitespace).splitlines(keepends=True) for each in (got, wanted)]
    pairs = enumerate(zip_longest(*pieces, fillvalue=b""), 1)
    number, (mine, theirs) = next(each for each in pairs if each[1][0] != each[1][1])
    start = max(_first_difference(mine, theirs) - _CONTEXT, 0)
    own, other = (
        _excerpt(mine, start) if mine else "missing",
        _excerpt(theirs, start) if theirs else "no more",
    )
    return f"{unit} {number:,} of {subject} is {own}, expected {other}{hint}"


def _normal(data: bytes, whitespace: Whitespace) -> bytes:
    if whitespace == "any":
        return b" ".join(data.split())
    if whitespace == "trailing":
        return b"".join(line.rstrip() + b"\n" for line in data.rstrip().split(b"\n"))
    return data


def _first_difference(one: bytes, other: bytes) -> int:
    return next(at for at, (first, second) in enumerate(zip_longest(one, other)) if first != second)


def _excerpt(data: bytes, start: int) -> str:
    return (
        "..." * bool(start) + quoted(data[start : start + _LONGEST]) + "..." * (len(data) > start + _LONGEST)
    )


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
