"""A record of what some work has read, by which its result can later be known to hold still."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(slots=True)
class Reads:
    files: dict[str, bool] = field(default_factory=dict)
    """Each with whether it was there."""
    folders: set[str] = field(default_factory=set)
    """Where tools looked for files, or would have."""
    is_whole: bool = True
    """Otherwise the result rests on more than can be listed."""


_current: ContextVar[Reads | None] = ContextVar("reads", default=None)


@contextmanager
def recording() -> Iterator[Reads]:
    reads = Reads()
    token = _current.set(reads)
    try:
        yield reads
    finally:
        _current.reset(token)


def is_recording() -> bool:
    return _current.get() is not None


def note_file(path: str) -> None:
    if (reads := _current.get()) is not None:
        reads.files.setdefault(path, os.path.isfile(path))


def note_folders(folders: Iterable[str]) -> None:
    if (reads := _current.get()) is not None:
        reads.folders.update(folders)


def note_unlisted() -> None:
    if (reads := _current.get()) is not None:
        reads.is_whole = False
