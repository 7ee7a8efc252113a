"""Finds in NASM's listing which macros and includes led to an instruction.

A row has a line number, an offset and bytes if it makes any, its depth as `<2>`, and its text. It names
neither its file nor its section: those are found from the text and from the bytes.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from callframe.findings import ExpandedLine
from callframe.load.program import Program, Section, SourceLine
from callframe.toolchain.dependencies import find_file
from callframe.toolchain.expansion import Quoter

_ROW = re.compile(rb" *(\d+) (?:([0-9A-F]{8}) (\S*))? *(?:<(\d+)>)?")
_INCLUDE = re.compile(rb"""(?i)\s*%include\s*["'`]([^"'`]+)""")
_LONGEST_ROW = 4096
"""In bytes of code: `times` and a `.nolist` macro put many instructions in one row."""


class _Row(NamedTuple):
    line: int
    text: bytes
    depth: int
    parent: _Row | None


class _Listing(NamedTuple):
    rows: dict[int, list[tuple[bytes, _Row]]]
    """By offset, each with those of its first bytes that no relocation changes."""
    included: list[str]


class ListingTrace:
    def __init__(
        self,
        program: Program,
        listing: Callable[[], Iterable[bytes]],
        folders: Sequence[str],
        quoter: Quoter,
    ) -> None:
        self._program = program
        self._lines = listing
        self._folders = folders
        self._quoter = quoter

    def __call__(self, address: int) -> tuple[ExpandedLine, ...]:
        innermost = self._program.line_at(address)
        if innermost and innermost.file == self._program.path and innermost.line not in self._macro_lines:
            return self._quoter.chain([innermost])
        row = self._row_at(address, innermost)
        rows = []
        while row:
            rows.append(row)
            row = row.parent
        places = list(self._places(rows[::-1]))
        if not places or places[0].file != self._program.path:
            return ()
        return self._quoter.chain([*places, innermost] if innermost else places)

    @cached_property
    def _macro_lines(self) -> set[int]:
        """Those of the input that lie in the definition of a macro."""
        source = self._program.source
        found, depth = set(), 0
        for number, line in enumerate(source.text.lower().split("\n") if source else (), 1):
            depth += bool(re.match(r"\s*%[ir]{0,2}macro\b", line)) - line.lstrip().startswith("%endm")
            if depth > 0:
                found.add(number)
        return found

    @cached_property
    def _listing(self) -> _Listing:
        return _read(self._lines())

    @cached_property
    def _files(self) -> list[str]:
        found = (find_file(name, self._folders) for name in dict.fromkeys(self._listing.included))
        return [self._program.path, *filter(None, found)]

    def _row_at(self, address: int, place: SourceLine | None) -> _Row | None:
        section = self._program.section_at(address)
        if section is None:
            return None
        for start in range(address, max(section.address, address - _LONGEST_ROW) - 1, -1):
            if self._program.line_at(start) != place:
                break
            offset = start - section.address
            if rows := self._rows_in(section, offset, place):
                # Sections that are alike here were listed in their order.
                twins = [
                    each
                    for each in self._program.sections
                    if each.executable
                    and offset < each.size
                    and (place is None or self._program.line_at(each.address + offset) in (place, None))
                    and self._rows_in(each, offset, place) == rows
                ]
                return rows[twins.index(section)] if len(twins) == len(rows) and section in twins else rows[0]
        return None

    def _rows_in(self, section: Section, offset: int, place: SourceLine | None) -> list[_Row]:
        return [
            row
            for code, row in self._listing.rows.get(offset, ())
            if section.data.startswith(code, offset) and (place is None or row.line == place.line)
        ]

    def _places(self, rows: Sequence[_Row]) -> Iterator[SourceLine]:
        likely = self._program.path
        for row in rows:
            listed = _squeezed(row.text.decode(errors="replace"))
            # The body of a repetition is listed below its end, though that is not what asks for it.
            if listed.lower().startswith("%endrep"):
                continue
            for file in (likely, *self._files):
                written = _squeezed(self._quoter.text_at(SourceLine(file, row.line)) or "")
                if written and (
                    listed == written or (written[-1] == "\\" and listed.startswith(written[:-1]))
                ):
                    yield SourceLine(file, row.line)
                    likely = file
                    break
            if include := _INCLUDE.match(row.text):
                likely = find_file(os.fsdecode(include[1]), self._folders) or likely


def _squeezed(text: str) -> str:
    """The body of a macro is listed without its comments and spacing."""
    return "".join(text.partition(";")[0].split())


def _read(lines: Iterable[bytes]) -> _Listing:
    listing = _Listing({}, [])
    last: _Row | None = None
    for line in lines:
        found = _ROW.match(line)
        if found is None:
            continue
        depth, text = int(found[4] or 0), line[found.end() :]
        # The rest of a long row's bytes, or a warning about it.
        if text.isspace() or (not found[2] and text.startswith(b"****")):
            continue
        while last and last.depth >= depth:
            last = last.parent
        last = _Row(int(found[1]), text, depth, last)
        if found[2]:
            digits = re.split(rb"[^0-9A-F]", found[3])[0].decode()
            code = bytes.fromhex(digits[: len(digits) & ~1])
            listing.rows.setdefault(int(found[2], 16), []).append((code, last))
        elif b"nclude" in text.lower() and (include := _INCLUDE.match(text)):
            listing.included.append(os.fsdecode(include[1]))
    return listing
