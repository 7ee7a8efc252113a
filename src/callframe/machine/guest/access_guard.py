"""Stops the loads and stores that a teaching simulator refuses, though the hardware allows them."""

from __future__ import annotations

import unicorn
from unicorn.unicorn_py3.unicorn import Uc

from callframe.machine.guest.heap import Heap
from callframe.machine.guest.image import LinkedImage
from callframe.machine.guest.memory import AddressSpace
from callframe.machine.guest.simulator import Simulator
from callframe.machine.guest.stops import Fault, Misaligned, Unsupported

_ANY_ACCESS = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE


def guard_accesses(
    uc: Uc, memory: AddressSpace, heap: Heap, image: LinkedImage, simulator: Simulator
) -> None:
    title, alignment, data = simulator.title, simulator.alignment, simulator.data

    def on_access(uc: Uc, kind: int, address: int, size: int, value: int, _: None) -> None:
        if address % size and address % alignment:
            needed = min(size, alignment)
            demand = f"{title} needs an address that is a multiple of {needed}"
            raise Misaligned(f"{_access(kind, address, size)}; {demand}", address, size, needed)
        if address < data and simulator.hides_code and image.is_code(address):
            raise Fault(f"{_access(kind, address, size)}, which is code; {title} does not allow that")

    def on_heap(uc: Uc, kind: int, address: int, size: int, value: int, _: None) -> None:
        if address + size > heap.end:
            raise Fault(
                f"{_access(kind, address, size)}, past the end of the heap; {title} does not allow that"
            )

    def on_device(uc: Uc, kind: int, address: int, size: int, value: int, _: None) -> None:
        raise Unsupported(f"cannot run it: {address:#x} is a memory-mapped device, and there are none here")

    if devices := simulator.devices:
        memory.map(devices.start, len(devices))
        uc.hook_add(_ANY_ACCESS, on_device, begin=devices.start, end=devices.stop - 1)
    if alignment > 1 or simulator.hides_code:
        uc.hook_add(_ANY_ACCESS, on_access)
    if simulator.guards_heap:
        uc.hook_add(_ANY_ACCESS, on_heap, begin=heap.start, end=heap.start + heap.size - 1)


def _access(kind: int, address: int, size: int) -> str:
    verb = "writes" if kind == unicorn.UC_MEM_WRITE else "reads"
    return f"it {verb} {size} byte{'s' * (size > 1)} at {address:#x}"
