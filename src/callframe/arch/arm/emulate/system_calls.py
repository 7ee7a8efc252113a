"""Linux's `svc 0`."""

from callframe.machine.guest.instruction import Decoded
from callframe.machine.runtime.system_calls import Gate, SystemCalls

_LINUX = Gate("r7", ("r0", "r1", "r2"), "r0", {1: "exit", 3: "read", 4: "write", 45: "brk", 248: "exit"})


class ArmSystemCalls(SystemCalls):
    def _gate_of(self, instruction: Decoded) -> Gate:
        return _LINUX
