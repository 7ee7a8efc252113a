"""Keeps a call stack for each context of a program that switches stacks."""

from __future__ import annotations

from typing import NamedTuple

from callframe.machine.checks.monitor import Monitor
from callframe.machine.checks.reporter import values
from callframe.machine.guest.calls import Activation
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.state import Guest

_LEAST_STACK = 128
"""An sp that is off by less is in no other stack, but simply wrong."""
_MOST_SUSPENDED = 100_000


class _Suspended(NamedTuple):
    frames: list[Activation]
    controls: list[int]


class Contexts:
    """Each method is told of a return or an indirect jump, and says whether it has dealt with it."""

    def __init__(self, guest: Guest, monitor: Monitor) -> None:
        self._guest = guest
        self._calls = guest.calls
        self._monitor = monitor
        self._suspended: dict[tuple[int | None, int], _Suspended] = {}
        """By where the switch that left each returns to, and with what sp."""

    def resume(self, leaving: Decoded, target: int, sp: int) -> bool:
        """Afterwards, the call by which that context was left is on top."""
        other = self._suspended.pop((target, sp - leaving.pops), None)
        if other is None:
            return False
        cpu, frame, report = self._guest.cpu, other.frames[-1], self._monitor.reporter.report
        if owner := frame.owner_of_convention:
            now = cpu.snapshot()
            for name, width in owner.convention.widths.items():
                if cpu.value_in(now, name, width) != cpu.value_in(frame.entry, name, width):
                    report("context-switch", values.not_carried, leaving, frame, name)
            carried = (unit for unit, each in enumerate(cpu.model.float_controls) if each.is_carried)
            if left := [unit for unit in carried if cpu.float_control(unit) != other.controls[unit]]:
                report("context-switch", values.controls_left_out, leaving, left)
        self._suspend()
        self._install(other.frames)
        return True

    def start(self, leaving: Decoded, target: int, sp: int) -> bool:
        """A context that has not run yet."""
        guest, frames = self._guest, self._calls.frames
        is_start = (
            guest.image.is_code(target) if leaving.flow == "return" else target in guest.functions.starts
        )
        if not is_start or abs(sp - frames[-1].cfa) < _LEAST_STACK or target in guest.image.imports:
            return False
        if any(target == each.return_address for each in frames) or not guest.memory.region_at(sp - 1):
            return False
        self._suspend()
        self._calls.has_switched = True
        return self._begin(target, sp)

    def go_on(self, target: int, sp: int) -> bool:
        """The first function of such a context returns, to whatever was planted for it."""
        is_planted = self._calls.has_switched and self._guest.image.is_code(target)
        return is_planted and self._begin(target, sp)

    def _begin(self, target: int, sp: int) -> bool:
        guest = self._guest
        cfa = sp + guest.abi.return_address_size
        self._install(
            [Activation(guest.functions.at(target), cfa, None, None, guest.cpu.snapshot(), guest.steps)]
        )
        self._calls.stale = 0
        return True

    def _suspend(self) -> None:
        top = self._calls.top
        if len(self._suspended) >= _MOST_SUSPENDED:
            del self._suspended[next(iter(self._suspended))]
        controls = self._monitor.controls.at_entry(top)
        self._suspended[top.return_address, top.cfa] = _Suspended(list(self._calls.frames), controls)

    def _install(self, frames: list[Activation]) -> None:
        """An observer knows of one call stack: to it, the old context's calls end and the others begin."""
        calls, observer = self._calls, self._guest.observer
        if observer is None:
            calls.frames[:], calls.top = frames, frames[-1]
            return
        while calls.frames:
            calls.top = calls.frames[-1]
            observer.leaving(calls.top)
            calls.frames.pop()
        for frame in frames:
            calls.frames.append(frame)
            calls.top = frame
            observer.entered(frame, tail=False)
