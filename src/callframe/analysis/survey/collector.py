"""Holds Python's cycle collector back during an analysis, and makes up for it before a later one."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SPARE_BLOCKS = 1_000_000
_collect_at = _SPARE_BLOCKS


@contextmanager
def fewer_collections() -> Iterator[None]:
    """States and instructions are many and form no cycles, and looking through them doubles the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(700_000, 10, 10)
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This files all that is left as old, or the very next collection would go through it.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*thresholds)


def free_earlier_analyses() -> None:
    """Python does not count what `fewer_collections` has filed as old, and would never come back to it."""
    global _collect_at
    if sys.getallocatedblocks() > _collect_at:
        gc.collect()
        _collect_at = sys.getallocatedblocks() * 5 // 4 + _SPARE_BLOCKS // 4
