"""Follows calls, returns and tail calls, whatever the guest's own stack says."""

from __future__ import annotations

from callframe.machine.checks.contexts import Contexts
from callframe.machine.checks.monitor import Monitor
from callframe.machine.guest.calls import Activation, PastCall
from callframe.machine.guest.code import EXIT
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import NEW_STACK, Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Fault, NoCaller, Returned
from callframe.machine.limits import MOST_DEPTH

_MOST_SKIPPED = 64
"""How many local helpers may be left at once by a return to an outer caller."""


class CallTracker:
    def __init__(self, guest: Guest, monitor: Monitor) -> None:
        self._calls = guest.calls
        self._monitor = monitor
        self._guest = guest
        self._functions = guest.functions
        self._contexts = Contexts(guest, monitor)
        self._exercises = monitor.exercises
        self._code = guest.code
        self._course = guest.plan.course
        self._link = guest.abi.link_register
        self._return_size = guest.abi.return_address_size
        self._most_depth = min(guest.stack.size // 4 + 1000, MOST_DEPTH)

    def transfer(self, instruction: Decoded, target: int, sp: int, mapped: bool = True) -> None:
        """`instruction` has just sent control to `target`."""
        flow = instruction.flow
        if self._exercises and instruction.address not in self._exercises.cleared:
            self._exercises.transfer(instruction, target)
        if (
            (self._code.moves_to_new_stacks or self._monitor.needs_pads)
            and instruction.target is None
            and flow != "branch"
        ):
            if flow != "return" and self._monitor.needs_pads:
                self._monitor.landing(instruction, target)
            if (
                flow != "call"
                and self._calls.top.written & NEW_STACK
                and self._switch(instruction, target, sp)
            ):
                return
        if flow == "call":
            self._call(instruction, target, sp, mapped)
        elif flow == "return" or target == EXIT:
            self._return(instruction, target, sp)
        elif target in self._functions.starts or instruction.tail:
            if mapped and (flow == "jump" or self._is_taken(instruction, target)):
                self._jump(instruction, target, sp)
        elif self._is_return_by_jump(instruction, target, sp):
            self._return(instruction, target, sp)

    def _is_taken(self, branch: Decoded, target: int) -> bool:
        by_veneer = target != branch.end and any(branch.target in each for each in self._guest.image.veneers)
        return target == branch.target or by_veneer

    def _switch(self, leaving: Decoded, target: int, sp: int) -> bool:
        """Whether it has gone on to another context."""
        if self._contexts.resume(leaving, target, sp):
            self._leave_unchecked()
            return True
        return self._contexts.start(leaving, target, sp)

    def _is_return_by_jump(self, instruction: Decoded, target: int, sp: int) -> bool:
        """A case of a jump table may lie just after a recursive call, but then the frame is still up."""
        frame = self._calls.top
        if target != frame.return_address or instruction.flow != "jump" or instruction.target is not None:
            return False
        return sp >= frame.cfa or (frame.call is not None and frame.call.link != self._link)

    def _call(self, instruction: Decoded, target: int, sp: int, mapped: bool) -> None:
        guest, calls = self._guest, self._calls
        function = self._functions.known.get(target) or self._functions.at(target)
        cfa = sp + self._return_size
        frame = Activation(function, cfa, instruction.end, instruction, guest.cpu.snapshot(), guest.steps)
        if not function.helper and instruction.link == self._link:
            frame.opaque = (
                self._course or instruction.target is None or function.unit is not calls.top.function.unit
            )
            if function.routine is None and (function.keeps_convention or frame.opaque):
                frame.owner_of_convention = function
            self._monitor.calling(instruction, frame)
            if len(calls.frames) >= calls.max_depth and mapped:
                self._go_deeper()
        if not mapped:
            return
        frame.stale, calls.stale = calls.stale, calls.stale & function.convention.arguments
        calls.frames.append(frame)
        calls.top = frame
        if guest.observer:
            guest.observer.entered(frame, tail=False)

    def _go_deeper(self) -> None:
        if self._calls.max_depth >= self._most_depth:
            raise Fault(
                f"calls nest deeper than the limit of {self._most_depth:,}, and none of them has returned"
            )
        self._calls.max_depth += 1
        self._calls.deepest_step = self._guest.steps

    def _jump(self, instruction: Decoded, target: int, sp: int) -> None:
        """A jump to the start of a function reuses the frame, if that has been taken down."""
        old, function = self._calls.top, self._functions.at(target)
        if function.helper or old.return_address is None:
            if function.routine and not function.helper:
                old.function = function
            return
        if function is old.function and (
            instruction.flow == "branch" or not self._functions.recurses_by_jump(function)
        ):
            return
        if sp + self._return_size != old.cfa and function.routine is None:
            return
        if (function.keeps_convention or function.routine) and function is not old.owner_of_convention:
            frame = self._replace_frame(instruction, function, sp)
        else:
            frame, old.function = old, function
        frame.tail_calls = old.tail_calls + 1
        if self._guest.observer:
            self._guest.observer.entered(frame, tail=True)

    def _replace_frame(self, jump: Decoded, function: GuestFunction, sp: int) -> Activation:
        """The function on top is checked as if it returned, and `function` takes over its frame."""
        old = self._calls.top
        frame = Activation(
            function, old.cfa, old.return_address, old.call, self._guest.cpu.snapshot(), self._guest.steps
        )
        self._monitor.tail_calling(jump, frame, sp)
        frame.owner_of_convention = None if function.routine else function
        frame.opaque = old.opaque
        frame.stale = old.stale & ~old.written | self._calls.stale
        frame.before_tail_call = old.before_tail_call or old
        if old.before_tail_call:
            old.before_tail_call.absorb(old)
        self._calls.stale &= function.convention.arguments
        self._calls.frames[-1] = self._calls.top = frame
        return frame

    def _return(self, instruction: Decoded, target: int, sp: int) -> None:
        frame = self._calls.top
        if target != frame.return_address:
            self._return_elsewhere(instruction, target, sp)
            return
        if frame.owner_of_convention is not None:
            self._monitor.returning(instruction, frame, frame.owner_of_convention, sp)
        if frame.controls:
            self._monitor.controls.returning(instruction, frame)
        if self._guest.observer:
            self._guest.observer.leaving(frame)
        if len(self._calls.frames) == 1:
            raise Returned
        if self._exercises and len(self._calls.frames) == 2:
            self._exercises.returning(frame)
        self._pop()
        if self._exercises and frame.call and target in self._exercises.entries:
            self._exercises.falls(frame.call)

    def _pop(self) -> None:
        frame = self._calls.frames.pop()
        self._calls.top = caller = self._calls.frames[-1]
        last = frame
        if frame.before_tail_call:
            frame = frame.before_tail_call
            frame.absorb(last)
        set_before = caller.written
        changed = caller.absorb(frame)
        stale = last.stale & ~last.written | self._calls.stale
        if frame.opaque:
            convention = frame.function.convention
            stale |= convention.lost | frame.function.no_results | convention.second_results & ~changed
            stale &= ~frame.function.further_results
        elif frame.owner_of_convention is not None:
            stale |= (frame.function.convention.lost | frame.function.no_results) & changed
        elif not frame.function.helper:
            stale |= frame.function.convention.lost & changed & set_before & ~frame.inputs
        if frame.call is not None:
            if caller.made is None:
                caller.made = {}
            lost = stale & ~(frame.stale & ~changed)
            made = PastCall(
                self._guest.steps, frame.call, frame.function, frame.entry, lost, changed, frame.opaque
            )
            caller.made[frame.call.address] = made
        self._calls.stale = stale

    def _return_elsewhere(self, instruction: Decoded, target: int, sp: int) -> None:
        frame = self._calls.top
        if frame.return_address is None:
            if self._contexts.go_on(target, sp):
                return
            if self._exercises:
                self._exercises.lacks_a_caller()
            raise NoCaller(f"{frame.function.name} has no caller to return to")
        if self._return_size and self._guest.image.is_code(target) and sp + self._return_size == frame.cfa:
            if target in self._functions.starts:  # push and ret, as a jump
                self._jump(instruction, target, sp)
            return
        for skipped, outer in enumerate(reversed(self._calls.frames[-_MOST_SKIPPED:])):
            if outer.return_address == target and sp >= outer.cfa:
                for _ in range(skipped):
                    self._leave_unchecked()
                self._return(instruction, target, sp)
                return
            if outer.owner_of_convention is not None:
                break
        self._monitor.wrong_return(instruction, target, sp)
        # The rule is switched off: go along with the program.
        while len(self._calls.frames) > 1 and self._calls.top.cfa < sp:
            self._leave_unchecked()
        if target == EXIT:
            raise Returned

    def _leave_unchecked(self) -> None:
        if self._guest.observer:
            self._guest.observer.leaving(self._calls.top)
        self._pop()
