"""Colours for the editor."""

from __future__ import annotations

from typing import Any

from pygments.lexers.asm import GasLexer, NasmLexer
from pygments.lexers.c_cpp import CLexer
from pygments.token import Comment, Keyword, Name, Number, String, _TokenType

from callframe.workbench.draft import Draft
from callframe.workbench.place import Place

_LEXERS = {"c": CLexer, "nasm": NasmLexer}
_STYLES = {
    Comment.Preproc: "directive",
    Comment.PreprocFile: "string",
    Comment: "comment",
    Keyword: "keyword",
    Name.Attribute: "directive",
    Name.Label: "name",
    Number: "number",
    String: "string",
}


def highlight(draft: Draft, place: Place) -> dict[str, Any]:
    """Each line as pieces of a style and a text, which together are exactly that line."""
    language = place.language(draft)
    # To the lexers of assembly, a mnemonic is a function.
    styles = _STYLES | {Name.Function: "name" if language == "c" else "keyword"}
    lines: list[list[list[str]]] = [[]]
    for _, token, text in _LEXERS.get(language, GasLexer)().get_tokens_unprocessed(draft.text + "\n"):
        style = _style(token, styles)
        for index, piece in enumerate(text.split("\n")):
            if index:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == style:
                lines[-1][-1][1] += piece
            elif piece:
                lines[-1].append([style, piece])
    return {"language": "c" if language == "c" else "assembly", "lines": lines[:-1]}


def _style(token: _TokenType, styles: dict[_TokenType, str]) -> str:
    return next((style for kind, style in styles.items() if token[: len(kind)] == kind), "")
