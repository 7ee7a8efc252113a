"""What a draft is called, and how it is built. A worker's current folder is the one that it stands in."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from callframe.errors import CallframeError
from callframe.toolchain.language import language_of
from callframe.workbench.draft import Draft

if TYPE_CHECKING:
    from callframe.api.options import Options

_UNNAMED = "program"


class Place(NamedTuple):
    file: str = ""
    """The name of the followed file, if there is one."""
    config: str | None = None

    def language(self, draft: Draft) -> str:
        if draft.language == "c":
            return "c"
        # The choice of assembly leaves its dialect open.
        name = f"{_UNNAMED}.s" if draft.language else self.file or _UNNAMED
        try:
            return language_of(draft.text, name, None)
        except CallframeError:
            return "assembly"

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
