"""32-bit Arm in ELF files. Addends lie in the fields, and a Thumb function's address has bit 0 set."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from callframe.abi import Abi
from callframe.arch.arm import attributes, fields
from callframe.arch.arm.fields import Field
from callframe.arch.arm.modes import infer_modes
from callframe.arch.arm.registers import A32, THUMB
from callframe.errors import CallframeError
from callframe.load.elf.symbols import STT_FUNC, SymbolMarks
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import TLS_DESCRIPTOR, RelocatedField
from callframe.load.relocations import CoffMachine, DynamicFormula, ElfMachine, Fixup, unknown_relocation

COFF_MACHINES: dict[str, CoffMachine] = {}

_WORD, _PREL31 = Field(4, ((0, 32, 0),)), Field(4, ((0, 31, 0),))
_ABSOLUTE = {2: _WORD, 38: _WORD, 55: _WORD, 5: Field(2, ((0, 16, 0),)), 8: Field(1, ((0, 8, 0),))}
_RELATIVE = (3, 41, 56)
_SBREL32, _GOTOFF32, _BASE_PREL, _GOT_BREL, _PREL31_TYPE, _GOT_PREL = 9, 24, 25, 26, 42, 96
_TLS_CALL, _THM_TLS_CALL, _THM_CALL = 91, 93, 10
_BRANCHES = {
    **dict.fromkeys((1, 27, 28, 29, _TLS_CALL), fields.A32_BRANCH),
    **dict.fromkeys((_THM_CALL, 30, _THM_TLS_CALL), fields.THUMB_FAR),
    51: fields.THUMB_CONDITIONAL,
    52: fields.THUMB_IF_ZERO,
    102: fields.THUMB_NEAR,
    103: fields.THUMB_NEAR_CONDITIONAL,
}
_BYTE = Field(2, ((0, 8, 0),), is_signed=False)
_PARTS = {
    **{
        first + n: (field, 16 * (n % 2), n > 1)
        for first, field in ((43, fields.A32_HALF), (47, fields.THUMB_HALF))
        for n in range(4)
    },
    **{132 + n: (_BYTE, 8 * n, False) for n in range(4)},
}
"""For `movw`, `movt` and Thumb-1's bytes: the field, its lowest bit, and whether pc is subtracted."""
_OFFSETS = {
    4: (Field(4, ((0, 12, 0),), is_signed=False), 1 << 23),
    64: (Field(4, ((0, 4, 0), (4, 4, 8)), is_signed=False), 1 << 23),
    67: (Field(4, ((2, 8, 0),), is_signed=False), 1 << 23),
    54: (Field(4, ((0, 12, 16),), is_signed=False), 1 << 7),
}
"""For loads from a label: the field, and the bit that makes it count upward."""
_THM_PC8, _THM_ALU_PREL, _ALU_PC = 11, 53, (57, 58)
_WORDS_AHEAD = Field(2, ((2, 8, 0),), is_signed=False)
_THUMB_12 = Field(4, fields.THUMB_HALF.runs[:3], is_signed=False)
_NO_EFFECT = frozenset({0, 40, *range(84, 91), 92, 100, 101, *range(104, 112), 129, 130})
"""NONE, V4BX, offsets from the static base and into thread-local storage, and marks for the linker."""
_DYNAMIC: dict[int, DynamicFormula] = {
    2: "word",
    3: "distance",
    21: "slot",
    22: "slot",
    23: "relative",
    160: "resolved",
}
_EABI_VERSION = 24


def _branch(linker: Linker, chunk: Chunk, fixup: Fixup) -> None:
    """A call becomes `bl` or `blx`, as its target needs. What would need a veneer is noted instead."""
    place, kind, symbol, target, addend = fixup
    field = _BRANCHES[kind]
    word, is_a32 = chunk.read(place, field.size), field is fields.A32_BRANCH
    is_exchange = word >> 28 == 0xF if is_a32 else field is fields.THUMB_FAR and not word & fields.THUMB_STAYS
    ahead = 8 if is_a32 else 4
    if kind in (_TLS_CALL, _THM_TLS_CALL):
        target, addend = linker.externals.address(TLS_DESCRIPTOR), -ahead
    elif field is fields.THUMB_IF_ZERO and addend is None:
        addend = (field.read(word) + ahead & 0x7F) - ahead
    elif addend is None:
        addend = (fields.A32_EXCHANGE if is_a32 and is_exchange else field).read(word)
    is_call = is_exchange or (word >> 24 == 0xEB if is_a32 else kind == _THM_CALL)
    if is_call and symbol.type == STT_FUNC and symbol.section > 0:
        is_exchange = target & THUMB == (THUMB if is_a32 else A32)
    destination = (target + addend + ahead) & ~THUMB
    distance = destination - ahead - place
    if is_call and is_a32:
        word, field = (0xFA << 24, fields.A32_EXCHANGE) if is_exchange else (0xEB << 24, field)
    elif is_call and is_exchange and destination % 4 == 0:
        word, distance = word & ~fields.THUMB_STAYS, distance + (place & 2)
    elif is_call:
        word |= fields.THUMB_STAYS
    if field.holds(distance):
        chunk.write(place, field.size, field.stored(word, distance))
    else:
        linker.branch_targets[place] = destination
        linker.spell(chunk, place, RelocatedField(field.mask, destination, 0))


def _near_label(chunk: Chunk, fixup: Fixup) -> None:
    """A load from a label, or its address. One that is out of reach could not be linked either."""
    place, kind, symbol, target, addend = fixup
    word = chunk.read(place, 2 if kind == _THM_PC8 else 4)
    if kind == _THM_PC8:
        field, stored = _WORDS_AHEAD, (_WORDS_AHEAD.read(word) + 4 & 0x3FF) - 4
        up = down = 0
    else:
        if kind in _OFFSETS:
            (field, up), down = _OFFSETS[kind], 0
        else:
            field, up, down = (
                (_THUMB_12, 0, 0xA0) if kind == _THM_ALU_PREL else (_OFFSETS[4][0], 2 << 22, 1 << 22)
            )
        stored = fields.unrotated(field.read(word)) if kind in _ALU_PC else field.read(word)
        stored = stored if word & (up | down) == up else -stored
    distance = target + (stored if addend is None else addend) - (place & ~3)
    amount = abs(distance) if kind != _THM_PC8 else distance
    if kind in _ALU_PC:
        turns = (turn << 8 | (amount << 2 * turn | amount >> 32 - 2 * turn) & 0xFF for turn in range(16))
        amount = next((each for each in turns if fields.unrotated(each) == amount), -1)
    if not field.holds(amount):
        raise CallframeError(f"{symbol.name or 'a label'} is out of reach of an instruction in {chunk.name}")
    word = word & ~(up | down) | (up if distance >= 0 else down)
    chunk.write(place, field.size, field.stored(word, amount))


def _value(linker: Linker, chunk: Chunk, fixup: Fixup) -> None:
    place, kind, symbol, target, addend = fixup
    mode = target & THUMB if symbol.type == STT_FUNC else 0
    field = (
        _PARTS[kind][0] if kind in _PARTS else _PREL31 if kind == _PREL31_TYPE else _ABSOLUTE.get(kind, _WORD)
    )
    word = chunk.read(place, field.size)
    addend = field.read(word) if addend is None else addend
    value = target + addend
    if kind in _ABSOLUTE:
        linker.store_address(chunk, place, field.size, value)
        return
    if kind in _PARTS:
        _, shift, is_relative = _PARTS[kind]
        linker.refer(chunk, place, target if is_relative else value)
        if field is not _BYTE and not is_relative:
            spelling = ":upper16:{}" if shift else ":lower16:{}"
            linker.spell(chunk, place, RelocatedField(field.mask, target - mode, addend, spelling))
        value = value - place * is_relative >> shift
    elif kind in _RELATIVE or kind == _PREL31_TYPE:
        # In a literal pool, the addend holds the distance to the instruction that adds pc.
        linker.refer(chunk, place, target if chunk.executable else value)
        value -= place
    elif kind in (_GOT_BREL, _GOT_PREL):
        linker.refer(chunk, place, target)
        value = linker.slot(target) + addend - (place if kind == _GOT_PREL else linker.got.address)
    elif kind == _GOTOFF32:
        linker.refer(chunk, place, value)
        value -= linker.got.address
    elif kind == _BASE_PREL:
        value = linker.got.address + addend - place
    else:
        raise unknown_relocation(kind, chunk)
    chunk.write(place, field.size, field.stored(word, value))


def _relocate(linker: Linker, chunk: Chunk, fixups: Iterable[Fixup]) -> None:
    for fixup in fixups:
        kind = fixup.type
        if kind in _BRANCHES:
            _branch(linker, chunk, fixup)
        elif kind in _OFFSETS or kind in (_THM_PC8, _THM_ALU_PREL, *_ALU_PC):
            _near_label(chunk, fixup)
        elif kind not in _NO_EFFECT and kind != _SBREL32:
            _value(linker, chunk, fixup)


def _implied_abi(abis: Sequence[Abi], features: frozenset[str]) -> Abi:
    """Assembly that uses the FPU and states no convention may take results from its registers."""
    is_hard = "hard-float" in features or ("vfp" in features and "soft-float" not in features)
    return next(abi for abi in abis if bool(abi.float_arguments) == is_hard)


def elf_machine(abis: Sequence[Abi], word: int, flags: int) -> ElfMachine | None:
    if word != 4:
        return None
    if not flags >> _EABI_VERSION:
        raise CallframeError("the Arm ABI from before the EABI is not supported")
    return ElfMachine(
        _implied_abi(abis, attributes.features(flags, ())),
        _relocate,
        _DYNAMIC,
        lambda sections, _: attributes.features(flags, sections),
        SymbolMarks(("$d.", "$a.", "$t."), modes={"$a": A32, "$t": THUMB}, mode_bits=THUMB),
        has_exception_index=True,
        abi_for=partial(_implied_abi, abis),
        infer_modes=infer_modes,
    )
