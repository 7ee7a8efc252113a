"""How a CPU takes interrupts and exceptions, as far as that bears on the stack."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Control(NamedTuple):
    """What an instruction does to a register that governs traps. Its operand is `source`, else `constant`."""

    register: Literal["vector", "status", "cause", "resume"]
    """Where traps go; whether interrupts are taken; why the last trap was; where its return goes."""
    action: Literal["read", "write", "set", "clear", "load", "return"]
    """All but the last two also read. `load` takes a table that we cannot see; `return` ends a handler."""
    level: str = ""
    """The privilege level that the register belongs to; empty where code does not show how traps nest."""
    source: int | None = None
    constant: int = 0
    enables: int = 0
    """The bits of a status register that let interrupts in."""


class TrapModel(NamedTuple):
    pattern: bytes
    """Matches at the start of, or within, each instruction that returns from a trap, sets a vector or reads a
    cause."""
    frame: int = 0
    """The most that the CPU puts on the interrupted stack, besides a return address."""
    slot: int = 0
    """The bytes for each cause in a table of jumps; 0 if the CPU has no such tables."""
    returns: bytes | None = None
    """Matches a return from a trap, if that is too long to turn up in data by chance."""
    highest_level: str | None = None
    """A system call from here traps to the same level."""
