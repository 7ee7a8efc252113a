"""What `firmware.py` reads from one input, in a form that can pass between processes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from callframe.load.program import SourceLine
from callframe.stack_use.tasks.creators import Creator
from callframe.stack_use.usage import Target


class Task(NamedTuple):
    function: Target | None
    size: int | None
    creator: Creator
    made_by: str
    """In words: `xTaskCreate in main`."""
    line: SourceLine | None


class FoundTasks(NamedTuple):
    tasks: tuple[Task, ...] = ()
    doubts: tuple[str, ...] = ()
    """Why there may be more."""
    assumptions: tuple[str, ...] = ()
    creators: Mapping[str, Creator] = {}
    """Those that the input has, or shows a sign of."""
    may_be_inlined: bool = False
    """There is no debug information to show such a creator."""


class Saves(NamedTuple):
    plain: int | None
    """Bytes below the frame of the exception; None if they have no limit."""
    with_floats: int | None
    """The same, if the thread has floating-point state."""


class Room(NamedTuple):
    size: int
    told_by: str


class Move(NamedTuple):
    """The instructions of a function that may run before a move to the thread stack, and those after it."""

    early: frozenset[int]
    late: frozenset[int]


class Firmware(NamedTuple):
    found: FoundTasks = FoundTasks()
    thread_saves: Mapping[int, Saves] = {}
    rooms: Mapping[int, Room] = {}
    """By the top of a stack."""
    moves: Mapping[int, Move] = {}
    """By the function, for all on the way to a move to the thread stack."""
