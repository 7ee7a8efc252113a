"""A progress bar on stderr, for work that turns out to be long."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from callframe.report.shared.terminal import cells, printable, terminal_of

_PATIENCE_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_ERASE_LINE = "\r\x1b[K"


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None] | None]:
    """What to tell the share that is done and the name at hand; None unless stderr is a terminal."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield None
        return
    terminal = terminal_of(sys.stderr)
    full, empty = "█░" if terminal.unicode else "#-"
    length = min(30, terminal.width // 3)
    due = time.monotonic() + _PATIENCE_SECONDS
    drawn = False

    def draw(share: float, name: str) -> None:
        nonlocal due, drawn
        if time.monotonic() < due:
            return
        due = time.monotonic() + _REDRAW_SECONDS
        drawn = True
        bar = f"{(full * round(share * length)).ljust(length, empty)} {share:4.0%} "
        # A line that wrapped could not be erased.
        name = printable(name)
        while cells(bar + name) >= terminal.width:
            name = name[1:]
        print(_ERASE_LINE, bar, name, sep="", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        if drawn:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
