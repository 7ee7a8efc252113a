"""Turns an exception that nobody expected into a message."""

from __future__ import annotations

import os

from callframe.errors import CallframeError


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
