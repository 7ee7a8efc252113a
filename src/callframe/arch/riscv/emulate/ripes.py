"""The ecalls of Ripes. It has no float registers, and reads input only from a descriptor."""

from __future__ import annotations

from callframe.arch.riscv.emulate.services import DescriptorServices
from callframe.machine.guest.floats import SINGLE
from callframe.machine.guest.stops import Unsupported
from callframe.machine.runtime.system_calls import Gate

_SERVICES = {
    1: "print_int", 2: "print_float", 4: "print_string", 10: "stop", 11: "print_char", 30: "time",
    34: "print_hex", 35: "print_binary", 36: "print_unsigned", 57: "close", 62: "seek", 63: "read",
    64: "write", 80: "status", 93: "exit", 214: "brk", 1024: "open",
}  # fmt: skip
_OF_THE_HOST = {17: "the host's working directory", 31: "a pipeline whose cycles can be counted"}
_ACCESS, _EXCLUSIVE, _TRUNCATE, _APPEND = 3, 0x200, 0x1000, 0x2000


class RipesServices(DescriptorServices):
    GATE = Gate("a7", ("a0", "a1", "a2"), "a0", _SERVICES)

    def _lacks(self, number: int) -> None:
        if number in _OF_THE_HOST:
            raise Unsupported(f"cannot run service {number} in a7: it needs {_OF_THE_HOST[number]}")
        super()._lacks(number)

    def _print_int_service(self) -> None:
        self._print(str(self._signed()))

    def _print_unsigned_service(self) -> None:
        self._print(str(self._argument()))

    def _print_hex_service(self) -> None:
        """It pads to as many digits as a register has bytes."""
        self._print(f"0x{self._argument():0{self._host.abi.word}x}")

    def _print_binary_service(self) -> None:
        self._print(f"0b{self._argument():0{8 * self._host.abi.word}b}")

    def _print_float_service(self) -> None:
        self._print(f"{float(SINGLE.decode(self._argument() & 0xFFFFFFFF)):g}")

    def _status_service(self) -> int:
        return 0

    def _brk_service(self) -> int:
        """All of memory is there anyway."""
        return 0 if self._argument() < self._cpu.sp else -1

    def _open_service(self) -> int:
        flags = self._int(1)
        exists = self._files.find(self._string().decode(errors="replace")) is not None
        if flags & _ACCESS == _ACCESS or (exists and flags & _EXCLUSIVE):
            return -1
        if flags & _APPEND:
            return self._descriptor_for("a+")
        if not flags & _ACCESS:
            return self._descriptor_for("r")
        return self._descriptor_for("r+" if exists and not flags & _TRUNCATE else "w+")
