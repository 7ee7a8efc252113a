"""A folder of entries. Whatever goes wrong with it, a run goes on as if an entry were missing."""

from __future__ import annotations

import os
import re
import sys
import zlib
from contextlib import suppress
from hashlib import sha256

from callframe.errors import CallframeError
from callframe.wording import read_size

_USUAL_SIZE = 128 << 20
_BLOCK = 4096
"""What a small file takes on a disk."""
_LARGEST_CONTENT = 1 << 30
_SEAL = sha256().digest_size
_OUR_NAME = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{12})?")
_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# Results of callframe. It is safe to delete them.\n"
"""Backup programs pass over a folder with this in its CACHEDIR.TAG."""


def open_store() -> Store | None:
    """None if the environment turns the cache off, or gives it no home."""
    if os.environ.get("CALLFRAME_NO_CACHE", "").lower() not in ("", "0", "false", "no"):
        return None
    stated = os.environ.get("CALLFRAME_CACHE_SIZE")
    limit = read_size(stated) if stated else _USUAL_SIZE
    if limit is None:
        raise CallframeError(f"CALLFRAME_CACHE_SIZE is a size such as 64M, not '{stated}'")
    folder = os.environ.get("CALLFRAME_CACHE_DIR") or _users_folder()
    return Store(os.path.join(os.path.abspath(folder), "results"), limit) if folder else None


def _users_folder() -> str | None:
    home = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(home):
        usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        home = os.environ.get("LOCALAPPDATA", "") if os.name == "nt" else os.path.expanduser(usual)
    return os.path.join(home, "callframe") if os.path.isabs(home) else None


class Store:
    """An entry is a hash of its key and its content, then that content, compressed."""

    def __init__(self, folder: str, limit: int) -> None:
        self.folder = folder
        self._limit = limit

    def read(self, key: str) -> bytes | None:
        path = os.path.join(self.folder, key)
        try:
            if not os.path.isfile(path):  # A pipe would never end.
                return None
            with open(path, "rb") as file:
                seal, packed = file.read(_SEAL), file.read(min(self._limit, os.path.getsize(path)))
            if seal != _seal(key, packed):
                return None
            content = zlib.decompressobj().decompress(packed, _LARGEST_CONTENT)
        except (OSError, zlib.error):
            return None
        with suppress(OSError):
            os.utime(path)
        return content

    def write(self, key: str, content: bytes) -> None:
        """Other runs see the whole entry or none."""
        packed = zlib.compress(content, 1)
        if len(packed) + _BLOCK > self._limit:
            return
        path = os.path.join(self.folder, key)
        draft = f"{path}.{os.urandom(6).hex()}"
        try:
            with suppress(OSError):
                self._create()
                with open(draft, "xb") as file:
                    file.write(_seal(key, packed) + packed)
                os.replace(draft, path)
        finally:
            with suppress(OSError):
                os.unlink(draft)

    def trim(self) -> None:
        """Removes the entries that were used longest ago, until the rest is within the limit."""
        entries = []
        with suppress(OSError), os.scandir(self.folder) as names:
            for each in names:
                with suppress(OSError):
                    if _OUR_NAME.fullmatch(each.name):
                        status = each.stat(follow_symlinks=False)
                        entries.append((status.st_mtime_ns, -(-status.st_size // _BLOCK) * _BLOCK, each.path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self._limit:
                with suppress(OSError):
                    os.unlink(path)

    def _create(self) -> None:
        """Entries quote source, so they are the user's alone. Git is told to pass them over."""
        if not os.path.isdir(self.folder):
            os.makedirs(self.folder, 0o700, exist_ok=True)
            for name, text in (("CACHEDIR.TAG", _TAG), (".gitignore", "*\n")):
                with open(os.path.join(self.folder, name), "w", encoding="ascii") as file:
                    file.write(text)


def _seal(key: str, packed: bytes) -> bytes:
    return sha256(key.encode() + packed).digest()
