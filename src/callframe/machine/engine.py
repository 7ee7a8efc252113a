"""Drives Unicorn.

A hook runs at the start of each segment. It first finishes the call, return or jump that ended the segment
before, and then books the whole of the new one in advance. An instruction that has to be judged with the
registers as they are just then is made the start of a segment.

So is one with a guard, and the engine itself passes over it where the guard fails. Unicorn can neither stop
nor report within a block of such instructions.
"""

from __future__ import annotations

from functools import partial
from typing import NoReturn

import unicorn
from unicorn.unicorn_py3.unicorn import Uc, UcError

from callframe.machine.call.first_call import FirstCall
from callframe.machine.checks.monitor import Monitor
from callframe.machine.checks.tracker import CallTracker
from callframe.machine.guest.code import PAST_THE_END
from callframe.machine.guest.console import Echo
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.plan import RunPlan
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import (
    BadAccess,
    Exited,
    Fault,
    Paused,
    Restart,
    RunStop,
    Split,
    Unsupported,
)
from callframe.machine.guest.traps import Traps
from callframe.machine.interruption import interruptible
from callframe.machine.part import emulation_for
from callframe.machine.runtime.host import Host

_NEVER = 1
"""An address at which Unicorn is told to stop, and which no program reaches."""
_PHYSICAL_SPACE = 1 << 52
"""Unicorn may report an address without its higher bits."""


class Machine:
    def __init__(self, plan: RunPlan, echo: Echo | None = None) -> None:
        emulation = emulation_for(plan.image.abi)
        features = {feature for unit in plan.image.units for feature in unit.features}
        self._cpu = cpu = emulation.processor(plan.image.abi, features)
        self.guest = guest = Guest(plan, cpu, echo)
        emulation.correct(guest)
        self.monitor = Monitor(guest, partial(replay, plan))
        self._tracker = CallTracker(guest, self.monitor)
        self._host = Host(guest, self.monitor)
        self._system_calls = emulation.system_calls(self._host)
        self.first_call = FirstCall(guest)
        self.monitor.starting()
        self._code = guest.code
        self._starts = guest.functions.starts
        self._next = plan.start.address | cpu.mode
        self._until = 0
        self._stepping = False
        self._last: BlockSegment | None = None
        self._has_modes = bool(cpu.model.mode_bits)
        self._veneers = {address for each in plan.image.veneers for address in each}
        self._base_bits = plan.image.abi.base_alignment - 1
        self._block_end = 0
        self._blocks: dict[int, BlockSegment] = {}
        self._splits: dict[int, BlockSegment] = {}
        self._hooks = [cpu.uc.hook_add(unicorn.UC_HOOK_BLOCK, self._on_block)]
        self._traps = Traps(guest)

    def single_step(self) -> None:
        """From now on, tell the observer of every instruction."""
        uc = self._cpu.uc
        for hook in self._hooks:
            uc.hook_del(hook)
        self._splits.clear()
        self._stepping = True
        self._hooks = [uc.hook_add(unicorn.UC_HOOK_CODE, self._on_instruction)]
        uc.ctl_flush_tb()

    def release(self) -> list[Decoded]:
        """Take every hook out for good. Returns the program's instructions that the run has come upon."""
        # Those of the stack and of a simulator too: they only ever end a run.
        for hook in list(self._cpu.uc._callbacks):
            self._cpu.uc.hook_del(hook)
        segments = (*self._blocks.values(), *self._splits.values())
        return [each for segment in segments if segment.count for each in segment.instructions]

    def break_at(self, addresses: list[int]) -> None:
        """Pause before any of these instructions. It must be asked before the run begins."""
        self._code.breakpoints.update(addresses)

    def run(self, until: int) -> RunStop:
        """Go on until the run ends, or `until` instructions have run in all."""
        self._until = until
        with interruptible(self._pause_soon):
            while True:
                try:
                    self._emulate()
                except Restart as restart:
                    self._next = restart.address
                except RunStop as stop:
                    self._rewind()
                    return stop.with_traceback(None)

    def _pause_soon(self) -> None:
        self._until = 0

    def _emulate(self) -> None:
        guest = self.guest
        try:
            self._cpu.uc.emu_start(self._next | self._cpu.running_mode(), _NEVER)
        except UcError as error:
            bad = self._traps.bad_access() or self._trapped(error)
        else:
            bad = BadAccess(_NEVER, "jumps to")
        if bad.action == "jumps to" and self._last:
            if self._cpu.pc % _PHYSICAL_SPACE == bad.address:
                bad.address = self._cpu.pc
            last, self._last = self._last, None
            guest.place, guest.place_step = last.instructions[-1], guest.steps - 1
            if last.exit:
                self._tracker.transfer(last.exit, bad.address, self._cpu.sp, mapped=False)
        raise bad

    def _trapped(self, error: UcError) -> NoReturn:
        last = self._last.instructions[-1] if self._last and self._cpu.traps_after_block else None
        if last and last.flow == "next" and self._code.at(last.end).flow == "invalid":
            raise Restart(last.end) from error
        pc = self._cpu.pc
        if self._has_modes and self._last and self._last.exit and self._last.index_of(pc) is None:
            self._arrive(self._last, pc)
        raise self._traps.other_cause() from error

    def _arrive(self, last: BlockSegment, target: int) -> None:
        """The transfer that ends `last` may have changed the instruction set."""
        guest, cpu = self.guest, self._cpu
        mode = cpu.running_mode()
        if mode != guest.image.mode_at(target) and (
            guest.image.is_code(target) or self._code.is_hosted(target)
        ):
            self._last = None
            guest.place, guest.place_step = last.instructions[-1], guest.steps - bool(last.count)
            self.monitor.wrong_mode(guest.place, target, mode)
        if mode != cpu.mode:
            cpu.note_mode(mode)
            cpu.read_pointers()

    def _rewind(self) -> None:
        """Take back what was booked for the rest of a segment that stopped in the middle."""
        guest = self.guest
        if self._last is None:
            return
        segment, self._last = self._last, None
        index = segment.index_of(self._cpu.pc) or 0
        began = guest.steps - segment.count
        guest.place = segment.instructions[index]
        guest.steps = guest.place_step = began + index
        guest.stack.stopped(self._cpu.sp, began)

    def _watch(self, addresses: list[int]) -> None:
        uc = self._cpu.uc
        for address in addresses:
            self._code.watched.add(address)
            self._hooks.append(uc.hook_add(unicorn.UC_HOOK_CODE, self._on_split, begin=address, end=address))
            uc.ctl_remove_cache(address, address + 1)
            for known in (self._blocks, self._splits):
                for start in [start for start, each in known.items() if start <= address < each.limit]:
                    del known[start]

    def _on_block(self, uc: Uc, address: int, size: int, data: None) -> None:
        if address in self._veneers:  # Like the call that it serves, it is no step of its own.
            return
        self._block_end = end = address + size
        segment = self._blocks.get(address)
        if segment is None or segment.limit != end:
            if unwatched := self._code.to_watch(address, end):
                self._watch(unwatched)
                raise Restart(address)
            segment = self._blocks[address] = self._code.segment(address, end)
        if address not in self._code.watched:
            self._begin(segment)

    def _on_split(self, uc: Uc, address: int, size: int, data: None) -> None:
        segment = self._splits.get(address)
        if segment is None or segment.limit != self._block_end:
            segment = self._splits[address] = self._code.segment(address, self._block_end)
        self._begin(segment)

    def _on_instruction(self, uc: Uc, address: int, size: int, data: None) -> None:
        segment = self._splits.get(address)
        if segment is None:
            if address in self._veneers:
                return
            segment = self._splits[address] = self._code.segment(address, address + 1)
        self._begin(segment)

    def _begin(self, segment: BlockSegment) -> None:
        guest, cpu = self.guest, self._cpu
        cpu.read_pointers()
        sp = cpu.pointers[0]
        last = self._last
        if last is not None:
            if self._has_modes:
                if last.guard:
                    cpu.end_guarded()
                if last.exit is not None and (not last.branches or segment.address in self._starts):
                    self._arrive(last, segment.address)
            self._last = None
            if last.count:
                guest.place, guest.place_step = last.instructions[-1], guest.steps - 1
            # A branch matters only where it leads to a function.
            if last.exit is not None and (
                not last.branches or segment.address in self._starts or segment.address in self._code.entries
            ):
                self._tracker.transfer(last.exit, segment.address, sp)
        calls, steps = guest.calls, guest.steps
        frame = calls.top
        guard = segment.guard
        if guard and not cpu.holds(guard):
            segment = segment.skipped or segment
        if self._stepping and segment.count and guest.observer:
            guest.observer.stepping(segment.instructions[0])
        if (
            segment.attention
            or calls.stale & segment.handles
            or (segment.sp_top and sp + segment.sp_top > frame.cfa)
            or frame.suspicions
            or (segment.through_sp and sp & self._base_bits)
            or (calls.unset and calls.unset & segment.operands & ~frame.written)
            or steps + segment.count > self._until
            or (
                segment.touches
                and (
                    frame.exposed_slots
                    or (segment.stores and (frame.low_stores or self.monitor.tracks_stores))
                    or segment.sp_reach < 0
                    or cpu.pointers[1] - sp + segment.fp_reach < 0
                    or (segment.fp_top and 0 <= frame.cfa - cpu.pointers[1] < segment.fp_top)
                )
            )
        ):
            copied = self._attend(segment, sp)
            calls.stale = calls.stale & segment.kept | copied
        elif calls.stale:
            calls.stale &= segment.kept
        if sp + segment.lowest < guest.stack.lowest and not (guest.place.partial and guest.place.sp):
            guest.stack.sinks(sp, sp + segment.lowest, steps)
        frame.inputs |= segment.reads & ~frame.written
        frame.written |= segment.writes
        frame.seen[segment] = steps
        guest.steps = steps + segment.count
        self._last = segment
        if segment.guard:
            cpu.begin_guarded(segment.instructions[0])
        elif guard:
            cpu.go_to(segment.instructions[0].end)

    def _may_drop_off(self) -> bool:
        """A textbook's program ends at the bottom of its text, or jumps to a label there."""
        guest = self.guest
        unit, top = self.first_call.function.unit, guest.calls.top
        by_hand = unit and unit.source and unit.source.language == "assembly"
        whole = guest.plan.start.arguments is None and self._cpu.has_course_simulators
        return bool(
            (guest.plan.course or by_hand) and whole and (len(guest.calls.frames) == 1 or not top.seen)
        )

    def _attend(self, segment: BlockSegment, sp: int) -> int:
        """Returns the registers to which the segment copies a lost value."""
        guest, first = self.guest, segment.instructions[0]
        if not segment.count:
            self.monitor.serving(sp)
            self._host.serve(segment.address, sp)
            return 0
        if first.why == PAST_THE_END:
            if self._may_drop_off():
                raise Exited(self._system_calls.status_at_end(), "ran off the end of its code")
            raise Fault(f"{guest.calls.top.function.name} {PAST_THE_END}; a return or an exit is missing")
        guest.place, guest.place_step, self._next = first, guest.steps, first.address
        if first.spins and not self._stepping and first.address not in self._code.breakpoints:
            guest.steps = guest.place_step = max(guest.steps, self._until)
        room = self._until - guest.steps
        if room <= 0 or first.address in self._code.breakpoints:
            raise Paused
        try:
            if room < segment.count:
                raise Split(segment.instructions[room].address)
            copied = self.monitor.before(segment, sp)
        except Split as split:
            self._watch([split.address])
            raise Restart(segment.address) from None
        if first.flow == "refused":
            name = (
                first.mnemonic or f"'{(self._code.step(first.address).source or 'this instruction').strip()}'"
            )
            raise Unsupported(f"cannot run {name}: {first.why}")
        if first.flow == "invalid":
            raise Fault(f"{first.mnemonic or 'what lies here'} {first.why}")
        if first.flow == "system":
            guest.steps += 1
            self._system_calls.serve(first)
            if self.monitor.exercises:
                self.monitor.exercises.falls(first)
            raise Restart(first.end)
        return copied


def replay(plan: RunPlan, until: int) -> Machine:
    """A new machine that has run the first `until` instructions."""
    machine = Machine(plan)
    machine.run(until)
    return machine
