"""Source lines from the CodeView sections (.debug$S) of an object built by MSVC, clang-cl or NASM."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from struct import Struct

from callframe.errors import CallframeError
from callframe.load.lines import LineSequence
from callframe.unwind.memory import Cursor

_SIGNATURE = 4
_LINES, _STRINGS, _FILES = 0xF2, 0xF3, 0xF4
_FRAGMENT = Struct("<I4xI")
_FILE_BLOCK = Struct("<III")
_LINE = Struct("<II")
_HIDDEN_LINES = (0xFEEFEE, 0xF00F00)

_Section = tuple[bytes, Mapping[int, int]]
"""Its contents, and the address that each relocated offset in it stands for."""


def _subsections(data: bytes) -> Iterator[tuple[int, Cursor]]:
    cursor = Cursor(data, ".debug$S")
    if cursor.unsigned(4) == _SIGNATURE:
        while cursor.more:
            yield cursor.unsigned(4), cursor.part(cursor.unsigned(4))
            cursor.position += -cursor.position % 4


def _file_name(tables: Mapping[int, Cursor], offset: int) -> str:
    files, strings = tables[_FILES].rest(), tables[_STRINGS].rest()
    files.skip(offset)
    strings.skip(files.unsigned(4))
    return strings.string()


def _sequence(body: Cursor, start: int, tables: Mapping[int, Cursor]) -> LineSequence:
    _, size = body.record(_FRAGMENT)
    places = {start: ("", 0)}
    while body.more:
        file, count, block_size = body.record(_FILE_BLOCK)
        name = _file_name(tables, file)
        for offset, packed in body.part(block_size - _FILE_BLOCK.size).records(_LINE, count):
            line = packed & 0xFFFFFF
            places[start + offset] = (name, 0 if line in _HIDDEN_LINES else line)
    addresses = sorted(places)
    return LineSequence(start, start + size, addresses, [places[address] for address in addresses])


def codeview_sequences(sections: Iterable[_Section]) -> Iterator[LineSequence]:
    with suppress(CallframeError):
        found = [(kind, body, targets) for data, targets in sections for kind, body in _subsections(data)]
        tables = {kind: body for kind, body, _ in found if kind in (_STRINGS, _FILES)}
        for kind, body, targets in found:
            if kind == _LINES and body.position in targets and len(tables) == 2:
                yield _sequence(body, targets[body.position], tables)
