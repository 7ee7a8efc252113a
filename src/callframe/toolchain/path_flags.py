"""The flags of compilers and assemblers that name a file or a folder."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

_WITH_FOLDER = (
    *("-I", "-i", "-isystem", "-iquote", "-idirafter", "-isysroot", "-B", "--sysroot", "--sysroot="),
    *("-Wa,-I,", "-Wa,-I", "-Wp,-I,", "-Wp,-I", "--include-directory", "--include-directory="),
)
_WITH_FILE = ("-include", "-imacros", "--include=", "--include", "-P", "-p", "@", "-@", "-specs=", "--specs=")
_LONGEST_FIRST = sorted((*_WITH_FOLDER, *_WITH_FILE), key=len, reverse=True)
_DEEPEST_RESPONSE = 8
_RESPONSE_BYTES = 1 << 20


class PathFlag(NamedTuple):
    position: int
    """That of the word which ends in the path."""
    option: str
    path: str

    @property
    def is_folder(self) -> bool:
        return self.option in _WITH_FOLDER


def path_flags(flags: Sequence[str]) -> Iterator[PathFlag]:
    """A flag that only starts like one of them, as -pthread does, gives a path where nothing is."""
    taken = -1
    for position, flag in enumerate(flags):
        option = next((each for each in _LONGEST_FIRST if flag.startswith(each)), None)
        if option is None or position == taken:
            continue
        if flag != option:
            yield PathFlag(position, option, flag.removeprefix(option))
        elif position + 1 < len(flags) and not flags[position + 1].startswith("-"):
            taken = position + 1
            yield PathFlag(taken, option, flags[taken])


def rebased(flags: Sequence[str], folder: str) -> tuple[str, ...]:
    """Flags that were written for a command run in `folder`, for one that is run here."""
    words = list(flags)
    for each in path_flags(flags):
        path = os.path.join(folder, each.path)
        # A file that is not there may lie on the search path.
        if os.path.exists(path) or (each.is_folder and each.option != "-i"):
            words[each.position] = words[each.position].removesuffix(each.path) + path
    return tuple(words)


def with_responses(flags: Iterable[str], depth: int = _DEEPEST_RESPONSE) -> list[str]:
    """The flags, then those of the response files among them."""
    words = list(flags)
    for each in list(path_flags(words)) if depth else ():
        if each.option in ("@", "-@") and os.path.isfile(each.path):
            with suppress(OSError, ValueError), open(each.path, encoding="utf-8", errors="replace") as file:
                words += with_responses(shlex.split(file.read(_RESPONSE_BYTES)), depth - 1)
    return words


def possible_files(flags: Sequence[str]) -> set[str]:
    """Every part of a flag that could be the name of a file, whichever flag it is."""
    parts = {part.strip("\"'<>") for flag in flags for part in re.split("[,=@]", flag)}
    named = {each.path for each in path_flags(flags) if not each.is_folder}
    return named | {part for part in parts if part and not part.startswith("-")}
