"""What the ecalls of RARS, Venus and Ripes have in common."""

from __future__ import annotations

from typing import ClassVar, NoReturn

from callframe.arch.riscv.emulate import misuse
from callframe.machine.guest.files import OpenFile
from callframe.machine.guest.history import is_never_set
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.memory import PAGE
from callframe.machine.guest.stops import Exited, Fault
from callframe.machine.guest.values import signed
from callframe.machine.limits import size_text
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.system_calls import Gate, SystemCalls

_DESCRIPTORS = range(3, 32)
_SMALL = 1 << 24
"""Four characters of text make a larger number."""


class Services(SystemCalls):
    GATE: ClassVar[Gate]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._files = host.guest.files
        self._open: dict[int, OpenFile] = {}
        simulator = host.guest.image.simulator
        self._title = simulator.title if simulator and simulator.name else None
        """That of the simulator, if the user named one."""

    def _gate_of(self, instruction: Decoded) -> Gate:
        return self.GATE

    def _lacks(self, number: int) -> None:
        if self._title:
            request = f"ecall asks for service {number} in {self.GATE.selector}, and {self._title} has none"
            raise Fault(request + misuse.unset_selector(self._host.guest, self._title))
        super()._lacks(number)

    def _check_registers(self, service: str | None) -> None:
        misuse.check_a7_style(self._host, self._instruction, service)

    def _expects(self, number: int, register: str) -> str:
        service, guest = self.GATE.services[number], self._host.guest
        if service == "read_string":
            return f"service {number} takes a buffer's address in a0, and its size in a1"
        if service != "print_string":
            return super()._expects(number, register)
        is_number = abs(self._signed()) < _SMALL and not is_never_set(guest, register)
        others = "; 1 prints a number, and 11 a character" if is_number else ""
        return f"service {number} takes the address of a string in {register}{others}"

    def _signed(self, index: int = 0) -> int:
        return signed(self._argument(index), 8 * self._host.abi.word)

    def _int(self, index: int = 0) -> int:
        return signed(self._argument(index) & 0xFFFFFFFF, 32)

    def _print(self, text: str) -> None:
        self._host.console.write(text.encode(errors="replace"))

    def _string(self, index: int = 0) -> bytes:
        return self._host.memory.string(self._argument(index))

    def _grow_heap(self, size: int, alignment: int = 1) -> int:
        heap = self._host.heap
        if not (address := heap.grow(size, alignment)):
            raise Fault(f"sbrk passes the heap's limit of {size_text(heap.size)}; --heap-size raises it")
        return address

    def _print_string_service(self) -> None:
        if -PAGE <= self._signed() < 0:  # The devices of RARS are mapped there.
            advice = self._expects(self._cpu.get(self.GATE.selector), self.GATE.arguments[0])
            raise Fault(f"ecall is given {self._signed()}; {advice}")
        self._host.console.write(self._string())

    def _print_char_service(self) -> None:
        self._print(chr(self._argument() & 0xFF))

    def _stop_service(self) -> NoReturn:
        raise Exited(0)

    def _time_service(self) -> int:
        """The clock of a processor that runs a million instructions a second."""
        self._write("a1", 0)
        return self._host.guest.steps // 1000


class DescriptorServices(Services):
    """Files as RARS has them, and Ripes after it. Every failure is -1."""

    def _descriptor_for(self, mode: str) -> int:
        """Opens the file that the first argument names. No file is open twice."""
        name = self._string().decode(errors="replace")
        free = next((each for each in _DESCRIPTORS if each not in self._open), None)
        if free is None or any((self._files.find(name) or name) == file.name for file in self._open.values()):
            return -1
        if (file := self._files.open(name, mode)) is None:
            if self._title == "RARS":  # It has taken the descriptor and the name by then, and keeps them.
                self._open[free] = OpenFile(name, readable=False, writable=False, appends=False)
            return -1
        self._open[free] = file
        return free

    def _close_service(self) -> None:
        self._open.pop(self._int(), None)

    def _read_service(self) -> int:
        descriptor, buffer, count = self._int(), self._argument(1), self._int(2)
        file = self._open.get(descriptor)
        if count < 0:
            raise Fault(f"the program asks to read {count} bytes")
        if descriptor and not (file and file.readable):
            return -1
        data = self._files.read(file, count) if file else self._host.console.read_ready(count)
        self._host.memory.write(buffer, data)
        return len(data)

    def _write_service(self) -> int:
        descriptor, buffer, count = self._int(), self._argument(1), self._int(2)
        file = self._open.get(descriptor)
        if count < 0 or not (descriptor in (1, 2) or (file and file.writable)):
            return -1
        data = self._host.memory.read(buffer, count)
        if file:
            self._files.write(file, data)
        else:
            self._host.console.write(data, descriptor)
        return count

    def _seek_service(self) -> int:
        file, offset, origin = self._open.get(self._int()), self._int(1), self._int(2)
        if file is None or not file.readable or origin not in (0, 1, 2):
            return -1
        position = offset + (0, file.position, self._files.size(file))[origin]
        if position < 0:
            return -1
        file.position = position
        return position
