"""All of .debug_info at once, with only the attributes that describe types and places (DWARF 5, chapter 7).

pyelftools takes many times as long, which matters where every unit is wanted.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from callframe.unwind.memory import Cursor, corrupt

_POOLS = ("str", "line_str", "str_offsets", "addr")
SECTIONS = [f".debug_{each}" for each in ("info", "abbrev", "loc", "loclists", "ranges", "rnglists", *_POOLS)]

_ATTRIBUTES = {
    0x02: "location",
    0x03: "name",
    0x0B: "byte_size",
    0x0D: "bit_size",
    0x11: "low_pc",
    0x13: "language",
    0x27: "prototyped",
    0x2F: "upper_bound",
    0x31: "abstract_origin",
    0x37: "count",
    0x38: "member_location",
    0x3C: "declaration",
    0x3E: "encoding",
    0x40: "frame_base",
    0x47: "specification",
    0x49: "type",
    0x55: "ranges",
    0x6E: "linkage_name",
    0x2007: "linkage_name",
    0x72: "str_offsets_base",
    0x73: "addr_base",
    0x74: "rnglists_base",
    0x8C: "loclists_base",
}
_ADDR, _STRING, _STRP, _REF_ADDR, _INDIRECT, _PRESENT = 0x01, 0x08, 0x0E, 0x10, 0x16, 0x19
_SDATA, _LINE_STRP, _IMPLICIT, _LOCLISTX, _RNGLISTX = 0x0D, 0x1F, 0x21, 0x22, 0x23
_WIDTHS = {
    **dict.fromkeys((0x0B, 0x0C, 0x11, 0x25, 0x29), 1),
    **dict.fromkeys((0x05, 0x12, 0x26, 0x2A), 2),
    **dict.fromkeys((0x27, 0x2B), 3),
    **dict.fromkeys((0x06, 0x13, 0x1C, 0x28, 0x2C), 4),
    **dict.fromkeys((0x07, 0x14, 0x20, 0x24), 8),
    0x1E: 16,
    _PRESENT: 0,
    _IMPLICIT: 0,
}
_OFFSETS = (_STRP, _REF_ADDR, 0x17, 0x1D, _LINE_STRP, 0x1F20, 0x1F21)
_UNSIGNED = (0x0F, 0x15, 0x1A, 0x1B, _LOCLISTX, _RNGLISTX, 0x1F01, 0x1F02)
_BLOCKS = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}
_REFERENCES = frozenset(range(0x11, 0x16))
_ELSEWHERE = frozenset({0x1C, 0x1D, 0x20, 0x24, 0x1F01, 0x1F02, 0x1F20, 0x1F21})
_STRING_INDEXES, _ADDRESS_INDEXES = {0x1A, 0x25, 0x26, 0x27, 0x28}, {0x1B, 0x29, 0x2A, 0x2B, 0x2C}
_PLAIN = frozenset({_ADDR, 0x05, 0x06, 0x07, 0x0B, 0x0C, 0x0F, _SDATA, _REF_ADDR, 0x17, _STRING, *_BLOCKS})
_CALL_SITES = (0x48, 0x49, 0x4109, 0x410A, 0x28)
"""With enumerators, they are a third of all entries, and say nothing that is wanted."""
_Field = tuple[str | None, int, int | None, int]
"""An attribute's name if it is wanted, its form, its width if that is fixed, and its implicit value."""


@dataclass(slots=True, eq=False)
class Entry:
    tag: int
    values: dict[str, Any]
    """A reference is an offset in the section, or -1 if it leads to another file."""
    unit: Unit
    parent: Entry | None
    children: list[Entry] = field(default_factory=list)


class Unit:
    def __init__(self, sections: Mapping[str, bytes], start: int, cursor: Cursor, offset_size: int) -> None:
        self._sections, self._start, self._cursor, self._offset_size = sections, start, cursor, offset_size
        self.version = cursor.unsigned(2)
        if self.version >= 5:
            kind, self.word, table = cursor.byte(), cursor.byte(), cursor.unsigned(offset_size)
            cursor.skip({2: 8 + offset_size, 6: 8 + offset_size, 4: 8, 5: 8}.get(kind, 0))
        else:
            table, self.word = cursor.unsigned(offset_size), cursor.byte()
        self._widths = {**_WIDTHS, **dict.fromkeys(_OFFSETS, offset_size), _ADDR: self.word}
        if self.version == 2:
            self._widths[_REF_ADDR] = self.word
        self._abbreviations = dict(self._read_abbreviations(self._at(".debug_abbrev", table)))
        self.top: dict[str, Any] = {}
        if fields := self._abbreviations.get((first := cursor.rest()).uleb()):
            # The bases come first: the other attributes of the unit's own entry may need them.
            bases = [(each[0] if str(each[0]).endswith("_base") else None, *each[1:]) for each in fields[2]]
            self.top = self._values(first.rest(), bases)
            self.top = self._values(first, fields[2])

    def _at(self, section: str, offset: int) -> Cursor:
        return Cursor(self._sections.get(section, b""), section, offset)

    def _read_abbreviations(self, cursor: Cursor) -> Iterator[tuple[int, tuple[int, bool, list[_Field]]]]:
        while cursor.more and (code := cursor.uleb()):
            tag, has_children, fields = cursor.uleb(), bool(cursor.byte()), list[_Field]()
            while (pair := (cursor.uleb(), cursor.uleb())) != (0, 0):
                name, form = None if tag in _CALL_SITES else _ATTRIBUTES.get(pair[0]), pair[1]
                fields.append((name, form, self._widths.get(form), cursor.sleb() if form == _IMPLICIT else 1))
            yield code, (tag, has_children, fields)

    def read(self, entries: dict[int, Entry]) -> None:
        cursor, parent = self._cursor, None
        while cursor.more:
            offset = cursor.position
            if not (code := cursor.uleb()):
                parent = parent and parent.parent
                continue
            if code not in self._abbreviations:
                raise corrupt(".debug_info uses an abbreviation that is not defined")
            tag, has_children, fields = self._abbreviations[code]
            entry = Entry(tag, self._values(cursor, fields), self, parent)
            if tag not in _CALL_SITES:
                entries[offset] = entry
                if parent:
                    parent.children.append(entry)
            parent = entry if has_children else parent

    def _values(self, cursor: Cursor, fields: list[_Field]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, form, width, implicit in fields:
            value: Any
            if width is None:
                form = cursor.uleb() if form == _INDIRECT else form
                value = self._variable(cursor, form)
            else:
                start = cursor.position
                cursor.position = end = start + width
                if name is None:
                    continue
                value = int.from_bytes(cursor.data[start:end], "little") if width else implicit
            if name is not None:
                values[name] = value if form in _PLAIN else self._resolved(form, value)
        return values

    def _variable(self, cursor: Cursor, form: int) -> int | str | bytes:
        if form in _BLOCKS:
            return cursor.take(cursor.unsigned(_BLOCKS[form]) if _BLOCKS[form] else cursor.uleb())
        if form == _STRING:
            return cursor.string()
        if form == _SDATA or form in _UNSIGNED:
            return cursor.sleb() if form == _SDATA else cursor.uleb()
        if form not in self._widths:
            raise corrupt(f".debug_info uses the unknown form {form:#x}")
        return cursor.unsigned(self._widths[form])

    def _resolved(self, form: int, value: int) -> int | str:
        if form in _REFERENCES:
            return self._start + value
        if form in _STRING_INDEXES:
            form, value = _STRP, self._indexed(".debug_str_offsets", "str_offsets_base", value)
        if form in (_STRP, _LINE_STRP):
            return self._at(".debug_str" if form == _STRP else ".debug_line_str", value).string()
        if form in _ADDRESS_INDEXES:
            return self.address(value)
        if form in (_LOCLISTX, _RNGLISTX):
            name = "loclists" if form == _LOCLISTX else "rnglists"
            return int(self.top.get(f"{name}_base", 0)) + self._indexed(
                f".debug_{name}", f"{name}_base", value
            )
        return -1 if form in _ELSEWHERE else value

    def _indexed(self, section: str, base: str, index: int) -> int:
        size = self._offset_size
        return self._at(section, self.top.get(base, 0) + index * size).unsigned(size)

    def address(self, index: int) -> int:
        return self._at(".debug_addr", self.top.get("addr_base", 0) + index * self.word).unsigned(self.word)

    def locations(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Each expression of a location list, with the address from which it holds."""
        return self._listed(".debug_loclists" if self.version >= 5 else ".debug_loc", offset, True)

    def range_starts(self, offset: int) -> list[int]:
        section = ".debug_rnglists" if self.version >= 5 else ".debug_ranges"
        return [start for start, _ in self._listed(section, offset, False)]

    def _listed(self, section: str, offset: int, located: bool) -> Iterator[tuple[int, bytes]]:
        cursor, base, word = self._at(section, offset), self.top.get("low_pc", 0), self.word
        while self.version < 5 and (pair := (cursor.unsigned(word), cursor.unsigned(word))) != (0, 0):
            if pair[0] == (1 << 8 * word) - 1:
                base = pair[1]
            else:
                yield base + pair[0], cursor.take(cursor.unsigned(2)) if located else b""
        while self.version >= 5 and (kind := cursor.byte()):
            kind += kind >= 5 and not located  # Range lists lack the default entry, which is number 5.
            if kind in (1, 6):
                base = self.address(cursor.uleb()) if kind == 1 else cursor.unsigned(word)
                continue
            if kind in (2, 3, 4):
                start, _ = cursor.uleb(), cursor.uleb()
                start = base + start if kind == 4 else self.address(start)
            elif kind in (7, 8):
                start, _ = cursor.unsigned(word), cursor.unsigned(word) if kind == 7 else cursor.uleb()
            else:
                return
            yield start, cursor.take(cursor.uleb()) if located else b""


def read_entries(sections: Mapping[str, bytes]) -> dict[int, Entry]:
    """By offset. Raises CallframeError if they are corrupt."""
    entries: dict[int, Entry] = {}
    cursor = Cursor(sections.get(".debug_info", b""), ".debug_info")
    while cursor.more:
        start = cursor.position
        Unit(sections, start, *cursor.unit()).read(entries)
    return entries
