"""Routines of the compiler's runtime that work on their caller's frame, such as probes."""

from __future__ import annotations

import re
from functools import partial

from callframe.abi.rounding import round_up
from callframe.machine.guest.image import Routine
from callframe.machine.guest.memory import PAGE
from callframe.machine.guest.stops import Fault
from callframe.machine.runtime import variables
from callframe.machine.runtime.host import Host


def _probe(host: Host) -> int:
    """Touches each page of the rax bytes below the caller's sp, and returns the lowest address."""
    top = host.cpu.sp + host.abi.word
    lowest = top - host.cpu.get(host.abi.integer_results[0])
    for address in range(top - PAGE, lowest, -PAGE):
        host.guest.stack.probe(address)
    host.guest.stack.probe(lowest)
    return lowest


def _probe_and_allocate(alignment: int, host: Host) -> None:
    return_address = host.memory.number(host.cpu.sp)
    sp = (_probe(host) & -alignment) - host.abi.word
    host.guest.stack.probe(sp)
    host.memory.put_number(sp, return_address)
    host.cpu.set(host.abi.stack_pointer, sp)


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


def _check_cookie(host: Host) -> None:
    if host.cpu.get(host.cpu.integers[2]) != host.memory.number(variables.ADDRESSES["__security_cookie"]):
        raise Fault("the stack protector finds its cookie overwritten")


def _return_address_to(register: str, host: Host) -> None:
    host.cpu.set(register, host.memory.number(host.cpu.sp))
    host.guest.calls.top.written |= host.cpu.bit[register]


def find(symbol: str, cpu: str) -> Routine | None:
    if cpu.startswith("riscv"):
        found = re.fullmatch(r"__riscv_(save|restore)_(\d|1[0-2])", symbol)
        if found and found[1] == "save":
            return Routine(partial(_save, int(found[2])), None, link="t0")
        return Routine(partial(_restore, int(found[2])), None) if found else None
    if re.fullmatch(r"@?__security_check_cookie(@4)?", symbol):
        return Routine(_check_cookie, None)
    if re.fullmatch(r"_{2,3}chkstk_ms", symbol) or (cpu == "x86-64" and symbol == "__chkstk"):
        return Routine(_probe, None)
    if found := re.fullmatch(r"_{1,3}chkstk|__alloca|_{1,2}alloca_probe(?:_(8|16))?", symbol):
        return Routine(partial(_probe_and_allocate, int(found[1] or 1)), None)
    if cpu == "x86" and (found := re.fullmatch(r"__x86\.get_pc_thunk\.([a-d]x|[sd]i|bp)", symbol)):
        return Routine(partial(_return_address_to, f"e{found[1]}"), None)
    return None
