"""The names of x86 registers, and their numbers in effects, which are the same in both widths."""

from functools import cache
from typing import Final

from callframe.abi.model import numbered
from callframe.arch.cpu import Syntax

AX, CX, DX, BX, SP, BP, SI, DI = range(8)
XMM: Final = 16
"""xmm0. Each vector register is two 8-byte lanes; no convention preserves the bits above them."""
MM: Final = XMM + 64
MASK: Final = MM + 8
FS, GS, DIRECTION_FLAG, MMX_STATE, VALUE, SECOND, ADDRESS = range(MASK + 8, MASK + 15)
PROGRAM_COUNTERS: Final = ("rip", "eip")
WIDE_NAME = r"[re](?:[abcd]x|[sd]i|[sb]p|ip)|r(?:[89]|1[0-5])[dwb]?|[xyz]mm\d\d?"
"""A pattern for the registers that nobody would name a variable after."""


def names(word: int) -> tuple[str, ...]:
    prefix = "r" if word == 8 else "e"
    return (
        *(prefix + name for name in ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di")),
        *(f"r{n}" for n in range(8, 16)),
        *(f"xmm{lane // 2}" for lane in range(64)),
        *(f"mm{n}" for n in range(8)),
        *(f"k{n}" for n in range(8)),
        *("fs", "gs", "direction flag", "MMX state", "value", "second value", "address"),
    )


UNWIND_REGISTERS: Final = (*names(8)[:16], *numbered("xmm", 16))
"""As the unwind codes of 64-bit Windows number them."""


@cache
def dwarf_names(cpu: str) -> dict[int, str]:
    runs = {
        "x86-64": {
            0: ("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", *numbered("r", 16, 8), "rip"),
            17: numbered("xmm", 16),
            67: numbered("xmm", 32, 16),
            130: numbered("r", 32, 16),
        },
        "x86": {0: (*names(4)[:8], "eip"), 21: numbered("xmm", 8)},
    }[cpu]
    return {number: name for first, run in runs.items() for number, name in enumerate(run, first)}


def operand(register: str, size: int, syntax: Syntax) -> str:
    stem = register[1:]
    if register.startswith("st"):
        register = f"st({register[2:]})"
    elif register[0] in "re" and size <= 4:
        if stem.isdecimal():
            register += "b" if size == 1 else "w" if size == 2 else "d"
        else:
            register = f"{stem.removesuffix('x')}l" if size == 1 else stem if size == 2 else f"e{stem}"
    return register if syntax == "intel" else f"%{register}"


def memory_operand(base: str, offset: int | str, syntax: Syntax) -> str:
    return f"[{base}+{offset}]".replace("+-", "-") if syntax == "intel" else f"{offset}(%{base})"
