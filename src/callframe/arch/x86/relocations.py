"""x86-64 and i386 in ELF and COFF files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

from callframe.abi import Abi
from callframe.abi.win32 import MINGW32, WIN32
from callframe.abi.win64 import MINGW64, WIN64
from callframe.arch.x86.registers import UNWIND_REGISTERS
from callframe.errors import CallframeError
from callframe.load.image import Chunk
from callframe.load.linker import Linker
from callframe.load.program import TLS_DESCRIPTOR, RelocatedField
from callframe.load.relocations import (
    CoffFormula,
    CoffMachine,
    DynamicFormula,
    ElfMachine,
    Fixup,
    unknown_relocation,
)
from callframe.unwind.memory import Cursor, FileMemory
from callframe.unwind.model import UnwindEntry

_Subject = Literal["S", "GOT", "G", "size", "TLS", "DESC", "none"]
"""In the psABIs' letters. G is a GOT slot, TLS one whose value only the loader knows, DESC a descriptor."""
_Formula = tuple[_Subject, Literal["", "P", "GOT"], int]
"""The field holds the first plus the addend, less the second. The third is its size."""

_X86_64: dict[int, _Formula] = {
    0: ("none", "", 0),
    1: ("S", "", 8),  # 64
    2: ("S", "P", 4),  # PC32
    3: ("G", "GOT", 4),  # GOT32
    4: ("S", "P", 4),  # PLT32
    9: ("G", "P", 4),  # GOTPCREL
    10: ("S", "", 4),  # 32
    11: ("S", "", 4),  # 32S
    12: ("S", "", 2),  # 16
    13: ("S", "P", 2),  # PC16
    14: ("S", "", 1),  # 8
    15: ("S", "P", 1),  # PC8
    **dict.fromkeys((16, 17, 18, 21, 23, 35), ("none", "", 0)),  # thread-local offsets; TLSDESC_CALL
    **dict.fromkeys((19, 20, 22, 44, 47, 50), ("TLS", "P", 4)),  # TLSGD, TLSLD, the forms of GOTTPOFF
    24: ("S", "P", 8),  # PC64
    25: ("S", "GOT", 8),  # GOTOFF64
    26: ("GOT", "P", 4),  # GOTPC32
    27: ("G", "GOT", 8),  # GOT64
    28: ("G", "P", 8),  # GOTPCREL64
    29: ("GOT", "P", 8),  # GOTPC64
    30: ("G", "GOT", 8),  # GOTPLT64
    31: ("S", "GOT", 8),  # PLTOFF64
    32: ("size", "", 4),
    33: ("size", "", 8),
    **dict.fromkeys((34, 45, 48, 51), ("DESC", "P", 4)),  # the forms of GOTPC32_TLSDESC
    **dict.fromkeys((39, 40), ("S", "P", 4)),  # PC32_BND, PLT32_BND
    **dict.fromkeys((41, 42, 43, 46, 49), ("G", "P", 4)),  # the forms of GOTPCRELX
    **dict.fromkeys((250, 251), ("none", "", 0)),  # GNU_VTINHERIT, GNU_VTENTRY
}
_I386: dict[int, _Formula] = {
    0: ("none", "", 0),
    1: ("S", "", 4),  # 32
    2: ("S", "P", 4),  # PC32
    3: ("G", "GOT", 4),  # GOT32
    4: ("S", "P", 4),  # PLT32
    9: ("S", "GOT", 4),  # GOTOFF
    10: ("GOT", "P", 4),  # GOTPC
    15: ("TLS", "", 4),  # TLS_IE
    **dict.fromkeys((16, 18, 19, 33), ("TLS", "GOT", 4)),  # TLS_GOTIE, TLS_GD, TLS_LDM, TLS_IE_32
    **dict.fromkeys((17, 32, 34, 35, 36, 37, 40), ("none", "", 0)),  # thread-local offsets; DESC_CALL
    20: ("S", "", 2),  # 16
    21: ("S", "P", 2),  # PC16
    22: ("S", "", 1),  # 8
    23: ("S", "P", 1),  # PC8
    38: ("size", "", 4),
    39: ("DESC", "GOT", 4),  # TLS_GOTDESC
    43: ("G", "GOT", 4),  # GOT32X
    **dict.fromkeys((250, 251), ("none", "", 0)),  # GNU_VTINHERIT, GNU_VTENTRY
}
_SPECIFIERS: dict[str, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "GOT": ((3, 27), (3, 43)),
    "GOTOFF": ((25,), (9,)),
    "GOTPCREL": ((9, 28, 41, 42, 43, 46, 49), ()),
    "GOTPLT": ((30,), ()),
    "PLTOFF": ((31,), ()),
    "DTPOFF": ((17, 21), (32,)),
    "TPOFF": ((18, 23), (34,)),
    "GOTTPOFF": ((22, 44, 47, 50), (33,)),
    "TLSGD": ((19,), (18,)),
    "TLSLD": ((20,), ()),
    "TLSDESC": ((34, 45, 48, 51), (39,)),
    "INDNTPOFF": ((), (15,)),
    "GOTNTPOFF": ((), (16,)),
    "NTPOFF": ((), (17,)),
    "TLSLDM": ((), (19,)),
}
"""What an assembler writes after the symbol and an @, with its types for x86-64 and for i386."""
_DYNAMIC: dict[int, DynamicFormula] = {1: "word", 2: "distance", 6: "slot", 7: "slot", 8: "relative"}
_DYNAMIC_X86_64: dict[int, DynamicFormula] = {**_DYNAMIC, 36: "descriptor", 37: "resolved"}
_DYNAMIC_I386: dict[int, DynamicFormula] = {**_DYNAMIC, 41: "descriptor", 42: "resolved"}
_SHN_X86_64_LCOMMON = 0xFF02 - 0x10000

_COFF_AMD64: dict[int, tuple[CoffFormula, int, int]] = {
    0x0: ("none", 0, 0),
    0x1: ("address", 8, 0),
    0x2: ("address", 4, 0),
    0x3: ("image offset", 4, 0),
    **{0x4 + trailing: ("distance", 4, 4 + trailing) for trailing in range(6)},
    0xA: ("section number", 2, 0),
    0xB: ("section offset", 4, 0),
}
_COFF_I386: dict[int, tuple[CoffFormula, int, int]] = {
    0x00: ("none", 0, 0),
    0x01: ("address", 2, 0),
    0x02: ("distance", 2, 2),
    0x06: ("address", 4, 0),
    0x07: ("image offset", 4, 0),
    0x0A: ("section number", 2, 0),
    0x0B: ("section offset", 4, 0),
    0x14: ("distance", 4, 4),
}


def _is_branch(opcode: bytes) -> bool:
    """Whether these bytes before a displacement are call, jmp or jcc. No rip-relative ModRM is like them."""
    is_conditional = len(opcode) == 2 and opcode[0] == 0x0F and opcode[1] >> 4 == 8
    return is_conditional or opcode[-1:] in (b"\xe8", b"\xe9")


def branches_through(opcode: bytes) -> bool:
    """Whether the bytes before a displacement are `call *` or `jmp *`."""
    return len(opcode) == 2 and opcode[0] == 0xFF and opcode[1] >> 3 & 7 in (2, 4)


def store_distance(linker: Linker, chunk: Chunk, place: int, size: int, target: int) -> None:
    """Stores `target - place`. An instruction counts from the end of the field."""
    if not chunk.executable:
        linker.store_distance(chunk, place, size, target)
        return
    chunk.write(place, size, target - place)
    if size == 1:
        if not -0x80 <= target - place < 0x80:
            linker.branch_targets[place - 1] = target + 1
    elif not _is_branch(chunk.before(place, 2)):
        linker.refer(chunk, place, target + size)


def _relocate(linker: Linker, chunk: Chunk, fixups: Iterable[Fixup]) -> None:
    formulas = _X86_64 if linker.word == 8 else _I386
    specifiers = {kind: name for name, kinds in _SPECIFIERS.items() for kind in kinds[linker.word == 4]}
    got = linker.got.address
    for place, kind, symbol, target, addend in fixups:
        if kind not in formulas:
            raise unknown_relocation(kind, chunk)
        subject, origin, size = formulas[kind]
        specifier = specifiers.get(kind)
        spelling = "{}@" + specifier if specifier else "{}"
        if subject == "none":
            if specifier:
                field = RelocatedField(0xFFFFFFFF, target, addend or 0, spelling, name=symbol.name)
                linker.spell(chunk, place, field)
            continue
        if addend is None:
            addend = chunk.read(place, size, signed=True)
        if subject != "size":
            mask, relative = (1 << 8 * size) - 1, origin == "P" and subject != "GOT"
            linker.spell(chunk, place, RelocatedField(mask, target, addend, spelling, relative, symbol.name))
        if subject == "S" and not origin:
            linker.store_address(chunk, place, size, target + addend)
            continue
        if subject == "S" and origin == "P":
            store_distance(linker, chunk, place, size, target + addend)
            continue
        if subject == "S":
            linker.refer(chunk, place, target + addend)
        elif subject == "G":
            opcode = chunk.before(place, 2)
            if not branches_through(opcode):
                linker.refer(chunk, place, target)
            if linker.word == 4 and chunk.executable and opcode and opcode[-1] & 0xC7 == 0x05:
                origin = ""  # with no base register, i386 code holds the slot's own address
            target = linker.slot(target)
        elif subject == "TLS":
            target = linker.externals.address(symbol.name)
        elif subject == "DESC":
            target = linker.slot(linker.externals.address(TLS_DESCRIPTOR))
        else:
            target = got if subject == "GOT" else symbol.size
        chunk.write(place, size, target + addend - {"P": place, "GOT": got, "": 0}[origin])


def elf_machine(abis: Sequence[Abi], word: int, flags: int) -> ElfMachine | None:
    abi = next(each for each in abis if each.system != "windows")
    if word < abi.word:
        raise CallframeError("the x32 ABI (x86-64 with 32-bit pointers) is not supported")
    if word > abi.word:
        return None
    dynamic = _DYNAMIC_X86_64 if word == 8 else _DYNAMIC_I386
    return ElfMachine(
        abi,
        _relocate,
        dynamic,
        properties={"ibt": (0xC0000002, 1)},
        plt_sections=(".plt.sec", ".plt.bnd"),
        common_indexes=(_SHN_X86_64_LCOMMON,),
    )


def _read_function_table(table: Cursor, memory: FileMemory, image_base: int) -> Sequence[UnwindEntry]:
    from callframe.unwind.windows import read_function_table

    return read_function_table(table, memory, image_base, UNWIND_REGISTERS)


COFF_MACHINES = {
    "x86-64": CoffMachine(WIN64, MINGW64, _COFF_AMD64, store_distance, _read_function_table),
    "x86": CoffMachine(WIN32, MINGW32, _COFF_I386, store_distance),
}
