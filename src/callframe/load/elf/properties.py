"""The GNU property note, in which a file declares what it asks of the CPU."""

from collections.abc import Iterator

from callframe.abi.rounding import round_up
from callframe.unwind.memory import Cursor

_NT_GNU_PROPERTY_TYPE_0 = 5


def properties(notes: bytes, word: int) -> Iterator[tuple[int, int]]:
    """The type and the bits of each."""
    cursor = Cursor(notes, "the property note")
    while cursor.position + 12 <= len(notes):
        name_size, size, kind = (cursor.unsigned(4) for _ in range(3))
        start = round_up(cursor.position + name_size, 4)
        is_ours = kind == _NT_GNU_PROPERTY_TYPE_0 and notes[cursor.position : start] == b"GNU\0"
        cursor.position = start
        while is_ours and cursor.position + 8 <= start + size:
            tag, length = cursor.unsigned(4), cursor.unsigned(4)
            yield tag, int.from_bytes(notes[cursor.position : cursor.position + min(length, 4)], "little")
            cursor.position += round_up(length, word)
        cursor.position = round_up(start + size, word)
