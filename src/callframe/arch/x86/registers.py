"""The numbers that effects use for x86 registers. They are the same in both widths."""

from typing import Final

from iced_x86 import Register

AX, CX, DX, BX, SP, BP, SI, DI = range(8)
XMM: Final = 16
"""xmm0. Each vector register is two 8-byte lanes; no convention preserves the bits above them."""
MM: Final = XMM + 64
MASK: Final = MM + 8
FS, GS, DIRECTION_FLAG, MMX_STATE, VALUE, SECOND, ADDRESS = range(MASK + 8, MASK + 15)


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


def _operands() -> dict[int, tuple[int, int]]:
    found = {}
    for n in range(16):
        found[Register.AX + n] = (n, 2)
        found[Register.EAX + n] = (n, 4)
        found[Register.RAX + n] = (n, 8)
        found[Register.AL + (n if n < 4 else n + 4)] = (n, 1)
    for n in range(32):
        found[Register.XMM0 + n] = (XMM + 2 * n, 16)
        found[Register.YMM0 + n] = (XMM + 2 * n, 32)
        found[Register.ZMM0 + n] = (XMM + 2 * n, 64)
    for n in range(8):
        found[Register.MM0 + n] = (MM + n, 8)
        found[Register.K0 + n] = (MASK + n, 8)
    return found


OPERANDS: Final = _operands()
"""For each register of iced that is the low part of one of ours: our number, and its size."""
HIGH_BYTES: Final = {Register.AH + n: n for n in range(4)}
