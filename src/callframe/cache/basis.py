"""The files that a result rests on: those that were read, and those that would be if they appeared."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from hashlib import file_digest, sha256
from typing import NamedTuple

from callframe.reads import Reads

_SECOND = 10**9
_COARSEST_CLOCK = 2 * _SECOND


class Basis(NamedTuple):
    files: tuple[str, ...]
    folders: tuple[str, ...]
    names: tuple[str, ...]
    """Each may be looked for in each of the folders."""

    def paths(self) -> Iterator[str]:
        yield from self.files
        yield from (os.path.join(folder, name) for folder in self.folders for name in self.names)


class Contents:
    """The state of files at one moment: each is read once."""

    def __init__(self) -> None:
        self._digests: dict[str, str | None] = {}

    def of(self, path: str) -> str | None:
        """None where there is no regular file."""
        if path not in self._digests:
            self._digests[path] = _digest(path) if os.path.isfile(path) else None
        return self._digests[path]

    def present(self, basis: Basis) -> list[str]:
        return [path for path in basis.paths() if self.of(path)]

    def state(self, basis: Basis) -> str:
        return sha256(ascii([(path, self.of(path)) for path in self.present(basis)]).encode()).hexdigest()


def _digest(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file_digest(file, sha256).hexdigest()
    except OSError:
        return "unreadable"


def basis_of(reads: Reads, names: Iterable[str]) -> Basis | None:
    """`names` are those that directives spell. None if what was read cannot be told."""
    from callframe.toolchain.tools import header_root

    # The embedded tools and headers belong to the installation.
    embedded = os.path.join(os.path.dirname(header_root()), "")
    read = {path for path, was_there in reads.files.items() if was_there and not is_scratch(path)}
    if not (reads.is_whole and all(map(os.path.isfile, read))):
        return None
    folders = reads.folders and {*reads.folders, *map(os.path.dirname, read)}
    # A macro may have spelled the name of a file, which is then its path from one of the folders.
    spelled = set(names)
    starts = [os.path.join(os.path.abspath(each), "") for each in folders]
    for path in map(os.path.abspath, read):
        spelled.update(path.removeprefix(start) for start in starts if path.startswith(start))

    def own(paths: Iterable[str]) -> tuple[str, ...]:
        whole = {os.path.join(os.getcwd(), path) for path in paths if not is_scratch(path)}
        return tuple(sorted(path for path in whole if not path.startswith(embedded)))

    return Basis(own(reads.files), own(folders), tuple(sorted(spelled)))


def is_scratch(path: str) -> bool:
    """It lay in one of the temporary folders of a build, which is gone."""
    homes = (path, os.path.dirname(path))
    return any(os.path.basename(each).startswith("callframe-") and not os.path.exists(each) for each in homes)


def changed_since(moment: int, paths: Iterable[str]) -> bool:
    """If so, the work may have seen other contents than there are now."""
    try:
        times = [
            status.st_ctime_ns if os.name == "posix" else status.st_mtime_ns for status in map(os.stat, paths)
        ]
    except OSError:
        return True
    return any(time + (0 if time % _SECOND else _COARSEST_CLOCK) >= moment for time in times)
