"""Reading and replacing the files that users keep."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from callframe.errors import CallframeError
from callframe.reads import note_file

LOOK_ALIKES = {
    **dict.fromkeys([0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " "),
    **dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF], ""),
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys([0x2018, 0x2019], "'"),
    **dict.fromkeys([0x201C, 0x201D], '"'),
}
"""What web pages and word processors put in the place of plain characters."""

_STRING_OR_COMMENT = r"""(?s:"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5})|"(?:\\.|[^"\\\n])*+"|'[^'\n]*'|#.*"""
_PASTED = r"(?P<fence>^[ \t]*```.*)|(?P<foreign>[^\x00-\x7f]+)"
_OUTPUT = "_CALLFRAME_OUTPUT"
"""The output's path is kept in the environment, which worker processes inherit however they are started."""


class OutputInUse(BaseException):
    """It ends the command. An ordinary error would go into the report, and that would replace the file."""


@contextmanager
def guarding_output(path: str | None) -> Iterator[None]:
    """Within this, `use` refuses the file at `path`. A device or a pipe needs no guard."""
    if path is not None and (os.path.isfile(path) or not os.path.exists(path)):
        os.environ[_OUTPUT] = os.path.realpath(path)
    try:
        yield
    finally:
        os.environ.pop(_OUTPUT, None)


def output_exists() -> bool:
    return os.path.isfile(os.environ.get(_OUTPUT, ""))


def use(file: str | os.PathLike[str] | int) -> None:
    """Call it for each file of the user's, by path or descriptor, before that is read or written."""
    if not isinstance(file, int):
        note_file(os.fspath(file))
    output = os.environ.get(_OUTPUT)
    if output is None:
        return
    with suppress(OSError, ValueError):
        same_path = not isinstance(file, int) and os.path.realpath(file) == output
        if same_path or os.path.samestat(os.stat(file), os.stat(output)):
            raise OutputInUse


def read_text(path: str | os.PathLike[str]) -> str:
    """The text of a UTF-8 file."""
    use(path)
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", os.fspath(path)) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CallframeError("this is not UTF-8; save the file as UTF-8", os.fspath(path), line) from error


def read_structured(path: str | os.PathLike[str]) -> str:
    """The text of a JSON or TOML file, without the look-alikes and Markdown fences of a paste.

    Strings and comments are left alone, so a valid file never changes.
    """
    text = read_text(path)
    if text.isascii() and "```" not in text:
        return text
    return re.sub(f"{_STRING_OR_COMMENT}|{_PASTED}", _plain, text, flags=re.MULTILINE)


def _plain(found: re.Match[str]) -> str:
    return "" if found["fence"] else found[0].translate(LOOK_ALIKES) if found["foreign"] else found[0]


def replace_file(path: str | os.PathLike[str], text: str) -> None:
    """Write `text` so that a reader sees the whole old file or the whole new one, whatever happens."""
    use(path)
    write_output(path, text)


def write_output(path: str | os.PathLike[str], text: str) -> None:
    """The same for the command's result, which alone may go to the guarded file."""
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
