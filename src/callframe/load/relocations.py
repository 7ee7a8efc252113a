"""What the loaders ask of a CPU's `relocations` part."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.elf.symbols import ElfSymbol, SymbolMarks
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import Program, Section
from callframe.unwind.compact import CompactFormat
from callframe.unwind.memory import Cursor, FileMemory
from callframe.unwind.model import UnwindEntry

DynamicFormula = Literal["word", "distance", "slot", "relative", "descriptor", "resolved"]
CoffFormula = Literal[
    "none", "address", "distance", "image offset", "section number", "section offset", "field"
]
MachoFormula = Literal["address", "signed address", "subtractor", "addend", "field", "slot", "variable"]
"""A `subtractor` or an `addend` belongs to the next relocation. A `variable` is a thread-local one."""


class Fixup(NamedTuple):
    """A relocation of an ELF object, with its symbol looked up."""

    place: int
    type: int
    symbol: ElfSymbol
    target: int
    """The symbol's address."""
    addend: int | None


class Layout(NamedTuple):
    """As `Program.modes` and `Program.data_in_code`, in any order."""

    modes: Sequence[tuple[int, int]]
    data: Sequence[tuple[int, int]]


class ElfMachine(NamedTuple):
    abi: Abi
    relocate: Callable[[Linker, Chunk, Iterable[Fixup]], None]
    """Applies the relocations of one section of an object, be it code, data or DWARF."""
    dynamic_relocations: Mapping[int, DynamicFormula]
    """Those that store an address. The rest fill in thread-local offsets, or copy data."""
    features: Callable[[Iterable[bytes], Iterable[ElfSymbol]], frozenset[str]] = lambda *_: frozenset()
    """The extensions that a file declares, given its attribute sections and its symbols."""
    marks: SymbolMarks = SymbolMarks()
    properties: Mapping[str, tuple[int, int]] = {}
    """The features that only the GNU property note declares, each with its type and its bits there."""
    idioms: Mapping[str, tuple[bytes, ...]] = {}
    """The features that nothing declares, each with the instructions that together show it."""
    global_pointer: str | None = None
    plt_sections: tuple[str, ...] = ()
    """Besides those that every CPU has, as with `common_indexes` and SHN_COMMON."""
    common_indexes: tuple[int, ...] = ()
    has_exception_index: bool = False
    abi_for: Callable[[frozenset[str]], Abi] | None = None
    """In place of `abi`, where it takes a file's features to tell."""
    infer_modes: Callable[[Program, Sequence[Section], Mapping[int, int]], Layout] | None = None
    """For those sections that have no mapping symbols, given the addresses whose mode is known."""


class CoffMachine(NamedTuple):
    msvc: Abi
    mingw: Abi
    relocations: Mapping[int, tuple[CoffFormula, int, int]]
    """Each type's formula, the size of its field, and how far past its start a distance counts from."""
    store_distance: Callable[[Linker, Chunk, int, int, int], None]
    """As `Linker.store_distance`, for code too."""
    read_functions: Callable[[Cursor, FileMemory, int], Sequence[UnwindEntry]] = lambda *_: ()
    """The entries of a function table, given the image base."""
    relocate_field: Callable[[Linker, Chunk, int, int, int, int], None] | None = None
    """Fills in a `field`, given its place, its type, the symbol's address and the start of its section."""


class MachoFixup(NamedTuple):
    """A relocation of a Mach-O object that fills in an instruction, or counts from its own place."""

    place: int
    type: int
    size: int
    name: str | None
    """None where there is no symbol, and the field already holds what the file's own layout calls for."""
    target: int
    """The symbol's address. With no symbol, `target + addend` is how much longer the distance has become."""
    reached: int
    """What the code is given: the target, or the slot that holds it."""
    addend: int


class MachoMachine(NamedTuple):
    """`MACHINE` of a CPU's `macho` part."""

    abi: Abi
    relocations: Mapping[int, MachoFormula]
    relocate: Callable[[Linker, Chunk, MachoFixup], None]
    """Applies a `field`, a `slot` or a `variable`."""
    compact: CompactFormat
    thread_pc: int
    """Which word of LC_UNIXTHREAD's state is the pc."""


class Relocations(Protocol):
    COFF_MACHINES: Mapping[str, CoffMachine]
    """By CPU."""

    def elf_machine(self, abis: Sequence[Abi], word: int, flags: int) -> ElfMachine | None:
        """For a header's class and e_flags. `abis` are those of every CPU with its machine number."""


def unknown_relocation(kind: int, chunk: Chunk) -> CallframeError:
    return CallframeError(f"{chunk.name} has a relocation of type {kind}, which is not supported")
