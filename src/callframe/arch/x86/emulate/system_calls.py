"""Linux's `syscall` and `int 0x80`. A 64-bit program may use either."""

from callframe.machine.guest.instruction import Decoded
from callframe.machine.runtime.system_calls import Gate, SystemCalls

_SYSCALL = Gate(
    "rax", ("rdi", "rsi", "rdx"), "rax", {0: "read", 1: "write", 12: "brk", 60: "exit", 231: "exit"}
)
_INT_32 = Gate(
    "eax", ("ebx", "ecx", "edx"), "eax", {1: "exit", 3: "read", 4: "write", 45: "brk", 252: "exit"}
)
_INT_64 = Gate("rax", ("rbx", "rcx", "rdx"), "rax", _INT_32.services)


class X86SystemCalls(SystemCalls):
    def _gate_of(self, instruction: Decoded) -> Gate:
        if instruction.mnemonic == "syscall":
            return _SYSCALL
        return _INT_64 if self._host.abi.word == 8 else _INT_32

    def serve(self, instruction: Decoded) -> None:
        super().serve(instruction)
        if self._gate is _SYSCALL:
            self._write("rcx", instruction.end)
            self._write("r11", 0x202)

    def _argument(self, index: int = 0) -> int:
        value = super()._argument(index)
        return value if self._gate is _SYSCALL else value & 0xFFFFFFFF
