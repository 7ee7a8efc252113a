"""Drives Unicorn.

A hook runs at the start of each segment. It first finishes the call, return or jump that ended the segment
before, and then books the whole of the new one in advance. An instruction that has to be judged with the
registers as they are just then is made the start of a segment.
"""

from __future__ import annotations

from typing import NoReturn

import unicorn
from unicorn.unicorn_py3.unicorn import Uc, UcError

from callframe.machine.call.first_call import FirstCall
from callframe.machine.checks.monitor import Monitor
from callframe.machine.checks.tracker import CallTracker
from callframe.machine.guest import memory
from callframe.machine.guest.calls import Observer
from callframe.machine.guest.code import PAST_THE_END, GuestCode
from callframe.machine.guest.console import Console, Echo
from callframe.machine.guest.functions import Functions
from callframe.machine.guest.plan import RunPlan
from callframe.machine.guest.processor import Processor
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.stack import Stack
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
from callframe.machine.interruption import interruptible
from callframe.machine.runtime.host import Host

_NEVER = 1
"""An address at which Unicorn is told to stop, and which no program reaches."""
_PHYSICAL_SPACE = 1 << 52
"""Unicorn reports an x86-64 address without its higher bits."""
_ACTIONS = {
    unicorn.UC_MEM_WRITE_UNMAPPED: "writes",
    unicorn.UC_MEM_WRITE_PROT: "writes",
    unicorn.UC_MEM_FETCH_UNMAPPED: "jumps to",
    unicorn.UC_MEM_FETCH_PROT: "jumps to",
}


def _cpu_for(plan: RunPlan) -> Processor:
    if plan.image.abi.family == "riscv":
        from callframe.arch.riscv.emulate.processor import RiscvProcessor

        return RiscvProcessor(
            plan.image.abi, frozenset().union(*(unit.features for unit in plan.image.units))
        )
    from callframe.arch.x86.emulate.processor import X86Processor

    return X86Processor(plan.image.abi)


class Machine:
    def __init__(self, plan: RunPlan, echo: Echo | None = None) -> None:
        self.plan = plan
        self.image = image = plan.image
        self.abi = abi = image.abi
        self.cpu = cpu = _cpu_for(plan)
        self.memory = memory.AddressSpace(cpu.uc, abi.word)
        # A page that two chunks share gets the rights of the first.
        for chunk in sorted(image.chunks, key=lambda chunk: (not chunk.executable, not chunk.writable)):
            self.memory.map(chunk.address, chunk.size, writable=chunk.writable, executable=chunk.executable)
            self.memory.place(chunk.address, chunk.data)
        self.code = GuestCode(image, cpu, self.memory, intel=plan.intel)
        self.code.install_stubs()
        self.stack = Stack(cpu.uc, self.memory, plan.limits.stack, plan.entry_alignment)
        self.console = Console(plan.keyboard, plan.limits.output, echo)
        self.functions = Functions(image, cpu, plan.declarations, course=plan.course)
        self.host = Host(self)
        self.checks = Monitor(self)
        self.observer: Observer | None = None
        self.steps = 0
        self.first_call = FirstCall(self)
        self.calls = CallTracker(self, self.first_call.activation)
        self.place = self.code.at(plan.start.address)
        """Once the run has stopped, the instruction to blame."""
        self.place_step = 0
        """How many instructions ran before that one."""
        self._next = plan.start.address
        self._until = 0
        self._stepping = False
        self._last: BlockSegment | None = None
        self._block_end = 0
        self._blocks: dict[int, BlockSegment] = {}
        self._splits: dict[int, BlockSegment] = {}
        self._hooks = [cpu.uc.hook_add(unicorn.UC_HOOK_BLOCK, self._on_block)]
        cpu.uc.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_bad_access)
        self._bad_access: BadAccess | None = None

    def replay(self, until: int) -> Machine:
        """A new machine that has run the first `until` instructions of this one."""
        twin = Machine(self.plan)
        twin.run(until)
        return twin

    def single_step(self) -> None:
        """From now on, tell the observer of every instruction."""
        uc = self.cpu.uc
        for hook in self._hooks:
            uc.hook_del(hook)
        self._splits.clear()
        self._stepping = True
        self._hooks = [uc.hook_add(unicorn.UC_HOOK_CODE, self._on_instruction)]
        uc.ctl_flush_tb()

    def break_at(self, addresses: list[int]) -> None:
        """Pause before any of these instructions. It must be asked before the run begins."""
        self.code.breakpoints.update(addresses)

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
        try:
            self.cpu.uc.emu_start(self._next, _NEVER)
        except UcError as error:
            bad = self._bad_access
            if bad is None:
                self._trapped(error)

        else:
            bad = BadAccess(_NEVER, "jumps to")
        if bad.action == "jumps to" and self._last:
            if self.cpu.pc % _PHYSICAL_SPACE == bad.address:
                bad.address = self.cpu.pc
            last, self._last = self._last, None
            self.place, self.place_step = last.instructions[-1], self.steps - 1
            if last.exit:
                self.calls.transfer(last.exit, bad.address, self.cpu.sp, mapped=False)
        raise bad

    def _trapped(self, error: UcError) -> NoReturn:
        """On RISC-V, Unicorn leaves zeros that follow a block out of it, and traps on them."""
        last = self._last.instructions[-1] if self._last else None
        if (
            last
            and self.abi.family == "riscv"
            and last.flow == "next"
            and self.code.at(last.end).flow == "invalid"
        ):
            raise Restart(last.end) from error
        name = self.code.at(self.cpu.pc).mnemonic
        if name in ("div", "idiv"):
            raise Fault(f"{name} divides by zero, or its quotient does not fit") from error
        raise Fault(f"{name or 'the instruction'} raises an exception in the processor") from error

    def _on_bad_access(self, uc: Uc, kind: int, address: int, size: int, value: int, data: None) -> bool:
        self._bad_access = self._bad_access or BadAccess(address, _ACTIONS.get(kind, "reads"))
        return False

    def _rewind(self) -> None:
        """Take back what was booked for the rest of a segment that stopped in the middle."""
        if self._last is None:
            return
        segment, self._last = self._last, None
        index = segment.index_of(self.cpu.pc) or 0
        began = self.steps - segment.count
        self.place = segment.instructions[index]
        self.steps = self.place_step = began + index
        self.stack.stopped(self.cpu.sp, began)

    def _watch(self, addresses: list[int]) -> None:
        uc = self.cpu.uc
        for address in addresses:
            self.code.watched.add(address)
            self._hooks.append(uc.hook_add(unicorn.UC_HOOK_CODE, self._on_split, begin=address, end=address))
            uc.ctl_remove_cache(address, address + 1)
            for known in (self._blocks, self._splits):
                for start in [start for start, each in known.items() if start <= address < each.limit]:
                    del known[start]

    def _on_block(self, uc: Uc, address: int, size: int, data: None) -> None:
        self._block_end = end = address + size
        segment = self._blocks.get(address)
        if segment is None or segment.limit != end:
            if unwatched := self.code.to_watch(address, end):
                self._watch(unwatched)
                raise Restart(address)
            segment = self._blocks[address] = self.code.segment(address, end)
        if address not in self.code.watched:
            self._begin(segment)

    def _on_split(self, uc: Uc, address: int, size: int, data: None) -> None:
        segment = self._splits.get(address)
        if segment is None or segment.limit != self._block_end:
            segment = self._splits[address] = self.code.segment(address, self._block_end)
        self._begin(segment)

    def _on_instruction(self, uc: Uc, address: int, size: int, data: None) -> None:
        segment = self._splits.get(address)
        if segment is None:
            segment = self._splits[address] = self.code.segment(address, address + 1)
        self._begin(segment)

    def _begin(self, segment: BlockSegment) -> None:
        cpu = self.cpu
        cpu.read_pointers()
        sp = cpu.pointers[0]
        last = self._last
        if last is not None:
            self._last = None
            if last.count:
                self.place, self.place_step = last.instructions[-1], self.steps - 1
            if last.exit is not None:
                self.calls.transfer(last.exit, segment.address, sp)
        frame = self.calls.top
        steps = self.steps
        if self._stepping and segment.count and self.observer:
            self.observer.stepping(segment.instructions[0])
        if (
            segment.attention
            or self.calls.stale & segment.uses
            or steps + segment.count > self._until
            or (
                segment.touches
                and (
                    self.checks.tracks_stores
                    or frame.exposed_slots
                    or segment.sp_reach < 0
                    or cpu.pointers[1] - sp + segment.fp_reach < 0
                )
            )
        ):
            self._attend(segment, sp)
        if sp + segment.lowest < self.stack.lowest and not (self.place.partial and self.place.sp):
            self.stack.sinks(sp, sp + segment.lowest, steps)
        self.calls.stale &= segment.kept
        frame.inputs |= segment.reads & ~frame.written
        frame.written |= segment.writes
        frame.seen[segment] = steps
        self.steps = steps + segment.count
        self._last = segment

    def _may_drop_off(self) -> bool:
        """A textbook's program ends at the bottom of its text, or jumps to a label there."""
        unit, top = self.first_call.function.unit, self.calls.top
        by_hand = self.abi.family == "riscv" and unit and unit.source and unit.source.language == "assembly"
        whole = self.plan.start.arguments is None
        return bool((self.plan.course or by_hand) and whole and (len(self.calls.frames) == 1 or not top.seen))

    def _attend(self, segment: BlockSegment, sp: int) -> None:
        first = segment.instructions[0]
        if not segment.count:
            self.host.serve(segment.address, sp)
            return
        if first.why == PAST_THE_END:
            if self._may_drop_off():
                raise Exited(0, "ran off the end of its code")
            raise Fault(f"{self.calls.top.function.name} {PAST_THE_END}; a return or an exit is missing")
        self.place, self.place_step, self._next = first, self.steps, first.address
        if first.spins and not self._stepping and first.address not in self.code.breakpoints:
            self.steps = self.place_step = max(self.steps, self._until)
        room = self._until - self.steps
        if room <= 0 or first.address in self.code.breakpoints:
            raise Paused
        try:
            if room < segment.count:
                raise Split(segment.instructions[room].address)
            self.checks.before(segment, sp)
        except Split as split:
            self._watch([split.address])
            raise Restart(segment.address) from None
        if first.flow == "refused":
            name = (
                first.mnemonic or f"'{(self.code.step(first.address).source or 'this instruction').strip()}'"
            )
            raise Unsupported(f"cannot run {name}: {first.why}")
        if first.flow == "invalid":
            raise Fault(f"{first.mnemonic or 'what lies here'} {first.why}")
        if first.flow == "system":
            self.steps += 1
            self.host.system_call(first)
            raise Restart(first.end)
