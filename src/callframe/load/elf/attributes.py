"""The instruction-set extensions that a RISC-V file declares."""

from __future__ import annotations

import re
from collections.abc import Iterable

from callframe.load.elf.file import ElfFile, ElfSymbol

_SHT_RISCV_ATTRIBUTES = 0x70000003
_EF_RISCV_RVC = 0x1
_ARCH_ATTRIBUTE = re.compile(rb"\x05(rv(?:32|64)\w+)\0")
_VERSION = re.compile(r"\d+p\d+$")


def _extensions(isa: str) -> set[str]:
    """From `rv64i2p1_m2p0_zicsr2p0`, or from the older `rv64imac`."""
    found = set()
    for part in isa.lower()[4:].split("_"):
        if part.startswith(("z", "s", "x")):
            found.add(_VERSION.sub("", part))
        else:
            found.update(re.findall(r"([a-z])(?:\d+(?:p\d+)?)?", part))
    return found | set("imafd") if "g" in found else found


def features(elf: ElfFile, symbols: Iterable[ElfSymbol]) -> frozenset[str]:
    if not elf.abi.cpu.startswith("riscv"):
        return frozenset()
    found = set(("", "f", "fd", "fd")[elf.flags >> 1 & 3])
    if elf.flags & _EF_RISCV_RVC:
        found.add("c")
    # `.option arch` shows only in mapping symbols.
    declared = {symbol.name[2:].partition(".")[0] for symbol in symbols if symbol.name.startswith("$xrv")}
    for section in elf.sections:
        if section.type == _SHT_RISCV_ATTRIBUTES:
            declared.update(isa.decode() for isa in _ARCH_ATTRIBUTE.findall(elf.contents(section)))
    return frozenset(found.union(*map(_extensions, declared)))
