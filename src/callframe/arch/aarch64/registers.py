"""The names of AArch64 registers, and their numbers in effects."""

from typing import Final

from callframe.arch.cpu import Syntax

NAMES: Final = (
    *(f"x{n}" for n in range(31)),
    "sp",
    *(f"v{n // 2}" for n in range(64)),
    *(f"p{n}" for n in range(16)),
    *("xzr", "first temporary", "second temporary", "third temporary"),
)
IP0, IP1, FP, LR, SP = 16, 17, 29, 30, 31
V: Final = 32
"""The low lane of v0. A z register is known by its first 16 bytes, which are those of its v register."""
P: Final = 96
ZERO, VALUE, SECOND, ADDRESS = 112, 113, 114, 115
PREDICATE_SIZE: Final = 2
"""On the smallest machine."""

GENERAL: Final = {
    **{f"{letter}{n}": (n, size) for n in range(31) for letter, size in (("x", 8), ("w", 4))},
    "sp": (SP, 8),
    "wsp": (SP, 4),
    "xzr": (ZERO, 8),
    "wzr": (ZERO, 4),
}
"""The number and size of each integer operand."""
SIZES: Final = {"b": 1, "h": 2, "s": 4, "d": 8, "q": 16}
"""Of scalar views and of elements, by their letter."""

PROGRAM_COUNTERS: Final = ()
_DWARF_NAMES = {
    **dict(enumerate(NAMES[:V])),
    46: "vg",
    **{48 + n: f"p{n}" for n in range(16)},
    **{first + n: f"v{n}" for first in (64, 96) for n in range(32)},
}


def dwarf_names(cpu: str) -> dict[int, str]:
    return _DWARF_NAMES


def operand(register: str, size: int, syntax: Syntax) -> str:
    if register[0] == "x":
        return f"w{register[1:]}" if size <= 4 else register
    if register[0] == "v":
        return next((letter for letter, each in SIZES.items() if size <= each), "z") + register[1:]
    return register


def memory_operand(base: str, offset: int | str, syntax: Syntax) -> str:
    return f"[{base}, #{offset}]" if offset else f"[{base}]"
