"""What a cases file asks for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from callframe.api.options import Setup

Expected: TypeAlias = "int | float | str | tuple[Expected, ...]"
Whitespace = Literal["exact", "trailing", "any"]


class Variable(NamedTuple):
    """What a global must hold at the end."""

    value: Expected
    size: int | None = None
    """Of each number. None takes it from the symbol."""
    real: bool = False


class Case(NamedTuple):
    """Each field is the key of the same name."""

    name: str = ""
    points: float = 1
    hidden: bool = False

    sources: tuple[str, ...] = ()
    driver: tuple[str, ...] = ()
    call: str | None = None
    prototype: str | None = None
    args: tuple[str, ...] = ()
    stdin: bytes = b""
    files: Mapping[str, bytes] = {}
    ignore: tuple[str, ...] = ()

    value: Expected | None = None
    exit: int | None = None
    stdout: bytes | None = None
    stderr: bytes | None = None
    buffers: Mapping[int, Expected] = {}
    globals: Mapping[str, Variable] = {}
    output_files: Mapping[str, bytes] = {}
    whitespace: Whitespace = "exact"
    tolerance: float = 1e-6
    defines: tuple[str, ...] = ()
    recursive: bool | str = False
    min_depth: int = 2

    max_steps: int = 1_000_000
    max_stack: int | None = None
    max_output: int | None = None


class Assignment(NamedTuple):
    setup: Setup
    includes: Mapping[str, bytes]
    """The teacher's files that any source may include, by name."""
    cases: tuple[Case, ...]
