"""Tells a register that was meant to survive a call from one that is read for some other reason."""

from __future__ import annotations

from callframe.load.program import Program
from callframe.machine.guest.calls import Activation, PastCall
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.state import Guest
from callframe.settings import Settings

_MOST_HANDOVERS = 8
"""Through how many calls a lost argument is followed."""


class StaleRegisters:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._known: dict[int, set[tuple[int, str]]] = {}

    def relied_on(self, use: Decoded, lost: int) -> tuple[str, Activation, PastCall] | None:
        """The register, the activation that lost it, and the call that did it."""
        guest = self._guest
        frames = guest.calls.frames[-_MOST_HANDOVERS:]
        for name in guest.cpu.names(lost):
            bit = guest.cpu.bit[name]
            owners = (each for frame in reversed(frames) for each in (frame, frame.before_tail_call) if each)
            found = ((frame, made) for frame in owners for made in frame.calls_made() if made.lost & bit)
            frame, made = next(found, (None, None))
            # A callee may put away argument registers that carry nothing, as a variadic one does.
            put_away = frame is not frames[-1] and use.access is not None and use.access.register == name
            if frame and made and not put_away and self._is_fault(name, frame, made):
                return name, frame, made
        return None

    def _is_fault(self, name: str, frame: Activation, made: PastCall) -> bool:
        """One path cannot tell it from a helper's result or a compiler's unset variable; `check` can."""
        cpu, unit = self._guest.cpu, frame.function.unit
        if unit is None or (not made.opaque and cpu.get(name) == cpu.value_in(made.before, name)):
            return False
        if (
            unit.source
            and unit.source.language == "assembly"
            and (made.opaque or made.callee.keeps_convention)
        ):
            return True
        return (self._guest.image.printed(made.instruction.address), name) in self._found_by_check(unit)

    def _found_by_check(self, unit: Program) -> set[tuple[int, str]]:
        if id(unit) not in self._known:
            from callframe.rules.engine.whole_program import check_program

            plan = self._guest.plan
            settings = Settings(
                "course" if plan.course else "default", conventions=plan.declarations.conventions
            )
            report = check_program(unit, settings, ["stale-register"])
            findings = (finding for function in report.functions for finding in function.findings)
            self._known[id(unit)] = {(finding.address, finding.subject) for finding in findings}
        return self._known[id(unit)]
