"""What advice for students needs to know of a CPU: its system calls, and how people spell things."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

Kind = Literal["any", "number", "address", "string", "single", "double"]
"""What an argument must be. A `number` is one that no address could be meant for."""


class Service(NamedTuple):
    name: str
    """What it does, to follow "to": `print a string`."""
    arguments: tuple[tuple[str, Kind], ...] = ()
    result: str | None = None
    only_gives: bool = False
    """There is no point in it if its result is dropped."""
    exits: bool = False


class Gate(NamedTuple):
    """One way to ask for services."""

    title: str
    instruction: str
    selector: str
    services: Mapping[int, Service]
    simulator: str | None = None
    others: frozenset[int] | None = None
    """The numbers of all its further services, where those are known."""
    calls_main: bool = False


class Teaching(NamedTuple):
    gates: tuple[Gate, ...] = ()
    """The usual one first."""
    address_loader: str = ""
    """The instruction that gives the address of a label, and not what lies there."""
    number_as_address: Callable[[int, str], tuple[str, str]] | None = None
    """Given a number and the syntax: why that operand names memory, and how to write the number."""
    discards: str = "(?!)"
    """A pattern for an instruction that computes into a register which ignores that; it is the group."""
    starts_at_zero: bool = False
    """Its simulators clear the registers before a program starts."""
    transfers: Mapping[int, tuple[str, str]] = {}
    """The load and the store of so many bytes, where the mnemonic gives the size."""
