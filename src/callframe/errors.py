"""The one error that callers are meant to catch."""

from __future__ import annotations

from collections.abc import Iterable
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
        self.errors: tuple[FileError, ...] = (FileError(path, line, message),)
        """Every error of the input, of which the other attributes give the first."""

    @classmethod
    def of(cls, errors: Iterable[FileError]) -> CallframeError:
        """One error that stands for several. There must be at least one."""
        every = tuple(dict.fromkeys(errors))
        error = cls(every[0].message, every[0].path, every[0].line)
        error.errors = every
        return error

    def __str__(self) -> str:
        if self.path is None:
            return self.message
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        return f"{place}: {self.message}"
