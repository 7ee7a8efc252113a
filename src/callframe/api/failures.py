"""Turns what goes wrong with one input into a message, so that a job can go on with the others."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from callframe.errors import CallframeError, FileError


class Failures:
    """Those of one job. Unless it is to keep going, the first is raised."""

    def __init__(self, keep_going: bool) -> None:
        self._keep_going = keep_going
        self._errors: list[CallframeError] = []

    @property
    def errors(self) -> tuple[FileError, ...]:
        return as_file_errors(self._errors)

    def add(self, error: CallframeError) -> None:
        if not self._keep_going:
            raise error
        self._errors.append(error)

    @contextmanager
    def of(self, path: str) -> Iterator[None]:
        """Around the work on one input."""
        try:
            yield
        except Exception as error:
            self.add(failure_of(error, path))


def as_file_errors(errors: Iterable[CallframeError]) -> tuple[FileError, ...]:
    return tuple(dict.fromkeys(FileError(each.path, each.line, each.message) for each in errors))


def failure_of(error: Exception, path: str) -> CallframeError:
    """The error to report for whatever the work on the input at `path` has raised."""
    if isinstance(error, CallframeError):
        return error if error.path else CallframeError(error.message, path)
    return internal_failure(error, path)


def internal_failure(error: Exception, path: str | None = None) -> CallframeError:
    """The error to report for `error`. With CALLFRAME_TRACEBACK set, it is raised again instead."""
    if os.environ.get("CALLFRAME_TRACEBACK"):
        raise error
    if isinstance(error, MemoryError):
        return CallframeError("out of memory", path)
    if isinstance(error, OSError) and error.strerror:
        return CallframeError(error.strerror, path or error.filename)
    return CallframeError(
        f"internal error ({type(error).__name__}: {error}). This is a bug in callframe; "
        "set CALLFRAME_TRACEBACK=1 to see where it happened",
        path,
    )
