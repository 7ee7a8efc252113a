"""Where the arguments and the result of one function travel: what every classifier returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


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


@dataclass(frozen=True, slots=True)
class Signature:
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
