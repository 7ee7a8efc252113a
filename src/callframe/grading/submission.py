"""Copies a submission to a folder of its own, so that nothing else is in reach of its includes."""

from __future__ import annotations

import codecs
import os
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path

from callframe.errors import CallframeError
from callframe.files import use
from callframe.load import identify
from callframe.machine.limits import MIB, size_text
from callframe.toolchain.options import ASSEMBLY_SUFFIXES

_MOST_FILES = 10_000
_MOST_SOURCES = 200
_LARGEST_FILE = 4 * MIB
_LARGEST_ZIP = 256 * MIB
_MOST_BYTES = 32 * MIB
_SUFFIXES = (".c", *ASSEMBLY_SUFFIXES)
_JUNK = re.compile(r"[.#~].*|.*~|__MACOSX|__pycache__|node_modules", re.DOTALL)
_PROSE = re.compile(r"(?i)readme|makefile|licen[cs]e|notes?\b|report|cmakelists")

_Contents = dict[str, Callable[[], bytes]]
"""How to read each file, by its name within the submission. It gives at most a byte over the limit."""


def unpack(path: str, folder: str, provided: Mapping[str, bytes]) -> dict[str, str]:
    """Returns the text of each source. The teacher's `provided` files replace those of the same name."""
    contents, whole = _contents(path)
    names = list(contents) if whole else _sources([each for each in contents if _base(each) not in provided])
    if not names:
        raise CallframeError(f"the submission has no source: no file ends in {', '.join(_SUFFIXES)}")
    if len(names) > _MOST_SOURCES:
        raise CallframeError(f"the submission has more than the limit of {_MOST_SOURCES} sources")
    copies: dict[str, bytes] = {}
    waiting, size = list(names), 0
    while waiting:
        name = waiting.pop()
        data = contents.pop(name)()
        copies[name] = _as_utf8(data) if name in names or name.lower().endswith((".h", ".inc")) else data
        size += len(data)
        if len(data) > _LARGEST_FILE or size > _MOST_BYTES:
            limits = f"{size_text(_LARGEST_FILE)} a file, and {size_text(_MOST_BYTES)} in all"
            raise CallframeError(f"the submission is larger than the limit of {limits}", name)
        # Any other file matters only if an include can name it.
        quoted = {_base(os.fsdecode(each)) for each in _included(copies[name])}
        waiting += [each for each in contents if _base(each) in quoted and each not in waiting]
    for place in {"", *map(posixpath.dirname, copies)}:
        given = {posixpath.join(place, name): data for name, data in provided.items()}
        copies = {**given, **copies} if whole else {**copies, **given}
    for name, data in copies.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data)
    return {name: copies[name].decode("utf-8-sig", "replace") for name in names}


def included_names(text: str) -> set[str]:
    """The last part of each path that a source includes."""
    return {_base(each.decode()) for each in _included(text.encode())}


def plain_name(name: str) -> str:
    """`fact.s` for `lab/Fact (1).S.txt`: the name without what editors, browsers and copying add."""
    stem, suffix = posixpath.splitext(_base(name).lower().removesuffix(".txt"))
    return re.sub(r"^copy of |([ _.-]+(copy( \d+)?|old|bak|backup|orig)| ?\(\d+\))+$", "", stem) + suffix


def _base(name: str) -> str:
    return posixpath.basename(name)


def _included(data: bytes) -> list[bytes]:
    pattern = (
        rb"""(?im)^[^#;\n]{0,80}?[.#%][ \t]*(?:include|import|incbin)\b[ \t]*(?:["'<]([^"'>\n]+)|(\S+))"""
    )
    return [quoted or bare for quoted, bare in re.findall(pattern, data)]


def _as_utf8(data: bytes) -> bytes:
    """Notepad and PowerShell save UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    return data


def _sources(names: list[str]) -> list[str]:
    found = [name for name in names if name.lower().removesuffix(".txt").endswith(_SUFFIXES)]
    texts = (name for name in names if posixpath.splitext(name)[1].lower() in ("", ".txt"))
    return found or [name for name in texts if not _PROSE.match(_base(name))]


def _contents(path: str) -> tuple[_Contents, bool]:
    """Also whether the submission is a single source, which may then have any name."""
    if os.path.isdir(path):
        contents = _at_most(_folder(path))
        zips = [name for name in contents if name.lower().endswith(".zip")]
        sources = [name for name in contents if name.lower().endswith(_SUFFIXES)]
        if len(zips) > max(1, len(sources)):
            several = f"it has {len(zips)} zip files"
            raise CallframeError(
                f"this looks like several submissions, which must be graded apart: {several}"
            )
        if len(zips) == 1 and not sources:
            return _at_most(_zip(os.path.join(path, zips[0]))), False
        return contents, False
    if not os.path.isfile(path):
        raise CallframeError("the submission is neither a file nor a folder")
    if path.lower().endswith(".zip") or identify(_read(path, 64)) == "zip":
        return _at_most(_zip(path)), False
    return {os.path.basename(path): partial(_read, path)}, True


def _at_most(files: Iterator[tuple[str, Callable[[], bytes]]]) -> _Contents:
    contents = dict(sorted(islice(files, _MOST_FILES + 1), key=lambda each: each[0]))
    if len(contents) > _MOST_FILES:
        raise CallframeError(f"the submission has more than the limit of {_MOST_FILES:,} files")
    return contents


def _read(path: str, most: int = _LARGEST_FILE) -> bytes:
    use(path)
    try:
        with open(path, "rb") as file:
            return file.read(most + 1)
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", os.path.basename(path)) from None


def _folder(root: str) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """A link counts only if it leads to a file of the submission."""
    inside = os.path.join(os.path.realpath(root), "")
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not _JUNK.fullmatch(name)]
        for path in (os.path.join(folder, name) for name in names if not _JUNK.fullmatch(name)):
            if os.path.isfile(path) and os.path.realpath(path).startswith(inside):
                yield Path(os.path.relpath(path, root)).as_posix(), partial(_read, path)


def _zip(path: str) -> Iterator[tuple[str, Callable[[], bytes]]]:
    def read(member: zipfile.ZipInfo) -> bytes:
        try:
            with archive.open(member) as file:
                return file.read(_LARGEST_FILE + 1)
        except Exception as error:  # Each decompressor has errors of its own.
            raise CallframeError("cannot take it out of the zip file", member.filename) from error

    if os.path.getsize(path) > _LARGEST_ZIP:
        raise CallframeError(f"the zip file is larger than the limit of {size_text(_LARGEST_ZIP)}")
    try:
        archive = zipfile.ZipFile(BytesIO(_read(path, _LARGEST_ZIP)))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise CallframeError("the zip file is damaged") from None
    for member in archive.infolist():
        # A part that starts with a dot is junk, and a drive is dropped, so no name leads out of the folder.
        parts = [part for part in re.split(r"[/\\:]", member.filename) if part not in ("", ".")]
        if parts and not member.is_dir() and not any(map(_JUNK.fullmatch, parts)):
            yield "/".join(parts), partial(read, member)
