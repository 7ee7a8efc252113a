"""The relocations of x86-64 and i386 objects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from callframe.load.elf.fixup import Fixup, unknown_relocation
from callframe.load.image import Block
from callframe.load.linker import Linker
from callframe.load.program import TLS_DESCRIPTOR

_Formula = Literal[
    "S",
    "S-P",
    "S-GOT",
    "GOT-P",
    "G-P",
    "G-GOT",
    "size",
    "TLS-P",
    "TLS-GOT",
    "TLS",
    "DESC-P",
    "DESC-GOT",
    "none",
]
"""In the psABIs' letters, each plus the addend. G is a GOT slot, TLS one whose value only the loader knows,
and DESC a TLS descriptor."""

_X86_64: dict[int, tuple[_Formula, int]] = {
    0: ("none", 0),
    1: ("S", 8),  # 64
    2: ("S-P", 4),  # PC32
    3: ("G-GOT", 4),  # GOT32
    4: ("S-P", 4),  # PLT32
    9: ("G-P", 4),  # GOTPCREL
    10: ("S", 4),  # 32
    11: ("S", 4),  # 32S
    12: ("S", 2),  # 16
    13: ("S-P", 2),  # PC16
    14: ("S", 1),  # 8
    15: ("S-P", 1),  # PC8
    **dict.fromkeys((16, 17, 18, 21, 23, 35), ("none", 0)),  # offsets into thread-local storage; TLSDESC_CALL
    **dict.fromkeys((19, 20, 22, 44, 47, 50), ("TLS-P", 4)),  # TLSGD, TLSLD, the forms of GOTTPOFF
    24: ("S-P", 8),  # PC64
    25: ("S-GOT", 8),  # GOTOFF64
    26: ("GOT-P", 4),  # GOTPC32
    27: ("G-GOT", 8),  # GOT64
    28: ("G-P", 8),  # GOTPCREL64
    29: ("GOT-P", 8),  # GOTPC64
    30: ("G-GOT", 8),  # GOTPLT64
    31: ("S-GOT", 8),  # PLTOFF64
    32: ("size", 4),
    33: ("size", 8),
    **dict.fromkeys((34, 45, 48, 51), ("DESC-P", 4)),  # the forms of GOTPC32_TLSDESC
    **dict.fromkeys((39, 40), ("S-P", 4)),  # PC32_BND, PLT32_BND
    **dict.fromkeys((41, 42, 43, 46, 49), ("G-P", 4)),  # the forms of GOTPCRELX
    **dict.fromkeys((250, 251), ("none", 0)),  # GNU_VTINHERIT, GNU_VTENTRY
}
_I386: dict[int, tuple[_Formula, int]] = {
    0: ("none", 0),
    1: ("S", 4),  # 32
    2: ("S-P", 4),  # PC32
    3: ("G-GOT", 4),  # GOT32
    4: ("S-P", 4),  # PLT32
    9: ("S-GOT", 4),  # GOTOFF
    10: ("GOT-P", 4),  # GOTPC
    15: ("TLS", 4),  # TLS_IE
    **dict.fromkeys((16, 18, 19, 33), ("TLS-GOT", 4)),  # TLS_GOTIE, TLS_GD, TLS_LDM, TLS_IE_32
    **dict.fromkeys(
        (17, 32, 34, 35, 36, 37, 40), ("none", 0)
    ),  # offsets into thread-local storage; DESC_CALL
    20: ("S", 2),  # 16
    21: ("S-P", 2),  # PC16
    22: ("S", 1),  # 8
    23: ("S-P", 1),  # PC8
    38: ("size", 4),
    39: ("DESC-GOT", 4),  # TLS_GOTDESC
    43: ("G-GOT", 4),  # GOT32X
    **dict.fromkeys((250, 251), ("none", 0)),  # GNU_VTINHERIT, GNU_VTENTRY
}


def _branches_through(opcode: bytes) -> bool:
    """Whether the bytes before a displacement are `call *` or `jmp *`."""
    return len(opcode) == 2 and opcode[0] == 0xFF and opcode[1] >> 3 & 7 in (2, 4)


def relocate(linker: Linker, block: Block, fixups: Iterable[Fixup]) -> None:
    formulas: Mapping[int, tuple[_Formula, int]] = _X86_64 if linker.word == 8 else _I386
    got = linker.got.address
    for place, kind, symbol, target, addend in fixups:
        if kind not in formulas:
            raise unknown_relocation(kind, block)
        formula, size = formulas[kind]
        if formula == "none":
            continue
        if addend is None:
            addend = block.read(place, size, signed=True)
        if formula == "S":
            linker.store_address(block, place, size, target + addend)
            continue
        if formula == "S-P":
            linker.store_distance(block, place, size, target + addend)
            continue
        subject, _, origin = formula.partition("-")
        if subject == "S":
            linker.refer(block, place, target + addend)
        elif subject == "G":
            opcode = block.before(place, 2)
            if not _branches_through(opcode):
                linker.refer(block, place, target)
            if linker.word == 4 and block.executable and opcode and opcode[-1] & 0xC7 == 0x05:
                origin = ""  # with no base register, i386 code holds the slot's own address
            target = linker.slot(target)
        elif subject == "TLS":
            target = linker.externals.address(symbol.name)
        elif subject == "DESC":
            target = linker.slot(linker.externals.address(TLS_DESCRIPTOR))
        else:
            target = got if subject == "GOT" else symbol.size
        block.write(place, size, target + addend - {"P": place, "GOT": got, "": 0}[origin])
