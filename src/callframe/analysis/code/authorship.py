"""Who wrote a function. Compilers leave loose ends that would be faults in hand-written code.

Evidence counts for one function. Linking adds none: start-up files put a compiler's marks on any binary.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import Literal

from callframe.load.program import COMPILED, Program, Source

Author = Literal["compiler", "person", "unknown"]

_COMPILER_MARKS = re.compile(
    rb"GCC: \(|(?:clang|rustc) version|@comp\.id"
    rb"|\.(?:rodata\.(?:str|cst)|text\.(?:unlikely|startup)|LANCHOR|LC0\0|L\d\d+\0)"
)
"""A compiler's signature or, since distributions strip that, names that only compilers make up."""
_DRIVER_MARKS = (b"GCC: (", b"clang version", b"__gmon_start__", b".gnu_debuglink", b"/rustc/")
"""A compiler's driver has linked the file."""
_ASSEMBLY_SUFFIXES = (".s", ".S", ".sx", ".asm", ".nasm")
_LABEL_IN_A_STRING = re.compile(r'(?:"|\\[nt]|;)[ \t]*([A-Za-z_][\w.$@]*):')
_ENTRIES_OF_START_UP = 16
_SMALL_PROGRAM = 2048
_RICH_HEADER = slice(0x80, 0x400)
"""Where Microsoft's linker lists the compilers that made its inputs."""


class Authors:
    def __init__(self, program: Program, fallback: Author = "unknown") -> None:
        self._program = program
        self._fallback = fallback
        self._known: dict[int, Author] = {}

    def of(self, entry: int) -> Author:
        if entry not in self._known:
            source = self._program.source
            author = self._in_source(source, entry) if source else self._in_binary(entry)
            self._known[entry] = self._fallback if author == "unknown" else author
        return self._known[entry]

    def _in_source(self, source: Source, entry: int) -> Author:
        if source.language == "c":
            return "person" if entry in self._defined_by_asm_statements else "compiler"
        return "compiler" if self._has_marks and not self._lacks_its_unwind_entry(entry) else "person"

    def _in_binary(self, entry: int) -> Author:
        program = self._program
        if (place := program.line_at(entry)) is not None:
            return "person" if place.file.endswith(_ASSEMBLY_SUFFIXES) else "compiler"
        if self._lacks_its_unwind_entry(entry) or entry in self._untyped:
            return "person"
        if not self._has_marks:
            is_whole = program.kind == "object" or b".symtab" in program.image
            return "person" if is_whole else "unknown"
        # The one mark of a Mach-O object is a directive that people use too.
        is_marked_object = program.kind == "object" and program.format != "macho"
        if is_marked_object or program.unwind_at(entry) is not None or self._is_from_msvc:
            return "compiler"
        return "unknown"

    @cached_property
    def _has_marks(self) -> bool:
        program = self._program
        if program.source is not None:
            return re.search(r"^\s*\.ident\b", program.source.text, re.M) is not None
        if program.format == "macho":
            return program.compiled
        if program.kind == "object":
            return COMPILED in program.features or _COMPILER_MARKS.search(program.image) is not None
        return self._is_from_msvc or any(mark in program.image for mark in _DRIVER_MARKS)

    @cached_property
    def _is_from_msvc(self) -> bool:
        return self._program.format == "pe" and b"Rich" in self._program.image[_RICH_HEADER]

    @cached_property
    def _defined_by_asm_statements(self) -> set[int]:
        source = self._program.source
        names = set(_LABEL_IN_A_STRING.findall(source.text)) if source and "asm" in source.text else set()
        return {symbol.address for symbol in self._program.symbols if symbol.name in names}

    @cached_property
    def _untyped(self) -> set[int]:
        """Compilers give the symbol of a function its type."""
        symbols = self._program.symbols
        labels = {each.address for each in symbols if each.kind == "label" and each.name[:1] not in ".$"}
        return labels - {each.address for each in symbols if each.kind == "function"}

    def _lacks_its_unwind_entry(self, entry: int) -> bool:
        return self._program.unwind_at(entry) is None and self._unwinds_everything

    @cached_property
    def _unwinds_everything(self) -> bool:
        """Its compiler describes every function, as it does on x86 but for Windows' leaves."""
        program = self._program
        if program.format != "elf" or not program.abi.return_address_size:
            return False
        described = sum(each.end - each.start for each in program.unwind)
        code = sum(len(each.data) for each in program.sections if each.executable)
        is_small = code < _SMALL_PROGRAM and program.kind != "object" and b".eh_frame" in program.image
        if is_small and not program.abi.callee_may_pop:
            return True  # The ABI asks for entries, and start-up code, which has few, is most of the file.
        return 2 * described > code or (len(program.unwind) > _ENTRIES_OF_START_UP and 10 * described > code)
