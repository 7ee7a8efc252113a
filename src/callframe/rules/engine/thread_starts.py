"""A kernel's handler that starts a thread: it gives up its caller's registers on purpose."""

from __future__ import annotations

from callframe.analysis.domain.values import CLOBBERED
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Doubt


def thread_start(case: Case) -> Doubt | None:
    """It sets the threads' stack pointer, and returns by a value of its own with no frame left."""
    if any(each.target is CLOBBERED or each.sp != (case.facts.cfa, 0) for _, each in case.exits):
        return None
    for block in case.facts.blocks:
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            control = instruction.control
            if control and control.register == "thread-stack" and control.source is not None:
                return Doubt(
                    address, "stack-switch", "it goes on in a thread, on the stack that it sets here"
                )
    return None
