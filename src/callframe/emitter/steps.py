"""A prologue and an epilogue as steps, before they are spelled for one assembler."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Emitted(NamedTuple):
    """An instruction or a directive."""

    mnemonic: str
    operands: str = ""
    comment: str = ""


class Cfi(NamedTuple):
    """A DWARF call-frame instruction, named as its assembler directive is."""

    operation: Literal[
        "def_cfa", "def_cfa_offset", "def_cfa_register", "offset", "restore", "negate_ra_state"
    ]
    register: str | None = None
    offset: int | None = None


class Seh(NamedTuple):
    """A Windows unwind code, named as its assembler directive is."""

    operation: str
    register: str | None = None
    offset: int | None = None


Line = str | Emitted
Step = Line | Cfi | Seh
COMMENT_COLUMN = 40


class FrameCode(NamedTuple):
    prologue: list[Step]
    epilogue: list[Step]
    probe: str | None
