"""`callframe.figures`: keeps the figures of Markdown files true to the code that they show."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import unified_diff
from html import unescape
from typing import Literal

from callframe.api.options import StrPath, strings
from callframe.errors import CallframeError
from callframe.files import read_text, replace_file
from callframe.project.marks import FigureMark, read_marks
from callframe.report.figures.marked import draw_mark
from callframe.report.svg.canvas import SIGNATURE


@dataclass(frozen=True, slots=True)
class Figure:
    """One marked figure, as it was found."""

    document: str
    line: int
    path: str
    state: Literal["current", "stale", "missing"]
    changes: tuple[str, ...] = ()
    """Rows that only the old figure has, after `-`, and those that only the new one has, after `+`."""


def figures(paths: StrPath | Iterable[StrPath], *, check: bool = False) -> tuple[Figure, ...]:
    """Write each figure that is marked in these Markdown files or folders, and is stale or missing.

    With `check`, write nothing. A mark that cannot be drawn raises CallframeError before anything is written.
    """
    marks = [mark for document in _documents(strings(paths)) for mark in read_marks(document)]
    drawings: dict[str, tuple[FigureMark, str]] = {}
    for mark in marks:
        drawing = draw_mark(mark)
        first, other = drawings.setdefault(os.path.realpath(mark.image), (mark, drawing))
        if other != drawing:
            message = f"{first.document}:{first.line} asks for another figure in {mark.image}"
            raise CallframeError(message, mark.document, mark.line)
    found = [(_compared(mark, drawing), drawing) for mark, drawing in drawings.values()]
    for figure, drawing in found:
        if figure.state != "current" and not check:
            _write(figure.path, drawing)
    return tuple(figure for figure, _ in found)


def _documents(paths: Iterable[str]) -> list[str]:
    found = []
    for path in paths:
        if not os.path.isdir(path):
            found.append(path)
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
            found += [os.path.join(folder, name) for name in sorted(names) if name.lower().endswith(".md")]
    return list(dict.fromkeys(map(os.path.normpath, found)))


def _compared(mark: FigureMark, drawing: str) -> Figure:
    place = mark.document, mark.line, mark.image
    if not os.path.exists(mark.image):
        return Figure(*place, "missing")
    old = read_text(mark.image) if os.path.isfile(mark.image) else "?"
    if old.strip() == drawing.strip():
        return Figure(*place, "current")
    if old.strip() and SIGNATURE not in old:
        message = f"{mark.image} was not drawn by callframe; remove it, or name another image"
        raise CallframeError(message, mark.document, mark.line)
    lines = list(unified_diff(_rows(old), _rows(drawing), n=0, lineterm=""))[2:]
    return Figure(*place, "stale", tuple(f"{line[0]} {line[1:]}" for line in lines if line[0] != "@"))


def _rows(drawing: str) -> list[str]:
    found = re.search(r"<desc>([^<]*)</desc>", drawing)
    return unescape(found[1]).strip().split("\n") if found else []


def _write(path: str, drawing: str) -> None:
    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    except OSError as error:
        raise CallframeError(f"cannot make its folder: {error.strerror}", path) from error
    replace_file(path, drawing)
