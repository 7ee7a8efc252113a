"""From the paths and texts that a user names to programs."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import IO, NamedTuple

from callframe.abi import find_abi
from callframe.errors import CallframeError
from callframe.files import use
from callframe.load import CONTAINERS, identify, load
from callframe.load.formats import CUT_SHORT, is_cut_short, named_as_binary, refusal
from callframe.load.program import Program
from callframe.toolchain.options import ASSEMBLY_SUFFIXES, CPP_SUFFIXES, BuildOptions

FILE_BYTES = 1 << 30
STDIN = "<stdin>"
"""What messages and reports call the path `-`."""

_DEFAULTS = BuildOptions()
_HEAD_BYTES = 64
_CODE_SUFFIXES = (".c", ".o", *CPP_SUFFIXES, *ASSEMBLY_SUFFIXES)
_WITHOUT_CODE = (None, "import stub", "Java class")


class Input(NamedTuple):
    """One program, not yet built or loaded."""

    name: str
    size: int
    options: BuildOptions
    data: bytes | None = None
    """The content of what cannot be read again by its name: a member of an archive, or a pipe."""
    error: CallframeError | None = None
    """What `open` will raise."""
    text: str | None = None
    """Source that was given directly."""
    opened: Program | None = None
    """For one that was built already."""

    def open(self) -> Program:
        if self.opened is not None:
            return self.opened
        if self.error is not None:
            raise self.error
        if self.text is not None:
            return program_from_text(self.text, self.options, self.name)
        data = _read(self.name) if self.data is None else self.data
        if identify(data) is not None:
            abi = find_abi(self.options.abi) if self.options.abi else None
            return _confined(load(data, self.name, abi), self.options)
        if is_cut_short(self.name, data):
            raise CallframeError(CUT_SHORT, self.name)
        from callframe.toolchain.text import decode

        try:
            return program_from_text(decode(data, self.name), self.options, self.name)
        except CallframeError as error:
            if self.options.language or not named_as_binary(self.name):
                raise
            raise CallframeError(_not_a_binary(data), self.name) from error


def _not_a_binary(data: bytes) -> str:
    """Why a file that is named as a binary is none."""
    if data.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer; fetch the file with 'git lfs pull'"
    if re.search(rb"\b(?:GROUP|INPUT)\s*\(", data[:4096]):
        return "this is a linker script; check the libraries that it names"
    return refusal(None)


def expand(paths: Iterable[str | os.PathLike[str]], options: BuildOptions = _DEFAULTS) -> Iterator[Input]:
    """The programs in files, folders, archives and zip files. What cannot be read fails only when opened."""
    for given in paths:
        path = os.fspath(given)
        if path != "-" and os.path.isdir(path):
            folder = list_folder(path, options)
            for file in folder.files:
                yield from _file(file, options)
            yield from folder.failures
        else:
            yield from _file(path, options)


def text_input(text: str, options: BuildOptions) -> Input:
    return Input("<text>", 0, options, text=text)


def open_program(path: str | os.PathLike[str], options: BuildOptions = _DEFAULTS) -> Program:
    """The one program at `path`."""
    found = list(islice(expand([path], options), 2))
    if len(found) != 1:
        holds = "several files with code, and one is needed here" if found else "no source, object or binary"
        raise CallframeError(f"it holds {holds}", os.fspath(path))
    return found[0].open()


def program_from_text(text: str, options: BuildOptions = _DEFAULTS, name: str = "<text>") -> Program:
    """`name` is what messages call the text. Its extension, if it has one, gives the language."""
    from callframe.toolchain.build import build

    return _confined(build(text, name, options), options)


def _confined(program: Program, options: BuildOptions) -> Program:
    if not options.confine:
        return program
    from callframe.toolchain.confine import without_outside_lines

    return without_outside_lines(program)


def _file(path: str, options: BuildOptions) -> Iterator[Input]:
    name = STDIN if path == "-" else path
    use(0 if path == "-" else path)
    try:
        size = _regular_size(path)
        data = _read(path, None if size is None else _HEAD_BYTES)
        if identify(data) not in CONTAINERS:
            yield Input(name, len(data), options, data) if size is None else Input(name, size, options)
            return
        if options.confine and identify(data) == "thin archive":
            raise CallframeError("a thin archive names other files, and --confine is set", name)
        from callframe.load.containers import members

        for member in members(data if size is None else _read(path), name, options.abi):
            yield Input(member.path, len(member.data), options, member.data, member.error)
    except CallframeError as error:
        yield Input(name, 0, options, error=error)


class Folder(NamedTuple):
    files: list[str]
    passed_over: list[str]
    failures: list[Input]
    """One for each folder within that cannot be read."""


def list_folder(root: str, options: BuildOptions) -> Folder:
    """Sources by their names and binaries by their content, each once. Hidden names are passed over."""
    failures: list[OSError] = []
    files, passed_over, seen = list[str](), list[str](), set[str]()
    for folder, folders, names in os.walk(root, onerror=failures.append):
        closed = {name for name in folders if name[0] == "." or os.path.islink(os.path.join(folder, name))}
        passed_over += (os.path.join(folder, name) for name in sorted(closed - {".git"}))
        folders[:] = sorted(set(folders) - closed)
        for name in sorted(names):
            path = os.path.join(folder, name)
            real = os.path.realpath(path)
            inside = real.startswith(os.path.join(os.path.realpath(root), ""))
            # A link to a file of the folder would only repeat it, as libz.so does libz.so.1.
            if real in seen or (os.path.islink(path) and inside):
                continue
            is_barred = name[0] == "." or (os.path.islink(path) and options.confine)
            if not is_barred and os.path.isfile(path) and may_hold_code(path):
                seen.add(real)
                files.append(path)
            else:
                passed_over.append(path)
    unread = [Input(each.filename, 0, options, error=_unreadable(each, each.filename)) for each in failures]
    return Folder(files, passed_over, unread)


def may_hold_code(path: str) -> bool:
    try:
        head = _read(path, _HEAD_BYTES) if os.path.isfile(path) else b""
    except CallframeError:
        return True  # So that it is reported.
    by_name = path.lower().endswith(_CODE_SUFFIXES) or is_cut_short(path, head)
    return by_name or identify(head) not in _WITHOUT_CODE


def _regular_size(path: str) -> int | None:
    """None for a pipe or a device, which can be read only once."""
    try:
        status = None if path == "-" else os.stat(path)
    except (OSError, ValueError) as error:
        raise _unreadable(error, path) from error
    if status is None or not stat.S_ISREG(status.st_mode):
        return None
    _require_size(status.st_size, path)
    return status.st_size


def _read(path: str, count: int | None = None) -> bytes:
    try:
        if path == "-":
            if sys.stdin is None:
                raise CallframeError("standard input is closed", STDIN)
            return _standard_input(sys.stdin.buffer)
        with open(path, "rb") as file:
            return _to_the_end(file, path) if count is None else file.read(count)
    except OSError as error:
        raise _unreadable(error, path) from error


@lru_cache(maxsize=1)
def _standard_input(stream: IO[bytes]) -> bytes:
    """Kept, because one source may be built for several conventions."""
    return _to_the_end(stream, STDIN)


def _to_the_end(stream: IO[bytes], name: str) -> bytes:
    chunks = [stream.read(1 << 20)]
    is_text = identify(chunks[0]) is None
    size = len(chunks[0])
    while len(chunks[-1]) == 1 << 20:
        chunks.append(stream.read(1 << 20))
        size += len(chunks[-1])
        _require_size(size, name)
        if is_text:
            from callframe.toolchain.text import require_size

            require_size(size, name)
    return b"".join(chunks)


def _require_size(size: int, name: str) -> None:
    if size > FILE_BYTES:
        raise CallframeError(f"it is larger than the limit of {FILE_BYTES >> 30} GiB", name)


def _unreadable(error: Exception, path: str) -> CallframeError:
    return CallframeError(f"cannot read it: {getattr(error, 'strerror', None) or error}", path)
