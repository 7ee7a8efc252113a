"""The `ar` format of .a and .lib files, in its GNU, thin, BSD and Microsoft forms."""

from __future__ import annotations

import re
from struct import Struct

from callframe.unwind.memory import Cursor, corrupt

_HEADER = Struct("16s32x10s2s")
_INDEX_WORDS = {b"/": 4, b"/SYM64/": 8}
_NAME_END = re.compile(rb"/?\n|\0")
_LONGEST_NAME = 4096


def _indexed_offsets(name: bytes, body: bytes) -> set[int]:
    """Where the symbol index says that members are."""
    index = Cursor(body, "the archive's index")
    if word := _INDEX_WORDS.get(name):
        count = int.from_bytes(index.take(word), "big")
        return {offset for (offset,) in index.records(Struct(">I" if word == 4 else ">Q"), count)}
    word = 8 if b"_64" in name else 4
    count = index.unsigned(word) // (2 * word)
    return {offset for _, offset in index.records(Struct("<II" if word == 4 else "<QQ"), count)}


def _long_name(table: bytes, reference: bytes) -> bytes:
    offset = int(reference[1:].partition(b":")[0])
    end = _NAME_END.search(table, offset, offset + _LONGEST_NAME)
    if end is None:
        raise corrupt("the name of a member is missing")
    return table[offset : end.start()]


def read_archive(data: bytes) -> list[tuple[bytes, slice]]:
    """Each member's name and where its bytes are. A thin archive has only the names."""
    thin = data.startswith(b"!<thin>")
    cursor = Cursor(data, "the archive", 8)
    long_names = b""
    indexed: set[int] | None = None
    offsets = set()
    members = []
    while cursor.more:
        offsets.add(cursor.position)
        name, size, mark = cursor.record(_HEADER)
        name = name.rstrip(b" ")
        if mark != b"`\n" or not size.strip().isdigit():
            raise corrupt("a member of the archive has no valid header")
        is_long = re.fullmatch(rb"/\d+(:\d+)?", name.rstrip(b" /"))
        is_table = name.startswith(b"/") and not is_long
        body = cursor.part(int(size) if is_table or not thin else 0)
        cursor.skip(cursor.position & 1)
        if is_long:
            name = _long_name(long_names, is_long[0])
        elif re.fullmatch(rb"#1/\d+", name):
            name = body.take(int(name[3:])).rstrip(b"\0")
        span = slice(body.position, body.end)
        if name == b"//":
            long_names = data[span]
        elif name in _INDEX_WORDS or name.startswith(b"__.SYMDEF"):
            if indexed is None:  # a .lib has a second index, in another form
                indexed = _indexed_offsets(name, data[span])
        elif not is_table:
            members.append((name.removesuffix(b"/"), span))
    # Only the index shows that an archive was cut between two members.
    if indexed and not indexed <= offsets:
        raise corrupt("the archive's index lists members that are missing")
    return members
