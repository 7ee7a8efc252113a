"""Instructions by their bytes. Few are distinct, so each is translated once for all sections and files."""

from __future__ import annotations

from collections.abc import Hashable

from callframe.arch.effects import Instruction

_MOST_CARRIED_OVER = 200_000
_by_mode: dict[Hashable, dict[bytes, Instruction]] = {}


def translations(*mode: Hashable) -> dict[bytes, Instruction]:
    """`mode` is all that, besides its bytes, decides what an instruction means."""
    known = _by_mode.setdefault(mode, {})
    if len(known) > _MOST_CARRIED_OVER:
        known.clear()
    return known
