"""Finds out who last wrote a save slot, by running the program again. A right run pays nothing for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import unicorn

from callframe.machine.guest.calls import Activation
from callframe.machine.guest.instruction import SP, Decoded, StackAccess
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import RunStop

_SAVE_AREA = 1024
"""How far below and above the CFA saves are looked for."""


class Replay(Protocol):
    """A second run of the same plan."""

    guest: Guest

    def run(self, until: int) -> RunStop: ...


Replayer = Callable[[int], Replay]
"""Starts one, and pauses it after this many instructions."""


class Store(NamedTuple):
    instruction: Decoded
    address: int
    size: int
    routine: str | None
    """The function of the runtime that did it, called by `instruction`."""


class Reload(NamedTuple):
    address: int
    save: Store | None
    """The first store of the register in this activation."""
    writer: Store | None
    """The last store to the address that the register came back from."""

    @property
    def overwriter(self) -> Store | None:
        """What replaced the save, if the register came back from the right slot."""
        return (
            self.writer
            if self.save and self.save != self.writer and self.save.address == self.address
            else None
        )


def _address(guest: Guest, access: StackAccess) -> int:
    """Its instruction has not changed any register yet."""
    base = guest.cpu.sp if access.at.base == SP else guest.cpu.get(guest.cpu.frame_pointer)
    return base + access.at.offset


def trace_reload(
    replay: Replayer, frame: Activation, register: str | None, step: int, load: Decoded
) -> Reload:
    """The history of the slot that `load` read at `step`. No `register` means a pushed return address."""
    again = replay(frame.first_step)
    twin = again.guest
    depth = len(twin.calls.frames)
    latest: dict[int, Store] = {}
    saves: list[Store] = []
    low, high = frame.cfa - _SAVE_AREA, frame.cfa + _SAVE_AREA

    def stored(store: Store) -> None:
        latest.update(
            dict.fromkeys(range(max(store.address, low), min(store.address + store.size, high)), store)
        )
        access = store.instruction.store_of(register)
        is_own = access and (len(store.instruction.accesses) == 1 or _address(twin, access) == store.address)
        if not saves and is_own and len(twin.calls.frames) == depth:
            saves.append(store)

    def by_guest(uc: object, kind: int, address: int, size: int, value: int, data: None) -> None:
        stored(Store(twin.code.at(twin.cpu.pc), address, size, None))

    twin.cpu.uc.hook_add(unicorn.UC_HOOK_MEM_WRITE, by_guest, begin=low, end=high)
    twin.cpu.uc.ctl_flush_tb()
    twin.memory.on_write = lambda address, size: stored(Store(twin.place, address, size, twin.serving))
    again.run(step)
    slot = load.load_of(register)
    address = _address(twin, slot) if slot else twin.cpu.sp
    writers = [latest[byte] for byte in range(address, address + twin.abi.word) if byte in latest]
    save = saves[0] if saves and register else None
    return Reload(address, save, next((each for each in writers if each != save), save if writers else None))
