"""AArch64 in ELF files (ELF for the Arm 64-bit Architecture, 5.7). Nothing is relaxed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from callframe.abi import Abi, platform
from callframe.arch.aarch64 import immediates
from callframe.arch.aarch64.coff import COFF_MACHINE
from callframe.arch.aarch64.immediates import ADR_MASK, BRANCH14, BRANCH19, BRANCH26, LOW12, Immediate
from callframe.errors import CallframeError
from callframe.load.elf.symbols import SymbolMarks
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import TLS_DESCRIPTOR, RelocatedField
from callframe.load.relocations import DynamicFormula, ElfMachine, Fixup, unknown_relocation


class _Operand(NamedTuple):
    field: Literal["page", "low12", "adr", "literal", "got15", "none"]
    of: Literal["symbol", "slot", "thread", "descriptor"]
    """`thread` is a slot that the loader fills with something about thread-local storage."""
    operator: str


_OPERANDS = {
    273: _Operand("literal", "symbol", ""),
    274: _Operand("adr", "symbol", ""),
    275: _Operand("page", "symbol", ""),
    276: _Operand("page", "symbol", ":pg_hi21_nc:"),
    **dict.fromkeys((277, 278, 284, 285, 286, 299), _Operand("low12", "symbol", ":lo12:")),
    309: _Operand("literal", "slot", ":got:"),
    311: _Operand("page", "slot", ":got:"),
    312: _Operand("low12", "slot", ":got_lo12:"),
    313: _Operand("got15", "slot", ":gotpage_lo15:"),
    512: _Operand("adr", "thread", ":tlsgd:"),
    513: _Operand("page", "thread", ":tlsgd:"),
    514: _Operand("low12", "thread", ":tlsgd_lo12:"),
    517: _Operand("adr", "thread", ":tlsldm:"),
    518: _Operand("page", "thread", ":tlsldm:"),
    519: _Operand("low12", "thread", ":tlsldm_lo12_nc:"),
    528: _Operand("none", "thread", ":dtprel_hi12:"),
    **dict.fromkeys((*range(529, 539), 572, 573), _Operand("none", "thread", ":dtprel_lo12_nc:")),
    541: _Operand("page", "thread", ":gottprel:"),
    542: _Operand("low12", "thread", ":gottprel_lo12:"),
    543: _Operand("literal", "thread", ":gottprel:"),
    549: _Operand("none", "thread", ":tprel_hi12:"),
    **dict.fromkeys((*range(550, 560), 570, 571), _Operand("none", "thread", ":tprel_lo12_nc:")),
    560: _Operand("literal", "descriptor", ":tlsdesc:"),
    561: _Operand("adr", "descriptor", ":tlsdesc:"),
    562: _Operand("page", "descriptor", ":tlsdesc:"),
    **dict.fromkeys((563, 564), _Operand("low12", "descriptor", ":tlsdesc_lo12:")),
}
_MASKS = {"page": ADR_MASK, "adr": ADR_MASK, "literal": BRANCH19.mask}
_ABSOLUTE = {257: 8, 258: 4, 259: 2, 580: 8}
_DISTANCES = {260: 8, 261: 4, 262: 2, 314: 4}
_BRANCHES = {279: BRANCH14, 280: BRANCH19, 282: BRANCH26, 283: BRANCH26}
_ABSOLUTE_PARTS = {263: 0, 264: 0, 265: 1, 266: 1, 267: 2, 268: 2, 269: 3, 270: 0, 271: 1, 272: 2}
_DISTANCE_PARTS = {287: 0, 288: 0, 289: 1, 290: 1, 291: 2, 292: 2, 293: 3}
"""Which 16 bits a `movz`, `movn` or `movk` gets."""
_SIGNED_PARTS = (270, 271, 272, 287, 289, 291, 293)
_IS_MOVZ = Immediate(30, 1)
_GOT_PCREL32 = 315
_NO_EFFECT = frozenset({0, 256, *range(523, 528), *range(544, 549), 569, 1029})
"""NONE, offsets into thread-local storage, and TLSDESC_CALL."""
_DYNAMIC: dict[int, DynamicFormula] = {
    257: "word",
    1025: "slot",
    1026: "slot",
    1027: "relative",
    1031: "descriptor",
    1032: "resolved",
}
_STO_VARIANT_PCS = 0x80
_FEATURE_1_AND = 0xC0000000
_SHADOW_PUSH_AND_POP = (bytes.fromhex("5e8600f8"), bytes.fromhex("5e8e5ff8"))
"""`str x30, [x18], #8` and `ldr x30, [x18, #-8]!`."""

COFF_MACHINES = {"aarch64": COFF_MACHINE}


def _operand(linker: Linker, chunk: Chunk, fixup: Fixup, operand: _Operand) -> None:
    place, _, symbol, target, addend = fixup
    mask, value = _MASKS.get(operand.field, LOW12.mask), target + (addend or 0)
    linker.spell(
        chunk, place, RelocatedField(mask, target, addend or 0, operand.operator + "{}", name=symbol.name)
    )
    if operand.of == "thread":
        value = linker.externals.address(symbol.name) & -8
    elif operand.of == "descriptor":
        value = linker.slot(linker.externals.address(TLS_DESCRIPTOR))
    else:
        if operand.field != "low12":
            linker.refer(chunk, place, value)
        value = linker.slot(value) if operand.of == "slot" else value
    if operand.field == "page":
        immediates.store_page(chunk, place, value)
    elif operand.field == "low12":
        immediates.store_low12(chunk, place, value)
    elif operand.field == "got15":
        LOW12.store(chunk, place, value - (linker.got.address & -4096) >> 3)
    elif operand.field != "none":
        # Out of its reach, the operand would name some other place of this object.
        if not BRANCH19.reaches(value - place):
            raise CallframeError(f"{symbol.name or 'a symbol'} is over 1 MiB from its use in {chunk.name}")
        if operand.field == "adr":
            immediates.store_adr(chunk, place, value - place)
        else:
            BRANCH19.store(chunk, place, value - place)


def _part(chunk: Chunk, place: int, kind: int, part: int, value: int) -> None:
    if kind in _SIGNED_PARTS:
        _IS_MOVZ.store(chunk, place, value >= 0)
        value = ~value if value < 0 else value
    Immediate(5, 16, 16 * part).store(chunk, place, value)


def _relocate(linker: Linker, chunk: Chunk, fixups: Iterable[Fixup]) -> None:
    for fixup in fixups:
        place, kind, symbol, target, addend = fixup
        value = target + (addend or 0)
        if kind in _BRANCHES:
            immediates.store_branch(linker, chunk, place, _BRANCHES[kind], value)
        elif kind in _OPERANDS:
            _operand(linker, chunk, fixup, _OPERANDS[kind])
        elif kind in _ABSOLUTE:
            linker.store_address(chunk, place, _ABSOLUTE[kind], value)
        elif kind in _DISTANCES:
            linker.store_distance(chunk, place, _DISTANCES[kind], value)
        elif kind in _ABSOLUTE_PARTS:
            part = _ABSOLUTE_PARTS[kind]
            spelling = f":abs_g{part}:{{}}"
            linker.spell(
                chunk, place, RelocatedField(0xFFFF << 5, target, addend or 0, spelling, name=symbol.name)
            )
            linker.refer(chunk, place, value)
            _part(chunk, place, kind, part, value)
        elif kind in _DISTANCE_PARTS:
            linker.refer(chunk, place, value)
            _part(chunk, place, kind, _DISTANCE_PARTS[kind], value - place)
        elif kind == _GOT_PCREL32:
            linker.refer(chunk, place, target)
            chunk.write(place, 4, linker.slot(target) + (addend or 0) - place)
        elif kind not in _NO_EFFECT:
            raise unknown_relocation(kind, chunk)


def elf_machine(abis: Sequence[Abi], word: int, flags: int) -> ElfMachine:
    if word != 8:
        raise CallframeError("AArch64 with 32-bit pointers (ILP32) is not supported")
    return ElfMachine(
        next(abi for abi in abis if abi.system not in ("darwin", "windows")),
        _relocate,
        _DYNAMIC,
        marks=SymbolMarks(("$d.", "$x."), _STO_VARIANT_PCS),
        idioms={platform.SHADOW_STACK_POINTER: _SHADOW_PUSH_AND_POP},
        properties={"bti": (_FEATURE_1_AND, 1), "pac": (_FEATURE_1_AND, 2)},
    )
