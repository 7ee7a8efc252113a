"""What a draft is called, and how it is built. A worker's current folder is the one that it stands in."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from callframe.errors import CallframeError
from callframe.toolchain.language import language_of
from callframe.workbench.draft import Draft
from callframe.workbench.followed import read_source

if TYPE_CHECKING:
    from callframe.api.options import Options

_UNNAMED = "program"
_DIRECTIVE_OR_LABEL = r"(?m)^[ \t]*(?:\.[a-z]+\b|\w+:)"


class Place(NamedTuple):
    file: str = ""
    """The name of the followed file, if there is one."""
    config: str | None = None

    def language(self, draft: Draft) -> str:
        if draft.language == "c":
            return "c"
        if draft.language:  # The choice of assembly leaves its dialect open.
            return _language(draft.text, f"{_UNNAMED}.s")
        by_text = _language(draft.text, _UNNAMED)
        if not self.file:
            return by_text
        # An example or a paste need not be in the language of the file whose place it takes.
        by_name = _language(draft.text, self.file)
        evident = by_text == "c" or (by_name == "c" and re.search(_DIRECTIVE_OR_LABEL, draft.text))
        return by_text if evident and by_text != by_name and not self.holds(draft) else by_name

    def holds(self, draft: Draft) -> bool:
        """Whether the file of its name has the draft's text."""
        with suppress(CallframeError):
            return read_source(self.file or self.name(draft)) == draft.text
        return False

    def name(self, draft: Draft) -> str:
        return self.file or _UNNAMED + (".c" if self.language(draft) == "c" else ".s")

    def options(self, draft: Draft) -> Options:
        language = self.language(draft)
        return {
            "abi": draft.abi or None,
            "language": None if language == "objdump" else language,
            "flags": [draft.level] if draft.level and language == "c" else [],
            "simulator": None if language == "c" else draft.simulator or None,
            "confine": True,
            "config": self.config,
        }


def _language(text: str, name: str) -> str:
    try:
        return language_of(text, name, None)
    except CallframeError:
        return "assembly"
