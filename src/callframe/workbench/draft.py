"""What the page sends: a text and choices from its menus. None of it becomes a command, a flag or a path."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import NamedTuple

from callframe.abi import ABIS
from callframe.arch import simulators
from callframe.errors import CallframeError
from callframe.wording import unknown
from callframe.workbench.limits import TEXT_BYTES

LANGUAGES = {"assembly": "Assembly", "c": "C"}
LEVELS = ("-O0", "-Og", "-O1", "-O2", "-O3", "-Os")


class Draft(NamedTuple):
    """An empty choice is left to callframe."""

    text: str = ""
    language: str = ""
    abi: str = ""
    second_abi: str = ""
    simulator: str = ""
    level: str = ""
    call: str = ""
    stdin: str = ""
    function: str = ""
    """The one to draw."""
    figure: str = ""

    def per_abi(self) -> list[Draft]:
        """A simulator has its own ABI, so it goes with the first alone."""
        return [self, self._replace(abi=self.second_abi, simulator="")] if self.second_abi else [self]


_CHOICES: dict[str, Collection[str]] = {
    "language": LANGUAGES,
    "abi": ABIS,
    "second_abi": ABIS,
    "simulator": simulators(),
    "level": LEVELS,
    "figure": ("frame", "listing"),
}


def read_draft(body: bytes) -> Draft:
    try:
        given = json.loads(body)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise CallframeError("the request is not a JSON object")
    for key, value in given.items():
        if key not in Draft._fields:
            raise CallframeError(unknown("field", key[:40], Draft._fields))
        if not isinstance(value, str):
            raise CallframeError(f"{key} must be a string")
        if value and key in _CHOICES and value not in _CHOICES[key]:
            raise CallframeError(unknown(key, value[:40], _CHOICES[key]))
        if len(value.encode(errors="replace")) > TEXT_BYTES:
            raise CallframeError(f"the {key} is larger than the workbench's limit of {TEXT_BYTES >> 10} KiB")
    # An editor can leave half of a surrogate pair, which no file could hold.
    return Draft(**{key: value.encode(errors="replace").decode() for key, value in given.items()})
