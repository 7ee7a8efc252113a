"""The guest's three streams: all that it can reach of the host."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable

from callframe.machine.guest.stops import Fault
from callframe.machine.limits import MIB, size_text

MOST_INPUT = 64 * MIB
Echo = Callable[[int, bytes], None]
"""Receives the number of a stream and what was just written to it."""


class Keyboard:
    """Input that is fetched when it is first wanted and then kept, so that a run can be repeated."""

    def __init__(self, fetch: Callable[[], bytes]) -> None:
        self.data = bytearray()
        self._fetch = fetch
        self._ended = False
        self._ends: list[int] = []

    @classmethod
    def of(cls, data: bytes) -> Keyboard:
        keyboard = cls(bytes)
        keyboard.data += data
        return keyboard

    def has(self, position: int) -> bool:
        while position >= len(self.data) and not self._ended:
            if len(self.data) > MOST_INPUT:
                raise Fault(f"the program reads more than the limit of {size_text(MOST_INPUT)} of input")
            more = self._fetch()
            self.data += more
            self._ends.append(len(self.data))
            self._ended = not more
        return position < len(self.data)

    def end_of_piece(self, position: int) -> int:
        """Of the input that arrived together with this byte."""
        index = bisect_right(self._ends, position)
        return self._ends[index] if index < len(self._ends) else len(self.data)


class Console:
    def __init__(self, keyboard: Keyboard, limit: int, echo: Echo | None = None) -> None:
        self.output = {1: bytearray(), 2: bytearray()}
        self._keyboard = keyboard
        self._limit = limit
        self._echo = echo
        self._position = 0

    def write(self, data: bytes, stream: int = 1) -> None:
        room = self._limit - len(self.output[1]) - len(self.output[2])
        self.output[stream] += data[:room]
        if self._echo:
            self._echo(stream, data[:room])
        if len(data) > room:
            raise Fault(
                f"the program prints more than the limit of {size_text(self._limit)}; --max-output raises it"
            )

    def text(self, stream: int) -> str:
        return self.output[stream].decode(errors="replace")

    def peek(self) -> bytes:
        """The next byte of input; none at its end."""
        at = self._position
        return bytes(self._keyboard.data[at : at + 1]) if self._keyboard.has(at) else b""

    def unread(self, count: int = 1) -> None:
        self._position = max(self._position - count, 0)

    def read_line(self, most: int = MOST_INPUT) -> bytes:
        """Up to and including a newline."""
        start, data = self._position, self._keyboard.data
        while self._position - start < most and self._keyboard.has(self._position):
            end = min(len(data), start + most)
            newline = data.find(b"\n", self._position, end)
            self._position = end if newline < 0 else newline + 1
            if newline >= 0:
                break
        return bytes(data[start : self._position])

    def read_ready(self, most: int) -> bytes:
        """As from a pipe: it waits only for the first byte."""
        if not (most and self._keyboard.has(self._position)):
            return b""
        return self.read(min(most, self._keyboard.end_of_piece(self._position) - self._position))

    def read(self, count: int) -> bytes:
        """Fewer bytes only at the end of input."""
        self._keyboard.has(self._position + count - 1)
        data = bytes(self._keyboard.data[self._position : self._position + count])
        self._position += len(data)
        return data
