"""Source lines by address, from DWARF 2 to 5 line programs (DWARF 5, section 6.2)."""

from __future__ import annotations

import re
from bisect import bisect_right, insort
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from operator import attrgetter
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.load.program import SourceLine, Symbol
from callframe.load.source_paths import STRING_SECTIONS, compilation_directories, from_current_folder
from callframe.unwind.memory import Cursor, FileMemory, corrupt

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE = range(5)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_PATH, _DIRECTORY_INDEX = 1, 2
_FORM_STRING, _FORM_BLOCK, _FORM_UDATA = 0x08, 0x09, 0x0F
_FIXED_FORMS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")

_Sections = Callable[[str], bytes]


class LineSequence(NamedTuple):
    """A run of code. Each place, a file and a line, holds from its address up to the next."""

    start: int
    end: int
    addresses: list[int]
    places: list[tuple[str, int]]
    directory: str = ""
    """Where the compiler ran."""


class LineTable:
    """Decodes no further than the addresses asked for need."""

    def __init__(
        self, sequences: Iterator[LineSequence], memory: FileMemory, symbols: Sequence[Symbol] = ()
    ) -> None:
        # Linkers leave the lines of dropped code behind, at address 0 or -1.
        self._pending = (sequence for sequence in sequences if memory.is_code(sequence.start))
        self._known: list[LineSequence] = []
        self._at_zero: list[LineSequence] = []
        self._symbols = symbols
        self._path_of = cache(from_current_folder)

    def _sequence_at(self, address: int) -> LineSequence | None:
        index = bisect_right(self._known, address, key=attrgetter("start")) - 1
        if index >= 0 and address < self._known[index].end:
            return self._known[index]
        for sequence in self._pending:
            if sequence.start == 0:
                self._at_zero.append(sequence)
                continue
            insort(self._known, sequence, key=attrgetter("start"))
            if sequence.start <= address < sequence.end:
                return sequence
        return self._first if self._first and 0 <= address < self._first.end else None

    @cached_property
    def _first(self) -> LineSequence | None:
        """In firmware, code may really lie at 0. Its lines end with a function, and before any others."""
        room = self._known[0].start if self._known else None
        fitting = [each for each in self._at_zero if room is None or each.end <= room]
        code = [each for each in self._symbols if each.kind != "object"]
        first = [each for each in code if each.address == 0]
        if self._symbols and not first:
            return None
        ends = {each.address + each.size for each in code if each.size}
        if any(each.size for each in first):
            fitting = [each for each in fitting if each.end in ends]
        elif len(fitting) > 1:
            fitting = [
                each for each in fitting if each.end in {*ends, *(each.address for each in self._symbols)}
            ]
        return fitting[0] if len(fitting) == 1 else None

    def line_at(self, address: int) -> SourceLine | None:
        sequence = self._sequence_at(address)
        if sequence is None:
            return None
        file, line = sequence.places[bisect_right(sequence.addresses, address) - 1]
        if not file or line <= 0:
            return None
        return SourceLine(file if _ABSOLUTE.match(file) else self._path_of(sequence.directory, file), line)


def _join(directories: list[str], index: int, name: str) -> str:
    """The path as the compiler was given it: directory 0, where it ran, is left out."""
    if not 0 < index < len(directories) or _ABSOLUTE.match(name):
        return name
    return f"{directories[index].rstrip('/')}/{name}".removeprefix("./")


def _old_files(header: Cursor) -> list[str]:
    directories = ["", *iter(header.string, "")]
    files = [""]
    for name in iter(header.string, ""):
        directory, _, _ = header.uleb(), header.uleb(), header.uleb()
        files.append(_join(directories, directory, name))
    return files


def _entries(header: Cursor, offset_size: int, sections: _Sections) -> list[tuple[int, str]]:
    """A DWARF 5 list of directories or files: each one's directory index and name."""
    formats = [(header.uleb(), header.uleb()) for _ in range(header.byte())]
    entries = []
    for _ in range(min(header.uleb(), header.end - header.position)):
        directory, name = 0, ""
        for content, form in formats:
            number, text = 0, ""
            if form == _FORM_STRING:
                text = header.string()
            elif form in STRING_SECTIONS:
                text = Cursor(
                    sections(STRING_SECTIONS[form]), header.what, header.unsigned(offset_size)
                ).string()
            elif form in _FIXED_FORMS:
                number = header.unsigned(_FIXED_FORMS[form])
            elif form == _FORM_UDATA:
                number = header.uleb()
            elif form == _FORM_BLOCK:
                header.skip(header.uleb())
            else:
                raise corrupt("a line table has a field of an unknown form")
            if content == _PATH:
                name = text
            elif content == _DIRECTORY_INDEX:
                directory = number
        entries.append((directory, name))
    return entries


class _Header(NamedTuple):
    instruction_size: int
    line_base: int
    line_range: int
    operand_counts: bytes
    """Of each standard opcode, from 1."""
    files: list[str]
    directory: str | None
    """Where the compiler ran. Before DWARF 5 the header does not say."""


def _read_header(unit: Cursor, offset_size: int, sections: _Sections) -> _Header:
    version = unit.unsigned(2)
    unit.skip(2 if version >= 5 else 0)
    header = unit.part(unit.unsigned(offset_size))
    instruction_size = header.byte()
    header.skip(2 if version >= 4 else 1)
    line_base, line_range = header.signed(1), header.byte()
    operand_counts = header.take(header.byte() - 1)
    if not 2 <= version <= 5 or not line_range:
        raise corrupt("a line table has a header of an unknown kind")
    if version < 5:
        files, directory = _old_files(header), None
    else:
        directories = [name for _, name in _entries(header, offset_size, sections)]
        files = [_join(directories, *entry) for entry in _entries(header, offset_size, sections)]
        directory = directories[0] if directories else ""
    return _Header(instruction_size, line_base, line_range, operand_counts, files, directory)


def _read_sequence(program: Cursor, header: _Header) -> LineSequence | None:
    step, line_base, line_range, operand_counts, files, directory = header
    first_special = len(operand_counts) + 1
    address, line, file = 0, 1, files[1] if len(files) > 1 else ""
    addresses: list[int] = []
    places: list[tuple[str, int]] = []
    while True:
        code = program.byte()
        if code >= first_special or code == _COPY:
            if code >= first_special:
                advance, lines = divmod(code - first_special, line_range)
                address += advance * step
                line += line_base + lines
            addresses.append(address)
            places.append((file, line))
        elif code == _EXTENDED:
            operands = program.part(program.uleb())
            code = operands.byte()
            if code == _END_SEQUENCE:
                return (
                    LineSequence(addresses[0], address, addresses, places, directory or "")
                    if addresses
                    else None
                )
            if code == _SET_ADDRESS:
                address = operands.unsigned(operands.end - operands.position)
        elif code == _ADVANCE_PC:
            address += program.uleb() * step
        elif code == _ADVANCE_LINE:
            line += program.sleb()
        elif code == _SET_FILE:
            index = program.uleb()
            file = files[index] if index < len(files) else ""
        elif code == _CONST_ADD_PC:
            address += (255 - first_special) // line_range * step
        elif code == _FIXED_ADVANCE_PC:
            address += program.unsigned(2)
        else:
            for _ in range(operand_counts[code - 1]):
                program.uleb()


def dwarf_sequences(sections: _Sections) -> Iterator[LineSequence]:
    """A broken unit ends early, and the next one is still read."""
    table = Cursor(sections(".debug_line"), ".debug_line")
    directories = cache(compilation_directories)
    with suppress(CallframeError):
        while table.more:
            offset = table.position
            unit, offset_size = table.unit()
            with suppress(CallframeError):
                header = _read_header(unit, offset_size, sections)
                if header.directory is None:
                    header = header._replace(directory=directories(sections).get(offset))
                while unit.more:
                    sequence = _read_sequence(unit, header)
                    if sequence and sequence.start < sequence.end:
                        yield sequence
