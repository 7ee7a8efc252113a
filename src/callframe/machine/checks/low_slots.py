"""Follows what is stored under sp or in the shadow space, where a call or a push may destroy it."""

from __future__ import annotations

from callframe.machine.checks.reporter import Reporter, body
from callframe.machine.guest.calls import Activation, ExposedSlot
from callframe.machine.guest.instruction import SP, Decoded, StackAccess
from callframe.machine.guest.memory import PAGE
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest

_MOST_SLOTS = 64
_Slots = dict[int, ExposedSlot]


def _latest(slots: _Slots) -> _Slots:
    """A loop of pushes must not make each turn slower than the last."""
    return slots if len(slots) <= _MOST_SLOTS else dict(list(slots.items())[-_MOST_SLOTS // 2 :])


class LowSlots:
    def __init__(self, guest: Guest, reporter: Reporter) -> None:
        self._guest = guest
        self._abi = guest.abi
        self._reporter = reporter

    def before(self, segment: BlockSegment, pointers: tuple[int, int]) -> None:
        guest, frame = self._guest, self._guest.calls.top
        shadow, red_zone = frame.function.convention.abi.shadow_space, self._abi.red_zone
        low, exposed = dict(frame.low_stores or ()), dict(frame.exposed_slots or ())
        for instruction, access, at, during in segment.touches:
            address = pointers[at.base] + at.offset
            height = address - pointers[during.base] - during.offset
            if (
                height < 0
                and at.base != during.base
                and (address < guest.stack.low or self._is_elsewhere(height))
            ):
                continue  # The frame pointer is serving as an ordinary register.
            if height < -red_zone and access.register != "zero":  # A store of zero may be a probe.
                self._reporter.split_before(instruction, segment, "below-stack")
                self._reporter.report("below-stack", body.below, instruction, address, -height)
            if access.loads and address in exposed:
                self._reload(instruction, segment, address, exposed[address], height)
            if access.stores:
                is_push = red_zone and height >= 0 and access.at.base == SP
                for other in [each for each in exposed if address <= each < address + access.size]:
                    if not is_push or exposed[other].callee:
                        del exposed[other]
                if is_push and low:
                    exposed = self._landed_on(instruction, segment, address, access.size, low) | exposed
                if height < shadow:
                    low[address] = ExposedSlot(instruction, access.size, height=height)
        frame.low_stores, frame.exposed_slots = _latest(low), _latest(exposed)

    def _is_elsewhere(self, height: int) -> bool:
        """The stack of another context may lie below this one."""
        return self._guest.calls.has_switched and height < -PAGE

    def _landed_on(self, push: Decoded, segment: BlockSegment, start: int, size: int, low: _Slots) -> _Slots:
        guest, frame, hit = self._guest, self._guest.calls.top, {}
        for address, kept in low.items():
            if kept.height < 0 and start - kept.size < address < start + size:
                self._reporter.split_before(push, segment, "red-zone")
                data, name = (
                    guest.memory.peek(address, kept.size),
                    kept.store.access and kept.store.access.register,
                )
                # The loss of a save is for callee-saved to report.
                if name not in frame.function.convention.widths or data != frame.entry[guest.cpu.spans[name]]:
                    hit[address] = kept._replace(call=push, data=data)
        return hit

    def _reload(
        self, load: Decoded, segment: BlockSegment, address: int, kept: ExposedSlot, height: int
    ) -> None:
        if kept.callee is None:
            if height >= 0 and not (load.access and self._means_the_old_value(load.access, kept)):
                return
            self._reporter.split_before(load, segment, "red-zone")
        if kept.data is None or kept.data != self._guest.memory.peek(address, kept.size):
            rule = "red-zone" if kept.callee is None else "below-stack" if kept.height < 0 else "shadow-space"
            self._reporter.split_before(load, segment, rule)
            self._reporter.report(rule, body.destroyed, load, address, kept)

    def _means_the_old_value(self, load: StackAccess, kept: ExposedSlot) -> bool:
        """While the pushed value is on the stack, only a first read through the frame pointer does."""
        earlier = (each.access for segment in self._guest.calls.top.seen for each in segment.instructions)
        is_real_push = kept.call is not None and kept.call.sp is not None
        return (
            is_real_push
            and load.at.base != SP
            and not any(each and each.loads and each.at == load.at for each in earlier)
        )

    def calling(self, call: Decoded, frame: Activation) -> None:
        caller, cfa = self._guest.calls.top, frame.cfa
        shadow = frame.function.convention.abi.shadow_space
        owned = cfa + (shadow if frame.opaque or frame.owner_of_convention else 0)
        exposed = caller.exposed_slots = caller.exposed_slots or {}
        for address, kept in (caller.low_stores or {}).items():
            if address < owned and address not in exposed:
                hit = frame.opaque or cfa - self._abi.word < address + kept.size <= cfa
                data = None if hit else self._guest.memory.peek(address, kept.size)
                exposed[address] = ExposedSlot(
                    kept.store, kept.size, call, frame.function, data, address - cfa
                )
