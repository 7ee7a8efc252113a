"""Routines of compiler runtimes that have contracts of their own."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple


class Helper(NamedTuple):
    """It needs neither alignment nor shadow space, and keeps every register that is not named here."""

    kind: Literal[
        "plain",
        "touches",  # probes the stack
        "allocates",  # probes, and lowers sp by the size
        "allocates-aligned",  # the same, by a little more
        "pc-thunk",  # puts its return address in `register`
        "save",  # lowers sp and saves the return address and `saved` preserved registers
        "restore",  # undoes that, and returns for its caller
        "seh-prolog",
        "seh-epilog",
        "indirect",  # goes on to the address in `register`
        "case-table",  # `register` indexes a table after the call, and it returns to where the entry says
        "return",
        "unknown",  # builds or drops its caller's frame in a way that we do not know
    ]
    changes: tuple[str, ...] = ()
    register: str | None = None
    saved: int = 0
    pops: int = 0
    """Negative where it returns with sp lower."""
    unit: int = 1
    """A probe's size is in units of this many bytes."""
    entry: int = 0
    """The size of a case table's entries. Those of 1 or 2 bytes count halfwords from the table; those of 4
    count bytes, and their table starts at the next multiple of 4."""
    signed: bool = False
    results: tuple[str, ...] = ()
    """Those of `changes` that hold results although the convention returns none there."""
    sets_flags: bool = False
    """It answers in the flags."""
    takes_arguments: bool = False
    needs_alignment: bool = False
    """It goes on to ordinary functions, so it needs their alignment after all."""
    pops_link: bool = False
    """What it pops goes to the link register."""


def thread_local_wrappers(*changes: str) -> dict[str, Helper]:
    """On Apple's systems, the function that gives a C++ `thread_local` keeps most registers."""
    return {"__ZTW": Helper("plain", changes, needs_alignment=True)}


_MSVC_FRAME_BUILDER = re.compile(r"__S?EH_(?:prolog|epilog)\w*")


def unknown_helper(symbol: str) -> Helper | None:
    return Helper("unknown") if _MSVC_FRAME_BUILDER.fullmatch(symbol) else None


def retpolines(registers: Iterable[str]) -> dict[str, Helper]:
    """The thunks that GCC and LLVM call in place of a jump through one of these registers."""
    kinds = ("x86_indirect_thunk", "x86_return_thunk", "llvm_retpoline", "llvm_external_retpoline")
    return {f"__{kind}_{each}": Helper("indirect", register=each) for each in registers for kind in kinds}
