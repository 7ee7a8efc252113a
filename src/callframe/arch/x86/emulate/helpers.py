"""Stack probes, the cookie check and the thunks that read the program counter."""

from __future__ import annotations

import re
from functools import partial

from callframe.abi import Abi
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


def _check_cookie(host: Host) -> None:
    if host.cpu.get(host.cpu.integers[2]) != host.memory.number(variables.ADDRESSES["__security_cookie"]):
        raise Fault("the stack protector finds its cookie overwritten")


def _return_address_to(register: str, host: Host) -> None:
    host.cpu.set(register, host.memory.number(host.cpu.sp))
    host.guest.calls.top.written |= host.cpu.bit[register]


def find_helper(symbol: str, abi: Abi) -> Routine | None:
    if re.fullmatch(r"@?__security_check_cookie(@4)?", symbol):
        return Routine(_check_cookie, None)
    if re.fullmatch(r"_{2,3}chkstk_ms", symbol) or (abi.word == 8 and symbol == "__chkstk"):
        return Routine(_probe, None)
    if found := re.fullmatch(r"_{1,3}chkstk|__alloca|_{1,2}alloca_probe(?:_(8|16))?", symbol):
        return Routine(partial(_probe_and_allocate, int(found[1] or 1)), None)
    if abi.word == 4 and (found := re.fullmatch(r"__x86\.get_pc_thunk\.([a-d]x|[sd]i|bp)", symbol)):
        return Routine(partial(_return_address_to, f"e{found[1]}"), None)
    return None
