"""Symbols, and the names by which users ask for them."""

from __future__ import annotations

import re

from callframe.abi import Abi

_DECORATED = re.compile(r"[_@]([^@]+)(?:@[0-9]+)?")


def undecorated(symbol: str, abi: Abi) -> str:
    """The C name in a symbol of 32-bit Windows, such as `f` in `_f@8`. Other symbols stay as they are."""
    found = _DECORATED.fullmatch(symbol) if abi.windows and abi.word == 4 else None
    return found[1] if found else symbol
