"""The DW_EH_PE pointer encodings of .eh_frame and of exception tables."""

from callframe.unwind.memory import Cursor, corrupt

ABSOLUTE, ULEB128, OMIT = 0x00, 0x01, 0xFF
_SLEB128, _SIGNED, _PC_RELATIVE, _ALIGNED = 0x09, 0x08, 0x10, 0x50
_SIZES = {2: 2, 3: 4, 4: 8}


def read_number(cursor: Cursor, encoding: int, word: int) -> int:
    form = encoding & 0x0F
    if form in (ULEB128, _SLEB128):
        return cursor.uleb() if form == ULEB128 else cursor.sleb()
    size = _SIZES.get(form & 7) if form & 7 else word
    if size is None:
        raise corrupt(f"{cursor.what} uses the unknown pointer encoding {encoding:#x}")
    return cursor.signed(size) if form & _SIGNED else cursor.unsigned(size)


def read_pointer(cursor: Cursor, encoding: int, word: int) -> int:
    """Zero stands for no pointer in every encoding. An indirect one gives the address of its slot."""
    relation = encoding & 0x70
    if relation == _ALIGNED:
        cursor.skip(-cursor.address % word)
    elif relation not in (ABSOLUTE, _PC_RELATIVE):
        raise corrupt(f"{cursor.what} uses the unsupported pointer encoding {encoding:#x}")
    place = cursor.address
    value = read_number(cursor, encoding, word)
    if value and relation == _PC_RELATIVE:
        value += place
    return value & ((1 << 8 * word) - 1)
