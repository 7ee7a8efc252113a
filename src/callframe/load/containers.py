"""The objects and binaries inside archives, wheels, zip files and universal files."""

from __future__ import annotations

import io
import os
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from callframe.abi import find_abi
from callframe.errors import CallframeError
from callframe.files import use
from callframe.load.ar import read_archive
from callframe.load.formats import CONTAINERS, CUT_SHORT, identify, is_cut_short, refusal
from callframe.unwind.memory import corrupt

MOST_NESTING = 4
MOST_MEMBERS = 200_000
LARGEST_MEMBER = 1 << 30
MOST_EXPANDED = 4 << 30
MOST_EXPANSION_RATIO = 200
"""Applies to what a container yields beyond its first 64 MiB."""
_FREE_EXPANSION = 64 << 20

_WITHOUT_MACHINE_CODE = (None, "import stub", "Java class")
_ENCRYPTED = 0x1


class Member(NamedTuple):
    path: str
    """`libc.a(printf.o)`; a second member of the same name is `libc.a(printf.o#2)`."""
    data: bytes
    error: CallframeError | None = None
    """Why this member could not be taken out. The others still are."""


class _PastLimit(CallframeError):
    """Ends the whole container, however deep in it the limit was met."""


class _Walk:
    def __init__(self, size: int, abi: str | None) -> None:
        self.abi = abi
        self.bytes_left = min(MOST_EXPANDED, _FREE_EXPANSION + MOST_EXPANSION_RATIO * size)
        self.members_left = MOST_MEMBERS
        self.seen: Counter[str] = Counter()

    def _count(self, members: int) -> None:
        self.members_left -= members
        if self.members_left < 0:
            raise _PastLimit(f"it has over {MOST_MEMBERS:,} members, which is the limit")

    def _expand(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise _PastLimit(
                f"it expands to over {MOST_EXPANSION_RATIO} times its size or {MOST_EXPANDED >> 30} GiB, "
                "which is the limit; unpack it and name the files"
            )

    def _path(self, container: str, name: str) -> str:
        path = f"{container}({name})"
        self.seen[path] += 1
        return path if self.seen[path] == 1 else f"{container}({name}#{self.seen[path]})"

    def _failed(self, container: str, name: str, message: str) -> Member:
        path = self._path(container, name)
        return Member(path, b"", CallframeError(message, path))

    def _too_large(self, container: str, name: str) -> Member:
        return self._failed(
            container, name, f"it is larger than {LARGEST_MEMBER >> 30} GiB, which is the limit"
        )

    def walk(self, data: bytes, path: str, depth: int) -> Iterator[Member]:
        if depth >= MOST_NESTING:
            raise CallframeError(f"archives are nested more than {MOST_NESTING} deep, which is the limit")
        kind = identify(data)
        if kind == "thin archive" and depth:
            raise CallframeError(
                "a thin archive only names other files, so it cannot be read inside an archive"
            )
        readers = {
            "archive": self._archive,
            "thin archive": self._thin_archive,
            "zip": self._zip,
            "universal": self._universal,
        }
        if kind not in readers:
            raise CallframeError("not an archive or a zip file")
        for member in readers[kind](data, path):
            if identify(member.data) not in CONTAINERS:
                yield member
                continue
            try:
                yield from self.walk(member.data, member.path, depth + 1)
            except _PastLimit:
                raise
            except CallframeError as error:
                yield Member(member.path, b"", CallframeError(error.message, member.path))

    def _objects(self, container: str, name: str, data: bytes) -> Iterator[Member]:
        """An archive may hold other files too, but one named as an object must be one."""
        kind = identify(data)
        if kind not in _WITHOUT_MACHINE_CODE:
            yield Member(self._path(container, name), data)
        elif is_cut_short(name, data):
            yield self._failed(container, name, CUT_SHORT)
        elif kind is None and name.endswith((".o", ".obj")):
            yield self._failed(container, name, refusal(kind))

    def _archive(self, data: bytes, path: str) -> Iterator[Member]:
        entries = read_archive(data)
        self._count(len(entries))
        for name, span in entries:
            yield from self._objects(path, name.decode("utf-8", "replace"), data[span])

    def _universal(self, data: bytes, path: str) -> Iterator[Member]:
        from callframe.load.macho.universal import slices

        found = slices(data, find_abi(self.abi) if self.abi else None)
        self._count(len(found))
        for name, _, span in found:
            if identify(data[span]) in ("macho", "archive"):
                yield Member(self._path(path, name), data[span])
            else:
                yield self._failed(path, name, corrupt("the slice is no Mach-O file or archive").message)

    def _thin_archive(self, data: bytes, path: str) -> Iterator[Member]:
        # Every member of an ordinary archive that was added to a thin one goes by that archive's name.
        names = dict.fromkeys(name.decode("utf-8", "replace") for name, _ in read_archive(data))
        self._count(len(names))
        for name in names:
            file = os.path.join(os.path.dirname(path), name)
            use(file)
            if not os.path.isfile(file):
                yield self._failed(path, name, f"the thin archive needs the file {file}, which is missing")
            elif os.path.getsize(file) > LARGEST_MEMBER:
                yield self._too_large(path, name)
            else:
                try:
                    with open(file, "rb") as stream:
                        contents = stream.read(LARGEST_MEMBER)
                except OSError as error:
                    yield self._failed(path, name, str(error.strerror))
                else:
                    yield from self._objects(path, name, contents)

    def _zip(self, data: bytes, path: str) -> Iterator[Member]:
        import zipfile
        import zlib

        faults = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)
        try:
            archive = zipfile.ZipFile(io.BytesIO(data))
        except faults:
            raise corrupt("the zip file's directory is missing or broken") from None
        entries = archive.infolist()
        # In a cut file, zipfile would settle for the directory of a zip stored inside it.
        if data.startswith(b"PK\x03\x04") and all(entry.header_offset for entry in entries):
            raise corrupt("the zip file's directory is missing or broken")
        self._count(len(entries))
        for entry in entries:
            if entry.filename.endswith("/"):
                continue
            encrypted = entry.flag_bits & _ENCRYPTED
            # zipfile cannot bound what its other methods expand to.
            if encrypted or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                how = "encrypted" if encrypted else "compressed by another method than deflate"
                yield self._failed(path, entry.filename, f"it is {how}; unpack it and name the file")
                continue
            try:
                with archive.open(entry) as stream:
                    head = stream.read(64)
                    if is_cut_short(entry.filename, head):
                        yield self._failed(path, entry.filename, CUT_SHORT)
                    if identify(head) in _WITHOUT_MACHINE_CODE:
                        continue
                    if entry.file_size > LARGEST_MEMBER:
                        yield self._too_large(path, entry.filename)
                        continue
                    self._expand(entry.file_size)
                    contents = head + stream.read(entry.file_size)
            except faults:
                yield self._failed(path, entry.filename, corrupt("it cannot be decompressed").message)
            else:
                yield Member(self._path(path, entry.filename), contents)


def members(data: bytes, path: str, abi: str | None = None) -> Iterator[Member]:
    """Every object and binary in a container and in those inside it. Other files are passed over.

    `abi` chooses among the slices of universal files.
    Raises CallframeError if the container itself is cut, corrupt or past a limit.
    """
    try:
        yield from _Walk(len(data), abi).walk(data, path, 0)
    except CallframeError as error:
        raise CallframeError(error.message, path) from None
