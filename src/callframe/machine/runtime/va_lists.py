"""Takes arguments from a `va_list` that the guest has made."""

from __future__ import annotations

from typing import Any

from callframe.abi.ctype import CType
from callframe.abi.rounding import round_up
from callframe.machine.guest.passing import to_number
from callframe.machine.guest.scalars import scalar
from callframe.machine.runtime.host import Host

_INTEGERS_END, _VECTORS_END = 48, 176


def take(host: Host, va_list: int, letters: str) -> list[Any]:
    types = [scalar(letter, host.abi) for letter in letters]
    addresses = (
        _system_v(host, va_list, types) if host.abi.name == "sysv64" else _in_a_row(host, va_list, types)
    )
    pairs = zip(types, addresses, strict=True)
    return [to_number(ctype, host.memory.read(address, ctype.size)) for ctype, address in pairs]


def _in_a_row(host: Host, cursor: int, types: list[CType]) -> list[int]:
    abi, addresses = host.abi, []
    for ctype in types:
        by_reference = ctype.size > (8 if abi.name == "win64" else 2 * abi.word) and abi.cpu != "x86"
        size = abi.word if by_reference else round_up(ctype.size, abi.word)
        if abi.family == "riscv" and not by_reference:
            cursor = round_up(cursor, min(ctype.alignment, abi.call_alignment))
        addresses.append(host.memory.number(cursor) if by_reference else cursor)
        cursor += size
    return addresses


def _system_v(host: Host, va_list: int, types: list[CType]) -> list[int]:
    number = host.memory.number
    integers, vectors = number(va_list, 4), number(va_list + 4, 4)
    overflow, saved = number(va_list + 8), number(va_list + 16)
    addresses = []
    for ctype in types:
        if ctype.kind == "float" and vectors < _VECTORS_END:
            addresses.append(saved + vectors)
            vectors += 16
        elif not ctype.is_real and integers < _INTEGERS_END:
            addresses.append(saved + integers)
            integers += 8
        else:
            overflow = round_up(overflow, ctype.alignment)
            addresses.append(overflow)
            overflow += max(ctype.size, 8)
    return addresses
