"""Corrects fmin and fmax of a signalling NaN and a number.

The ratified F and D extensions give the number. Unicorn follows an earlier draft, and gives NaN.
"""

from __future__ import annotations

import re

import unicorn

from callframe.arch.riscv.registers import NAMES
from callframe.machine.guest.processor import Processor
from callframe.machine.guest.state import Guest

_ENCODING = re.compile(rb"(?s)(?=[\x53\xd3][\x00-\x1f\x80-\x9f].[\x28-\x2b])")


def correct_min_max(guest: Guest) -> None:
    for chunk in guest.image.chunks:
        for found in _ENCODING.finditer(chunk.data) if chunk.executable else ():
            encoding = int.from_bytes(chunk.data[found.start() : found.start() + 4], "little")
            _watch(guest.cpu, chunk.address + found.start(), encoding)


def _is_nan(bits: int, is_double: bool) -> bool:
    if is_double:
        return bits & ~(1 << 63) > 0x7FF << 52
    return bits & 0x7FFFFFFF > 0xFF << 23  # Unicorn does not NaN-box a single that it computes.


def _watch(cpu: Processor, address: int, encoding: int) -> None:
    target, *sources = (cpu.ids[NAMES[32 + (encoding >> shift & 31)]] for shift in (7, 15, 20))
    is_double = bool(encoding >> 25 & 1)
    numbers: list[int] = []

    def before(*_: object) -> None:
        numbers[:] = [bits for bits in map(cpu.read_id, sources) if not _is_nan(bits, is_double)]

    def after(*_: object) -> None:
        if len(numbers) == 1:
            cpu.write_id(target, numbers[0])
        numbers.clear()

    for hook, at in ((before, address), (after, address + 4)):
        cpu.uc.hook_add(unicorn.UC_HOOK_CODE, hook, begin=at, end=at)
