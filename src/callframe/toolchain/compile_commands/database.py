"""Reads the entries of a compile_commands.json."""

from __future__ import annotations

import json
import os
import re
import stat
from functools import lru_cache
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.files import read_structured, use
from callframe.toolchain.compile_commands.words import is_for_windows


class Entry(NamedTuple):
    folder: str
    source: str
    arguments: list[str] | str
    windows: bool
    """It has the quoting and the paths of Windows."""

    def path(self, given: str) -> str:
        return os.path.normpath(
            os.path.join(self.folder, given.replace("\\", "/") if self.windows else given)
        )

    def is_source(self, word: str) -> bool:
        return os.path.realpath(self.path(word)) == self.source


def entries_for(name: str, database: str) -> list[Entry]:
    use(database)
    try:
        status = os.stat(database)
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", database) from error
    if not stat.S_ISREG(status.st_mode):
        raise CallframeError("cannot read it: it is not a regular file", database)
    return _entries(os.path.abspath(database), status.st_mtime_ns, database).get(os.path.realpath(name), [])


@lru_cache(maxsize=2)
def _entries(path: str, changed: int, name: str) -> dict[str, list[Entry]]:
    """By the real path of each source. `changed` keeps the cache fresh."""
    try:
        records = json.loads(read_structured(name))
    except json.JSONDecodeError as error:
        raise CallframeError(f"this is not JSON: {error.msg}", name, error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise CallframeError("this is not a list of compile commands", name) from error
    if not isinstance(records, list):
        raise CallframeError("this is not a list of compile commands", name)
    entries: dict[str, list[Entry]] = {}
    for number, record in enumerate(records, 1):
        fields = record if isinstance(record, dict) else {}
        folder, file = fields.get("directory", ""), fields.get("file")
        arguments = fields.get("arguments", fields.get("command", 0))
        texts = [folder, file, *(arguments if isinstance(arguments, list) else [arguments])]
        if not all(isinstance(text, str) and not re.search("[\0\ud800-\udfff]", text) for text in texts):
            raise CallframeError(f"entry {number} needs 'file', and 'arguments' or 'command', as text", name)
        windows = is_for_windows(folder, arguments or [])
        folder, file = (str(each).replace("\\", "/") if windows else str(each) for each in (folder, file))
        folder = os.path.join(os.path.dirname(path), folder)
        source = os.path.realpath(os.path.join(folder, file))
        entries.setdefault(source, []).append(Entry(folder, source, arguments or [], windows))
    return entries
