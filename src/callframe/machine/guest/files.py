"""The guest's files. They live in memory: no name ever reaches the host."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from callframe.machine.guest.stops import Fault
from callframe.machine.limits import size_text

_MOST_FILES = 1000
_LONGEST_NAME = 4096


@dataclass
class OpenFile:
    name: str
    readable: bool
    writable: bool
    appends: bool
    position: int = 0


class FileSystem:
    def __init__(self, given: Mapping[str, bytes], room: int) -> None:
        """The files may grow by `room` bytes in all."""
        self._files = {name: bytearray(data) for name, data in given.items()}
        self._names = {posixpath.normpath(name): name for name in given}
        self._limit = self._room = room
        self.missed: list[str] = []
        """The first names that it tried to read and that are not there."""

    def contents(self) -> dict[str, bytes]:
        return {name: bytes(data) for name, data in self._files.items()}

    def find(self, path: str) -> str | None:
        """The name of the file that `path` stands for."""
        return self._names.get(posixpath.normpath(path))

    def open(self, path: str, mode: str) -> OpenFile | None:
        """`mode` is as for C's fopen."""
        plain = posixpath.normpath(path)
        if plain not in self._names:
            if mode[0] == "r" and path not in self.missed and len(self.missed) < 3:
                self.missed.append(path[:200])
            if mode[0] == "r" or not 0 < len(path) <= _LONGEST_NAME or len(self._files) >= _MOST_FILES:
                return None
            self._names[plain], self._files[plain] = plain, bytearray()
        name = self._names[plain]
        if mode[0] == "w":
            self.spend(-len(self._files[name]))
            self._files[name].clear()
        return OpenFile(name, mode[0] == "r" or "+" in mode, mode != "r", mode[0] == "a")

    def size(self, file: OpenFile) -> int:
        return len(self._files[file.name])

    def read(self, file: OpenFile, count: int) -> bytes:
        data = bytes(self._files[file.name][file.position : file.position + count])
        file.position += len(data)
        return data

    def write(self, file: OpenFile, data: bytes) -> None:
        content = self._files[file.name]
        start = len(content) if file.appends else file.position
        self.spend(max(start + len(data) - len(content), 0))
        content += bytes(max(start - len(content), 0))
        content[start : start + len(data)] = data
        if not file.appends:
            file.position += len(data)

    def spend(self, size: int) -> None:
        if size > self._room:
            limit = size_text(self._limit)
            raise Fault(f"the program writes more than the limit of {limit} to files; --heap-size raises it")
        self._room -= size
