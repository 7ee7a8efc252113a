"""The way from a line of the input, through its includes and macros, to an instruction.

The line table gives only one end of it. The rest takes a second run of the assembler, so it is found on
first use.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby

from callframe.errors import CallframeError
from callframe.findings import ExpandedLine
from callframe.load.program import Program, SourceLine
from callframe.toolchain.dialect import Dialect
from callframe.toolchain.lexer import includers_of
from callframe.toolchain.statements import LABEL, Statement, in_context, macro_names
from callframe.toolchain.text import clean, read_source

_MARK = ".Lcallframe_step_"
_LEAVE = 0
"""In a mark, where the number of a statement that begins would be."""


class Quoter:
    """Gives the text of the lines of a source, and of the files that it includes."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._text = text
        self._files: dict[str, list[str]] = {}

    def text_at(self, place: SourceLine) -> str | None:
        if place.file not in self._files:
            self._files[place.file] = self._read(place.file).split("\n")
        lines = self._files[place.file]
        return lines[place.line - 1] if 0 < place.line <= len(lines) else None

    def chain(self, places: Iterable[SourceLine]) -> tuple[ExpandedLine, ...]:
        return tuple(ExpandedLine(*place, self.text_at(place) or None) for place, _ in groupby(places))

    def _read(self, file: str) -> str:
        if file == self._name:
            return self._text
        try:
            return clean(read_source(file), file)
        except CallframeError:
            return ""


class MacroTrace:
    """For GNU syntax. `program` still has the assembler's line numbers, which count `statements`."""

    def __init__(
        self,
        program: Program,
        statements: Sequence[Statement],
        dialect: Dialect,
        assemble: Callable[[Sequence[Statement]], Program | None],
        quoter: Quoter,
    ) -> None:
        self._program = program
        self._statements = statements
        self._encodes = dialect.INSTRUCTION_DATA | {".insn"}
        self._assemble = assemble
        self._quoter = quoter

    def __call__(self, address: int) -> tuple[ExpandedLine, ...]:
        line = self._program.line_at(address)
        if line is None or not 0 < line.line <= len(self._statements):
            return ()
        outer = self._statements[line.line - 1]
        is_plain = (
            outer.is_instruction and outer.word not in self._macros and not self._in_body[line.line - 1]
        )
        places = [each.place for each in ([] if is_plain else self._open_at(address))]
        # GNU as gives a line of the macro's body, and Clang that of its use or of the repetition.
        if outer.place not in places:
            places.insert(0, outer.place)
        return self._quoter.chain([*includers_of(places[0]), *places])

    @cached_property
    def _macros(self) -> frozenset[str]:
        names = macro_names(self._statements)
        return names | {name.lower() for name in names}

    @cached_property
    def _in_body(self) -> list[bool]:
        return [context.in_body for _, context in in_context(self._statements)]

    def _open_at(self, address: int) -> Sequence[Statement]:
        index = bisect_right(self._spans, address, key=lambda span: span[0]) - 1
        return self._spans[index][2] if index >= 0 and address < self._spans[index][1] else ()

    @cached_property
    def _spans(self) -> list[tuple[int, int, tuple[Statement, ...]]]:
        """Each run of bytes that one statement makes, and the statements that are open there."""
        marked = self._assemble(self._marked()) if any(self._in_body) else None
        if marked is None or _layout(marked) != _layout(self._program):
            return []
        marks = sorted(
            (*map(int, each.name.removeprefix(_MARK).split("_")), each.address)
            for each in marked.symbols
            if each.name.startswith(_MARK)
        )
        spans = []
        opened: list[Statement] = []
        start = None
        for _, number, address in marks:
            if number != _LEAVE:
                opened.append(self._statements[number - 1])
            else:
                if start is not None and start < address:
                    spans.append((start, address, tuple(opened)))
                del opened[-1:]
            start = None if number == _LEAVE else address
        return sorted(spans, key=lambda span: span[0])

    def _marked(self) -> list[Statement]:
        """With a label on each side of what may make code. `\\@` numbers them in the order of assembly."""
        first = self._statements[0]
        result = [
            first.becomes(".macro", "callframe_step callframe_number"),
            first.becomes(LABEL, rf"{_MARK}\@\()_\callframe_number"),
            first.becomes(".endm"),
        ]
        for number, (each, in_body) in enumerate(zip(self._statements, self._in_body, strict=True), 1):
            if each.word in self._macros or (in_body and (each.is_instruction or each.word in self._encodes)):
                enter, leave = (each.becomes("callframe_step", str(mark)) for mark in (number, _LEAVE))
                result += [enter, each, leave]
            else:
                result.append(each)
        return result


def _layout(program: Program) -> list[tuple[int, int]]:
    return [(each.address, each.size) for each in program.sections if each.executable]
