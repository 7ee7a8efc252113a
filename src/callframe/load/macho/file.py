"""The load commands and tables that Mach-O objects and images share, checked against the file's length."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from struct import Struct
from typing import Any, NamedTuple

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.compression import Packed, packed_by_name, plain_section_name
from callframe.load.formats import only_debug_information
from callframe.load.image import Chunk, check_total_size, choose_abi
from callframe.load.machines import find_macho_machine, macho_cpu_name, unsupported_cpu
from callframe.load.names import StringTable
from callframe.unwind.memory import Cursor, corrupt

MH_OBJECT, MH_EXECUTE = 1, 2
MH_SUBSECTIONS_VIA_SYMBOLS, MH_PIE = 0x2000, 0x200000
LC_SYMTAB, LC_UNIXTHREAD, LC_DYSYMTAB, LC_SEGMENT_64, LC_ROUTINES_64 = 0x2, 0x5, 0xB, 0x19, 0x1A
LC_LOAD_DYLIB, LC_DYLD_INFO, LC_FUNCTION_STARTS, LC_MAIN, LC_DATA_IN_CODE = 0xC, 0x22, 0x26, 0x28, 0x29
LC_ENCRYPTION_INFO_64, LC_DYLD_EXPORTS_TRIE, LC_DYLD_CHAINED_FIXUPS = 0x2C, 0x33, 0x34
S_NON_LAZY_POINTERS, S_LAZY_POINTERS, S_STUBS, S_INITIALIZERS, S_TERMINATORS = range(6, 11)
S_THREAD_VARIABLES, S_THREAD_VARIABLE_POINTERS, S_INITIALIZER_OFFSETS = 0x13, 0x14, 0x16
N_UNDF, N_ABS, N_SECT = 0x0, 0x2, 0xE

WORD = 8
TLV_GETTER = "__tlv_bootstrap"
"""The routine that the first word of a thread-local variable's descriptor points to."""

_HEADER = Struct("<4sIIIIII4x")
_SEGMENT = Struct("<16sQQQQ4xIII")
_SECTION = Struct("<16s16sQQIIIIII8x")
_SYMBOL = Struct("<IBBHQ")
_PAIR, _DATA_IN_CODE = Struct("<II"), Struct("<IHH")
_MAGIC = b"\xcf\xfa\xed\xfe"
_REQUIRED_BY_DYLD = 0x80000000
_ZERO_FILLED = (0x1, 0xC, 0x12)
_HAS_INSTRUCTIONS = 0x80000400
_STAB, _PRIVATE_EXTERNAL, _TYPE, _EXTERNAL = 0xE0, 0x10, 0x0E, 0x01
_WEAK_DEFINITION, _ALTERNATE_ENTRY = 0x80, 0x200
_WITH_ONE_TABLE = (0x1D, 0x1E, 0x26, 0x29, 0x2B, 0x2E, 0x33, 0x34, 0x36)
"""The commands that give nothing but an offset and a size, the code signature's among them."""
_DSYM = 10
_REFUSED_TYPES = {4: "core dump", 9: "stub library", 11: "kernel extension", 12: "kernel collection"}
_STUB_SECTIONS = ("__stub_helper", "__objc_stubs")
_CUT_NAMES = {"__debug_str_offs": "__debug_str_offsets"}


class Segment(NamedTuple):
    name: str
    address: int
    size: int
    offset: int
    stored_size: int
    protection: int
    section_count: int
    flags: int


class MachoSection(NamedTuple):
    name: str
    segment: str
    address: int
    size: int
    offset: int
    alignment: int
    relocations_at: int
    relocation_count: int
    flags: int
    first_indirect: int

    @property
    def type(self) -> int:
        return self.flags & 0xFF

    @property
    def is_stored(self) -> bool:
        return self.type not in _ZERO_FILLED

    @property
    def is_debug(self) -> bool:
        return self.segment == "__DWARF"

    @property
    def dwarf_name(self) -> str:
        """As ELF would call it."""
        return "." + _CUT_NAMES.get(self.name, self.name).removeprefix("__")

    @property
    def is_constant(self) -> bool:
        """Only the loader writes to it."""
        return (
            self.segment in ("__TEXT", "__DATA_CONST", "__AUTH_CONST")
            or self.name == "__const"
            or self.type in (S_NON_LAZY_POINTERS, S_LAZY_POINTERS, S_THREAD_VARIABLE_POINTERS)
        )


class MachoSymbol(NamedTuple):
    name: str
    flags: int
    section: int
    """From 1."""
    description: int
    value: int

    @property
    def type(self) -> int | None:
        """None for an entry that is meant for debuggers."""
        return None if self.flags & _STAB else self.flags & _TYPE

    @property
    def is_global(self) -> bool:
        return bool(self.flags & _EXTERNAL)

    @property
    def is_hidden(self) -> bool:
        return bool(self.flags & _PRIVATE_EXTERNAL)

    @property
    def is_weak(self) -> bool:
        return bool(self.description & _WEAK_DEFINITION)

    @property
    def is_alternate_entry(self) -> bool:
        return bool(self.description & _ALTERNATE_ENTRY)

    @property
    def names_a_place(self) -> bool:
        """False too for the `ltmp0` that an assembler puts at the start of a section."""
        is_temporary = self.name.startswith("ltmp") and self.name[4:].isdecimal()
        return self.type == N_SECT and bool(self.name) and not is_temporary


def _name(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("utf-8", "replace")


class MachoFile:
    def __init__(self, data: bytes) -> None:
        self.data = data
        cursor = Cursor(data, "the Mach-O header")
        magic, cpu, _, kind, count, size, flags = cursor.record(_HEADER)
        if magic != _MAGIC:
            big_endian = magic.startswith(b"\xfe")
            name = macho_cpu_name(int.from_bytes(data[4:8], "big" if big_endian else "little"))
            raise unsupported_cpu(f"{name} in {'big-endian ' * big_endian}Mach-O")
        self.machine = find_macho_machine(cpu)
        self.type: int = kind
        self.flags: int = flags
        if kind == _DSYM:
            raise only_debug_information()
        if kind in _REFUSED_TYPES:
            raise CallframeError(f"the format Mach-O {_REFUSED_TYPES[kind]} is not supported")
        cursor.what = "a load command"
        commands = cursor.part(size)
        self._commands: dict[int, Cursor] = {}
        self.segments: list[Segment] = []
        self.sections: list[MachoSection] = []
        for _ in range(count):
            kind, size = commands.record(_PAIR)
            body = commands.part(size - _PAIR.size)
            if kind == LC_SEGMENT_64:
                self._add_segment(body)
            else:
                self._commands.setdefault(kind & ~_REQUIRED_BY_DYLD, body)
        stored = (each.size + each.relocation_count for each in self.sections if each.is_stored)
        check_total_size(stored, data)
        for kind in _WITH_ONE_TABLE:
            self.table(kind, "a table of the linker's")
        self.symbols = self._symbols()

    def _add_segment(self, body: Cursor) -> None:
        name, *fields = body.record(_SEGMENT)
        segment = Segment(_name(name), *fields)
        if segment.offset + segment.stored_size > len(self.data):
            raise corrupt(f"the segment {segment.name} ends past the end of the file")
        self.segments.append(segment)
        for name, owner, *fields in body.records(_SECTION, segment.section_count):
            section = MachoSection(_name(name), _name(owner), *fields)
            if section.is_stored and section.size and section.offset + section.size > len(self.data):
                raise corrupt(f"the section {section.name} ends past the end of the file")
            if section.relocation_count:
                self.at(section.relocations_at, 8 * section.relocation_count, "a relocation table")
            self.sections.append(section)

    def _symbols(self) -> list[MachoSymbol]:
        command = self.command(LC_SYMTAB)
        if command is None:
            return []
        offset, count = command.record(_PAIR)
        rows = self.at(offset, count * _SYMBOL.size, "the symbol table").records(_SYMBOL, count)
        offset, size = command.record(_PAIR)
        names = StringTable(self.at(offset, size, "the string table").take(size))
        return [MachoSymbol(names[name] if name else "", *rest) for name, *rest in rows]

    def abi(self, chosen: Abi | None) -> Abi:
        """Whatever convention is chosen, names are spelled as the format has them."""
        implied = self.machine.abi
        abi = choose_abi(implied, chosen)
        return implied if abi.name == implied.name else replace(abi, symbol_prefix=implied.symbol_prefix)

    def at(self, offset: int, size: int, what: str) -> Cursor:
        return Cursor(self.data, what, offset if size else 0).part(size)

    def command(self, kind: int) -> Cursor | None:
        return self._commands[kind].rest() if kind in self._commands else None

    def table(self, kind: int, what: str, index: int = 0) -> Cursor:
        """The bytes at one of a command's offsets, which are none if the file lacks the command."""
        command = self.command(kind)
        offset, size = command.records(_PAIR, index + 1)[index] if command else (0, 0)
        return self.at(offset, size, what)

    def relocations(self, section: MachoSection) -> list[tuple[Any, ...]]:
        count = section.relocation_count
        return self.at(section.relocations_at, 8 * count, "a relocation table").records(_PAIR, count)

    def contents(self, section: MachoSection) -> bytes:
        return self.data[section.offset : section.offset + section.size] if section.is_stored else b""

    def packed(self, section: MachoSection) -> Packed:
        return packed_by_name(section.dwarf_name, self.contents(section))

    def debug_names(self) -> dict[int, str]:
        """By their numbers, the names under which DWARF readers ask for the debug sections."""
        numbered = enumerate(self.sections, 1)
        return {number: plain_section_name(each.dwarf_name) for number, each in numbered if each.is_debug}

    def chunk(self, section: MachoSection) -> Chunk:
        executable = bool(section.flags & _HAS_INSTRUCTIONS) or section.name == "__text"
        return Chunk(
            f"{section.segment},{section.name}",
            section.address,
            section.size,
            bytearray(self.contents(section)),
            executable,
            writable=not (executable or section.is_constant),
            stubs=executable and (section.type == S_STUBS or section.name in _STUB_SECTIONS),
            alignment=1 << min(section.alignment, 16),
        )

    def data_in_code(self, base: int) -> Iterator[tuple[int, int]]:
        table = self.table(LC_DATA_IN_CODE, "the table of data in code")
        for offset, size, _ in table.records(_DATA_IN_CODE, (table.end - table.position) // 8):
            yield base + offset, base + offset + size
