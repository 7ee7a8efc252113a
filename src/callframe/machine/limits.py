"""How much a run may use."""

from __future__ import annotations

from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.wording import read_size

KIB, MIB = 1 << 10, 1 << 20
MOST_STACK = 64 * MIB
MOST_HEAP = 512 * MIB
MOST_IMAGE = 256 * MIB
MOST_OUTPUT = 256 * MIB
MOST_DEPTH = 600_000
"""Calls under way at once. Each costs the host about a kilobyte."""
MOST_TRACE = 1_000_000


class Limits(NamedTuple):
    stack: int = MIB
    heap: int = 64 * MIB
    steps: int = 10_000_000
    output: int = MIB
    trace: int = 20_000
    """Calls in a trace; instructions in a recording."""
    guard: int = 4 * KIB

    def allows_runtime(self, calls: int, traffic: int) -> bool:
        """The runtime may work for about as long as the steps would take, or the usual number of them."""
        return 20 * calls + traffic // 128 <= max(self.steps, Limits().steps)


def byte_count(given: int | str, option: str, least: int, most: int) -> int:
    count = read_size(str(given))
    if count is None:
        raise CallframeError(f"{option} takes a number of bytes such as 4096, 64K or 8M, not '{given}'")
    if not least <= count <= most:
        raise CallframeError(f"{option} must be between {size_text(least)} and {size_text(most)}")
    return count


def size_text(count: int) -> str:
    """`1 MiB`, `64 KiB`, `1,000 bytes`."""
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if count and count % unit == 0:
            return f"{count // unit:,} {name}"
    return f"{count:,} bytes"
