"""Ends a run at an error, and collects its warnings."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Concatenate, ParamSpec

from callframe.findings import Finding
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Split, Violation
from callframe.wording import word_aligned_note

__all__ = ["Reporter", "body", "exits", "values"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> object:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    from callframe.machine.checks import findings_at_exits as exits
    from callframe.machine.checks import findings_in_body as body
    from callframe.machine.checks import findings_of_values as values
else:
    # The rules bring the whole analysis with them, which a run that breaks none should not wait for.
    exits = _LazyModule("callframe.machine.checks.findings_at_exits")
    body = _LazyModule("callframe.machine.checks.findings_in_body")
    values = _LazyModule("callframe.machine.checks.findings_of_values")

_P = ParamSpec("_P")


class Reporter:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self.rules = guest.plan.rules
        self._warned: set[tuple[str, int]] = set()
        self.warnings: dict[tuple[str, str], Finding] = {}
        """One for each rule and function."""
        self.reword: Callable[[Violation], Violation] = lambda found: found
        """Has the last word on an error."""

    def report(
        self,
        rule: str,
        describe: Callable[Concatenate[Guest, _P], Violation],
        *args: _P.args,
        **kwargs: _P.kwargs,
    ) -> None:
        """An error ends the run. A warning is worded once for each instruction."""
        place = (rule, self._guest.place.address)
        if rule not in self.rules or place in self._warned:
            return
        found = describe(self._guest, *args, **kwargs)
        if found.finding.severity == "error":
            raise self.reword(found)
        self._warned.add(place)
        guest = self._guest
        is_simulated = any(each.source and each.source.simulator for each in guest.image.units)
        if rule == "stack-alignment" and is_simulated and guest.cpu.sp % guest.abi.word == 0:
            guest.notes["alignment"] = word_aligned_note(guest.abi.call_alignment)
            return
        key = (rule, found.function)
        # As in `check`, a misaligned call takes the place of the move of sp that led to it.
        if key not in self.warnings or self.warnings[key].subject == "body" != found.finding.subject:
            self.warnings[key] = found.finding

    def split_before(self, instruction: Decoded, segment: BlockSegment, rule: str) -> None:
        """Returns only if the registers are as this instruction finds them, or the rule is off."""
        if instruction is not segment.instructions[0] and rule in self.rules:
            raise Split(instruction.address)
