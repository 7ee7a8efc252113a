"""Little-endian reading that raises CallframeError instead of running past the end."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from struct import Struct
from typing import Any, NamedTuple

from callframe.errors import CallframeError


def corrupt(problem: str) -> CallframeError:
    return CallframeError(f"the file is truncated or corrupt: {problem}")


class Cursor:
    """Reads `data[position:end]`. `base` is the address of `data[0]`, and `what` names it in errors."""

    __slots__ = ("base", "data", "end", "position", "what")

    def __init__(self, data: bytes, what: str, position: int = 0, base: int = 0) -> None:
        self.data = data
        self.what = what
        self.position = position
        self.end = len(data)
        self.base = base

    @property
    def address(self) -> int:
        return self.base + self.position

    @property
    def more(self) -> bool:
        return self.position < self.end

    def skip(self, size: int) -> int:
        """Moves on by `size` bytes and returns where they began."""
        start = self.position
        if not 0 <= start <= start + size <= self.end:
            raise corrupt(f"{self.what} is cut short")
        self.position = start + size
        return start

    def take(self, size: int) -> bytes:
        return self.data[self.skip(size) : self.position]

    def part(self, size: int) -> Cursor:
        """A cursor over the next `size` bytes, which this one passes."""
        part = Cursor(self.data, self.what, self.skip(size), self.base)
        part.end = self.position
        return part

    def rest(self) -> Cursor:
        """A cursor over what is left, which moves apart from this one."""
        rest = Cursor(self.data, self.what, self.position, self.base)
        rest.end = self.end
        return rest

    def byte(self) -> int:
        position = self.position
        if not 0 <= position < self.end:
            raise corrupt(f"{self.what} is cut short")
        self.position = position + 1
        return self.data[position]

    def unsigned(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def signed(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little", signed=True)

    def record(self, layout: Struct) -> tuple[Any, ...]:
        return layout.unpack_from(self.data, self.skip(layout.size))

    def records(self, layout: Struct, count: int) -> list[tuple[Any, ...]]:
        return list(layout.iter_unpack(self.take(layout.size * count)))

    def uleb(self) -> int:
        byte = self.byte()
        value, shift = byte & 0x7F, 7
        while byte & 0x80:
            if shift > 128:
                raise corrupt(f"{self.what} holds an endless number")
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            shift += 7
        return value

    def sleb(self) -> int:
        start = self.position
        value = self.uleb()
        sign = 1 << 7 * (self.position - start) - 1
        return (value ^ sign) - sign

    def string(self) -> str:
        end = self.data.find(b"\0", self.position, self.end)
        if end < 0:
            raise corrupt(f"a name in {self.what} is cut short")
        return self.take(end + 1 - self.position)[:-1].decode("utf-8", "replace")

    def unit(self) -> tuple[Cursor, int]:
        """The next length-prefixed DWARF unit, and the size of the offsets in it."""
        length = self.unsigned(4)
        return (self.part(self.unsigned(8)), 8) if length == 0xFFFFFFFF else (self.part(length), 4)


class Region(NamedTuple):
    address: int
    data: bytes
    executable: bool


class FileMemory:
    """The stored bytes of a program, by address."""

    def __init__(self, regions: Iterable[Region]) -> None:
        self._regions = sorted(region for region in regions if region.data)
        self._starts = [region.address for region in self._regions]

    def _region(self, address: int) -> Region | None:
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address - self._starts[index] >= len(self._regions[index].data):
            return None
        return self._regions[index]

    def __contains__(self, address: int) -> bool:
        return self._region(address) is not None

    def is_code(self, address: int) -> bool:
        region = self._region(address)
        return region is not None and region.executable

    def cursor(self, address: int, what: str) -> Cursor:
        region = self._region(address)
        if region is None:
            raise corrupt(f"{what} at {address:#x} lies outside every section")
        return Cursor(region.data, what, address - region.address, region.address)
