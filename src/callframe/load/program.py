"""One object or binary, laid out in memory and relocated."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

from callframe.abi import Abi
from callframe.findings import ExpandedLine
from callframe.unwind.model import UnwindEntry

COMPILED = "compiled"
"""The feature of an object whose attributes only a compiler would state."""
TLS_DESCRIPTOR = "_dl_tlsdesc"
"""The external that stands for whichever routine the loader puts in a TLS descriptor."""


class Section(NamedTuple):
    """Allocated bytes, with relocations applied. `data` is shorter than `size` where the rest is zero."""

    name: str
    address: int
    size: int
    data: bytes
    executable: bool
    writable: bool
    """Still writable after relocation: false for .data.rel.ro and the GOT."""
    stubs: bool = False
    """It holds nothing but PLT entries."""


class Symbol(NamedTuple):
    """A defined symbol. Section, file and mapping symbols are left out."""

    name: str
    address: int
    size: int
    kind: Literal["function", "object", "label"]
    """`label` where the file gives no type."""
    exported: bool
    """Other code can name it: global or weak in an object; in the dynamic or export table of a binary."""
    interposable: bool = False
    """Another definition may take its place: weak in an object; preemptible in a shared library."""
    variant_convention: bool = False
    """Marked as following another convention, as by STO_RISCV_VARIANT_CC."""
    is_global: bool = False
    """In a linked file, it was exported by its object."""
    hidden: bool = False
    """In an object, it is global but will not be exported from what it is linked into."""
    mode_bits: int = 0
    """The `Cpu.mode_bits` that the file sets in its value, and so in each pointer to it."""


class External(NamedTuple):
    """A symbol bound later. It has an address of its own, outside every section."""

    name: str
    definition: int | None = None
    """The address of this file's own body for it, if it has one that may be interposed."""


class RelocatedField(NamedTuple):
    """Bits of an instruction that the linker fills in."""

    mask: int
    symbol: int
    """Its address."""
    addend: int
    spelling: str = "{}"
    """As an assembler writes the operand around the symbol, such as `%hi({})`."""
    from_end: bool = False
    """The addend allows for the rest of the instruction, from whose end the distance counts."""
    name: str = ""
    """For a symbol that `Program.symbols` leaves out, as it does thread-local ones."""


class SourceLine(NamedTuple):
    file: str
    line: int


class Variable(NamedTuple):
    """A variable in memory at `register + offset` (None stands for the CFA) while pc is in [start, end)."""

    name: str
    type: str
    size: int
    register: str | None
    offset: int
    start: int
    end: int
    parameter: bool = False
    after_prologue: bool = False
    """`register` is Clang's frame base: it stands for its value once the frame is built, whatever pc is."""


class DebugInfo(Protocol):
    """Read on demand. Broken debug information gives no answer rather than an error."""

    def line_at(self, address: int) -> SourceLine | None: ...
    def variables(self, function: int) -> Sequence[Variable]:
        """The stack variables of the function that starts at this address, inlined ones included."""


@dataclass(frozen=True)
class Source:
    """The text that a program was built from."""

    language: Literal["assembly", "c"]
    path: str
    text: str
    """As the user wrote it: line numbers refer to this."""
    flags: tuple[str, ...] = ()
    listing: bool = False
    """Pasted, with no `.globl`: labels that start a function count as exported."""
    course: bool = False
    """A RARS or Venus dialect, or a console ecall, was seen."""
    syntax: Literal["att", "intel"] | None = None
    gaps: Mapping[SourceLine, str] = field(default_factory=dict)
    """Lines whose code is unknown, and why. An undecodable instruction stands in for each."""
    comments: tuple[str, ...] = ("#", "//")
    """What starts a comment that runs to the end of its line."""
    simulator: str | None = None
    """The teaching simulator that was named, or whose own syntax the text has."""


@dataclass(frozen=True)
class Program:
    """Addresses are unique: the sections of an object are placed apart, well above any small constant."""

    path: str
    """For a member of an archive, `libc.a(printf.o)`."""
    format: Literal["elf", "coff", "pe", "macho"]
    kind: Literal["object", "executable", "shared"]
    abi: Abi
    sections: Sequence[Section]
    """Sorted by address."""
    symbols: Sequence[Symbol]
    """Sorted by address."""
    externals: Mapping[int, External] = field(default_factory=dict)
    pointers: Mapping[int, int] = field(default_factory=dict)
    """Where a relocation stores an absolute address (in data, or in an instruction), and that address."""
    bound_slots: Mapping[int, int] = field(default_factory=dict)
    """GOT and import-table slots, with the address each will hold: an external's or a local one."""
    position_independent: bool = True
    """Every stored address is in `pointers`. If not, any word of data or immediate may be one."""
    entry: int | None = None
    initializers: Sequence[int] = ()
    """Other code that the loader calls: DT_INIT, DT_FINI, IFUNC resolvers, TLS callbacks."""
    image_base: int = 0
    """What image-relative offsets count from."""
    got: int | None = None
    """The value of _GLOBAL_OFFSET_TABLE_."""
    global_pointer: int | None = None
    """The value of __global_pointer$."""
    special_slots: Mapping[int, str] = field(default_factory=dict)
    """Named through a PE load configuration: __guard_dispatch_icall_fptr, __guard_check_icall_fptr."""
    data_in_code: Sequence[tuple[int, int]] = ()
    """Ranges of executable sections that the file marks as data."""
    modes: Sequence[tuple[int, int]] = ()
    """Sorted addresses from which the file says how to decode, each with the `Cpu.mode_bits` of such code."""
    features: frozenset[str] = frozenset()
    """Instruction-set extensions that the file declares, in lower case: `c`, `d`, `v`, `zcmp`."""
    unwind: Sequence[UnwindEntry] = ()
    """Sorted by start."""
    exception_index: Sequence[UnwindEntry] = ()
    """A second table, sorted too, that holds only at calls. One entry may stand for several functions."""
    debug: DebugInfo | None = None
    source: Source | None = None
    expansion_at: Callable[[int], tuple[ExpandedLine, ...]] | None = None
    """The line of the source that makes an address, then those of its includes and macros. It may be slow."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading it, and how to change that."""
    image: bytes = b""
    """The file itself, for the linker and for readers of debug information."""
    branch_targets: Mapping[int, int] = field(default_factory=dict)
    """In an object, each branch whose field is too narrow for its relocation, and where it really goes."""
    relaxable_padding: Mapping[int, int] = field(default_factory=dict)
    """In an object, the start and size of each run of filler that the linker cuts to what alignment needs."""
    references: Mapping[int, int] = field(default_factory=dict)
    """In an object, where a relocation takes an address other than to branch, and that address."""
    fields: Mapping[int, RelocatedField] = field(default_factory=dict)
    """In an object, each relocated operand of the code."""
    taken: Mapping[int, int] = field(default_factory=dict)
    """Those of `references` that lead to code."""
    exception_handlers: Sequence[int] = ()
    """The SafeSEH handlers of a 32-bit PE image: functions, or stubs that load a table and jump to one."""
    resolvers: Mapping[int, str] = field(default_factory=dict)
    """Each IFUNC resolver, and the name of the external that stands for the function it picks."""
    variant_symbols: frozenset[str] = frozenset()
    """The symbols, undefined ones too, that are marked as following a variant convention."""
    function_starts: Sequence[int] = ()
    """Where the linker began a piece of code. In hand-written code, a label or a table begins one too."""
    compiled: bool = False
    """Its headers are as a compiler or its driver leaves them, in a format that has no other such marks."""
    calls_entry: bool = False
    """The system calls `entry` as a function, in a format whose processes can also start without a caller."""
    used_outside: frozenset[str] = frozenset()
    """Its routines that other inputs of the run refer to, with nothing but the convention in mind."""
    binds_lazily: bool = False
    """The first call through each PLT entry runs the dynamic linker, on the caller's stack."""

    @cached_property
    def _section_starts(self) -> list[int]:
        return [section.address for section in self.sections]

    @cached_property
    def _unwind_starts(self) -> list[int]:
        return [entry.start for entry in self.unwind]

    def section_at(self, address: int) -> Section | None:
        index = bisect_right(self._section_starts, address) - 1
        if index < 0:
            return None
        section = self.sections[index]
        return section if address < section.address + section.size else None

    def unwind_at(self, address: int) -> UnwindEntry | None:
        index = bisect_right(self._unwind_starts, address) - 1
        return self.unwind[index] if index >= 0 and address < self.unwind[index].end else None

    def exception_entry_at(self, address: int) -> UnwindEntry | None:
        index = bisect_right(self.exception_index, address, key=lambda entry: entry.start) - 1
        return (
            self.exception_index[index] if index >= 0 and address < self.exception_index[index].end else None
        )

    def printed_address(self, address: int) -> int:
        """The address as `objdump -d` prints it: in an object, the offset into its section."""
        section = self.section_at(address) if self.kind == "object" else None
        return address - section.address if section else address

    def line_at(self, address: int) -> SourceLine | None:
        return self.debug.line_at(address) if self.debug else None
