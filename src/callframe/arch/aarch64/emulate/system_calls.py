"""`svc` on Linux and on Apple's systems."""

from unicorn.arm64_const import UC_ARM64_REG_NZCV

from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.stops import Unsupported
from callframe.machine.guest.values import signed
from callframe.machine.runtime.system_calls import Gate, SystemCalls

_ARGUMENTS = ("x0", "x1", "x2")
_LINUX = Gate("x8", _ARGUMENTS, "x0", {63: "read", 64: "write", 93: "exit", 94: "exit", 214: "brk"})
_BSD = {1: "exit", 3: "read", 4: "write"}
_APPLE = Gate("x16", _ARGUMENTS, "x0", _BSD | {0x2000000 + number: name for number, name in _BSD.items()})
_CARRY = 1 << 29


class A64SystemCalls(SystemCalls):
    def _gate_of(self, instruction: Decoded) -> Gate:
        if self._host.abi.system == "windows":
            raise Unsupported("cannot run svc: Windows has no stable system calls")
        return _APPLE if self._host.abi.system == "darwin" else _LINUX

    def serve(self, instruction: Decoded) -> None:
        super().serve(instruction)
        if self._gate is _APPLE:  # A failure sets the carry, and leaves a positive error number.
            result = signed(self._cpu.get("x0"), 64)
            self._cpu.set("x0", abs(result))
            self._cpu.write_id(UC_ARM64_REG_NZCV, _CARRY * (result < 0))
