"""How a CPU takes interrupts and exceptions, as far as that bears on the stack."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Control(NamedTuple):
    """What an instruction does to a register that governs traps. Its operand is `source`, else `constant`."""

    register: Literal[
        "vector", "status", "cause", "resume", "scratch", "main-stack", "thread-stack", "stack-choice"
    ]
    """Where traps go; whether interrupts are taken; why the last trap was; where its return goes; a word
    that is kept for handlers. The rest belong to an `ExceptionModel`: its two stack pointers, and what picks
    one for code outside handlers."""
    action: Literal["read", "write", "set", "clear", "load", "return"]
    """All but the last two also read. `load` takes a table that we cannot see; `return` ends a handler."""
    level: str = ""
    """The privilege level that the register belongs to; empty where code does not show how traps nest."""
    source: int | None = None
    constant: int = 0
    enables: int = 0
    """The bits of a status register that let interrupts in, or those that pick the thread stack."""


class ExceptionModel(NamedTuple):
    """A CPU that takes its handlers from a table of addresses, and pushes the scratch registers itself.

    The table opens with the top of the main stack and the start-up code. A frame goes on the stack that is
    interrupted, and the handler, a plain function, runs on the main one. A lower priority number preempts.
    """

    levels: int
    """How many priorities that preempt each other a program can choose from."""
    frame: int
    float_frame: int
    """In place of `frame`, once the interrupted code has run a floating-point instruction."""
    secure_extra: tuple[int, int]
    """What each of the two grows by if code of the other security state interrupts."""
    frame_alignment: int
    system_slots: int
    most_slots: int
    table_alignment: int
    fixed_priorities: Mapping[int, int]
    """By slot."""
    unused_slots: frozenset[int]
    """They may hold anything, such as a checksum."""
    table_register: int
    """The address of the word that moves the table."""
    table_blocks: tuple[int, ...]
    """Where the blocks of registers around that word start."""
    devices: int
    """No code lies at or above this address."""
    least_return: int
    """A jump to this address or a higher one returns from an exception."""
    has_floats: bool
    float_state_bit: int
    """In the register that picks the stack, it says that the next frame is the larger one."""
    float_pattern: bytes
    """Matches at the start of each floating-point instruction."""
    float_test_pattern: bytes
    """The same for one that asks whether the interrupted code has floating-point state."""
    secure_pattern: bytes
    """The same for one that passes control to the other security state."""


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
    exceptions: ExceptionModel | None = None
