"""Makes the debug information of an object speak of the user's own files and lines."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from callframe.load.program import DebugInfo, Program, SourceLine, Variable


class _Mapped(NamedTuple):
    debug: DebugInfo
    own_line: Callable[[SourceLine], SourceLine | None]

    def line_at(self, address: int) -> SourceLine | None:
        line = self.debug.line_at(address)
        return self.own_line(line) if line else None

    def variables(self, function: int) -> Sequence[Variable]:
        return self.debug.variables(function)


def with_lines(program: Program, own_line: Callable[[SourceLine], SourceLine | None]) -> Program:
    return replace(program, debug=_Mapped(program.debug, own_line)) if program.debug else program


def renaming(built: str, name: str) -> Callable[[SourceLine], SourceLine]:
    """For a source that the user calls `name` and that was built from the path `built`."""
    real = os.path.realpath(built)

    @cache
    def own_name(file: str) -> str:
        if os.path.realpath(file) == real:
            return name
        # CodeView makes every path absolute.
        inside = "" if os.path.isabs(name) else os.path.join(os.getcwd(), "")
        return os.path.normpath(file).removeprefix(inside)

    return lambda line: SourceLine(own_name(line.file), line.line)
