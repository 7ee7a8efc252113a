"""What GCC and binutils say about the frames of an object, and what must hold of any frame."""

import itertools
import re
from collections import defaultdict

from tests.emitter.assemblers import binutil, output_of


def stack_usage(path):
    """By function, the bytes and the qualifiers in a file from -fstack-usage."""
    rows = (line.split("\t") for line in path.read_text().splitlines())
    return {place.rpartition(":")[2]: (int(size), kind) for place, size, kind in rows}


def unwind_saves(abi, path):
    """By function, the registers and offsets from the CFA that its `.cfi_offset` directives name."""
    table = output_of(binutil(abi, "readelf"), "--debug-dump=frames", path)
    found = defaultdict(set)
    for entry in table.split("\n\n"):
        if start := re.search(r"FDE cie=\w+ pc=(\w+)", entry):
            for register, offset in re.findall(r"DW_CFA_offset\w*: r\d+ \((\w+)\) at cfa([-+]\d+)", entry):
                found[int(start[1], 16)].add((register, int(offset)))
    return found


def assert_whole(frame):
    """The slots of each base leave no gap and do not overlap, and with the gaps they make the frame."""
    inside = sum(base.largest_gap or 0 for base in frame.bases)
    for base, group in itertools.groupby(frame.slots, lambda slot: slot.base):
        slots = list(group)
        assert all(slot.size > 0 for slot in slots), frame.name
        for upper, lower in itertools.pairwise(slots):
            assert lower.offset + lower.size == upper.offset, frame.name
        top = 0 if base is None else slots[0].offset + slots[0].size
        inside += top - slots[-1].offset
    assert frame.frame_size <= inside <= frame.frame_size + frame.red_zone, frame.name
