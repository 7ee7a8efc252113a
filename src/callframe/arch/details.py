"""What some instructions do besides their effects: to state whose values the analysis does not follow."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Narrow(NamedTuple):
    """The registers of which only the low bytes are read or written, each with how many."""

    reads: tuple[tuple[int, int], ...]
    writes: tuple[tuple[int, int], ...]


class Masking(NamedTuple):
    """register = (register & kept | ones) ^ flipped, where the effects only say that it changes."""

    register: int
    kept: int
    ones: int = 0
    flipped: int = 0


class ControlMove(NamedTuple):
    """It moves `width` bits, from bit `shift` up, out of or into a floating-point control register."""

    unit: int
    """An index into `Cpu.float_controls`."""
    width: int
    shift: int = 0
    target: int | Literal["memory"] | None = None
    """Where the old bits go."""
    source: int | Literal["memory", "constant"] | None = None
    constant: int = 0
    action: Literal["write", "set", "clear", "reset"] = "write"
    offset: int = 0
    """From the start of the memory operand."""


class FloatWork(NamedTuple):
    """Its outcome depends on that control register."""

    unit: int


class FloatStack(NamedTuple):
    """What it does to a stack of floating-point registers. Sets are masks, with the top in bit 0."""

    pushes: int = 0
    """Negative for pops."""
    needs: int = 0
    frees: int = 0
    may_refuse: bool = False
    """For an operand out of range it pushes nothing, and says so in the status."""
    reads_status: bool = False
    turns: bool = False
    """It only moves the top, and fills or empties nothing."""
    restores: bool = False
    """All of the stack comes from memory."""


class Vectors(NamedTuple):
    """Masks of the vector registers that it uses at a width which no convention preserves."""

    reads: int = 0
    writes: int = 0
    zeroes: int = 0
    """Those that it sets so that nothing is left up there."""
    spread: int = 0
    """Each register written is the first of so many groups, whose size a `VectorShape` has set."""
    grouped: int = 0
    """Those of `reads` that stand for a whole group."""
    element: int = 0
    """The bytes in an element, where the instruction says so and not the shape."""
    slows: bool = False
    """It leaves the registers in a state that slows older instructions down."""
    cleans: bool = False


SHAPE = 1 << 32
"""Among those registers, the current `VectorShape`."""


class VectorShape(NamedTuple):
    """It sets how later vector instructions divide their registers."""

    element: int
    """In bytes; 0 where a register chooses the shape."""
    group_bytes: int
    """Of a group of registers, on the smallest machine."""
    length: int | Literal["most", "same"] | None = None
    """The elements that are asked for; None if they are in `source`."""
    source: int | None = None


class WideStore(NamedTuple):
    """A store whose extent is not among the effects. It starts at `base + offset`."""

    base: int
    offset: int
    size: int
    """Bytes, or where `element` is set, fields to an element: the shape has the number of those."""
    element: int = 0
    mask: int | Literal["unknown"] | None = None
    """The register with one bit for each `masked_element` bytes."""
    masked_element: int = 0
    """0 where the mask has another form, so that only all ones is understood."""
    stride: int | None = None
    """The register with the distance from one element to the next."""


class Scalable(NamedTuple):
    """It reads or writes all of these registers, whose lanes are only their first bytes."""

    registers: tuple[int, ...]


class Signing(NamedTuple):
    """It adds a code to the pointer in a register, or takes it off. To the effects the value is the same."""

    action: Literal["sign", "check", "strip"]
    register: int
    modifier: int
    """The register whose value goes into the code."""
    key: str


class Streaming(NamedTuple):
    """It enters or leaves the mode in which vectors have another length."""

    enters: bool


class SystemWrite(NamedTuple):
    """It sets a register that belongs to the system, and that the effects have no number for."""

    register: str


class Marker(NamedTuple):
    kind: Literal[
        "landing-pad",
        "calls-only",  # a landing pad for calls, and for jumps that take any pad
        "jumps-only",
        "any-pad",  # a jump that may land where a call may
        "untracked-jump",
        "tail-jump",  # on Windows, it is spelled as the end of an epilogue
        "bit-index",  # its result is the position of a bit, or else undefined
        "reads-flags",
        "all-ones",
        "picks-mode",
    ]


Detail = (
    Narrow
    | Masking
    | ControlMove
    | FloatWork
    | FloatStack
    | Vectors
    | VectorShape
    | WideStore
    | Scalable
    | Signing
    | Streaming
    | SystemWrite
    | Marker
)
LANDING_PAD, UNTRACKED_JUMP, READS_FLAGS = (
    Marker("landing-pad"),
    Marker("untracked-jump"),
    Marker("reads-flags"),
)
BIT_INDEX = Marker("bit-index")
TAIL_JUMP = Marker("tail-jump")
PICKS_MODE = Marker("picks-mode")
"""A transfer whose destination also says which instruction set is there."""
ALL_ONES = Marker("all-ones")
CALLS_ONLY, JUMPS_ONLY, ANY_PAD = Marker("calls-only"), Marker("jumps-only"), Marker("any-pad")
