"""Reading and replacing the text files that users keep."""

from __future__ import annotations

import os
import stat
from contextlib import suppress

from callframe.errors import CallframeError


def read_text(path: str | os.PathLike[str]) -> str:
    """The text of a UTF-8 file."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", os.fspath(path)) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CallframeError("this is not UTF-8; save the file as UTF-8", os.fspath(path), line) from error


def replace_file(path: str | os.PathLike[str], text: str) -> None:
    """Write `text` so that a reader sees the whole old file or the whole new one, whatever happens."""
    data = text.encode("utf-8", "backslashreplace")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe, such as /dev/stdout, must be written and not replaced.
            with open(path, "wb") as file:
                file.write(data)
        else:
            _replace(os.path.realpath(path), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CallframeError(f"cannot write it: {error.strerror}", os.fspath(path)) from error


def _replace(target: str, data: bytes) -> None:
    draft = os.path.join(os.path.dirname(target), f".callframe-{os.urandom(6).hex()}")
    try:
        with open(draft, "xb") as file:
            file.write(data)
        with suppress(FileNotFoundError):
            os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
