"""The marks by which a Markdown file asks for figures: a command in a comment, then the image it makes.

<!-- callframe show sum.c sum --abi win64 -- -O0 -->
![The frame of sum](sum.svg)
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Literal, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from callframe.errors import CallframeError
from callframe.files import read_text

LARGEST_DOCUMENT = 4 << 20

_MARK = re.compile(r"\s*callframe\b(?![\w.-]):?(.*)", re.DOTALL | re.IGNORECASE)
_NO_IMAGE = "this mark needs its image on the next line, as in: ![The frame](frame.svg)"


class FigureMark(NamedTuple):
    document: str
    line: int
    words: tuple[str, ...]
    """The command, without `callframe`."""
    image: str
    """The file to write."""

    def path(self, given: str) -> str:
        """A path in a mark counts from the document's folder."""
        return os.path.join(os.path.dirname(self.document), given)


class _Part(NamedTuple):
    kind: Literal["comment", "image", "text"]
    line: int
    content: str


def read_marks(document: str) -> list[FigureMark]:
    """Those in code blocks are examples, and do not count."""
    if os.path.isfile(document) and os.path.getsize(document) > LARGEST_DOCUMENT:
        raise CallframeError(f"it is larger than the limit of {LARGEST_DOCUMENT >> 20} MiB", document)
    try:
        parts = [part for part in _parts(read_text(document)) if part.kind == "image" or part.content.strip()]
    except ValueError as error:
        raise CallframeError("its HTML has a character number that is too long to read", document) from error
    marks = []
    for index, part in enumerate(parts):
        if part.kind == "comment" and (found := _MARK.match(part.content)):
            following = parts[index + 1 : index + 2]
            try:
                if not following or following[0].kind != "image":
                    raise ValueError(_NO_IMAGE)
                mark = FigureMark(document, part.line, _words(found[1]), "")
                marks.append(mark._replace(image=os.path.normpath(mark.path(_file(following[0].content)))))
            except ValueError as error:
                raise CallframeError(str(error), document, part.line) from error
    return marks


def _words(command: str) -> tuple[str, ...]:
    if typeset := re.search("[\u2013\u2014\u2018\u2019\u201c\u201d]", command):
        raise ValueError(f"this mark has the typographic {typeset[0]}; type plain quotes and hyphens")
    try:
        return tuple(shlex.split(command.replace("\\\n", " ").replace("\xa0", " ")))
    except ValueError as error:
        raise ValueError(f"cannot read this mark: {str(error).lower()}") from error


def _file(address: str) -> str:
    path = unquote(re.split("[?#]", address)[0])
    if re.match(r"\w+:|/", path) or not path.lower().endswith(".svg") or not path.isprintable():
        raise ValueError(f"the image of a mark must be a relative path that ends in .svg, not '{path}'")
    return path


def _parts(text: str) -> Iterator[_Part]:
    line = 1
    for block in MarkdownIt().enable("table").parse(text):
        line = block.map[0] + 1 if block.map else line
        for token in block.children or [block]:
            yield from _token_parts(token, line)
            line += token.type.endswith("break") + token.content.count("\n")


def _token_parts(token: Token, line: int) -> list[_Part]:
    if token.type == "image":
        return [_Part("image", line, str(token.attrs["src"]))]
    if not token.type.startswith("html"):
        return [_Part("text", line, token.content)]
    reader = _Html(line)
    reader.feed(token.content)
    # A comment that is never closed swallows the rest of the document, and its marks with it.
    if reader.rawdata.startswith("<!--") and _MARK.match(reader.rawdata[4:]):
        reader.handle_comment(reader.rawdata[4:])
    return reader.parts


class _Html(HTMLParser):
    def __init__(self, line: int) -> None:
        super().__init__()
        self._first_line = line
        self.parts: list[_Part] = []

    def _add(self, kind: Literal["comment", "image", "text"], content: str) -> None:
        self.parts.append(_Part(kind, self._first_line + self.getpos()[0] - 1, content))

    def handle_comment(self, data: str) -> None:
        self._add("comment", data)

    def handle_data(self, data: str) -> None:
        self._add("text", data)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "img":
            self._add("image", dict(attrs).get("src") or "")

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Browsers take `<![` for a comment; the standard parser asserts that it is SGML."""
        return self.parse_bogus_comment(i)
