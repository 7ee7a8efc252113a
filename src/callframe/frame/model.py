"""What `show` recovers and `emit` plans. Addresses are as `objdump -d` prints them.

An offset counts bytes from the CFA, the stack pointer just before the call that entered the function.
Below a realignment or an alloca that distance is not fixed, so an offset there counts from a `DynamicBase`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from callframe.abi.signature import Signature
from callframe.drawable import Drawable
from callframe.errors import FileError

SlotKind = Literal[
    "stack-argument",
    "home",
    "return-address",
    "saved-register",
    "register-save-area",
    "local",
    "outgoing-argument",
    "shadow-space",
    "padding",
]
Action = Literal["write", "read", "update", "address", "probe"]
ALIGNED = "aligned"
ALLOCA = "alloca"
"""The names of bases. Further realignments are numbered; all allocas of a function share one base."""


@dataclass(frozen=True, slots=True)
class SlotUse:
    """One instruction that touches a slot, or takes its address."""

    address: int
    action: Action
    instruction: str
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Slot:
    """The bytes from `offset` up to `offset + size`."""

    offset: int
    size: int
    kind: SlotKind
    register: str | None = None
    """The register whose value at entry is kept here; for a home, the one it belongs to."""
    name: str | None = None
    """The variable or argument, where debug information or a prototype names it."""
    base: str | None = None
    """The `DynamicBase` that `offset` counts from; None for the CFA."""
    type: str | None = None
    note: str | None = None
    """What else there is to say, in plain words: `for printf`, `address taken`."""
    red_zone: bool = False
    """It starts below the lowest that the stack pointer goes."""
    uses: tuple[SlotUse, ...] = ()

    @property
    def end(self) -> int:
        return self.offset + self.size


@dataclass(frozen=True, slots=True)
class DynamicBase:
    """The stack pointer just after it moved by an amount that is known only at run time.

    It lies a gap below `parent_offset` in its parent. Code that allocates first and aligns afterwards
    has slots above it, at positive offsets; the gap then lies above the highest of those.
    """

    name: str
    kind: Literal["realignment", "alloca"]
    alignment: int
    parent: str | None
    """Another base; None for the CFA."""
    parent_offset: int
    largest_gap: int | None
    """None for an alloca, which has no bound."""
    address: int | None = None
    """The instruction that moves the stack pointer."""


@dataclass(frozen=True, slots=True)
class Pointer:
    """Where a register points once the prologue has run."""

    register: str
    role: Literal["stack", "frame", "base"]
    offset: int
    base: str | None = None


@dataclass(frozen=True, slots=True)
class CallSite:
    """One call site. Calls of probe helpers, PC thunks and save routines are `helper`."""

    address: int
    callee: str | None
    """None where the call is indirect."""
    kind: Literal["call", "tail", "helper"]
    depth: int | None = None
    """Bytes from the CFA down to the stack pointer, where that is fixed."""
    alignment: int | None = None
    """The largest power of two, up to the ABI's call alignment, that the stack pointer is a multiple of."""


@dataclass(frozen=True, slots=True)
class ListingLine:
    """One instruction of a listing. On RISC-V both spellings are the same."""

    address: int
    att: str
    intel: str
    depth: int | None
    """Bytes from `base` down to the stack pointer before the instruction; None where it is unknown."""
    base: str | None = None
    slots: tuple[int, ...] = ()
    """The slots it touches, as indexes into `Frame.slots`."""
    label: str | None = None
    file: str | None = None
    line: int | None = None
    source: str | None = None
    """The text of that line, where the source is at hand."""
    saved: tuple[int, ...] = ()
    """The slots that hold a register for the caller, before the instruction."""
    pointers: tuple[str, ...] = ()
    """The frame and base pointers that are in place before it."""


@dataclass(frozen=True, slots=True)
class Frame(Drawable):
    """One function's frame."""

    name: str
    address: int
    abi: str
    frame_size: int | None
    """The greatest distance from the CFA to sp: the worst case if realigned, the fixed part if dynamic.

    None where the function is undecided; `reason` then says why.
    """
    slots: tuple[Slot, ...] = ()
    """From high addresses to low. Those of one base leave no gap and do not overlap."""
    dynamic: bool = False
    red_zone: int = 0
    """Bytes used below the stack pointer."""
    leaf: bool = True
    variadic: bool = False
    frame_pointer: str | None = None
    probe: str | None = None
    """`inline`, or the symbol of the helper that probes the stack."""
    reason: str | None = None
    bases: tuple[DynamicBase, ...] = ()
    """From high addresses to low."""
    pointers: tuple[Pointer, ...] = ()
    """The stack pointer comes first. With an alloca it is listed again, as it is after that."""
    calls: tuple[CallSite, ...] = ()
    callee_pops: int = 0
    shrink_wrapped: bool = False
    """Some path leaves the function without building the frame."""
    signature: Signature | None = None
    """Where each argument arrives, if a prototype is known."""
    listing: tuple[ListingLine, ...] = ()
    """Empty unless it was asked for."""
    file: str | None = None
    line: int | None = None

    def pointer(self, role: str) -> Pointer | None:
        return next((pointer for pointer in self.pointers if pointer.role == role), None)


@dataclass(frozen=True, slots=True)
class FileFrames(Drawable):
    """The frames of one file under one ABI."""

    path: str
    abi: str
    functions: tuple[Frame, ...]
    notes: tuple[str, ...] = ()
    """What was assumed in reading the file, and how to change that."""
    syntax: Literal["att", "intel"] = "att"
    """How the instructions in each `SlotUse` are spelled."""
    flags: tuple[str, ...] | None = None
    """The set of compiler flags that it was built with, where several are compared."""


@dataclass(frozen=True, slots=True)
class FrameReport(Drawable):
    """What `show` returns: a file for each input and ABI."""

    files: tuple[FileFrames, ...]
    errors: tuple[FileError, ...] = ()

    @property
    def functions(self) -> tuple[Frame, ...]:
        return tuple(frame for file in self.files for frame in file.functions)
