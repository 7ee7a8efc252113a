"""Where a pointer goes when something is added to it, and which words it can then reach."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd

from callframe.stack_use.pointers.cells import (
    LOST,
    Item,
    Pointer,
    Region,
    Space,
    Span,
    Untracked,
    array_for,
)
from callframe.stack_use.pointers.types import Type

_SMALL_BIAS, _LARGE_BIAS = 4, 128
"""In elements."""


def span_of(pointer: Pointer) -> Span:
    region, address, stride = pointer
    word = region.space.word
    if not stride:
        return Span(address - address % word, address - address % word + 1, word)
    if region.type is None:
        is_blurred = bool(stride % word)
        return Span(region.start if is_blurred else address, region.end, stride, is_blurred)
    array = region.array_for(address, stride)
    if array is None:
        return Span(region.start, region.end, 1, True)
    start = region.start + array.start
    end = min(start + array.reach, region.end)
    if array.element.kind in ("integer", "real") or stride % word:
        return Span(start, end, 1, True)
    return Span(address, end, stride)


def strided(region: Region, address: int, stride: int) -> Pointer:
    """In the one form that stands for all its addresses."""
    if not stride:
        return Pointer(region, address)
    array = region.array_for(address, stride) if region.start <= address < region.end else None
    if array and array.element.kind in ("integer", "real"):
        return Pointer(region, region.start + array.start, 1)
    if array is None and (region.type or stride % region.space.word):
        return (
            Pointer(region, region.start, 1) if region.array_for(region.start, 1) is None else _whole(region)
        )
    start = region.start + (array.start if array else 0)
    return Pointer(region, start + (address - start) % stride, stride)


def _whole(region: Region) -> Pointer:
    """An address in no array, so that it is not taken for a walk through one that starts the region."""
    return Pointer(region, region.start - 1, 1)


def pointers_to(space: Space, address: int, stride: int, *, indexed: bool) -> Iterator[Pointer]:
    """What an address that the code spells out may point into."""
    home = space.region_at(address)
    if home and not (indexed and _is_scalar(home, stride)):
        yield strided(home, address, stride)
        for each in space.gathered_with(home, stride) if stride else ():
            yield _column(each, each.start, address, stride)
    before = None if stride else space.region_at(address - 1)
    if before and before.end == address and before.tables:
        yield Pointer(before, address)
    if indexed:
        yield from _biased(space, home, address, stride)


def _is_scalar(region: Region, stride: int) -> bool:
    """No index of this stride can be meant for it. A loop that copies a struct steps by a power of two."""
    size, kind = region.end - region.start, region.type
    is_misfit = bool(kind and kind.kind == "struct" and stride & stride - 1 and not kind.has_array(stride))
    return (stride > size or is_misfit) and not region.space.gathered_with(region, stride)


def _column(region: Region, start: int, address: int, stride: int) -> Pointer:
    return strided(region, start + (address - start) % stride, stride)


def _biased(space: Space, home: Region | None, address: int, stride: int) -> Iterator[Pointer]:
    """A compiler folds the constant of `table[i - 2]` into the address, which may leave the table."""
    element = own_element(home, address, stride)
    following = space.region_at(home.end) if home and element is None else None
    if following and not _is_scalar(following, stride) and following.start - address <= _SMALL_BIAS * stride:
        yield _column(following, following.start, address, stride)
    if stride % space.word or (element and not element.pointer_offsets):
        return
    arrays = home.type.arrays_at(address - home.start) if home and home.type else ()
    is_in_table = element is None and any(each.element.size == stride for each in arrays)
    for region in space.neighbours():
        size = region.end - region.start
        starts = [0] if region.type is None and size > stride and not size % stride else []
        tables = (each for each in region.tables if each.element.size == stride)
        starts += [each.start for each in tables if element is None or element.is_like(each.element)]
        for start in (region.start + each for each in starts):
            if not is_in_table or 0 < start - address <= _LARGE_BIAS * stride:
                yield _column(region, start, address, stride)


def own_element(home: Region | None, address: int, stride: int) -> Type | None:
    """The type of the element, if the address is in the first one of an array that has this stride."""
    offset = address - home.start if home else 0
    arrays = home.type.arrays_at(offset) if home and home.type else ()
    return next((e.element for e in arrays if e.element.size == stride and offset - e.start < stride), None)


def moved(pointer: Pointer, offset: int, stride: int) -> Iterator[Item]:
    region, address = pointer.region, pointer.address + offset
    space, is_inside = region.space, region.start <= address < region.end
    if pointer.stride == 1 and (span_of(pointer).end - span_of(pointer).start == region.end - region.start):
        yield pointer
        return
    if (
        pointer.is_past_end
        and offset >= 0
        and region.tables
        and not space.gathered_with(region, stride or offset)
    ):
        return
    stride = gcd(stride, pointer.stride)
    group = space.gathered_with(region, stride or abs(offset)) if stride or not is_inside else ()
    if stride:
        yield strided(region, address, stride)
        for each in group:
            yield _column(each, each.start, address, stride)
    elif is_inside or address == region.end:
        is_numbers = offset and (array := region.array_for(address, 1)) and array.size > 8 * space.word
        yield strided(region, address, 1 if is_numbers else 0)
    if is_inside or pointer.stride:
        return
    other = space.region_at(address)
    # A pointer to the end of one variable is also one to the start of the next.
    is_from_end = offset < 0 and pointer.address == region.start
    if other and (is_from_end or group or region.type is None or other.type is None):
        yield strided(other, address, stride)


def moved_within(pointer: Untracked, offset: int, stride: int) -> Item:
    kind, start = pointer
    if start is None:
        return pointer
    offset += start
    if stride and kind.size and not stride % kind.size:
        return Untracked(kind, offset % kind.size)
    if not 0 <= offset < kind.size and not (offset >= 0 and kind.arrays_at(offset)):
        return LOST
    if not stride:
        arrays = kind.arrays_at(offset) if offset >= kind.size else ()
        return Untracked(
            kind,
            arrays[-1].start + (offset - arrays[-1].start) % arrays[-1].element.size if arrays else offset,
        )
    array = array_for(kind, offset, stride)
    if array is None or array.reach > array.size:
        return Untracked(kind, None)
    return Untracked(kind, array.start + (offset - array.start) % array.element.size)
