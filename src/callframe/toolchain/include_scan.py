"""Finds what a source may include by reading its text, whatever its conditions come to.

No tool is run: nasm's own lists of dependencies are incomplete in some releases.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from callframe.files import LOOK_ALIKES
from callframe.toolchain.path_flags import path_flags, possible_files, with_responses
from callframe.toolchain.text import SOURCE_BYTES, decode

SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
FLAG_VARIABLES = ("NASMENV", "NASM")

_DIRECTIVE = re.compile(
    r"""(?ix)
    (?: (?P<preprocessor> \#[ \t]*(?:include(?:_next)?|import|embed)\b
                        | __has_(?:include(?:_next)?|embed)\s*\( )
      | (?P<data> \bincbin\b ) | %include\b | (?<![\w)\]])\.(?:include|import)\b )
    [ \t]*
    (?: "(?P<a>[^"\\\n]+)" | \\"(?P<b>[^"\\\n]+)\\" | '(?P<c>[^'\n]+)' | `(?P<d>[^`\\\n]+)` | <(?P<e>[^>\n]+)>
      | (?P<bare> [\w./-]+\.\w+ ) (?=\s|$) )?"""
)
_IN_A_COMMENT = re.compile(r"[ \t]*(?:;|//|/\*(?!.*\*/))")
_CHANGING = re.compile(
    r"%![\w\"'`]|(?i:%(?:el)?ifn?env\b|%pathsearch)|-m\w+=native\b|__\??(?:DATE|TIME(?:STAMP)?|UTC_\w+|POSIX_TIME)(?:_NUM)?\??__"
)


class Includes(NamedTuple):
    files: set[str]
    """What the directives and flags lead to, as real paths."""
    names: set[str]
    """As they are spelled, whether or not such a file is there."""
    folders: set[str]
    computes_names: bool
    """A macro gives a name to the C preprocessor."""
    is_whole: bool
    """Otherwise an assembler's macro gives a name, or the time, environment or host counts."""


class _Directives(NamedTuple):
    texts: frozenset[str] = frozenset()
    data: frozenset[str] = frozenset()
    computes_names: bool = False
    is_whole: bool = True


class IncludeScanner:
    """It reads each file once, so it serves one moment."""

    def __init__(self) -> None:
        self._known: dict[str, _Directives] = {}

    def scan(
        self, name: str, flags: Sequence[str], text: str | None = None, also: Iterable[str] = ()
    ) -> Includes:
        """`also` are files that the source is known to read."""
        words = with_responses([*flags, *_flags_of_the_environment()])
        folders = {"", os.path.dirname(name), *(each.path for each in path_flags(words) if each.is_folder)}
        folders.update(each for key in SEARCH_VARIABLES for each in os.environ.get(key, "").split(os.pathsep))
        found = [self._of(name) if text is None else _directives(text), *map(self._of, also)]
        found.append(
            _Directives(frozenset(possible_files(words)), is_whole=_directives("\n".join(words)).is_whole)
        )
        files: set[str] = set()
        tried: set[str] = set()
        followed: set[str] = set()
        # The folder of an included file is searched too, so names and folders grow together.
        while True:
            texts = set[str]().union(*(each.texts for each in found))
            paths = {os.path.join(folder, each) for folder in folders for each in texts} - tried
            if not paths:
                break
            tried |= paths
            for path in filter(os.path.isfile, paths):
                place = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
                if place not in followed:
                    followed.add(place)
                    files.add(os.path.realpath(path))
                    folders.add(os.path.dirname(place))
                    found.append(self._of(place))
        data = set[str]().union(*(each.data for each in found))
        embedded = (os.path.join(folder, each) for folder in folders for each in data)
        files.update(map(os.path.realpath, filter(os.path.isfile, embedded)))
        computes_names = any(each.computes_names for each in found)
        return Includes(files, texts | data, folders, computes_names, all(each.is_whole for each in found))

    def _of(self, path: str) -> _Directives:
        if path not in self._known:
            self._known[path] = _Directives()
            with suppress(OSError, ValueError):
                if os.path.isfile(path):
                    with open(path, "rb") as file:
                        data = file.read(SOURCE_BYTES)
                    if b"\0" not in data:
                        self._known[path] = _directives(decode(data, path))
        return self._known[path]


def _flags_of_the_environment() -> list[str]:
    with suppress(ValueError):
        return [word for key in FLAG_VARIABLES for word in shlex.split(os.environ.get(key, ""))]
    return []


def _directives(text: str) -> _Directives:
    text = re.sub(
        r"\\\r?\n", "", text if text.isascii() else f"{text}\n{text.translate(LOOK_ALIKES)}"
    ).replace("\r", "\n")
    texts, data = set[str](), set[str]()
    computes_names, is_whole = False, _CHANGING.search(text) is None
    for found in _DIRECTIVE.finditer(text):
        name = next(filter(None, found.group("a", "b", "c", "d", "e", "bare")), None)
        before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        # To GNU as, whose directives start with a dot, a semicolon only parts statements.
        if _IN_A_COMMENT.match(before) and not (found[0][0] == "." or before.endswith(".")):
            continue
        if name is not None:
            (data if found["data"] else texts).add(name)
        if name is None or "\ufffd" in name or (found["bare"] and found[0][0] != "."):
            computes_names |= bool(found["preprocessor"])
            is_whole &= bool(found["preprocessor"])
    return _Directives(frozenset(texts), frozenset(data), computes_names, is_whole)
