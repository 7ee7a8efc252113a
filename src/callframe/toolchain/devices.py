"""Refuses an included file that has no end, or that would keep the tool waiting: a device or a pipe."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress

from callframe.errors import CallframeError
from callframe.load.program import SourceLine
from callframe.toolchain import confine
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.text import SOURCE_BYTES

_QUOTED = r"""["'`<]([^"'`<>\\\n]+)\\?["'`>]"""
_DIRECTIVE = re.compile(
    rf"(?im)(?:^[ \t]*[#%][ \t]*(include(?:_next)?|embed)|\bincbin|\.include)\b[ \t]*"
    rf"(?:\\?{_QUOTED}|([\\%]?\w+))"
)
_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter", "-Wa,-I")
_FILE_FLAGS = ("-include", "-imacros", "--include=", "--include", "-P")
_MOST_FILES = 1000


def require_regular_files(text: str, name: str, options: BuildOptions) -> None:
    """It reads no conditions. What it misses, the limits on time and memory stop."""
    folders = [os.path.dirname(name), *_values(options.flags, _FOLDER_FLAGS), ""]
    forced = "".join(f'#include "{file}"\n' for file in _values(options.flags, _FILE_FLAGS))
    pending = [(name, text, True), (name, forced, False)]
    seen: set[str] = set()
    while pending and len(seen) < _MOST_FILES:
        file, content, has_lines = pending.pop()
        for wanted, position, is_text in _named(content):
            path, mode = _look_up(wanted, [os.path.dirname(file), *folders])
            if mode is None or os.path.realpath(path) in seen:
                continue
            seen.add(os.path.realpath(path))
            if not stat.S_ISREG(mode) and os.path.realpath(path) != os.devnull:
                line = content.count("\n", 0, position) + 1 if has_lines else None
                if options.confine:
                    confine.require_inside(path, name, SourceLine(file, line) if line else None)
                kind = "a pipe" if stat.S_ISFIFO(mode) else "a device"
                limit = f"only regular files are read, up to the limit of {SOURCE_BYTES >> 20} MiB"
                raise CallframeError(f"'{wanted}' is {kind}; {limit}", file, line)
            if is_text and (not options.confine or confine.is_inside(path, name)):
                with suppress(OSError), open(path, encoding="utf-8", errors="replace") as included:
                    pending.append((path, included.read(SOURCE_BYTES), True))


def _named(text: str) -> Iterator[tuple[str, int, bool]]:
    """Each file that a text may read, where it does, and whether as source."""
    for found in _DIRECTIVE.finditer(text):
        is_text = "include" in found[0].lower()[:20]
        if found[2]:
            yield found[2], found.start(), is_text
        elif found[3][0] in "\\%":  # The parameter of a macro, which any string may be given for.
            yield from ((each[1], each.start(), False) for each in re.finditer(_QUOTED, text))
        else:
            for each in re.finditer(rf"define[ \t]+{found[3]}[ \t]+{_QUOTED}", text):
                yield each[1], found.start(), is_text


def _look_up(wanted: str, folders: Sequence[str]) -> tuple[str, int | None]:
    for folder in folders:
        path = os.path.normpath(os.path.join(folder, wanted))
        with suppress(OSError, ValueError):
            if not stat.S_ISDIR(mode := os.stat(path).st_mode):
                return path, mode
    return wanted, None


def _values(flags: Sequence[str], options: tuple[str, ...]) -> Iterator[str]:
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        if option := next((each for each in options if flag.startswith(each)), None):
            yield flag.removeprefix(option) or following
