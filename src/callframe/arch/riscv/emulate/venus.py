"""The ecalls of Venus, which takes the number of a service in a0."""

from __future__ import annotations

import re
from bisect import insort
from dataclasses import dataclass

from callframe.arch.riscv.emulate import misuse
from callframe.arch.riscv.emulate.services import Services
from callframe.machine.guest.stops import Fault
from callframe.machine.guest.values import signed
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.system_calls import Gate

SERVICES = {
    1: "print_int", 4: "print_string", 5: "atoi", 9: "sbrk", 10: "stop", 11: "print_char", 13: "open",
    14: "read", 15: "write", 16: "close", 17: "exit", 18: "flush", 19: "file_state", 20: "file_state",
    34: "print_hex", 0x3CC: "library",
}  # fmt: skip
_MODES = ("r", "w", "a", "r+", "w+", "a+")
_HEADER = 24
"""What Venus keeps before each block of the heap."""


@dataclass
class _Block:
    address: int
    size: int


class VenusServices(Services):
    GATE = Gate("a0", ("a1", "a2", "a3", "a4"), "a0", SERVICES)

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._next_descriptor = 3
        self._unflushed: dict[int, bytearray] = {}
        self._used: dict[int, int] = {}
        self._free: list[_Block] = []
        """In the order of their addresses. Neighbours are never joined."""
        self._has_heap = False

    def status_at_end(self) -> int:
        return signed(self._cpu.get("a0") & 0xFFFFFFFF, 32)

    def _check_registers(self, service: str | None) -> None:
        misuse.check_venus_style(self._host, self._instruction, SERVICES)

    def _lacks(self, number: int) -> None:
        if not self._title:
            super()._lacks(number)
        self._print(f"Invalid ecall {signed(number, 8 * self._host.abi.word)}")

    def _print_int_service(self) -> None:
        self._print(str(self._signed()))

    def _print_hex_service(self) -> None:
        self._print(f"0x{self._argument() & 0xFFFFFFFF:08X}")

    def _print_char_service(self) -> None:
        self._print(chr(self._argument() & 0xFFFF))

    def _atoi_service(self) -> int:
        text = self._string()
        return int(text) if re.fullmatch(rb"[-+]?\d{1,20}", text) and not abs(2 * int(text) + 1) >> 32 else 0

    def _sbrk_service(self) -> int | None:
        return None if self._signed() < 0 else self._grow_heap(self._signed())

    def _open_service(self) -> int:
        name, mode = self._string().decode(errors="replace"), self._int(1)
        file = self._files.open(name, _MODES[mode]) if 0 <= mode < len(_MODES) else None
        if file is None:
            return -1
        file.appends = True  # It writes at the end in every mode.
        self._open[self._next_descriptor] = file
        self._next_descriptor += 1
        return self._next_descriptor - 1

    def _read_service(self) -> int:
        file, buffer, count = self._open.get(self._int()), self._argument(1), self._int(2)
        data = self._files.read(file, count) if file and file.readable and count > 0 else b""
        self._host.memory.write(buffer, data)
        return len(data) or -1

    def _write_service(self) -> int:
        """What is written reaches the file only when that is flushed or closed."""
        descriptor, buffer, count, size = self._int(), self._argument(1), self._int(2), self._int(3)
        file = self._open.get(descriptor)
        if file is None or not file.writable or count * size < 0:
            return -1
        data = self._host.memory.read(buffer, count * size)
        self._files.spend(len(data))
        self._unflushed.setdefault(descriptor, bytearray()).extend(data)
        self._host.guest.notes[f"file {file.name}"] = (
            f"{file.name} was not closed, so its last writes are lost"
        )
        return count if size else 0

    def _flush_service(self) -> int:
        descriptor = self._int()
        if descriptor not in self._open:
            return -1
        data = bytes(self._unflushed.pop(descriptor, b""))
        self._files.spend(-len(data))
        self._files.write(self._open[descriptor], data)
        self._host.guest.notes.pop(f"file {self._open[descriptor].name}", None)
        return 0

    def _close_service(self) -> int:
        result = self._flush_service()
        self._open.pop(self._int(), None)
        return result

    def _file_state_service(self) -> int:
        """feof and ferror, which Venus never sets."""
        return 0 if self._int() in self._open else -1

    def _library_service(self) -> int | None:
        match self._read("a6"):
            case 1:
                return self._allocate(self._int())
            case 2:
                size = self._int() * self._int(1)
                address = self._allocate(size)
                self._host.memory.fill(address, 0, size if address else 0)
                return address
            case 3:
                return self._reallocate(self._argument(), self._int(1))
            case 4:
                self._release(self._argument())
            case 5:
                return len(self._used)
            case number:
                self._print(f"Invalid clib ecall {number}")
        return None

    def _allocate(self, size: int) -> int:
        """The first free block that fits, or else a new one. Sizes are not rounded."""
        heap = self._host.heap
        if not self._has_heap:
            self._has_heap = bool(heap.grow(_HEADER))
        if size <= 0:
            return 0
        self._host.memory.traffic += 16 * len(self._free)  # The search counts as the runtime's work.
        block = next((each for each in self._free if each.size >= size), None)
        if block is None:
            start = heap.grow(_HEADER + size)
            if not start:
                return 0
            address = start + _HEADER
        elif block.size > size + _HEADER + 1:
            address = block.address
            block.address, block.size = address + size + _HEADER, block.size - size - _HEADER
        else:
            address, size = block.address, block.size
            self._free.remove(block)
        self._used[address] = size
        return address

    def _size_of(self, address: int) -> int:
        if address not in self._used:
            raise Fault(f"{address:#x} is freed, but it is no block from malloc, or was freed before")
        return self._used[address]

    def _release(self, address: int) -> None:
        if address:
            insort(self._free, _Block(address, self._size_of(address)), key=lambda each: each.address)
            del self._used[address]

    def _reallocate(self, old: int, size: int) -> int:
        new = self._allocate(size) if size else 0
        if old and new:
            self._host.memory.write(new, self._host.memory.read(old, min(size, self._size_of(old))))
        if new or not size:
            self._release(old)
        return new
