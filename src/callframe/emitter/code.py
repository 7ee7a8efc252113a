"""A prologue and an epilogue as steps, before they are spelled for one assembler."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Instruction(NamedTuple):
    mnemonic: str
    operands: str = ""
    comment: str = ""


class Label(NamedTuple):
    name: str
    """Without the prefix that makes it local to the function."""


class Cfi(NamedTuple):
    """A DWARF call-frame instruction, named as its assembler directive is."""

    operation: Literal["def_cfa", "def_cfa_offset", "def_cfa_register", "offset", "restore"]
    register: str | None = None
    offset: int | None = None


class Seh(NamedTuple):
    """A Windows x64 unwind code, named as its assembler directive is."""

    operation: Literal["pushreg", "stackalloc", "setframe", "savexmm", "endprologue"]
    register: str | None = None
    offset: int | None = None


Step = Instruction | Label | Cfi | Seh


class Code(NamedTuple):
    prologue: list[Step]
    epilogue: list[Step]
    probe: str | None


class ProbeRun(NamedTuple):
    """An allocation cut into steps of at most a page, with a touch after each but the `rest`."""

    first: int
    pages: int
    rest: int


LONGEST_UNROLLED_PROBE = 3


def probe_run(allocation: int, unprobed: int, page_size: int, alignment: int) -> ProbeRun:
    """Where sp already lies below the last touched byte, a short first step makes up for it."""
    first = min((page_size - unprobed) // alignment * alignment, allocation) if unprobed else 0
    return ProbeRun(first, *divmod(allocation - first, page_size))
