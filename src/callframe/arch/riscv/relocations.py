"""RISC-V in ELF files. Nothing is relaxed, so the code stays as `objdump -d` shows it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from callframe.abi import Abi, platform
from callframe.errors import CallframeError
from callframe.load.elf.symbols import STT_SECTION, ElfSymbol, SymbolMarks
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import TLS_DESCRIPTOR
from callframe.load.relocations import CoffMachine, DynamicFormula, ElfMachine, Fixup, unknown_relocation
from callframe.unwind.memory import Cursor, corrupt


class _Immediate(NamedTuple):
    """Where an instruction keeps a value: runs of (lowest bit of the value, bits, lowest bit in the word)."""

    size: int
    runs: tuple[tuple[int, int, int], ...]

    def store(self, chunk: Chunk, place: int, value: int) -> None:
        instruction = chunk.read(place, self.size)
        for source, bits, position in self.runs:
            mask = (1 << bits) - 1
            instruction = instruction & ~(mask << position) | (value >> source & mask) << position
        chunk.write(place, self.size, instruction)

    def reaches(self, distance: int) -> bool:
        limit = 1 << max(source + bits for source, bits, _ in self.runs) - 1
        return -limit <= distance < limit


_I = _Immediate(4, ((0, 12, 20),))
_S = _Immediate(4, ((0, 5, 7), (5, 7, 25)))
_U = _Immediate(4, ((12, 20, 12),))
_B = _Immediate(4, ((1, 4, 8), (5, 6, 25), (11, 1, 7), (12, 1, 31)))
_J = _Immediate(4, ((1, 10, 21), (11, 1, 20), (12, 8, 12), (20, 1, 31)))
_CB = _Immediate(2, ((1, 2, 3), (3, 2, 10), (5, 1, 2), (6, 2, 5), (8, 1, 12)))
_CJ = _Immediate(
    2, ((1, 3, 3), (4, 1, 11), (5, 1, 2), (6, 1, 7), (7, 1, 6), (8, 2, 9), (10, 1, 8), (11, 1, 12))
)

_ABSOLUTE = {1: 4, 2: 8}
_BRANCHES = {16: _B, 17: _J, 44: _CB, 45: _CJ}
_CALLS = (18, 19)
_GOT_HI20, _TLS_GOT_HI20, _TLS_GD_HI20, _PCREL_HI20, _HI20, _TLSDESC_HI20 = 20, 21, 22, 23, 26, 62
_PCREL_LO12 = {24: _I, 25: _S, 63: _I, 64: _I}
_LO12 = {27: _I, 28: _S}
_ADD = {33: 1, 34: 2, 35: 4, 36: 8}
_SUB = {37: 1, 38: 2, 39: 4, 40: 8}
_SET = {54: 1, 55: 2, 56: 4}
_GOT32_PCREL, _SUB6, _SET6, _32_PCREL, _PLT32, _SET_ULEB128, _SUB_ULEB128 = 41, 52, 53, 57, 59, 60, 61
_ALIGN = 43
_NO_EFFECT = frozenset({0, 8, 9, 29, 30, 31, 32, 43, 51, 65})
"""NONE, offsets into thread-local storage, ALIGN, RELAX and TLSDESC_CALL."""
_ROUNDING = 0x800
"""Added to a value's high part, because its low twelve bits are signed."""
_DYNAMIC: dict[int, DynamicFormula] = {3: "relative", 5: "slot", 12: "descriptor", 58: "resolved"}

_EF_RVC, _EF_RVE, _STO_VARIANT_CC = 0x1, 0x8, 0x80
_ARCH_ATTRIBUTE = re.compile(rb"\x05(rv(?:32|64)\w+)\0")
_TAG_FILE, _TAG_X3_REG_USAGE = 1, 16
_X3_USES = {1: platform.GLOBAL_POINTER, 2: platform.SHADOW_STACK_POINTER, 3: platform.TEMPORARY}
_VERSION = re.compile(r"\d+p\d+$")

COFF_MACHINES: dict[str, CoffMachine] = {}


def _store_uleb(chunk: Chunk, place: int, value: int) -> None:
    """In as many bytes as the assembler left for it."""
    while True:
        more = chunk.read(place, 1) & 0x80
        chunk.write(place, 1, value & 0x7F | more)
        if not more:
            return
        place, value = place + 1, value >> 7


def _high_part_target(linker: Linker, chunk: Chunk, fixup: Fixup, value: int) -> int:
    if fixup.type in (_TLS_GOT_HI20, _TLS_GD_HI20):
        return linker.externals.address(fixup.symbol.name)
    if fixup.type == _TLSDESC_HI20:
        return linker.slot(linker.externals.address(TLS_DESCRIPTOR))
    linker.refer(chunk, fixup.place, value)
    return linker.slot(fixup.target) if fixup.type == _GOT_HI20 else value


def _relocate(linker: Linker, chunk: Chunk, fixups: Iterable[Fixup]) -> None:
    distances: dict[int, int] = {}
    low_parts = []
    minuend = 0
    for fixup in fixups:
        place, kind, _, target, addend = fixup
        value = target + (addend or 0)
        if kind == _ALIGN:
            linker.relaxable_padding[place] = addend or 0
        if kind in _NO_EFFECT:
            continue
        if kind in _BRANCHES:
            if _BRANCHES[kind].reaches(value - place):
                _BRANCHES[kind].store(chunk, place, value - place)
            else:
                linker.branch_targets[place] = value
        elif kind in _CALLS:
            _U.store(chunk, place, value - place + _ROUNDING)
            _I.store(chunk, place + 4, value - place)
        elif kind in (_GOT_HI20, _TLS_GOT_HI20, _TLS_GD_HI20, _PCREL_HI20, _TLSDESC_HI20):
            distances[place] = _high_part_target(linker, chunk, fixup, value) - place
            _U.store(chunk, place, distances[place] + _ROUNDING)
        elif kind in _PCREL_LO12:
            low_parts.append(fixup)
        elif kind == _HI20:
            linker.refer(chunk, place, value)
            _U.store(chunk, place, value + _ROUNDING)
        elif kind in _LO12:
            _LO12[kind].store(chunk, place, value)
        elif kind in _ABSOLUTE:
            linker.store_address(chunk, place, _ABSOLUTE[kind], value)
        elif kind in _ADD:
            linker.refer(chunk, place, value)
            chunk.write(place, _ADD[kind], chunk.read(place, _ADD[kind]) + value)
        elif kind in _SUB:
            chunk.write(place, _SUB[kind], chunk.read(place, _SUB[kind]) - value)
        elif kind in _SET:
            chunk.write(place, _SET[kind], value)
        elif kind in (_SET6, _SUB6):
            old = chunk.read(place, 1)
            chunk.write(place, 1, old & 0xC0 | (value if kind == _SET6 else old - value) & 0x3F)
        elif kind in (_32_PCREL, _PLT32):
            linker.refer(chunk, place, value)
            chunk.write(place, 4, value - place)
        elif kind == _GOT32_PCREL:
            linker.refer(chunk, place, target)
            chunk.write(place, 4, linker.slot(target) + (addend or 0) - place)
        elif kind == _SET_ULEB128:
            minuend = value
        elif kind == _SUB_ULEB128:
            _store_uleb(chunk, place, minuend - value)
        else:
            raise unknown_relocation(kind, chunk)
    # The symbol of a low part is the label of its auipc, which may come later.
    for place, kind, symbol, label, addend in low_parts:
        if symbol.type == STT_SECTION:
            label, addend = label + (addend or 0), 0
        if label not in distances:
            raise corrupt(f"a %pcrel_lo in {chunk.name} names no %pcrel_hi")
        _PCREL_LO12[kind].store(chunk, place, distances[label] + (addend or 0))


def _extensions(isa: str) -> set[str]:
    """From `rv64i2p1_m2p0_zicsr2p0`, or from the older `rv64imac`."""
    found = set()
    for part in isa.lower()[4:].split("_"):
        if part.startswith(("z", "s", "x")):
            found.add(_VERSION.sub("", part))
        else:
            found.update(re.findall(r"([a-z])(?:\d+(?:p\d+)?)?", part))
    return found | set("imafd") if "g" in found else found


def _numeric_attributes(section: bytes) -> Iterator[tuple[int, int]]:
    """The tag and value of each that the psABI gives the whole file. Odd tags have strings."""
    vendors = Cursor(section, "the attribute section", 1)
    while section.startswith(b"A") and vendors.more:
        vendor = vendors.part(max(vendors.unsigned(4) - 4, 0))
        if not vendor.more or vendor.string() != "riscv" or not vendor.more or vendor.byte() != _TAG_FILE:
            continue
        attributes = vendor.part(max(vendor.unsigned(4) - 5, 0))
        while attributes.more:
            if (tag := attributes.uleb()) % 2:
                attributes.string()
            else:
                yield tag, attributes.uleb()


def _features(flags: int, attributes: Iterable[bytes], symbols: Iterable[ElfSymbol]) -> frozenset[str]:
    attributes = list(attributes)
    found = set(("", "f", "fd", "fd")[flags >> 1 & 3])
    found.update(
        _X3_USES.get(value, platform.OTHER_USE)
        for section in attributes
        for tag, value in _numeric_attributes(section)
        if tag == _TAG_X3_REG_USAGE and value
    )
    if flags & _EF_RVC:
        found.add("c")
    # `.option arch` shows only in mapping symbols.
    declared = {symbol.name[2:].partition(".")[0] for symbol in symbols if symbol.name.startswith("$xrv")}
    declared.update(isa.decode() for section in attributes for isa in _ARCH_ATTRIBUTE.findall(section))
    return frozenset(found.union(*map(_extensions, declared)))


def _implied_abi(abis: Sequence[Abi], word: int, flags: int) -> Abi:
    embedded = bool(flags & _EF_RVE)
    letter, float_size = (("", 0), ("f", 4), ("d", 8), ("q", 16))[flags >> 1 & 3]
    for abi in abis:
        preserved = dict(abi.preserved)
        if (abi.word, "s2" not in preserved, preserved.get("fs0", 0)) == (word, embedded, float_size):
            return abi
    name = ("lp64" if word == 8 else "ilp32") + "e" * embedded + letter
    raise CallframeError(f"the RISC-V ABI {name} is not supported")


def elf_machine(abis: Sequence[Abi], word: int, flags: int) -> ElfMachine:
    return ElfMachine(
        _implied_abi(abis, word, flags),
        _relocate,
        {**_DYNAMIC, 2 if word == 8 else 1: "word"},
        partial(_features, flags),
        SymbolMarks(("$d.", "$x.", "$xrv"), _STO_VARIANT_CC),
        properties={"zicfilp": (0xC0000000, 0b101)},
        global_pointer="__global_pointer$",
    )
