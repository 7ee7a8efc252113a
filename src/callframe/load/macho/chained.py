"""LC_DYLD_CHAINED_FIXUPS: each stored pointer is a bit-field that also says where the next one is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from struct import Struct
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.load.macho.dyld_info import Bind
from callframe.load.names import StringTable
from callframe.unwind.memory import Cursor, corrupt

_HEADER = Struct("<7I")
_SEGMENT_STARTS = Struct("<4xHHQ4xH")
_WORD16, _WORD32 = Struct("<H"), Struct("<I")
_IMPORTS = {1: (Struct("<I"), 9), 2: (Struct("<Ii"), 9), 3: (Struct("<Qq"), 32)}
"""By format, the layout of an import and the bit at which the offset of its name starts."""
_NO_FIXUPS = 0xFFFF


class Rebase(NamedTuple):
    place: int
    target: int


class _PointerFormat(NamedTuple):
    may_be_signed: bool
    from_base: bool
    """A plain target is an offset into the image, as a signed one always is."""
    import_bits: int


_FORMATS = {
    1: _PointerFormat(True, False, 16),
    2: _PointerFormat(False, False, 24),
    6: _PointerFormat(False, True, 24),
    9: _PointerFormat(True, True, 16),
    12: _PointerFormat(True, True, 24),
}


class _Link(NamedTuple):
    step: int
    """To the next, or 0."""
    imported: int | None
    value: int
    """The addend of an import, or else the target."""


def _bits(word: int, low: int, count: int) -> int:
    return word >> low & (1 << count) - 1


def _decode(word: int, form: _PointerFormat, base: int) -> _Link:
    origin, index = base if form.from_base else 0, _bits(word, 0, form.import_bits)
    if not form.may_be_signed:
        step = 4 * _bits(word, 51, 12)
        if word >> 63:
            return _Link(step, index, _bits(word, 24, 8))
        return _Link(step, None, origin + _bits(word, 0, 36) | _bits(word, 36, 8) << 56)
    step, is_bind, is_signed = 8 * _bits(word, 51, 11), word >> 62 & 1, word >> 63
    if is_bind:
        return _Link(step, index, 0 if is_signed else (_bits(word, 32, 19) ^ 1 << 18) - (1 << 18))
    if is_signed:
        return _Link(step, None, base + _bits(word, 0, 32))
    return _Link(step, None, origin + _bits(word, 0, 43) | _bits(word, 43, 8) << 56)


def _at(table: Cursor, offset: int) -> Cursor:
    cursor = table.rest()
    cursor.skip(offset)
    return cursor


def _chains(starts: Cursor, base: int) -> Iterator[tuple[int, _PointerFormat]]:
    """The first place of each page's chain."""
    offsets = starts.rest()
    for offset in dict.fromkeys(each for (each,) in offsets.records(_WORD32, offsets.unsigned(4)) if each):
        segment = _at(starts, offset)
        page_size, kind, address, pages = segment.record(_SEGMENT_STARTS)
        if kind not in _FORMATS:
            raise CallframeError(f"chained fixups of format {kind} are not supported")
        for page, (first,) in enumerate(segment.records(_WORD16, pages)):
            if first != _NO_FIXUPS:
                yield base + address + page * page_size + first, _FORMATS[kind]


def chained_fixups(table: Cursor, base: int, read: Callable[[int], int]) -> Iterator[Bind | Rebase]:
    """`read` gives the word at an address."""
    version, starts_at, imports_at, names_at, count, kind, compression = table.rest().record(_HEADER)
    if version or compression or kind not in _IMPORTS:
        raise corrupt(f"{table.what} is of an unknown kind")
    pool = _at(table, names_at)
    names, (layout, shift) = StringTable(pool.take(pool.end - pool.position)), _IMPORTS[kind]
    rows = _at(table, imports_at).records(layout, count)
    imports = [(names[word >> shift], sum(addend)) for word, *addend in rows]
    seen = set()
    for place, form in _chains(_at(table, starts_at), base):
        while True:
            link = _decode(read(place), form, base)
            if place in seen:
                raise corrupt("two chains of fixups meet")
            seen.add(place)
            if link.imported is None:
                yield Rebase(place, link.value)
            elif link.imported < count:
                name, addend = imports[link.imported]
                yield Bind(place, name, addend + link.value)
            else:
                raise corrupt("a fixup names an import that does not exist")
            if not link.step:
                break
            place += link.step
