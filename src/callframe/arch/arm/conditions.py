"""Condition codes, and the blocks of Thumb instructions that an IT or a VPT makes conditional."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

from callframe.arch.effects import ABOVE, EQUAL, GREATER, NEGATIVE, OVERFLOW, opposite

CODES = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")
"""By their number in an encoding."""
ALWAYS = 14
BY_ELEMENT = 15
"""In place of a code: a predicate picks the elements on which a vector instruction works."""
_EVEN = (EQUAL, ABOVE | EQUAL, NEGATIVE, OVERFLOW, ABOVE, GREATER | EQUAL, GREATER)
RELATIONS = (*(each for holds in _EVEN for each in (holds, opposite(holds))), 0, 0)

FIRST_WIDE = 0xE8
"""A halfword whose high byte is this or more starts a Thumb instruction of four bytes."""
_IT = re.compile(rb"\xbf")
_VPT = re.compile(rb"[\xee\xfe](?=.[%b])" % re.escape(bytes(range(0x0F, 0x100, 0x10))), re.DOTALL)


def thumb_size(data: bytes, offset: int) -> int:
    return 4 if offset + 1 < len(data) and data[offset + 1] >= FIRST_WIDE else 2


def _starts_instruction(data: bytes, offset: int, floor: int) -> bool:
    """Whatever a halfword that opens no wide instruction is, an instruction starts after it."""
    first = offset
    while first - 2 >= floor and data[first - 1] >= FIRST_WIDE:
        first -= 2
    return (offset - first) % 4 == 0


def it_codes(low_byte: int) -> Iterator[int]:
    while low_byte & 0xF:
        yield min(low_byte >> 4, ALWAYS)
        low_byte = low_byte & 0xE0 | low_byte << 1 & 0x1F


def conditional_places(
    data: bytes, starts: Sequence[int], vector_block: Callable[[int], int] | None
) -> dict[int, int]:
    """The code of each instruction in a block, were all of `data` Thumb.

    It follows from the bytes alone, so decoding may start anywhere. No block reaches past one of `starts`,
    where code is known to begin. `vector_block` says how many instructions the one at an offset predicates.
    """
    openers = [match.start() - 1 for match in _IT.finditer(data, 1)]
    openers += [match.start() - 1 for match in _VPT.finditer(data, 1)] if vector_block else []
    found: dict[int, int] = {}
    for offset in openers:
        index = bisect_right(starts, offset)
        if offset % 2 or not _starts_instruction(data, offset, starts[index - 1] if index else 0):
            continue
        end = starts[index] if index < len(starts) else len(data)
        codes = list(it_codes(data[offset]))
        if vector_block and data[offset + 1] >= FIRST_WIDE:
            codes = [BY_ELEMENT] * vector_block(offset)
        for code in codes:
            offset += thumb_size(data, offset)
            if offset < end:
                found[offset] = code
    return found
