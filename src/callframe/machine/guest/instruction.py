"""What the engine needs to know of an instruction. Sets of registers are masks of `Cpu.bit`."""

from __future__ import annotations

from typing import Literal, NamedTuple

Flow = Literal["next", "branch", "jump", "call", "return", "system", "refused", "invalid"]
"""`refused` is right on real hardware and not here; `invalid` ends a real process too."""

SP, FP, UNKNOWN = range(3)


class Offset(NamedTuple):
    """The stack pointer or the frame pointer as it was before, plus a constant."""

    base: int
    offset: int = 0


class StackAccess(NamedTuple):
    """A load or store at a constant distance from the stack or frame pointer. Probes are left out."""

    at: Offset
    size: int
    loads: bool
    stores: bool
    register: str | None = None
    """The register that is stored; `zero` for that constant."""


class Decoded(NamedTuple):
    address: int
    size: int
    mnemonic: str
    flow: Flow = "next"
    reads: int = 0
    uses: int = 0
    """The registers among `reads` whose values matter: a push may be mere padding."""
    writes: int = 0
    target: int | None = None
    """Of a direct call or jump."""
    sp: Offset | None = None
    """Its new value, if it changes."""
    fp: Offset | None = None
    access: StackAccess | None = None
    alignment: int = 0
    """What the hardware demands of its memory operand."""
    mode: Literal["backward", "forward", "mmx", "x87"] | None = None
    link: str | None = None
    """Where a call leaves its return address; None where it is pushed."""
    pops: int = 0
    narrow: bool = False
    """It writes only the low 32 bits of a 64-bit register."""
    partial: bool = False
    """It sets only the upper part of a number, which the next instruction completes."""
    tail: bool = False
    """It is spelled as a tail call."""
    why: str = ""
    """Why it is refused or invalid."""

    @property
    def spins(self) -> bool:
        """It jumps to itself, as programs without a system do to halt."""
        return self.flow == "jump" and self.target == self.address

    @property
    def end(self) -> int:
        return self.address + self.size
