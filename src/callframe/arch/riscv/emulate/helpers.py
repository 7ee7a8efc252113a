"""The millicode routines that save and restore their caller's registers."""

from __future__ import annotations

from functools import partial

from callframe.abi import Abi
from callframe.abi.rounding import round_up
from callframe.machine.guest.image import Routine
from callframe.machine.runtime.host import Host


def _saved(host: Host, highest: int) -> tuple[list[str], int]:
    """As many registers as fit in the bytes that are taken, from the top down."""
    abi = host.abi
    every = ["ra", *(name for name, _ in abi.preserved if name.startswith("s"))]
    size = 12 if abi.name == "ilp32e" else round_up((highest + 1) * abi.word, 16)
    return every[: size // abi.word], size


def _save(highest: int, host: Host) -> None:
    (names, size), top = _saved(host, highest), host.cpu.sp
    host.cpu.set("sp", top - size)
    for index, name in enumerate(names, 1):
        host.memory.put_number(top - index * host.abi.word, host.cpu.get(name))
    host.guest.calls.top.inputs |= host.cpu.mask(names)


def _restore(highest: int, host: Host) -> None:
    names, size = _saved(host, highest)
    top = host.cpu.sp + size
    for index, name in enumerate(names, 1):
        host.cpu.set(name, host.memory.number(top - index * host.abi.word))
    host.cpu.set("sp", top)


def find_helper(symbol: str, abi: Abi) -> Routine | None:
    helper = abi.helpers.get(symbol)
    if helper and helper.kind == "save":
        return Routine(partial(_save, helper.saved), None, link="t0")
    return Routine(partial(_restore, helper.saved), None) if helper else None
