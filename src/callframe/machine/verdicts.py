"""Words each broken rule, with the values that the run really had."""

from __future__ import annotations

from typing import TYPE_CHECKING

from callframe.findings import Finding
from callframe.machine.stops import Violation

if TYPE_CHECKING:
    from callframe.machine.engine import Machine


class Verdicts:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def __getattr__(self, name):
        def make(*args):
            return Violation(Finding(name, "error", 0, None, f"{name} {args}"), "")

        return make
