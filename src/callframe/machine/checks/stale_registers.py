"""Tells a register that was meant to survive a call from one that is read for some other reason."""

from __future__ import annotations

from callframe.machine.checks.reporter import Reporter, body
from callframe.machine.checks.second_opinion import SecondOpinion
from callframe.machine.guest.calls import Activation, LostValue, PastCall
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

    def before(self, segment: BlockSegment) -> int:
        """Returns the registers that it leaves with a copy of a lost value."""
        calls = self._guest.calls
        stale, copied = calls.stale, 0
        for instruction in segment.instructions if _RULE in self._reporter.rules else ():
            copy = 0
            if instruction.uses & stale:
                self._reporter.split_before(instruction, segment, _RULE)
                copy = self._reads(instruction)
            if instruction.carries & stale and not calls.top.function.compiled:
                self._carries(instruction, segment, instruction.carries & stale)
            stale, copied = stale & ~instruction.writes | copy, copied & ~instruction.writes | copy
        return copied

    def _reads(self, instruction: Decoded) -> int:
        """A copy is no fault until it is used, unless it is put where a result goes. Returns its register."""
        frame = self._guest.calls.top
        loss = self._relied_on(instruction, instruction.uses & self._guest.calls.stale)
        roles = frame.function.convention
        if loss and instruction.is_copy and not instruction.writes & roles.results & ~roles.second_results:
            frame.copies = (frame.copies or {}) | {instruction.writes: loss._replace(step=self._guest.steps)}
            return instruction.writes
        if loss:
            self._reporter.report(_RULE, body.stale, instruction, loss)
        return 0

    def uses(self, instruction: Decoded, registers: int) -> None:
        lost = registers & self._guest.calls.stale
        if lost and _RULE in self._reporter.rules and (loss := self._relied_on(instruction, lost)):
            self._reporter.report(_RULE, body.stale, instruction, loss)

    def passes(self, call: Decoded, parameters: int) -> None:
        """The callee is declared to take these. It may put them away before it uses them, or ignore them."""
        guest = self._guest
        lost = parameters & guest.calls.stale if _RULE in self._reporter.rules else 0
        for name in guest.cpu.names(lost) if lost else ():
            loss, bit = self._relied_on(call, guest.cpu.bit[name]), guest.cpu.bit[name]
            if loss is None:
                continue
            # What was set for the earlier callee need not have been meant for this one.
            had_value = bit & (loss.owner.function.parameters | loss.owner.written_before(loss.made.step))
            is_meant = had_value and not bit & (loss.made.callee.inputs | loss.made.callee.parameters)
            if is_meant or any(each.subject == loss.name for each, _ in self._opinion.about(_RULE, call)):
                self._reporter.report(_RULE, body.stale, call, loss)

    def uses_upper_halves(self, instruction: Decoded) -> None:
        """Whole registers are copied for the sake of their lower halves, so `check` is asked."""
        cpu, frame = self._guest.cpu, self._guest.calls.top
        for finding, function in self._opinion.about(_RULE, instruction):
            bit = cpu.mask([finding.subject]) & instruction.upper_uses
            own = frame.last_writer(bit)
            since = (each for each in frame.calls_made() if own is None or each.step > own[0])
            if bit and any(
                self._guest.image.printed(e.instruction.address) == finding.address for e in since
            ):
                self._opinion.report(finding, function, f"it is now {cpu.get(finding.subject):#x}")

    def _carries(self, instruction: Decoded, segment: BlockSegment, lost: int) -> None:
        """A push may be padding, and the rest of a register may never be looked at."""
        for finding, function in self._opinion.about(_RULE, instruction):
            if finding.subject in self._guest.cpu.names(lost):
                self._reporter.split_before(instruction, segment, _RULE)
                self._opinion.suspect(finding, function, instruction, finding.subject)

    def _relied_on(self, use: Decoded, lost: int) -> LostValue | None:
        guest = self._guest
        for name in guest.cpu.names(lost):
            frame, origin = self._origin(guest.cpu.bit[name])
            # A callee may put away argument registers that carry nothing, as a variadic one does.
            put_away = frame is not guest.calls.top and use.store_of(name) is not None
            if frame is None or origin is None or put_away:
                continue
            if isinstance(origin, LostValue):
                return origin
            if self._is_fault(name, frame, origin):
                return LostValue(name, frame, origin, guest.steps, guest.cpu.snapshot())
        return None

    def _origin(self, bit: int) -> tuple[Activation | None, PastCall | LostValue | None]:
        """The activation that lost a register, and the call or the copy that did it."""
        frames = reversed(self._guest.calls.frames[-_MOST_HANDOVERS:])
        for frame in (each for last in frames for each in (last, last.before_tail_call) if each):
            made = next((each for each in frame.calls_made() if each.lost & bit), None)
            copy = (frame.copies or {}).get(bit)
            if made or copy:
                return frame, copy if copy and not (made and made.step > copy.step) else made
        return None, None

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
