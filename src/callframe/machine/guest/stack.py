"""The guest's stack: its bounds, the guard page below it, and how far down it has been used."""

from __future__ import annotations

from collections.abc import Callable

import unicorn
from unicorn.unicorn_py3.unicorn import Uc

from callframe.abi.rounding import round_down, round_up
from callframe.machine.guest.memory import CALLER_AREA, HEAP, PAGE, STACK_TOP, AddressSpace
from callframe.machine.limits import MOST_HEAP


class Stack:
    """Nothing is mapped for a long way below the guard, so that a frame that jumps over it is noticed."""

    def __init__(self, uc: Uc, memory: AddressSpace, size: int, alignment: int, guard: int = PAGE) -> None:
        self.size = round_down(size, alignment)
        self.low = round_down(STACK_TOP - self.size, max(PAGE, alignment))
        self.top = self.low + self.size
        """The CFA of the first call."""
        self.end = STACK_TOP + CALLER_AREA
        self.guard = self.low - guard
        memory.map(self.low, self.end - self.low)
        self._uc = uc
        self._memory = memory
        self.origin = self.lowest = self.top
        """What `peak` counts from and to."""
        self._earlier = (self.lowest, -1)
        self.committed = self.low
        """On Windows, the lowest byte that has been committed."""
        self.skipped_to: int | None = None
        """On Windows, the address of the last access, if that lay beyond the guard page."""
        self._hook: int | None = None
        self._skipped: Callable[[int], None] | None = None

    @property
    def peak(self) -> int:
        return self.origin - self.lowest

    @property
    def lowest_step(self) -> int:
        """When the segment began that took sp lowest."""
        return max(self._earlier[1], 0)

    def sinks(self, start: int, sp: int, step: int) -> None:
        """A segment that begins at `step` takes sp from `start` to a new low."""
        if (
            sp < HEAP + MOST_HEAP
        ):  # No frame reaches this far: sp is junk, or in a stack of the program's own.
            region = self._memory.region_at(sp - 1)
            if region is None or not region.writable:
                return
            self.origin = start if self.origin == self.top else self.origin
        self._earlier = (self.lowest, step)
        self.lowest = sp

    def stopped(self, sp: int, step: int) -> None:
        """The segment that began at `step` did not run to its end."""
        if self._earlier[1] == step:
            self.lowest = min(self._earlier[0], max(sp, self.lowest))

    def commit_by_page(self, pushed: int, skipped: Callable[[int], None]) -> None:
        """As Windows does. The first call finds the least room that it could: the guard is right below it."""
        self._skipped = skipped
        self._commit(self.top - pushed)

    def _commit(self, lowest: int) -> None:
        self.committed = lowest
        if self._hook is not None:
            self._uc.hook_del(self._hook)
        self._hook = None
        if lowest > self.low:
            both = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
            self._hook = self._uc.hook_add(both, self._accessed, begin=self.low, end=lowest - 1)

    def _accessed(self, uc: Uc, kind: int, address: int, size: int, value: int, data: None) -> None:
        self.touch(address)

    def touch(self, address: int) -> None:
        if self._skipped and address < self.committed - PAGE:
            self.skipped_to = address
            self._skipped(address)
            self.skipped_to = None  # The rule is switched off.
        if self._skipped and address < self.committed:
            self._commit(self.committed - round_up(self.committed - address, PAGE))

    def probe(self, address: int) -> None:
        """The runtime touches the stack on the guest's behalf."""
        self._memory.write(address, self._memory.peek(address, 1) or b"\0")
        if address >= self.low:
            self.touch(address)
