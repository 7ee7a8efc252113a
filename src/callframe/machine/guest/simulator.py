"""How a teaching simulator lays out and starts a program. A CPU's `emulate` part has one for each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Simulator(NamedTuple):
    name: str | None
    """None for a program that only shows signs of some simulator."""
    title: str
    data: int
    heap: int
    """Where each begins. A large `.data` pushes the heap up."""
    registers: Mapping[str, int] = {}
    """What a whole program finds in them, besides its command line."""
    starts_at_main: bool = True
    """A global `main` is the start. Any other program starts at the top of its text."""
    calls_main: bool = False
    """Such a `main` may return. Otherwise there is no return address."""
    arguments_on_stack: tuple[str, ...] = ()
    """What sp points at, of `argc` and `argv`. The first argument registers hold both."""
    names_program: bool = False
    """argv starts with the program's name."""
    alignment: int = 1
    """A load or store must be aligned to its size, or to this if that is less."""
    hides_code: bool = False
    guards_heap: bool = False
    """Nothing may be touched beyond the part of the heap that has been handed out."""
    devices: range = range(0)
