"""Finds out whether a paused run is bound to fail, by running on with no checks, a hundred times as fast."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal

import unicorn
from unicorn.unicorn_py3.unicorn import Uc, UcError

from callframe.machine.engine import Machine
from callframe.machine.guest.instruction import Decoded
from callframe.machine.interruption import interruptible

_PLAIN = ("next", "branch", "jump", "call", "return")
_NEVER = 1
_LAST_ADDRESS = (1 << 64) - 1


def doom(machine: Machine, steps: int) -> Literal["step-limit", "stack-overflow"] | None:
    """How the run must end within `steps` more instructions, unless it breaks a rule first. None if unknown.

    It gives up at any instruction that has not run before or needs the runtime, so Unicorn alone does exactly
    what the machine would. The machine cannot be used afterwards.
    """
    guest, uc = machine.guest, machine.guest.cpu.uc
    if guest.place.guard:
        return None  # Unicorn has not seen what gave it that guard.
    known = [each for each in machine.release() if each.flow in _PLAIN]
    left = overflowed = False

    def leave(*_: object) -> None:
        nonlocal left
        left = True
        uc.emu_stop()

    def bad_access(uc: Uc, kind: int, address: int, *_: object) -> bool:
        nonlocal overflowed
        overflowed = guest.stack.guard <= address < guest.stack.low
        return False

    for first, last in _outside(known):
        uc.hook_add(unicorn.UC_HOOK_CODE, leave, begin=first, end=last)
    uc.hook_add(unicorn.UC_HOOK_MEM_READ_UNMAPPED | unicorn.UC_HOOK_MEM_WRITE_UNMAPPED, bad_access)
    for placed in guest.image.placed:
        if placed.executable:
            uc.ctl_remove_cache(placed.start, placed.end)
    try:
        with interruptible(leave):
            # Twice as many, so that it does not matter how Unicorn counts a repeated instruction.
            uc.emu_start(guest.place.address | guest.cpu.mode, _NEVER, count=2 * steps)
    except UcError:
        return "stack-overflow" if overflowed and not left else None
    return None if left or all(each.address != guest.cpu.pc for each in known) else "step-limit"


def _outside(instructions: Iterable[Decoded]) -> Iterator[tuple[int, int]]:
    """The first and last address of each range that holds none of them."""
    edge = 0
    for start, end in sorted({(each.address, each.end) for each in instructions}):
        if start > edge:
            yield edge, start - 1
        edge = max(edge, end)
    yield edge, _LAST_ADDRESS
