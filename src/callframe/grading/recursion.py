"""Sees how deep each function recurs."""

from __future__ import annotations

from collections import Counter

from callframe.machine.guest.calls import Activation, Observer
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.state import Guest


class Recursions(Observer):
    """A jump back to a function's start takes no new frame, and so is a loop."""

    def __init__(self, guest: Guest) -> None:
        self.deepest: Counter[GuestFunction] = Counter()
        """The most calls of each function that were under way at once."""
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
            self._active[self._stack.pop()] -= 1
