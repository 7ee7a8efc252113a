"""Finds the files that a compiler or an assembler reads by itself."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from callframe.files import output_exists, use
from callframe.reads import is_recording, note_folders, note_unlisted
from callframe.toolchain import tools
from callframe.toolchain.text import SOURCE_BYTES


def search_path(name: str, flags: Sequence[str]) -> list[str]:
    """Where the assembler looks for a file: beside the source, under each -I, and in the current folder."""
    folders = [os.path.dirname(name)]
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        if flag.startswith(("-I", "-Wa,-I")):
            folders.append(flag.partition("-I")[2].lstrip(",") or following)
    return [*folders, ""]


def find_file(name: str, folders: Sequence[str]) -> str | None:
    paths = (os.path.join(folder, name) for folder in folders)
    return next((os.path.normpath(path) for path in paths if os.path.isfile(path)), None)


def headers_of(command: Sequence[str], path: str, name: str) -> list[str]:
    """Runs the preprocessor to learn what it reads. Its messages, which could quote that, are not shown."""
    # -H names each header even if an error follows; -M adds the files of #embed and __has_include.
    done = tools.run(
        [*command, "-M", "-MT", "x", "-H", "-v", path], seconds=tools.ASSEMBLER_SECONDS, path=name
    )
    note_folders(_searched(done.messages))
    if done.status:
        note_unlisted()
    entered = [re.sub(r"\\(.)", r"\1", file) for file in re.findall(r"(?m)^\.+ (.+)$", done.messages)]
    return entered + prerequisites(done.output)


def _searched(messages: str) -> list[str]:
    """The folders that -v lists, with those that would be searched if they were there."""
    listed = re.search(r"(?s)search starts here:\n(.*)End of search list", messages)
    folders = re.findall(r"(?m)^ (.+?)(?: \(framework directory\))?\r?$", listed[1] if listed else "")
    return folders + re.findall(r'ignoring nonexistent directory "(.*)"', messages)


def prerequisites(rule: bytes) -> list[str]:
    """The files after the colon of a rule for make."""
    words = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(rule).replace("\\\n", " ").partition(":")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def use_headers(command: Sequence[str], path: str, name: str) -> None:
    """That takes another run of the preprocessor, so it is done only where the list is of use."""
    if output_exists() or (is_recording() and _may_include(command, path)):
        use_all([path, *headers_of(command, path, name)], search_path(name, command))


def _may_include(command: Sequence[str], path: str) -> bool:
    if any(word.startswith(("@", "-Wp,", "-X", "-imacros")) or "-include" in word for word in command):
        return True
    with suppress(OSError), open(path, "rb") as file:
        return re.search(rb"include|import|embed|\\\s", file.read(SOURCE_BYTES)) is not None
    return True


def use_embedded(text: str, folders: Sequence[str]) -> None:
    """The files of `.incbin` and `.include`. A macro may be given the name, so any string counts."""
    if output_exists() and re.search(r"(?i)incbin|\.include", text):
        for word in set(re.findall(r"""(?<=["'])[^"'\\\n\0]+(?=\\?["'])""", text)):
            if path := find_file(word, folders):
                use(path)


def use_all(paths: Iterable[str], folders: Sequence[str]) -> None:
    for path in dict.fromkeys(paths):
        use(path)
        if os.path.isfile(path):
            with suppress(OSError), open(path, errors="replace", encoding="utf-8") as file:
                use_embedded(file.read(SOURCE_BYTES), folders)
