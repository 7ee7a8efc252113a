"""Tells a register that was meant to survive a call from one that is read for some other reason."""

from __future__ import annotations

from callframe.machine.checks.reporter import Reporter, body
from callframe.machine.checks.second_opinion import SecondOpinion
from callframe.machine.guest.calls import Activation, PastCall
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest

_RULE = "stale-register"
_MOST_HANDOVERS = 8
"""Through how many calls a lost argument is followed."""


class StaleRegisters:
    def __init__(self, guest: Guest, reporter: Reporter, opinion: SecondOpinion) -> None:
        self._guest = guest
        self._reporter = reporter
        self._opinion = opinion

    def before(self, segment: BlockSegment) -> None:
        calls = self._guest.calls
        stale = calls.stale
        for instruction in segment.instructions:
            if instruction.uses & stale:
                self._reporter.split_before(instruction, segment, _RULE)
                self.uses(instruction, instruction.uses)
            if instruction.carries & stale and not calls.top.function.compiled:
                self._carries(instruction, segment, instruction.carries & stale)
            stale &= ~instruction.writes

    def uses(self, instruction: Decoded, registers: int) -> None:
        lost = registers & self._guest.calls.stale
        if lost and _RULE in self._reporter.rules and (loss := self._relied_on(instruction, lost)):
            self._reporter.report(_RULE, body.stale, instruction, *loss)

    def passes(self, call: Decoded, parameters: int) -> None:
        """The callee is declared to take these. It may put them away before it uses them, or ignore them."""
        lost = self._guest.cpu.names(parameters & self._guest.calls.stale)
        for finding, function in self._opinion.about(_RULE, call) if lost else ():
            if finding.subject in lost and finding.steps[-1].address == self._guest.image.printed(
                call.address
            ):
                self._opinion.report(finding, function, self._opinion.holding(finding.subject))

    def _carries(self, instruction: Decoded, segment: BlockSegment, lost: int) -> None:
        """A push may be padding, and the rest of a register may never be looked at."""
        for finding, function in self._opinion.about(_RULE, instruction):
            if finding.subject in self._guest.cpu.names(lost):
                self._reporter.split_before(instruction, segment, _RULE)
                self._opinion.suspect(finding, function, instruction, finding.subject)

    def _relied_on(self, use: Decoded, lost: int) -> tuple[str, Activation, PastCall] | None:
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
        cpu, callee = self._guest.cpu, made.callee
        if frame.function.unit is None or (
            not made.opaque and cpu.get(name) == cpu.value_in(made.before, name)
        ):
            return False
        may_be_result = cpu.bit[name] & callee.convention.second_results & ~callee.no_results & ~made.changed
        if frame.function.is_assembly and (made.opaque or callee.keeps_convention) and not may_be_result:
            return True
        return any(finding.subject == name for finding, _ in self._opinion.blaming(_RULE, made.instruction))
