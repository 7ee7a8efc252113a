"""The numbers that effects use for RISC-V registers."""

from typing import Final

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
