"""Where the arguments and the result of one function travel: what every classifier returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from callframe.drawable import Drawable


@dataclass(frozen=True, slots=True)
class Piece:
    """`size` bytes from `offset` in a value, held in a register or at `stack` bytes above the CFA."""

    offset: int
    size: int
    register: str | None = None
    stack: int | None = None


@dataclass(frozen=True, slots=True)
class Placement:
    """One argument or result. With `by_reference`, the pieces locate a pointer to it."""

    name: str | None
    type: str
    size: int
    by_reference: bool
    pieces: tuple[Piece, ...]
    reason: str = ""
    integer: bool = False
    """It is a scalar of integer type (enums and _Bool too; pointers not)."""
    extension: Literal["sign", "zero"] | None = None
    """How a narrow integer fills its whole register; None where the upper bits are undefined."""
    kind: Literal["signed", "unsigned", "float", "pointer", "aggregate"] = "aggregate"
    """Complex and vector types count as aggregates. A `float` in st0 is held in the 80-bit format."""
    alignment: int = 1
    variadic: bool = False
    """It stands for the `...` in one call; `type` is the promoted type."""


@dataclass(frozen=True, slots=True)
class VaStart:
    """What a variadic callee sets up before it reads its first unnamed argument."""

    registers: tuple[str, ...]
    """The argument registers that named arguments leave over, which it must store."""
    save_area: int
    """Bytes of its own frame that they take; 0 where they go to their homes."""
    stack: int
    """Where va_list (on System V x86-64, its overflow_arg_area) starts, in bytes from the CFA."""
    gp_offset: int | None = None
    fp_offset: int | None = None
    """With `gp_offset`: where va_list starts in each part of the save area. If negative, from its end."""


@dataclass(frozen=True, slots=True)
class Signature(Drawable):
    """A C function under one convention. A hidden result pointer is a `result` that is `by_reference`."""

    name: str
    symbol: str
    """The name as an object file spells it: `_f@8` for a stdcall `f`."""
    abi: str
    """The function's own ABI, which `ms_abi` or `sysv_abi` may set apart from its file's."""
    parameters: tuple[Placement, ...]
    result: Placement | None
    callee_pops: int = 0
    convention: str | None = None
    """On 32-bit x86: cdecl, stdcall, fastcall, thiscall or regparm."""
    variadic: bool = False
    no_return: bool = False
    notes: tuple[str, ...] = ()
    stack_size: int = 0
    """Bytes from the CFA to the end of the last stack argument, Microsoft's four homes included."""
    stack_alignment: int = 0
    """What the CFA must be a multiple of: more than the ABI's own for an over-aligned stack argument."""
    result_pointer: str | None = None
    """The register in which the callee hands a hidden result pointer back, if it must."""
    al: int | None = None
    """What the caller of a variadic System V x86-64 function puts in AL: the vector registers used."""
    va_start: VaStart | None = None
    disputed_by: tuple[str, ...] = ()
    """Compilers (`gcc`, `clang`) that may place something elsewhere. `notes` says how."""
    presumed: bool = False
    """It comes from debug information, which leaves out attributes such as ms_abi and regparm. Nothing seen
    contradicts it, so it may name things in a figure, but no finding may rest on its places or its pops."""
    attributes: tuple[str, ...] = ()
    """Those that change the convention of `abi` for this function: `preserve_most`, `sseregparm`."""
    variant: object = field(default=None, repr=False, compare=False, metadata={"internal": True})
    """The `Abi` that placed it, with all that the name in `abi` leaves out. `abi_of` reads it."""
    unknown_convention: str | None = field(default=None, metadata={"internal": True})
    """The attribute that it has and we cannot follow. Nothing else here can then be relied on."""
