"""AArch64 in Mach-O files: relocations and compact unwind encodings."""

from __future__ import annotations

from callframe.abi import find_abi
from callframe.arch.aarch64 import immediates
from callframe.arch.aarch64.immediates import ADR_MASK, BRANCH26, LOW12
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import RelocatedField
from callframe.load.relocations import MachoFixup, MachoFormula, MachoMachine
from callframe.unwind.compact import CompactFormat, Frame
from callframe.unwind.memory import Cursor, corrupt
from callframe.unwind.model import RETURN_ADDRESS, Location

_UNSIGNED, _SUBTRACTOR, _BRANCH26, _PAGE, _OFFSET, _GOT_PAGE, _GOT_OFFSET, _POINTER_TO_GOT = range(8)
_TLV_PAGE, _TLV_OFFSET, _ADDEND, _AUTHENTICATED_POINTER = range(8, 12)
_FORMULAS: dict[int, MachoFormula] = {
    _UNSIGNED: "address",
    _AUTHENTICATED_POINTER: "signed address",
    _SUBTRACTOR: "subtractor",
    _ADDEND: "addend",
    **dict.fromkeys((_BRANCH26, _PAGE, _OFFSET), "field"),
    **dict.fromkeys((_GOT_PAGE, _GOT_OFFSET, _POINTER_TO_GOT), "slot"),
    **dict.fromkeys((_TLV_PAGE, _TLV_OFFSET), "variable"),
}
_PAGES = {_PAGE: "{}@PAGE", _GOT_PAGE: "{}@GOTPAGE", _TLV_PAGE: "{}@TLVPPAGE"}
_OFFSETS = {_OFFSET: "{}@PAGEOFF", _GOT_OFFSET: "{}@GOTPAGEOFF", _TLV_OFFSET: "{}@TLVPPAGEOFF"}

_FRAMELESS, _DWARF, _FRAME = 2, 3, 4
_PAIRS = {
    **{bit: (f"x{19 + 2 * bit}", f"x{20 + 2 * bit}") for bit in range(5)},
    **{8 + index: (f"v{8 + 2 * index}", f"v{9 + 2 * index}") for index in range(4)},
}
"""By the bit that says so, the registers that are saved, from the top down."""
_AT_ENTRY = Location("value", "sp", 0), {RETURN_ADDRESS: Location("value", "x30")}
_PC_IN_THREAD_STATE = 32


def _relocate(linker: Linker, chunk: Chunk, fixup: MachoFixup) -> None:
    place, kind, size, name, target, reached, addend = fixup
    if name is None:
        raise corrupt(f"a relocation of {chunk.name} names no symbol")
    reached += addend
    if kind == _BRANCH26:
        immediates.store_branch(linker, chunk, place, BRANCH26, reached)
    elif kind in _PAGES:
        linker.spell(chunk, place, RelocatedField(ADR_MASK, target, addend, _PAGES[kind], name=name))
        linker.refer(chunk, place, target + addend)
        immediates.store_page(chunk, place, reached)
    elif kind in _OFFSETS:
        linker.spell(chunk, place, RelocatedField(LOW12.mask, target, addend, _OFFSETS[kind], name=name))
        immediates.store_low12(chunk, place, reached)
    else:
        linker.refer(chunk, place, target)
        chunk.write(place, size, reached - place if size == 4 else reached)


def _decode(mode: int, bits: int, code: Cursor) -> Frame | None:
    if mode not in (_FRAME, _FRAMELESS):
        return None
    names = [name for bit, pair in _PAIRS.items() if bits >> bit & 1 for name in pair]
    if mode == _FRAME:
        cfa, names = Location("value", "x29", 16), [RETURN_ADDRESS, "x29", *names]
    else:
        cfa = Location("value", "sp", 16 * (bits >> 12))
    slots = {name: Location("at", None, -8 * depth) for depth, name in enumerate(names, 1)}
    return cfa, _AT_ENTRY[1] | slots


MACHINE = MachoMachine(
    find_abi("apple-arm64"),
    _FORMULAS,
    _relocate,
    CompactFormat(_DWARF, _AT_ENTRY, _decode),
    _PC_IN_THREAD_STATE,
)
