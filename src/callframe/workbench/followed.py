"""The user's file, which is only ever read."""

from __future__ import annotations

import os
import re
import stat
from hashlib import sha256

from callframe.errors import CallframeError
from callframe.load import identify
from callframe.toolchain.text import decode
from callframe.workbench.limits import TEXT_BYTES

_INCLUDE = re.compile(r"""(?i)[.#%][ \t]*(?:include|import)[ \t]*["']?([^"'\n\0<]+)""")
_MOST_INCLUDED = 64


def read_source(path: str) -> str:
    """With the line ends that a text area has. It is opened anew, as many editors save by renaming."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise CallframeError("the workbench follows one source file, and this is no regular file", path)
        with open(path, "rb") as file:
            data = file.read(TEXT_BYTES + 1)
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", path) from error
    if identify(data) is not None:
        raise CallframeError("this is not source; 'callframe show --format html' explores a binary", path)
    if len(data) > TEXT_BYTES:
        raise CallframeError(f"it is larger than the workbench's limit of {TEXT_BYTES >> 10} KiB", path)
    return re.sub(r"\r\n?", "\n", decode(data, path))


def included_version(path: str, text: str) -> str:
    """Changes when a file does that `text` includes, at any depth. One too many only costs a check."""
    root = os.path.join(os.path.realpath(os.path.dirname(path)), "")
    digest, seen, waiting = sha256(), {os.path.realpath(path)}, [(root, text)]
    while waiting:
        folder, text = waiting.pop()
        for name in _INCLUDE.findall(text)[:_MOST_INCLUDED]:
            for file in (os.path.realpath(os.path.join(each, name.strip())) for each in (folder, root)):
                if file in seen or not file.startswith(root) or len(seen) > _MOST_INCLUDED:
                    continue
                seen.add(file)
                try:
                    included = read_source(file)
                except CallframeError:
                    continue
                digest.update(ascii((file, included)).encode())
                waiting.append((os.path.dirname(file), included))
    return digest.hexdigest()
