"""ELF symbols, and what a program keeps of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

from callframe.load.image import Chunk
from callframe.load.program import Section, Symbol

SHN_UNDEF, SHN_ABS, SHN_COMMON, SHN_XINDEX = 0, -0xF, -0xE, -1
"""Reserved indexes are made negative, to keep them apart from the real ones of a large file."""
STB_LOCAL, STB_WEAK = 0, 2
STV_MASK, _STV_INTERNAL, _STV_HIDDEN = 0x3, 1, 2
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_SECTION, STT_COMMON, STT_GNU_IFUNC = 0, 1, 2, 3, 5, 10
_PAST_EVERY_SECTION = 1 << 65

_KINDS: dict[int, Literal["function", "object", "label"]] = {
    STT_NOTYPE: "label",
    STT_OBJECT: "object",
    STT_COMMON: "object",
    STT_FUNC: "function",
    STT_GNU_IFUNC: "function",
}


class ElfSymbol(NamedTuple):
    name: str
    value: int
    size: int
    type: int
    binding: int
    other: int
    section: int


class SymbolMarks(NamedTuple):
    """What a processor's ABI adds to symbols."""

    mapping_prefixes: tuple[str, ...] = ()
    """Of the mapping symbols, each with a dot after its name. `$d` starts data, and the others code."""
    variant_convention: int = 0
    """The bit of st_other."""
    modes: Mapping[str, int] = {}
    """Where there are several instruction sets, the mode that each mapping symbol starts."""
    mode_bits: int = 0
    """Those of a function's value that give its mode."""

    def mode_of(self, symbol: ElfSymbol) -> int:
        return symbol.value & self.mode_bits if symbol.type in (STT_FUNC, STT_GNU_IFUNC) else 0

    def is_mapping(self, symbol: ElfSymbol) -> bool:
        name = symbol.name
        return "$" in name and symbol.binding == STB_LOCAL and f"{name}.".startswith(self.mapping_prefixes)


def plain_name(symbol: ElfSymbol) -> str:
    """Without a version: `memcpy` for `memcpy@@GLIBC_2.14`."""
    name, _, version = symbol.name.partition("@")
    return name if name.strip(".") and not version.isdigit() else symbol.name


def to_symbol(symbol: ElfSymbol, address: int, marks: SymbolMarks) -> Symbol | None:
    """Exported and interposable as in an object."""
    kind = _KINDS.get(symbol.type)
    # Assemblers name their own temporary labels `.L0 `, with a space.
    if kind is None or symbol.name in ("", ".L0 ") or marks.is_mapping(symbol):
        return None
    exported, interposable = symbol.binding != STB_LOCAL, symbol.binding == STB_WEAK
    variant = bool(symbol.other & marks.variant_convention)
    hidden = symbol.other & STV_MASK in (_STV_INTERNAL, _STV_HIDDEN)
    name, mode = plain_name(symbol), marks.mode_of(symbol)
    return Symbol(
        name,
        address - mode,
        symbol.size,
        kind,
        exported,
        interposable,
        variant,
        hidden=hidden,
        mode_bits=mode,
    )


def data_in_code(
    symbols: Iterable[tuple[ElfSymbol, int]],
    marks: SymbolMarks,
    section_at: Callable[[int], Section | Chunk | None],
) -> list[tuple[int, int]]:
    """The ranges that mapping symbols, which come with their addresses, mark as data."""
    starts = sorted(
        (address, not symbol.name.startswith("$d")) for symbol, address in symbols if marks.is_mapping(symbol)
    )
    ranges = []
    for (address, is_code), (following, _) in pairwise([*starts, (_PAST_EVERY_SECTION, True)]):
        chunk = section_at(address)
        if chunk and chunk.executable and not is_code and address < following:
            ranges.append((address, min(chunk.address + chunk.size, following)))
    return ranges
