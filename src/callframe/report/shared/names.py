"""Symbols as people read them."""

from __future__ import annotations

from callframe.load.demangle import demangle
from callframe.report.shared.terminal import printable


def readable_name(symbol: str) -> str:
    """The demangled name, safe to print."""
    return printable(demangle(symbol))
