"""AArch64 in COFF objects and PE images. An instruction's addend lies in the field that is filled in."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.abi import find_abi
from callframe.arch.aarch64 import immediates
from callframe.arch.aarch64.immediates import ADR_MASK, BRANCH14, BRANCH19, BRANCH26, LOW12, Immediate
from callframe.errors import CallframeError
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import RelocatedField
from callframe.load.relocations import CoffFormula, CoffMachine
from callframe.unwind.memory import Cursor, FileMemory
from callframe.unwind.model import UnwindEntry

_PAGE, _ADR, _OFFSET_ADDED, _OFFSET_LOADED = range(0x4, 0x8)
_SECTION_LOW_ADDED, _SECTION_HIGH, _SECTION_LOW_LOADED = range(0x9, 0xC)
_BRANCHES = {0x3: BRANCH26, 0xF: BRANCH19, 0x10: BRANCH14}
_SPELLINGS = {
    _PAGE: "{}",
    _ADR: "{}",
    _OFFSET_ADDED: ":lo12:{}",
    _OFFSET_LOADED: ":lo12:{}",
    _SECTION_LOW_ADDED: ":secrel_lo12:{}",
    _SECTION_HIGH: ":secrel_hi12:{}",
    _SECTION_LOW_LOADED: ":secrel_lo12:{}",
}
_FORMULAS: dict[int, tuple[CoffFormula, int, int]] = {
    0x00: ("none", 0, 0),
    0x01: ("address", 4, 0),
    0x02: ("image offset", 4, 0),
    0x08: ("section offset", 4, 0),
    0x0D: ("section number", 2, 0),
    0x0E: ("address", 8, 0),
    0x11: ("distance", 4, 4),
    **dict.fromkeys((*_BRANCHES, *_SPELLINGS), ("field", 4, 0)),
}


def _signed(word: int, field: Immediate) -> int:
    sign = 1 << field.bits - 1
    return (((word & field.mask) >> field.position ^ sign) - sign) << field.dropped


def _relocate_field(linker: Linker, chunk: Chunk, place: int, kind: int, symbol: int, section: int) -> None:
    word = chunk.read(place, 4)
    if kind in _BRANCHES:
        field = _BRANCHES[kind]
        immediates.store_branch(linker, chunk, place, field, symbol + _signed(word, field))
    elif kind in (_PAGE, _ADR):
        addend = _signed(word, BRANCH19) | word >> 29 & 3
        target = symbol + addend
        linker.spell(chunk, place, RelocatedField(ADR_MASK, symbol, addend))
        linker.refer(chunk, place, target)
        if kind == _PAGE:
            immediates.store_page(chunk, place, target)
        elif BRANCH19.reaches(target - place):
            immediates.store_adr(chunk, place, target - place)
        else:
            raise CallframeError(f"a symbol is over 1 MiB from its use in {chunk.name}")
    else:
        addend = (word & LOW12.mask) >> LOW12.position << immediates.low12_scale(word)
        linker.spell(chunk, place, RelocatedField(LOW12.mask, symbol, addend, _SPELLINGS[kind]))
        value = symbol if kind in (_OFFSET_ADDED, _OFFSET_LOADED) else symbol - section
        immediates.store_low12(chunk, place, (value >> 12 if kind == _SECTION_HIGH else value) + addend)


def _read_function_table(table: Cursor, memory: FileMemory, image_base: int) -> Sequence[UnwindEntry]:
    from callframe.arch.aarch64.pdata import read_function_table

    return read_function_table(table, memory, image_base)


COFF_MACHINE = CoffMachine(
    find_abi("win-arm64"),
    find_abi("aarch64-w64-mingw32"),
    _FORMULAS,
    Linker.store_distance,
    _read_function_table,
    _relocate_field,
)
