"""Sees how deep each function recurs, and whether that matters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from callframe.machine.guest.calls import Activation, Observer
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.processor import SCRAMBLED
from callframe.machine.guest.state import Guest


class Recursions(Observer):
    """A jump back to a function's start takes no new frame, and so is a loop."""

    def __init__(self, guest: Guest) -> None:
        self.deepest: Counter[GuestFunction] = Counter()
        """The most calls of each function that were under way at once."""
        self.results: Counter[GuestFunction] = Counter()
        """The result registers that each has set, as a mask."""
        self._stack: list[GuestFunction] = []
        self._active: Counter[GuestFunction] = Counter()
        self.entered(guest.calls.top, tail=False)
        guest.observer = self

    def entered(self, frame: Activation, *, tail: bool) -> None:
        if tail:
            self.leaving(frame)
        function = frame.function
        self._stack.append(function)
        self._active[function] += 1
        self.deepest[function] = max(self.deepest[function], self._active[function])

    def leaving(self, frame: Activation) -> None:
        if self._stack:
            function = self._stack.pop()
            self._active[function] -= 1
            self.results[function] |= frame.written & function.convention.results


class Bypass(Observer):
    """Makes some functions return at once, to show whether the answer owes anything to them."""

    def __init__(self, guest: Guest, functions: Mapping[int, int]) -> None:
        """`functions` has, by address, the result registers that each had set. They now get nonsense."""
        self._guest = guest
        self._functions = functions
        for address in functions:
            guest.memory.place(address, guest.cpu.stub(guest.functions.at(address).pops or 0, None))
        guest.observer = self

    def entered(self, frame: Activation, *, tail: bool) -> None:
        cpu = self._guest.cpu
        for name in cpu.names(self._functions.get(frame.function.address, 0)):
            cpu.setter({name: cpu.marker(name, SCRAMBLED)})()
