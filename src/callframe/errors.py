"""The one error that callers are meant to catch."""

from __future__ import annotations

from typing import NamedTuple


class FileError(NamedTuple):
    """Why an input could not be read, in the result of a job that went on without it."""

    path: str | None
    line: int | None
    message: str


class CallframeError(Exception):
    """The job could not be done. The command line prints it and exits with status 2."""

    def __init__(self, message: str, path: str | None = None, line: int | None = None) -> None:
        super().__init__(message, path, line)
        self.message = message
        self.path = path
        self.line = line

    def __str__(self) -> str:
        if self.path is None:
            return self.message
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {self.message}"
