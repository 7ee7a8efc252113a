"""How much of a program's code the analysis has reached, and how much of the rest is real code."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callframe.analysis.code.ranges import Range, containing
from callframe.analysis.code.view import Code
from callframe.arch.effects import Flow

_LONGEST_PADDING = 1 << 16
_LARGE_SHARE = 0.2
_FEWEST_BYTES = 128


class Coverage(NamedTuple):
    code_bytes: int
    """Without padding and PLT entries."""
    reached_bytes: int
    unreached: Sequence[Range]
    """The real code that no function leads to, if that is a large share of all. Else empty."""


def coverage(code: Code, reached: Sequence[Range], data: Sequence[Range]) -> Coverage:
    """`data` is what the functions read from among the code."""
    left = list(gaps(code, reached))
    found, missed = _size(each for each in reached if not code.is_stub(each[0])), _size(left)
    real = [each for gap in left for each in _real_code(code, gap, data)] if _is_large(missed, found) else []
    return Coverage(found + missed, found, real if _is_large(_size(real), found) else ())


def _size(ranges: Iterator[Range] | Sequence[Range]) -> int:
    return sum(end - start for start, end in ranges)


def _is_large(missed: int, found: int) -> bool:
    return missed >= _FEWEST_BYTES and missed > _LARGE_SHARE * (missed + found)


def gaps(code: Code, reached: Sequence[Range]) -> Iterator[Range]:
    """What lies between the ranges, less the padding that it starts with."""
    paddings: dict[bytes, int] = {}
    for section in code.sections:
        position, end = section.address, section.address + len(section.data)
        position = (containing(position, reached) or (0, position))[1]
        spans = reached[bisect_left(reached, (position, 0)) : bisect_left(reached, (end, 0))]
        for start, stop in () if section.stubs else (*spans, (end, end)):
            gap = section.data[position - section.address : start - section.address]
            if gap not in paddings:
                paddings[gap] = _leading_padding(code, position, gap)
            if position + paddings[gap] < start:
                yield position + paddings[gap], start
            position = stop


def _leading_padding(code: Code, start: int, gap: bytes) -> int:
    length = 0
    for _, instruction in code.sweep(start, start + min(len(gap), _LONGEST_PADDING)):
        if not instruction.padding and gap[length] != 0:
            break
        length += instruction.size
    if length < _LONGEST_PADDING:
        return length
    # A long run is one filler over and over.
    return max(length, len(gap) - len(gap.lstrip(gap[length - 1 : length])))


def _real_code(code: Code, gap: Range, data: Sequence[Range]) -> Iterator[Range]:
    """Runs of ordinary instructions that end in a return. Data seldom decodes so far."""
    start = None
    for address, instruction in () if containing(gap[0], data) else code.sweep(*gap):
        if instruction.flow is Flow.UNSUPPORTED or instruction.unlikely or code.is_marked_data(address):
            start = None
        elif start is None and not instruction.padding:
            start = address
        if instruction.flow is Flow.RETURN and start is not None and instruction.pops % code.cpu.word == 0:
            yield start, address + instruction.size
            start = None
