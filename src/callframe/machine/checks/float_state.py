"""The floating-point control registers, and the depth of a floating-point stack."""

from __future__ import annotations

from callframe.abi.decoration import float_stack_arguments
from callframe.arch.details import FloatWork
from callframe.machine.checks.reporter import Reporter, values
from callframe.machine.guest.calls import Activation, ControlChange
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.state import Guest


class FloatControls:
    def __init__(self, guest: Guest, reporter: Reporter) -> None:
        self._guest = guest
        self._reporter = reporter

    def setting(self, setter: Decoded, unit: int) -> None:
        """`setter` is about to run."""
        frame, now = self._guest.calls.top, self._guest.cpu.float_control(unit)
        controls = frame.controls = frame.controls or {}
        known = controls.get(unit, ControlChange(now))
        if known.setter is None or known.entry == now:
            controls[unit] = ControlChange(known.entry, setter, self._guest.steps)

    def at_entry(self, frame: Activation) -> list[int]:
        cpu, controls = self._guest.cpu, frame.controls or {}
        units = range(len(cpu.model.float_controls))
        return [controls[unit].entry if unit in controls else cpu.float_control(unit) for unit in units]

    def tail_calling(self, frame: Activation, successor: Activation) -> None:
        """The callee may yet put them back."""
        changes = (frame.controls or {}).items()
        successor.controls = {unit: each._replace(work=_work(frame, unit, each)) for unit, each in changes}

    def returning(self, leaving: Decoded, frame: Activation) -> None:
        guest = self._guest
        for unit, change in (frame.controls or {}).items():
            if guest.cpu.float_control(unit) == change.entry:
                continue
            work = _work(frame, unit, change)
            if work and guest.image.plain_name(frame.function.name) != "main":
                self._reporter.report(
                    "float-control", values.control_left, leaving, unit, change._replace(work=work)
                )
            # It is a setter such as `fesetround`, whose caller may want the change to last.
            for caller in guest.calls.frames[-2:-1]:
                controls = caller.controls = caller.controls or {}
                controls[unit] = ControlChange(controls.get(unit, change).entry)


def _work(frame: Activation, unit: int, change: ControlChange) -> Decoded | None:
    """An instruction of its own that has computed under the change."""
    if change.work or change.setter is None:
        return change.work
    since = (
        each for segment, step in frame.seen.items() if step >= change.step for each in segment.instructions
    )
    works = (
        each for each in since for detail in each.details if type(detail) is FloatWork and detail.unit == unit
    )
    return next(works, None)


class FloatStackDepth:
    """A local function may take and leave values there as it likes."""

    def __init__(self, guest: Guest, reporter: Reporter) -> None:
        self._guest = guest
        self._cpu = guest.cpu
        self._reporter = reporter
        self._is_known = bool(guest.cpu.float_stack)

    def give_up(self) -> None:
        """MMX state that is left on fills the whole stack, and is for another rule."""
        self._is_known = False

    def _owes(self, function: GuestFunction) -> bool:
        is_intrinsic = self._guest.abi.symbol_prefix and float_stack_arguments(function.name)
        return (function.keeps_convention or function.routine is not None) and not is_intrinsic

    def calling(self, call: Decoded, callee: GuestFunction) -> None:
        if self._is_known and (count := self._cpu.float_stack_depth()) and self._owes(callee):
            self._reporter.report("x87-stack", values.stacked_at_call, call, callee, count)

    def returning(self, leaving: Decoded, owner: GuestFunction) -> None:
        if not self._is_known:
            return
        count = self._cpu.float_stack_depth() if self._cpu.uses_float_stack else 0
        if owner.declared:
            pieces = owner.declared.result.pieces if owner.declared.result else ()
            due = sum(each.register in self._cpu.float_stack for each in pieces)
        else:
            due = min(count, owner.convention.abi.float_stack_results or 0)
        if count != due and self._owes(owner):
            self._reporter.report("x87-stack", values.stacked_at_return, leaving, count, due)
