"""How much one request may use."""

from __future__ import annotations

from typing import NamedTuple

TEXT_BYTES = 256 << 10
REQUEST_BYTES = 4 * TEXT_BYTES
"""A text and a program's input, with room for JSON's escapes."""
ANSWER_BYTES = 48 << 20
WORKER_MEMORY = 10 << 30
"""Of address space. An emulator reserves a gigabyte, and a run that traces a bad store has six at once."""
RUN_STEPS = 1_000_000
RUN_OUTPUT = 32 << 10
"""Both are low, so that an endless loop ends in the player and not at the limit of time."""


class Seconds(NamedTuple):
    """Each includes the wait for a worker."""

    upload: float = 5
    check: float = 10
    run: float = 30
