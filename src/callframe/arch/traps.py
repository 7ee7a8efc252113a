"""How each CPU takes interrupts and exceptions, as far as that bears on the stack."""

from __future__ import annotations

from typing import Literal, NamedTuple

from callframe.abi.model import Cpu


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


_LIDT_OR_SYSTEM_RETURN = rb"\x0f\x01[\x18-\x1f\x58-\x5f\x98-\x9f\xec]|\x0f[\x07\x35]"
_XRET = rb"\x73\x00\x20[\x10\x30\x70\x7b]"
# The top 12 bits of a CSR instruction name the register: x05 is a vector, and x41 to x43 tell of a trap.
_CSR = rb"[\x73\xf3][\x00-\xff](?:[\x50-\x5f][\x10\x20\x30]|[\x10-\x3f][\x14\x24\x34])"
_RISCV = TrapModel(_XRET + b"|" + _CSR, slot=4, returns=_XRET, highest_level="m")

TRAP_MODELS: dict[Cpu, TrapModel] = {
    # Up to 8 bytes that align rsp, then ss, rsp, rflags, cs and an error code.
    "x86-64": TrapModel(rb"[\x48-\x4f]\xcf|" + _LIDT_OR_SYSTEM_RETURN, frame=48),
    # eflags, cs and an error code.
    "x86": TrapModel(rb"\xcf|" + _LIDT_OR_SYSTEM_RETURN, frame=12),
    "riscv32": _RISCV,
    "riscv64": _RISCV,
}
