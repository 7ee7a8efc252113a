"""The `[[target]]` tables of a configuration: which files are built, for which ABIs and with which flags."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_WITH_FOLDER = (
    *("-I", "-i", "-isystem", "-iquote", "-idirafter", "-isysroot", "-B"),
    *("-Wa,-I,", "-Wa,-I", "-Wp,-I", "--sysroot=", "--sysroot", "--include-directory="),
)
_WITH_FILE = ("-include", "-imacros", "--include=", "--include", "-P", "-p", "@", "-@", "-specs=", "--specs=")
_LONGEST_FIRST = sorted((*_WITH_FOLDER, *_WITH_FILE), key=len, reverse=True)


class Target(NamedTuple):
    folder: str
    """The configuration's, from which the patterns count."""
    line: int | None
    paths: tuple[str, ...]
    exclude: tuple[str, ...] = ()
    abis: tuple[str, ...] = ()
    """With none, the ABI is chosen as for any other input."""
    flags: tuple[str, ...] = ()
    """With their paths counted from the current folder."""

    def matches(self, pattern: str) -> list[str]:
        """The files and folders that a pattern stands for. A name with brackets may be meant as it is."""
        from glob import glob

        if os.path.lexists(os.path.join(self.folder, pattern)):
            found = [pattern]
        else:
            found = sorted(glob(pattern, root_dir=self.folder or None, recursive=True))
        return [os.path.normpath(os.path.join(self.folder, each)) for each in found]


def rebased_flags(flags: Iterable[str], folder: str) -> Iterator[str]:
    """Flags that were written for a command run in `folder`, for one that is run here."""
    rest = iter(flags)
    for flag in rest:
        option = next((each for each in _LONGEST_FIRST if flag.startswith(each)), None)
        if option is None or not folder:
            yield flag
        elif flag != option:
            yield option + _rebased(option, flag.removeprefix(option), folder)
        else:
            yield flag
            # Alone, -P and -p mean something else to a compiler, and take no value.
            if option not in ("-P", "-p") and (value := next(rest, None)) is not None:
                yield _rebased(option, value, folder)


def _rebased(option: str, value: str, folder: str) -> str:
    """What is not there may be a file on the search path, or the rest of another flag, such as -pthread."""
    path = os.path.join(folder, value)
    return path if os.path.exists(path) or (option in _WITH_FOLDER and option != "-i") else value
