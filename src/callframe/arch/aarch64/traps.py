"""The instructions that govern exceptions. Taking one puts nothing on the stack."""

from __future__ import annotations

from callframe.arch.traps import Control, TrapModel

_LEVELS = ("el1", "el2", "el3")
REGISTERS = {
    **{f"vbar_{level}": Control("vector", "load") for level in _LEVELS},
    **{f"{name}_{level}": Control("cause", "read") for level in _LEVELS for name in ("esr", "far")},
    **{f"elr_{level}": Control("resume", "read") for level in _LEVELS},
}
"""What writing the first, or reading the others, tells."""
RETURN = Control("status", "return")

_ERET = rb"(?:\xe0\x03|\xff[\x0b\x0f])\x9f\xd6"
_SETS_VBAR = rb"[\x00-\x1f]\xc0[\x18\x1c\x1e]\xd5"
TRAPS = TrapModel(_ERET + b"|" + _SETS_VBAR, returns=_ERET)
