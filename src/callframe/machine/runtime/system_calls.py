"""The few system calls of Linux that a console program needs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple, NoReturn, Protocol

from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.stops import BadAccess, Exited, Unsupported
from callframe.machine.guest.values import signed
from callframe.machine.runtime import stdio
from callframe.machine.runtime.host import Host

_BAD_DESCRIPTOR = -9


class Gate(NamedTuple):
    """One way to ask the system for a service."""

    selector: str
    arguments: tuple[str, ...]
    result: str
    services: Mapping[int, str]
    """By number. The service `read` is the method `_read_service`."""


class System(Protocol):
    def serve(self, instruction: Decoded) -> None: ...
    def status_at_end(self) -> int:
        """The exit status of a program that runs off the end of its code."""


class SystemCalls(ABC):
    _instruction: Decoded
    _gate: Gate

    def __init__(self, host: Host) -> None:
        self._host = host
        self._cpu = host.cpu

    @abstractmethod
    def _gate_of(self, instruction: Decoded) -> Gate: ...

    def serve(self, instruction: Decoded) -> None:
        self._host.begin(instruction.mnemonic)
        self._instruction, self._gate = instruction, self._gate_of(instruction)
        selector, services = self._gate.selector, self._gate.services
        number = self._read(selector)
        self._check_registers(services.get(number))
        if number not in services:
            self._lacks(number)
            return
        service: Callable[[], int | None] = getattr(self, f"_{services[number]}_service")
        try:
            result = service()
        except BadAccess as access:
            holders = (each for each in self._gate.arguments if self._cpu.get(each) == access.address)
            # A descriptor comes before the buffer, and may be the same small number.
            skipped = self._gate.arguments[0] if services[number] in ("read", "write") else None
            access.register = next((each for each in holders if each != skipped), None)
            access.advice = self._expects(number, access.register) if access.register else ""
            raise
        if result is not None:
            self._write(self._gate.result, result % (1 << 8 * self._host.abi.word))

    def status_at_end(self) -> int:
        return 0

    def _check_registers(self, service: str | None) -> None:
        """Reports an argument that was put in the wrong register."""
        return None

    def _expects(self, number: int, register: str) -> str:
        """Advice for a service that found no address in this register."""
        return f"service {number} takes an address in {register}"

    def _lacks(self, number: int) -> None:
        request = f"{self._instruction.mnemonic} asks for service {number} in {self._gate.selector}"
        raise Unsupported(f"{request}, which is not provided")

    def _read(self, register: str) -> int:
        guest, bit = self._host.guest, self._cpu.bit[register]
        self._host.monitor.uses(self._instruction, bit)
        guest.calls.top.inputs |= bit & ~guest.calls.top.written
        return self._cpu.get(register)

    def _write(self, register: str, value: int, size: int | None = None) -> None:
        calls, bit = self._host.guest.calls, self._cpu.bit[register]
        self._cpu.set(register, value, size)
        calls.stale &= ~bit
        calls.top.written |= bit

    def _argument(self, index: int = 0) -> int:
        return self._read(self._gate.arguments[index])

    def _brk_service(self) -> int:
        heap = self._host.heap
        if wanted := self._argument():
            heap.grow(wanted - heap.end)
        return heap.end

    def _exit_service(self) -> NoReturn:
        raise Exited(signed(self._argument() & 0xFFFFFFFF, 32))

    def _read_service(self) -> int:
        count = stdio.read(self._host, *map(self._argument, range(3)))
        return _BAD_DESCRIPTOR if count < 0 else count

    def _write_service(self) -> int:
        count = stdio.write(self._host, *map(self._argument, range(3)))
        return _BAD_DESCRIPTOR if count < 0 else count
