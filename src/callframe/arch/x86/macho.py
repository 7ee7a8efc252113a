"""x86-64 in Mach-O files: relocations and compact unwind encodings."""

from __future__ import annotations

from math import prod

from callframe.abi import find_abi
from callframe.arch.x86.relocations import branches_through, store_distance
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import RelocatedField
from callframe.load.relocations import MachoFixup, MachoFormula, MachoMachine
from callframe.unwind.compact import CompactFormat, Frame
from callframe.unwind.memory import Cursor
from callframe.unwind.model import RETURN_ADDRESS, Location

_UNSIGNED, _SIGNED, _BRANCH, _GOT_LOAD, _GOT, _SUBTRACTOR, _SIGNED_1, _SIGNED_2, _SIGNED_4, _TLV = range(10)
_FORMULAS: dict[int, MachoFormula] = {
    _UNSIGNED: "address",
    _SUBTRACTOR: "subtractor",
    **dict.fromkeys((_SIGNED, _BRANCH, _SIGNED_1, _SIGNED_2, _SIGNED_4), "field"),
    **dict.fromkeys((_GOT_LOAD, _GOT), "slot"),
    _TLV: "variable",
}
_SPELLINGS = {_GOT_LOAD: "{}@GOTPCREL", _GOT: "{}@GOTPCREL", _TLV: "{}@TLVP"}

_FRAME, _FRAMELESS, _LARGE_FRAMELESS, _DWARF = range(1, 5)
_SAVED = ("rbx", "r12", "r13", "r14", "r15", "rbp")
"""As encodings number them, from 1."""
_AT_ENTRY = Location("value", "rsp", 8), {RETURN_ADDRESS: Location("at", None, -8)}
_RIP_IN_THREAD_STATE = 16


def _relocate(linker: Linker, chunk: Chunk, fixup: MachoFixup) -> None:
    """Every field counts from its own end, and its stored addend allows for any immediate behind it."""
    place, size = fixup.place, fixup.size
    stored = chunk.read(place, size, signed=True) + fixup.addend
    if fixup.name is None:
        store_distance(linker, chunk, place, size, place + stored + fixup.target)
        return
    spelling = _SPELLINGS.get(fixup.type, "{}")
    field = RelocatedField((1 << 8 * size) - 1, fixup.target, stored - size, spelling, True, fixup.name)
    linker.spell(chunk, place, field)
    if fixup.type not in _SPELLINGS:
        store_distance(linker, chunk, place, size, fixup.target + stored - size)
        return
    chunk.write(place, size, fixup.reached + stored - size - place)
    if not branches_through(chunk.before(place, 2)):
        linker.refer(chunk, place, fixup.target)


def _pushed(count: int, permutation: int) -> list[str] | None:
    """From the lowest address up. Each digit of the permutation picks among the registers that are left."""
    left, order = list(_SAVED), []
    if count > len(left):
        return None
    for position in range(count):
        digit, permutation = divmod(permutation, prod(range(len(_SAVED) - count + 1, len(_SAVED) - position)))
        if digit >= len(left):
            return None
        order.append(left.pop(digit))
    return order


def _decode(mode: int, bits: int, code: Cursor) -> Frame | None:
    saved = dict(_AT_ENTRY[1])
    amount = bits >> 16
    if mode == _FRAME:
        saved["rbp"] = Location("at", None, -16)
        for slot in range(5):
            number = bits >> 3 * slot & 7
            if number >= len(_SAVED):
                return None
            if number:
                saved[_SAVED[number - 1]] = Location("at", None, -16 - 8 * (amount - slot))
        return Location("value", "rbp", 16), saved
    order = _pushed(bits >> 10 & 7, bits & 0x3FF)
    if mode not in (_FRAMELESS, _LARGE_FRAMELESS) or order is None:
        return None
    size = 8 * amount
    if mode == _LARGE_FRAMELESS:  # `amount` is where the immediate of `sub rsp` lies in the code
        code.skip(amount)
        size = code.unsigned(4) + 8 * (bits >> 13 & 7)
    saved |= {name: Location("at", None, -16 - 8 * depth) for depth, name in enumerate(reversed(order))}
    return Location("value", "rsp", size), saved


MACHINE = MachoMachine(
    find_abi("x86_64-apple-macos"),
    _FORMULAS,
    _relocate,
    CompactFormat(_DWARF, _AT_ENTRY, _decode),
    _RIP_IN_THREAD_STATE,
)
