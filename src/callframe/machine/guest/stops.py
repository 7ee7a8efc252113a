"""The ways in which a run ends. Each unwinds to the engine."""

from __future__ import annotations

from callframe.findings import Finding


class RunStop(Exception):
    pass


class Returned(RunStop):
    """The first function has returned."""


class Exited(RunStop):
    def __init__(self, status: int, how: str = "") -> None:
        self.status = status
        self.how = how


class Fault(RunStop):
    """The program did what would have ended it on a real system, or passed a limit."""

    def __init__(self, message: str) -> None:
        self.message = message


class Misaligned(Fault):
    def __init__(self, message: str, address: int, size: int, needed: int) -> None:
        super().__init__(message)
        self.address = address
        self.size = size
        self.needed = needed


class NoCaller(Fault):
    """The entry point of a process returns."""


class BadAccess(RunStop):
    def __init__(self, address: int, action: str) -> None:
        self.address = address
        self.action = action
        """`reads`, `writes` or `jumps to`."""
        self.register: str | None = None
        """The argument of a system call that held the address."""
        self.advice = ""
        """What that system call expects there."""


class Violation(RunStop):
    def __init__(self, finding: Finding, function: str) -> None:
        self.finding = finding
        self.function = function


class Unsupported(RunStop):
    """The program may be right, but it cannot be run here."""

    def __init__(self, message: str) -> None:
        self.message = message


class Paused(RunStop):
    """The run has gone as far as it was asked to, and can be resumed."""


class RuntimeExhausted(RunStop):
    """The runtime, whose work takes no instructions, has done as much as it may."""


class Restart(Exception):
    """Unicorn must stop, so that new hooks take effect, and go on at `address`."""

    def __init__(self, address: int) -> None:
        self.address = address


class Split(Exception):
    """An instruction in the middle of a segment has to be looked at by itself."""

    def __init__(self, address: int) -> None:
        self.address = address
