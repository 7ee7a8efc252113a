"""An emulated CPU whose registers go by name, for running compiled callers and callees."""

import struct
from random import Random

import unicorn
from unicorn import arm64_const, arm_const, riscv_const, x86_const

from benchmarks.signatures_generate import CALLEE, INPUTS
from callframe.abi import Abi

IMAGE = 0x1000_0000
STOP = CALLEE + 0x10
CFA = 0x2007_0000
BUFFERS = 0x2005_0000
"""Room for the copies that arguments and results point to."""
_END = 0x2008_0000
_HELPERS, _EXCHANGE = 0x3000_0000, CALLEE + 0x1000
_MOST_INSTRUCTIONS = 100_000
_WIDTHS = {"xmm": 16, "v": 16, "q": 16, "d": 8, "fa": 8}
# The opcode and the ModRM extension that load and that store each size of real.
_X87_MOVES = {4: ((0xD9, 0), (0xD9, 3)), 8: ((0xDD, 0), (0xDD, 3)), 10: ((0xDB, 5), (0xDB, 7))}


class Machine:
    def __init__(self, abi: Abi, image: bytes, random: Random) -> None:
        self.abi = abi
        self._random = random
        if abi.cpu == "aarch64":
            self._cpu = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
            names = [f"{bank}{number}" for bank in "xv" for number in range(9)]
        elif abi.cpu == "arm":
            self._cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM)
            self._cpu.reg_write(arm_const.UC_ARM_REG_FPEXC, 1 << 30)
            names = [f"{bank}{number}" for bank in "rq" for number in range(4)]
        elif abi.link_register:
            mode = unicorn.UC_MODE_RISCV64 if abi.word == 8 else unicorn.UC_MODE_RISCV32
            self._cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, mode)
            self._cpu.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, 0x6000)
            names = [f"{bank}{number}" for bank in ("a", "fa") for number in range(8)]
        else:
            self._cpu = unicorn.Uc(
                unicorn.UC_ARCH_X86, unicorn.UC_MODE_64 if abi.word == 8 else unicorn.UC_MODE_32
            )
            names = (
                ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9"] if abi.word == 8 else ["eax", "ecx", "edx"]
            )
            names += [f"xmm{number}" for number in range(8)]
        self._cpu.mem_map(IMAGE, (len(image) | 0xFFF) + 1)
        self._cpu.mem_map(INPUTS, _END - INPUTS)
        self._cpu.mem_map(_HELPERS, 0x1000)
        self.write(IMAGE, image)
        self._helpers: dict[bytes, int] = {}
        for name in names:
            self.set(name, b"")
        self._noise = self._cpu.context_save()

    def reset(self) -> None:
        """Noise in every argument register and on the stack, so that only a marked value can match."""
        self._cpu.context_restore(self._noise)
        self.write(CFA - 0x1000, self._random.randbytes(0x2000))

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._cpu.mem_read(address, size)) if size else b""

    def write(self, address: int, data: bytes) -> None:
        self._cpu.mem_write(address, data)

    def word(self, value: int) -> bytes:
        return value.to_bytes(self.abi.word, "little")

    def _number(self, name: str) -> int:
        if self.abi.cpu == "aarch64":
            return getattr(arm64_const, f"UC_ARM64_REG_{name.upper()}")
        if self.abi.cpu == "arm":
            return getattr(arm_const, f"UC_ARM_REG_{name.upper()}")
        if self.abi.link_register:
            return getattr(riscv_const, f"UC_RISCV_REG_{name.upper()}")
        return getattr(x86_const, f"UC_X86_REG_{name.upper()}")

    def _width(self, name: str) -> int:
        return _WIDTHS.get(name.rstrip("0123456789"), self.abi.word)

    def _exchange(self, name: str, size: int, *, store: bool) -> None:
        """Moves an MMX register, or the top of the x87 stack, from or to memory with a real instruction."""
        if name.startswith("mm"):
            opcode, operand = bytes([0x0F, 0x7F if store else 0x6F]), int(name[2:])
        else:
            first, operand = _X87_MOVES[min(size, 10)][store]
            opcode = bytes([first])
        code = opcode + struct.pack("<BBI", operand << 3 | 4, 0x25, _EXCHANGE)
        if code not in self._helpers:
            self._helpers[code] = _HELPERS + 16 * len(self._helpers)
            self.write(self._helpers[code], code)
        self._cpu.emu_start(self._helpers[code], self._helpers[code] + len(code))

    def get(self, name: str, size: int) -> bytes:
        """The low bytes of a register. Reading an x87 register pops it."""
        if name.startswith(("st", "mm")):
            self._exchange(name, size, store=True)
            return self.read(_EXCHANGE, size)
        return self._cpu.reg_read(self._number(name)).to_bytes(16, "little")[:size]

    def set(self, name: str, data: bytes) -> None:
        """Fills the rest of the register with noise, or for a RISC-V float with the ones that box it."""
        if name.startswith(("st", "mm")):
            self.write(_EXCHANGE, data)
            self._exchange(name, len(data), store=False)
            return
        missing = self._width(name) - len(data)
        data += b"\xff" * missing if data and name.startswith("fa") else self._random.randbytes(missing)
        self._cpu.reg_write(self._number(name), int.from_bytes(data, "little"))

    def number(self, name: str) -> int:
        return int.from_bytes(self.get(name, self.abi.word), "little")

    def call(self, function: int, until: int) -> None:
        self.set(self.abi.stack_pointer, self.word(CFA - self.abi.return_address_size))
        if self.abi.link_register:
            self.set(self.abi.link_register, self.word(STOP))
        else:
            self.write(CFA - self.abi.word, self.word(STOP))
        self.run(function, until)

    def run(self, start: int, until: int) -> None:
        self._cpu.emu_start(start, until, count=_MOST_INSTRUCTIONS)

    def return_address(self) -> int:
        if self.abi.link_register:
            return self.number(self.abi.link_register)
        return int.from_bytes(self.read(self.number(self.abi.stack_pointer), self.abi.word), "little")
