"""Everything that decides a run. The same plan always gives the same run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from callframe.machine.guest.console import Keyboard
from callframe.machine.guest.functions import Declarations
from callframe.machine.guest.image import LinkedImage
from callframe.machine.guest.literals import Literal
from callframe.machine.limits import Limits


class Start(NamedTuple):
    """The first call."""

    address: int
    arguments: tuple[Literal, ...] | None
    """None for a whole program, which gets its command line."""
    process: bool = False
    """It is entered with no return address."""
    note: str = ""
    """Why it is this one, where another may be expected."""
    passed_over: int | None = None
    """The address of a main that lies below it, and is not the start only for that reason."""


class RunPlan(NamedTuple):
    image: LinkedImage
    start: Start
    declarations: Declarations
    limits: Limits
    keyboard: Keyboard
    command_line: tuple[str, ...]
    rules: frozenset[str]
    course: bool = False
    entry_alignment: int = 16
    intel: bool = False
    files: Mapping[str, bytes] = {}
    """All that it can open, by name."""
