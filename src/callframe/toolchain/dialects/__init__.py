"""The spellings that people and compilers use, rewritten to the one that the assembler takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from callframe.abi import Abi
    from callframe.toolchain.statements import Statement


class Guess(NamedTuple):
    abi: str
    reason: str | None
    """What in the text speaks for it; None for a default."""


class Translation(NamedTuple):
    statements: list[Statement]
    flags: tuple[str, ...] = ()
    """What the embedded assembler needs beyond the target's usual flags."""
    syntax: Literal["att", "intel"] | None = None
    features: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()


class Family(Protocol):
    """What the rest of the toolchain needs to know about the assembly language of one family of CPUs."""

    TITLE: str
    UNDECODABLE: str
    """Operands of `.byte` that no decoder takes for an instruction."""
    PREFIXES: frozenset[str]
    INSTRUCTION_DATA: frozenset[str]
    """The data directives with which people encode instructions by hand."""

    def is_register(self, name: str) -> bool: ...
    def is_mnemonic(self, word: str) -> bool: ...
    def flow(self, statement: Statement) -> Literal["call", "jump", "branch", "return"] | None: ...
    def lacks(self, word: str, complaint: str) -> bool:
        """Whether the assembler's complaint is about a real instruction, of an extension that we lack."""

    def guess_abi(self, statements: Sequence[Statement], course: bool) -> Guess: ...
    def translate(self, statements: list[Statement], abi: Abi, course: bool) -> Translation: ...


def family_of(cpu: str) -> Family:
    if cpu.startswith("riscv"):
        from callframe.toolchain.dialects.riscv import Riscv

        return Riscv()
    from callframe.toolchain.dialects.x86 import X86

    return X86()
