"""The other inputs of a job, which may define what one source lacks."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from callframe.reads import note_unlisted

_MOST_BYTES = 32 << 20


class Companions(NamedTuple):
    paths: tuple[str, ...]
    """Files and folders, as the user gave them. The source itself may be among them."""
    text: str | None = None
    whole: bool | None = None
    """They are all of a program, and not only what one call needs. With None, so is a source with a start."""

    def may_define(self, names: set[str], own: str) -> set[str]:
        """Those of `names` that an input other than the file `own` may export. In doubt, it does."""
        note_unlisted()
        found: set[str] = set()
        for data in self._contents(own):
            if data is None:
                return names
            # Assembly exports by a directive. In C and in objects, any mention may be a definition.
            is_assembly = b"\0" not in data and not re.search(rb"\)\s*\{", data)
            exports = b" ".join(re.findall(rb"(?i)\.(?:globa?l|weak|comm|extern)\b[^#\n]*", data))
            found |= {name for name in names - found if _mentions(exports if is_assembly else data, name)}
            if found == names:
                break
        return found

    def _contents(self, own: str) -> Iterator[bytes | None]:
        if self.text is not None and own != "<text>":
            yield self.text.encode(errors="replace")
        for given in self.paths:
            if given == "-":
                yield b"" if own == "<stdin>" else None
                continue
            for path in _files(given):
                if os.path.realpath(path) != os.path.realpath(own):
                    yield _read(path)


def _mentions(data: bytes, name: str) -> bool:
    return re.search(rb"(?<!\w)%s(?!\w)" % re.escape(name.encode(errors="replace")), data) is not None


def _files(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        inside = (os.path.join(folder, name) for name in names if not name.startswith("."))
        yield from (each for each in inside if os.path.isfile(each) and not os.path.islink(each))


def _read(path: str) -> bytes | None:
    """None for what cannot be searched, such as a pipe."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _MOST_BYTES:
            return None
        with open(path, "rb") as file:
            return file.read()
    except (OSError, ValueError):
        return None
