"""The names of RISC-V registers, and their numbers in effects."""

from typing import Final

from callframe.arch.cpu import Syntax

NAMES: Final = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *(f"a{n}" for n in range(8)),
    *(f"s{n}" for n in range(2, 12)),
    *(f"t{n}" for n in range(3, 7)),
    *(f"ft{n}" for n in range(8)),
    *("fs0", "fs1"),
    *(f"fa{n}" for n in range(8)),
    *(f"fs{n}" for n in range(2, 12)),
    *(f"ft{n}" for n in range(8, 12)),
    *("v1-v7 or v24-v31", "first temporary", "second temporary"),
)
NUMBERS: Final = {name: number for number, name in enumerate(NAMES)}
ZERO, RA, SP, T0, A0, A1, A7 = 0, 1, 2, 5, 10, 11, 17
VARIANT_VECTORS, TEMPORARY, DISCARDED = 64, 65, 66
PROGRAM_COUNTERS: Final = ()
_DWARF_NAMES = dict(enumerate(NAMES[:VARIANT_VECTORS])) | {96 + n: f"v{n}" for n in range(32)}


def dwarf_names(cpu: str) -> dict[int, str]:
    return _DWARF_NAMES


def operand(register: str, size: int, syntax: Syntax) -> str:
    return register


def memory_operand(base: str, offset: int | str, syntax: Syntax) -> str:
    return f"{offset}({base})"
