"""Lets Ctrl-C end a run."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def interruptible(pause: Callable[[], None]) -> Iterator[None]:
    """An exception on the very edge of a callback from C would be lost, so there the run is paused first."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or usual is not signal.default_int_handler:
        yield
        return
    interrupted = False

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        if frame is None or not frame.f_globals["__name__"].startswith("unicorn"):
            raise KeyboardInterrupt
        interrupted = True
        pause()

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if interrupted:
        raise KeyboardInterrupt
