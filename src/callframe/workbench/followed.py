"""The user's file, which is only ever read."""

from __future__ import annotations

import os
import re
import stat

from callframe.errors import CallframeError
from callframe.load import identify
from callframe.toolchain.text import decode
from callframe.workbench.limits import TEXT_BYTES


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
