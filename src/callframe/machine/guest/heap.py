"""The guest's heap. Its books are kept outside the guest, where no stray store can reach them."""

from __future__ import annotations

from callframe.abi.rounding import round_up
from callframe.machine.guest.memory import HEAP, THREAD, AddressSpace
from callframe.machine.guest.stops import Fault

_ALIGNMENT = 16
_ROOM_FOR_THREAD = 1 << 24


class Heap:
    def __init__(self, memory: AddressSpace, size: int, start: int = HEAP) -> None:
        # A simulator's heap lies lower than ours, and must stop short of the thread's data.
        self.size = size if start > THREAD else min(size, THREAD - _ROOM_FOR_THREAD - start)
        memory.map(start, self.size)
        self.start = self.end = start
        """`end` is that of the part that has been handed out."""
        self.exhausted = False
        self._sizes: dict[int, int] = {}
        self._free: dict[int, list[int]] = {}

    def grow(self, size: int, alignment: int = 1) -> int:
        """The start of `size` new bytes; 0 if there is no room."""
        start = round_up(self.end, alignment)
        if not self.start <= start + size <= self.start + self.size:
            self.exhausted = True
            return 0
        self.end = start + size
        return start

    def allocate(self, size: int, alignment: int = _ALIGNMENT) -> int:
        # Eight sizes to each power of two let freed blocks be used again, and waste at most an eighth.
        grain = max(1 << max(size.bit_length() - 4, 0), _ALIGNMENT)
        size = max(size + -size % grain, _ALIGNMENT)
        waiting = self._free.get(size) if alignment <= _ALIGNMENT else None
        address = waiting.pop() if waiting else self.grow(size, max(alignment, _ALIGNMENT))
        if address:
            self._sizes[address] = size
        return address

    def size_of(self, address: int) -> int:
        if address not in self._sizes:
            raise Fault(f"{address:#x} is freed, but it is no block from malloc, or was freed before")
        return self._sizes[address]

    def free(self, address: int) -> None:
        self._free.setdefault(self.size_of(address), []).append(address)
        del self._sizes[address]
