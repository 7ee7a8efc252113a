"""Holds the buffer that `memset` or one of its kin is given against the frame in which it starts."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache
from math import prod
from typing import NamedTuple

from callframe.abi.writers import writer_named
from callframe.machine.checks.reporter import Reporter, body
from callframe.machine.guest.calls import Activation
from callframe.machine.guest.instruction import SP
from callframe.machine.guest.segments import BlockSegment, PlacedAccess
from callframe.machine.guest.state import Guest

_INT_LIMIT = 1 << 31
_MOST_PATHS = 256
_PUSHED, _CALLERS = "the return address", "the caller's frame"


class _Victim(NamedTuple):
    address: int
    size: int
    name: str
    is_needed: bool = True
    """A register that is stored and not changed may only have been pushed to make room."""


class Overruns:
    def __init__(self, guest: Guest, reporter: Reporter) -> None:
        self._guest = guest
        self._abi = guest.abi
        self._reporter = reporter
        self._first_stores = lru_cache(_MOST_PATHS)(self._find_first_stores)

    def serving(self, sp: int) -> None:
        frames = self._guest.calls.frames
        writer = writer_named(frames[-1].function.name, self._abi.symbol_prefix)
        if writer is None or not sp <= (start := self._argument(writer.buffer, sp)) < frames[0].cfa:
            return
        size = prod(self._argument(each, sp) % (2 * _INT_LIMIT) for each in writer.sizes)
        frame = frames[bisect_left(frames, -start, key=lambda each: -each.cfa) - 1]
        if not 0 < size < _INT_LIMIT or frame.return_address is None or frame.function.unit is None:
            return
        hit = sorted(each for each in self._victims(frame) if start - each.size < each.address < start + size)
        hit = [each for each in hit if self._is_in_place(frame, each)]
        if any(each.is_needed for each in hit):
            name = self._wording(hit[0].name)
            self._reporter.report(
                "frame-overrun", body.overrun, start, size, name, max(hit[0].address - start, 0)
            )

    def _argument(self, index: int, sp: int) -> int:
        registers = self._abi.integer_arguments
        if registers:
            return self._guest.cpu.get(registers[index])
        return self._guest.memory.number(sp + self._abi.return_address_size + index * self._abi.word)

    def _victims(self, frame: Activation) -> list[_Victim]:
        abi, bit = self._abi, self._guest.cpu.bit
        entry_sp, widths = frame.cfa - abi.return_address_size, frame.function.convention.widths
        found = [
            _Victim(entry_sp + offset, size, name, bool(frame.written & bit[name]))
            for name, (offset, size) in self._first_stores(tuple(frame.seen)).items()
            if name in widths or name == abi.link_register
        ]
        if abi.return_address_size:
            return [*found, _Victim(entry_sp, abi.word, _PUSHED)]
        # An argument that is split between a register and the stack is put together across the CFA.
        signature = frame.function.signature
        return [*found, _Victim(frame.cfa + (signature.stack_size if signature else abi.word), 1, _CALLERS)]

    def _find_first_stores(self, seen: tuple[BlockSegment, ...]) -> dict[str, tuple[int, int]]:
        """Where, from sp at entry, each register is stored before it is changed, and how many bytes of it.

        The first runs of the segments are taken for one path, so the contents have to bear this out.
        """
        path = [each for segment in seen for each in segment.instructions if each.flow != "call"]
        touches = BlockSegment(path, 0, attention=False, hosted=False).touches if path else []
        places: dict[int, list[PlacedAccess]] = {}
        for touch in touches:
            places.setdefault(touch.instruction.address, []).append(touch)
        found: dict[str, tuple[int, int]] = {}
        written = 0
        for instruction in path:
            for place in places.get(instruction.address, ()):
                name = place.access.register
                if name and place.at.base == SP and not self._guest.cpu.mask([name]) & written:
                    found.setdefault(name, (place.at.offset, place.access.size))
            written |= instruction.writes
        return found

    def _is_in_place(self, frame: Activation, victim: _Victim) -> bool:
        if victim.name == _CALLERS:
            return True
        held = int.from_bytes(self._guest.memory.peek(victim.address, victim.size), "little")
        if victim.name == _PUSHED:
            return held == frame.return_address
        return held == self._guest.cpu.value_in(frame.entry, victim.name, victim.size)

    def _wording(self, name: str) -> str:
        if name in (_PUSHED, _CALLERS):
            return name
        return _PUSHED if name == self._abi.link_register else f"the saved {name}"
