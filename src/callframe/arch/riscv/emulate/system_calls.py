"""The ecalls of RARS and Venus. Those of RARS include Linux's."""

from __future__ import annotations

import random
import re
from decimal import Decimal
from typing import NoReturn

from callframe.machine.guest.floats import DOUBLE, SINGLE, Format
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.stops import Exited, Fault
from callframe.machine.guest.values import guessed_real, signed
from callframe.machine.limits import size_text
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.scanning import leading_real
from callframe.machine.runtime.system_calls import Gate, SystemCalls

_VENUS = {
    1: "print_int", 4: "print_string", 9: "sbrk", 10: "stop", 11: "print_char", 17: "exit", 34: "print_hex",
}  # fmt: skip
_RARS = {number: name for number, name in _VENUS.items() if number != 17} | {
    2: "print_float", 3: "print_double", 5: "read_int", 6: "read_float", 7: "read_double", 8: "read_string",
    12: "read_char", 30: "time", 32: "sleep", 35: "print_binary", 36: "print_unsigned", 40: "seed",
    41: "random", 42: "random_below", 63: "read", 64: "write", 93: "exit", 94: "exit", 214: "brk",
}  # fmt: skip


class RiscvSystemCalls(SystemCalls):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._venus: bool | None = None
        self._random = random.Random(0)

    def _gate_of(self, instruction: Decoded) -> Gate:
        return (
            Gate("a0", ("a1",), "a0", _VENUS)
            if self._is_venus()
            else Gate("a7", ("a0", "a1", "a2"), "a0", _RARS)
        )

    def _is_venus(self) -> bool:
        """Settled by the first ecall: whether its own function chose a service in a7, or else in a0."""
        if self._venus is None:
            frame, bit = self._host.guest.calls.top, self._cpu.bit
            a7 = self._cpu.get("a7")
            a0_fits = self._cpu.get("a0") in _VENUS
            if frame.last_writer(bit["a7"]):
                self._venus = a7 == 0 and a0_fits
            else:
                self._venus = a7 == 0 or (a0_fits and (a7 not in _RARS or bool(frame.last_writer(bit["a0"]))))
        return self._venus

    def _signed(self, index: int = 0) -> int:
        return signed(self._argument(index), 8 * self._host.abi.word)

    def _print(self, text: str) -> None:
        self._host.console.write(text.encode())

    def _print_int_service(self) -> None:
        self._print(str(self._signed()))

    def _print_unsigned_service(self) -> None:
        self._print(str(self._argument()))

    def _print_hex_service(self) -> None:
        digits = f"{self._argument():0{2 * self._host.abi.word}x}"
        self._print(f"0x{digits.upper() if self._venus else digits}")

    def _print_binary_service(self) -> None:
        self._print(f"{self._argument() & 0xFFFFFFFF:032b}")

    def _print_char_service(self) -> None:
        self._host.console.write(bytes([self._argument() & 0xFF]))

    def _print_string_service(self) -> None:
        self._host.console.write(self._host.memory.string(self._argument()))

    def _print_float_service(self) -> None:
        self._print(_as_java_prints(guessed_real(self._read("fa0") & 0xFFFFFFFF)))

    def _print_double_service(self) -> None:
        self._print(_as_java_prints(float(DOUBLE.decode(self._read("fa0")))))

    def _line(self, wanted: str) -> bytes:
        line = self._host.console.read_line()
        if not line:
            raise Fault(f"the program reads {wanted}, but its input has ended; pipe some in, or use --stdin")
        return line

    def _refuse(self, wanted: str, line: bytes) -> NoReturn:
        raise Fault(f"the program reads {wanted}, but the line is '{line[:40].decode(errors='replace')}'")

    def _read_int_service(self) -> int:
        line = self._line("an integer").strip()
        if not re.fullmatch(rb"[-+]?\d{1,20}", line) or abs(2 * int(line) + 1) >> 8 * self._host.abi.word:
            self._refuse("an integer", line)
        return int(line)

    def _read_real(self, form: Format) -> None:
        line = self._line("a number").strip()
        number, used = leading_real(line)
        if used < len(line) or not used:
            self._refuse("a number", line)
        self._write("fa0", form.encode(number), form.size)

    def _read_float_service(self) -> None:
        self._read_real(SINGLE)

    def _read_double_service(self) -> None:
        self._read_real(DOUBLE)

    def _read_string_service(self) -> None:
        """It takes a whole line, and stores what fits."""
        buffer, size = self._argument(), self._signed(1)
        line = self._host.console.read_line().rstrip(b"\r\n") + b"\n"
        if size > 0:
            self._host.memory.write(buffer, line[: size - 1] + b"\0")

    def _read_char_service(self) -> int:
        byte = self._host.console.read(1)
        return byte[0] if byte else -1

    def _sbrk_service(self) -> int:
        heap, size = self._host.heap, self._signed()
        if size < 0:
            raise Fault(f"sbrk is asked for {size} bytes")
        address = heap.grow(size + -size % 4, self._host.abi.word)
        if not address:
            raise Fault(f"sbrk passes the heap's limit of {size_text(heap.size)}; --heap-size raises it")
        return address

    def _stop_service(self) -> NoReturn:
        raise Exited(0)

    def _time_service(self) -> int:
        """The clock of a processor that runs a million instructions a second."""
        self._write("a1", 0)
        return self._host.guest.steps // 1000

    def _sleep_service(self) -> None:
        pass

    def _seed_service(self) -> None:
        self._random.seed(self._argument(1))

    def _random_service(self) -> int:
        return signed(self._random.getrandbits(32), 32)

    def _random_below_service(self) -> int:
        if self._signed(1) <= 0:
            raise Fault("the upper bound of a random number, in a1, must be positive")
        return self._random.randrange(self._signed(1))


def _as_java_prints(number: float) -> str:
    """RARS is written in Java: 3.0, 0.001, 1.0E-4, 1.0E7."""
    if number != number or abs(number) == float("inf"):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(number)]
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, exponent = f"{Decimal(repr(number)).normalize():e}".split("e")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"
