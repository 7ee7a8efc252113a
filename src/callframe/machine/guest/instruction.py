"""What the engine needs to know of an instruction. Sets of registers are masks of `Processor.bit`."""

from __future__ import annotations

from typing import Literal, NamedTuple

from callframe.arch.details import ControlMove, Detail
from callframe.arch.effects import Effect

Kind = Literal["next", "branch", "jump", "call", "return", "system", "refused", "invalid"]
"""`refused` is right on real hardware and not here; `invalid` ends a real process too."""
Mode = Literal["backward", "forward", "mmx", "x87"]

SP, FP, UNKNOWN = range(3)
NEW_STACK = 1 << 127
"""Among the registers that are written: sp gets a value that does not come from sp or the frame pointer."""


class Offset(NamedTuple):
    """The stack pointer or the frame pointer as it was before, plus a constant."""

    base: int
    offset: int = 0


class StackAccess(NamedTuple):
    """A load or store of one register, at a constant distance from the stack or frame pointer. No probe."""

    at: Offset
    size: int
    loads: bool
    stores: bool
    register: str | None
    """The register that is stored; `zero` for that constant."""
    sp: Offset
    """Just then: a push stores after it lowers sp, and a pop loads before it raises sp."""
    loaded: str | None = None
    """The register that is loaded. A return from the stack counts as loading the link register."""


class Decoded(NamedTuple):
    address: int
    size: int
    mnemonic: str = ""
    flow: Kind = "next"
    reads: int = 0
    uses: int = 0
    """The registers among `reads` whose values matter: a push may be mere padding."""
    writes: int = 0
    target: int | None = None
    """Of a direct call or jump."""
    sp: Offset | None = None
    """Its new value, if it changes."""
    fp: Offset | None = None
    accesses: tuple[StackAccess, ...] = ()
    aligned: Effect | None = None
    """What the hardware demands of its memory operand."""
    mode: Mode | None = None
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
    details: tuple[Detail, ...] = ()
    carries: int = 0
    """The registers that it pushes, or of which it sets only the low part."""
    is_copy: bool = False
    """It only copies one register to another."""
    guard: int = 0
    """What `Processor.holds` must say yes to for it to run; 0 if it always does."""
    condition: int = 0
    """Of a branch, the relations on which it is taken."""
    through_sp: bool = False
    """It addresses memory through sp, where the hardware then demands an aligned sp."""
    upper_uses: int = 0
    """The registers of which it uses an upper half that no call preserves, though the lower is."""

    @property
    def access(self) -> StackAccess | None:
        return self.accesses[-1] if self.accesses else None

    def store_of(self, name: str | None) -> StackAccess | None:
        return next((each for each in self.accesses if each.stores and each.register == name), None)

    def load_of(self, name: str | None) -> StackAccess | None:
        """With only one load, that is the one."""
        loads = [each for each in self.accesses if each.loads]
        return next((each for each in loads if each.loaded == name or len(loads) == 1), None)

    def skipped(self) -> Decoded:
        """The same instruction, where its guard fails."""
        return Decoded(self.address, self.size, self.mnemonic)

    def stopping(self, flow: Kind, why: str) -> Decoded:
        """The same instruction, as one that is not run."""
        return Decoded(self.address, self.size, self.mnemonic, flow, why=why)

    @property
    def alignment(self) -> int:
        return self.aligned.size if self.aligned else 0

    @property
    def control_moves(self) -> list[ControlMove]:
        """Those that set a floating-point control register."""
        return [each for each in self.details if type(each) is ControlMove and each.source is not None]

    @property
    def operands(self) -> int:
        """What it uses, unless it only puts a register away on the stack."""
        return 0 if self.access and self.access.register else self.uses

    @property
    def raises_sp(self) -> bool:
        return self.flow == "next" and self.sp is not None and self.sp.base == SP and self.sp.offset > 0

    @property
    def spins(self) -> bool:
        """It jumps to itself, as programs without a system do to halt."""
        return self.flow == "jump" and self.target == self.address

    @property
    def end(self) -> int:
        return self.address + self.size
