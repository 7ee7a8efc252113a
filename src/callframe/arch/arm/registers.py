"""The names of 32-bit Arm's registers, and their numbers in effects. A lane is as wide as an s register."""

from typing import Final

from callframe.arch.cpu import Syntax

CORE: Final = (*(f"r{n}" for n in range(13)), "sp", "lr")
NAMES: Final = (
    *CORE,
    *(f"d{lane // 2}" for lane in range(64)),
    *("first temporary", "second temporary", "the destination"),
)
NUMBERS: Final = {name: number for number, name in enumerate(CORE)}
R0, R1, R2, R3, R7, R9, R11, R12, SP, LR = 0, 1, 2, 3, 7, 9, 11, 12, 13, 14
FIRST_LANE = len(CORE)
TEMPORARY, SECOND, DESTINATION = range(len(NAMES) - 3, len(NAMES))
VIEWS: Final = {
    f"{letter}{n}": tuple(range(FIRST_LANE + n * lanes, FIRST_LANE + (n + 1) * lanes))
    for letter, lanes, count in (("s", 1, 32), ("d", 2, 32), ("q", 4, 16))
    for n in range(count)
}
"""The lanes of each s, d and q register."""
A32, THUMB = 0, 1
"""The instruction sets, each as the lowest bit of a pointer to its code."""
PROGRAM_COUNTERS: Final = ("pc",)
# GCC describes d8 as s16 and s17, in numbers that the ABI has since retired. Clang uses the current ones.
_DWARF_NAMES = {
    **dict(enumerate((*CORE, "pc"))),
    **{64 + 2 * n: f"d{n}" for n in range(16)},
    **{256 + n: f"d{n}" for n in range(32)},
}


def dwarf_names(cpu: str) -> dict[int, str]:
    return _DWARF_NAMES


def operand(register: str, size: int, syntax: Syntax) -> str:
    if register[0] == "d" and size <= 4 and int(register[1:]) < 16:
        return f"s{2 * int(register[1:])}"
    return register


def memory_operand(base: str, offset: int | str, syntax: Syntax) -> str:
    return f"[{base}, #{offset}]" if offset else f"[{base}]"
