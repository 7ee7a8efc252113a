"""The instructions that Unicorn cannot be trusted with."""

from __future__ import annotations

import re
import struct

from callframe.arch.aarch64.decoder import disassemble
from callframe.machine.guest.state import Guest

_UNDEFINED = bytes(4)
_USER_REGISTERS = {"nzcv", "fpcr", "fpsr", "tpidr_el0", "tpidrro_el0", "dczid_el0"}
_PRIVILEGED = re.compile(r"at|tlbip?|sys[lp]?|hvc|smc|hlt|wfi|wfit|wfet|m(srr|rrs)|dcps\d|drps")
_FATAL: tuple[tuple[int, int], ...] = (
    (0x9F60C400, 0x0E400400),  # Three vectors of half-precision reals.
    (0x9F7E0C00, 0x0E780800),  # Two of them.
)
"""Masks and values. Unicorn ends the whole process when it translates some instructions of these classes."""


def _is_fatal(word: int) -> bool:
    if word & 0xDF7E0C00 == 0x5E780800:  # Two such scalars: only the encodings that mean nothing.
        return disassemble(word.to_bytes(4, "little")) is None
    return any(word & mask == value for mask, value in _FATAL)


def why_refused(word: int, name: str, operands: list[str]) -> str | None:
    if word >> 25 & 15 < 4 and word >> 16:
        return "the emulator has neither SVE nor SME"
    if _is_fatal(word):
        return "the emulator cannot run vectors of half-precision reals faithfully"
    is_system_register = name in ("mrs", "msr") and operands[name == "mrs"].lower() not in _USER_REGISTERS
    if is_system_register or _PRIVILEGED.fullmatch(name):
        return "only user code runs here, with no clock or counters"
    return None


def withhold_fatal(guest: Guest) -> None:
    """Unicorn translates a whole block before any hook runs, so these must not be in memory at all."""
    for placed in (each for each in guest.image.placed if each.executable):
        code = guest.memory.peek(placed.start, (placed.end - placed.start) & ~3)
        for index, (word,) in enumerate(struct.iter_unpack("<I", code)):
            address = placed.start + 4 * index
            if word >> 25 & 7 == 7 and _is_fatal(word) and not guest.image.is_data_in_code(address):
                guest.cpu.withheld[address] = code[4 * index : 4 * index + 4]
                guest.memory.place(address, _UNDEFINED)
