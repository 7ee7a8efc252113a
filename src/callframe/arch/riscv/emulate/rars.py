"""The ecalls of RARS, as on its command line. They work on 32 bits, even on RV64."""

from __future__ import annotations

import re
from typing import NoReturn

from callframe.arch.riscv.emulate import java
from callframe.arch.riscv.emulate.services import DescriptorServices
from callframe.machine.guest.floats import DOUBLE, SINGLE, Format
from callframe.machine.guest.stops import Fault, Unsupported
from callframe.machine.guest.values import guessed_real
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.scanning import leading_real
from callframe.machine.runtime.system_calls import Gate

SERVICES = {
    1: "print_int", 2: "print_float", 3: "print_double", 4: "print_string", 5: "read_int", 6: "read_float",
    7: "read_double", 8: "read_string", 9: "sbrk", 10: "stop", 11: "print_char", 12: "read_char",
    30: "time", 32: "sleep", 34: "print_hex", 35: "print_binary", 36: "print_unsigned", 40: "seed",
    41: "random", 42: "random_below", 43: "random_float", 44: "random_double", 57: "close", 62: "seek",
    63: "read", 64: "write", 93: "exit", 1024: "open",
}  # fmt: skip
_OF_THE_HOST = {17: "the host's working directory", 31: "MIDI sound", 33: "MIDI sound"}
_OF_THE_HOST |= dict.fromkeys((*range(50, 57), 58, 59, 60), "a dialog window")
_MODES = {0: "r", 1: "w", 9: "a"}


class RarsServices(DescriptorServices):
    GATE = Gate("a7", ("a0", "a1", "a2"), "a0", SERVICES)

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._streams: dict[int, java.Random] = {}

    def _lacks(self, number: int) -> None:
        if number in _OF_THE_HOST:
            raise Unsupported(f"cannot run service {number} in a7: it needs {_OF_THE_HOST[number]}")
        super()._lacks(number)

    def _print_int_service(self) -> None:
        self._print(str(self._int()))

    def _print_unsigned_service(self) -> None:
        self._print(str(self._argument() & 0xFFFFFFFF))

    def _print_hex_service(self) -> None:
        self._print(f"0x{self._argument() & 0xFFFFFFFF:08x}")

    def _print_binary_service(self) -> None:
        self._print(f"{self._argument() & 0xFFFFFFFF:032b}")

    def _has_no_float(self) -> bool:
        frames = self._host.guest.calls.frames[-50:]
        return not self._read("fa0") and not any(frame.written & self._cpu.bit["fa0"] for frame in frames)

    def _float_argument(self) -> int:
        guest, bits = self._host.guest, self._read("fa0")
        if self._has_no_float():
            other = "" if self._title else "; Ripes takes the number in a0, and --simulator ripes does too"
            guest.notes.setdefault("fa0", f"ecall prints fa0, which was never set{other}")
        return bits

    def _print_float_service(self) -> None:
        bits = self._float_argument()
        # What is not boxed reads as NaN. But Unicorn leaves zeros above a single that it computes.
        is_single = (bits >> 32 in (0, 0xFFFFFFFF) and not self._has_no_float()) or not self._title
        self._print(java.real_text(guessed_real(bits & 0xFFFFFFFF)) if is_single else "NaN")

    def _print_double_service(self) -> None:
        self._print(java.real_text(float(DOUBLE.decode(self._float_argument()))))

    def _line(self, wanted: str) -> bytes:
        line = self._host.console.read_line()
        if not line:
            raise Fault(f"the program reads {wanted}, but its input has ended; pipe some in, or use --stdin")
        return line.rstrip(b"\r\n")

    def _refuse(self, wanted: str, line: bytes) -> NoReturn:
        raise Fault(f"the program reads {wanted}, but the line is '{line[:40].decode(errors='replace')}'")

    def _read_int_service(self) -> int:
        line = self._line("an integer").strip()
        if not re.fullmatch(rb"[-+]?\d{1,20}", line) or abs(2 * int(line) + 1) >> 32:
            self._refuse("an integer", line)
        return int(line)

    def _read_real(self, form: Format) -> None:
        line = self._line("a number").strip()
        number, used = leading_real(line)
        if line[used:].lower() not in (b"", b"f", b"d") or not used:
            self._refuse("a number", line)
        self._write("fa0", form.encode(number), form.size)

    def _read_float_service(self) -> None:
        self._read_real(SINGLE)

    def _read_double_service(self) -> None:
        self._read_real(DOUBLE)

    def _read_string_service(self) -> None:
        """It takes a whole line, and stores what fits."""
        buffer, size = self._argument(), self._int(1)
        line = self._host.console.read_line().rstrip(b"\r\n") + b"\n"
        if size > 0:
            self._host.memory.write(buffer, line[: size - 1] + b"\0")

    def _read_char_service(self) -> int:
        """It too takes a whole line."""
        line = self._line("a character")
        if not line:
            self._refuse("a character", line)
        return ord(line[:4].decode(errors="replace")[0])

    def _sbrk_service(self) -> int:
        size = self._int()
        if size < 0:
            raise Fault(f"sbrk is asked for {size} bytes")
        return self._grow_heap(size + -size % 4, 4)

    def _open_service(self) -> int:
        mode = _MODES.get(self._int(1))
        return self._descriptor_for(mode) if mode else -1

    def _sleep_service(self) -> None:
        pass

    def _stream(self) -> java.Random:
        """RARS seeds a new one from the clock. Here a run must be repeatable."""
        return self._streams.setdefault(self._int(), java.Random(self._int()))

    def _seed_service(self) -> None:
        self._streams[self._int()] = java.Random(self._int(1))

    def _random_service(self) -> int:
        return self._stream().integer()

    def _random_below_service(self) -> int:
        if self._int(1) <= 0:
            raise Fault("the upper bound of a random number, in a1, must be positive")
        return self._stream().below(self._int(1))

    def _random_float_service(self) -> None:
        self._write("fa0", SINGLE.encode(self._stream().single()), SINGLE.size)

    def _random_double_service(self) -> None:
        self._write("fa0", DOUBLE.encode(self._stream().double()), DOUBLE.size)
