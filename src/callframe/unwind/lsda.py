"""GCC's language-specific data area: the table of call sites and their landing pads."""

from callframe.unwind.memory import Cursor
from callframe.unwind.model import LandingPad
from callframe.unwind.pointers import OMIT, read_number, read_pointer


def read_landing_pads(cursor: Cursor, start: int, end: int, word: int) -> list[LandingPad]:
    """The pads of the code in [start, end), whose LSDA is at `cursor`."""
    encoding = cursor.byte()
    pad_base = start if encoding == OMIT else read_pointer(cursor, encoding, word)
    if cursor.byte() != OMIT:
        cursor.uleb()  # where the type table is
    encoding = cursor.byte()
    sites = cursor.part(cursor.uleb())
    pads = []
    reached = 0
    while sites.more:
        offset, length, pad = (read_number(sites, encoding, word) for _ in range(3))
        sites.uleb()  # the action
        # With basic-block sections, Clang's length also covers the tables of the function's later parts.
        if offset < reached or start + offset >= end:
            break
        reached = offset + length
        if pad:
            pads.append(LandingPad(start + offset, start + reached, pad_base + pad))
        if start + reached >= end:
            break
    return pads
