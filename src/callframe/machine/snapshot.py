"""The call stack at one moment of a run, as a figure needs it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from callframe.machine.recording import Listed, SlotValue


class LiveFrame(NamedTuple):
    title: str
    depth: int
    cfa: int
    floor: int
    """Its callee's CFA, or sp."""
    slots: Sequence[SlotValue]
    """From high addresses to low."""
    replaces: str | None
    """The function whose frame it took over by a tail call."""


class OmittedCalls(NamedTuple):
    """The middle of a stack that is too deep to draw."""

    functions: Sequence[str]
    calls: int
    size: int


class Guard(NamedTuple):
    low: int
    high: int
    touched: int | None
    """The address whose access ends the run at this moment."""


class Snapshot(NamedTuple):
    frames: Sequence[LiveFrame | OmittedCalls]
    """Outermost first."""
    pointers: Mapping[str, int]
    """The stack pointer, last, and before it the frame pointer if that is in use as one."""
    used: int
    """Bytes of stack."""
    step: int
    """How many instructions have run."""
    instruction: Listed | None
    """The one that comes next."""
    guard: Guard | None
    """None where it is far from sp."""
    last: bool
    """The run ends here."""
