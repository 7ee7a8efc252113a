"""The guest's address space. Everything lies below 2 GiB, so that every code model can reach it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import unicorn
from unicorn.unicorn_py3.unicorn import Uc

from callframe.abi.rounding import round_down, round_up
from callframe.machine.guest.stops import BadAccess

PAGE = 4096
UNDEFINED = 0x003C_0000
"""Unmapped below this: the addresses of symbols that nothing defines.

Like the stubs, they lie just under the code, where a jump that spans only 1 MiB can reach them.
"""
UNDEFINED_SPACING = 256
STUBS = 0x003C_0000
STUB_SPACE = 0x11000
RUNTIME_DATA = 0x003E_0000
CPU_DATA = RUNTIME_DATA + 0x200
"""Room for a few tables of the processor's own."""
TEXT = 0x0040_0000
COURSE_DATA = 0x1000_0000
DATA = 0x1001_0000
"""Where RARS puts .data; some course programs spell the address out."""
THREAD = 0x2800_0000
HEAP = 0x3000_0000
STACK_TOP = 0x7FFE_0000
CALLER_AREA = 0x1_0000
"""Room above the stack for the arguments of the first call."""


class MappedRange(NamedTuple):
    start: int
    end: int
    writable: bool


class AddressSpace:
    """Reads and writes on behalf of the guest, which fail as its own would."""

    def __init__(self, uc: Uc, word: int) -> None:
        self._uc = uc
        self._word = word
        self._regions: list[MappedRange] = []
        self.traffic = 0
        """How many bytes have been read and written."""
        self.on_write: Callable[[int, int], None] | None = None
        """Is given the address and size of each `write`."""

    def map(self, start: int, size: int, *, writable: bool = True, executable: bool = False) -> None:
        """Maps those pages of a range that are not mapped yet."""
        start, end = round_down(start, PAGE), round_up(start + size, PAGE)
        rights = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE * writable | unicorn.UC_PROT_EXEC * executable
        for other in [*sorted(self._regions), MappedRange(end, end, False)]:
            if start < min(other.start, end):
                self._uc.mem_map(start, min(other.start, end) - start, rights)
                self._regions.append(MappedRange(start, min(other.start, end), writable))
            start = max(start, other.end)

    def region_at(self, address: int) -> MappedRange | None:
        return next((region for region in self._regions if region.start <= address < region.end), None)

    def _require(self, address: int, size: int, action: str) -> None:
        self.traffic += size
        end = address + size
        while address < end:
            region = self.region_at(address)
            if region is None or (action == "writes" and not region.writable):
                raise BadAccess(address, action)
            address = region.end

    def read(self, address: int, size: int) -> bytes:
        self._require(address, size, "reads")
        return bytes(self._uc.mem_read(address, size)) if size else b""

    def write(self, address: int, data: bytes) -> None:
        self._require(address, len(data), "writes")
        self.place(address, data)
        if self.on_write:
            self.on_write(address, len(data))

    def fill(self, address: int, byte: int, size: int) -> None:
        self._require(address, size, "writes")
        self.write(address, bytes([byte]) * size)

    def place(self, address: int, data: bytes) -> None:
        """Writes as a loader does, whatever the rights."""
        if data:
            self._uc.mem_write(address, data)

    def peek(self, address: int, size: int) -> bytes:
        """As many of these bytes as lie in one region."""
        region = self.region_at(address)
        return bytes(self._uc.mem_read(address, min(size, region.end - address))) if region else b""

    def number(self, address: int, size: int | None = None) -> int:
        return int.from_bytes(self.read(address, size or self._word), "little")

    def put_number(self, address: int, value: int, size: int | None = None) -> None:
        size = size or self._word
        self.write(address, (value % (1 << 8 * size)).to_bytes(size, "little"))

    def string(self, address: int, most: int | None = None, end: int = 0) -> bytes:
        """The bytes before the first `end`, or the first `most` of them."""
        text = bytearray()
        while most is None or len(text) < most:
            chunk = self.peek(address + len(text), len(text) + 256)
            if not chunk:
                raise BadAccess(address + len(text), "reads")
            head, found, _ = chunk.partition(bytes([end]))
            text += head
            if found:
                break
        self.traffic += len(text)
        return bytes(text[:most])
