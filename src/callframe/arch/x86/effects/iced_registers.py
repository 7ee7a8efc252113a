"""From the registers of iced to our numbers."""

from typing import Final

from iced_x86 import Register

from callframe.arch.x86.registers import MASK, MM, XMM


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
