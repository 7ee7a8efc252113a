"""The rules, applied to a run as it goes. This decides that a rule is broken; `verdicts` says how."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from callframe.findings import Finding
from callframe.machine.calls import Activation, Kept
from callframe.machine.functions import Function
from callframe.machine.instruction import SP, Instruction
from callframe.machine.segments import Segment, Touch
from callframe.machine.stops import Split, Violation
from callframe.machine.verdicts import Verdicts

if TYPE_CHECKING:
    from callframe.machine.engine import Machine

LIVE_RULES = (
    "callee-saved",
    "return-address",
    "stack-balance",
    "stack-alignment",
    "below-stack",
    "shadow-space",
    "stale-register",
    "stack-probe",
    "direction-flag",
    "reserved-register",
    "variadic-call",
    "mmx-state",
)
_TEXTBOOK_ALIGNMENT = 4


class Checks:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._cpu = machine.cpu
        self._abi = abi = machine.abi
        self._rules = machine.plan.rules
        self._say = Verdicts(machine)
        self._alignment = abi.call_alignment
        self._lenient = machine.plan.course and abi.link_register is not None
        self._backward: Instruction | None = None
        self._mmx: Instruction | None = None
        self.tracks_stores = abi.shadow_space > 0 and "shadow-space" in self._rules
        self.warnings: dict[tuple[str, str], Finding] = {}
        """One for each rule and function."""
        if abi.windows:
            machine.stack.commit_by_page(self.skips_guard)

    def _fail(self, rule: str, finding: Callable[[], Violation]) -> None:
        if rule in self._rules:
            raise finding()

    def _warn(self, rule: str, finding: Callable[[], Violation]) -> None:
        key = (rule, self._machine.calls.top.function.name)
        if rule in self._rules and key not in self.warnings:
            self.warnings[key] = finding().finding

    def before(self, segment: Segment, sp: int) -> None:
        """Raises Split, having changed nothing, where the instruction at fault is not the first."""
        first, calls = segment.instructions[0], self._machine.calls
        if calls.stale & segment.uses:
            stale = calls.stale
            for instruction in segment.instructions:
                if instruction.uses & stale:
                    self._lead(instruction, first, "stale-register")
                    self.uses(instruction, instruction.uses)
                stale &= ~instruction.writes
        if segment.attention:
            self._attend(first, sp)
        if segment.touches:
            self._touch(segment, (sp, self._cpu.pointers[1]))

    def _lead(self, instruction: Instruction, first: Instruction, rule: str) -> None:
        if instruction is not first and rule in self._rules:
            raise Split(instruction.address)

    def uses(self, instruction: Instruction, registers: int) -> None:
        calls = self._machine.calls
        if lost := registers & calls.stale:
            self._fail("stale-register", lambda: self._say.stale(instruction, lost, calls.top))

    def passes(self, frame: Activation, registers: int) -> None:
        """A function of the runtime reads these arguments."""
        if lost := registers & frame.stale:
            caller = frame.before_tail_call or self._machine.calls.frames[-2]
            call = self._machine.place
            self._fail("stale-register", lambda: self._say.stale(call, lost, caller, frame.function.name))

    def counts_vectors(self, frame: Activation, needed: int) -> None:
        """A variadic function of the runtime reads al, on System V x86-64."""
        given = self._cpu.get("rax") & 0xFF
        if not needed <= given <= len(self._abi.float_arguments) or frame.stale & self._cpu.bit["rax"]:
            self._fail("variadic-call", lambda: self._say.vector_count(frame, given, needed))

    def _attend(self, instruction: Instruction, sp: int) -> None:
        frame = self._machine.calls.top
        if (
            instruction.alignment
            and (address := self._cpu.operand_address(instruction)) % instruction.alignment
        ):
            stack = self._machine.stack
            if stack.low <= address < stack.end:
                self._fail("stack-alignment", lambda: self._say.misaligned_access(instruction, address))
            raise self._say.alignment_fault(instruction, address)
        if instruction.mode in ("backward", "forward"):
            self._backward = instruction if instruction.mode == "backward" else None
        elif instruction.mode:
            self._mmx = (self._mmx or instruction) if instruction.mode == "mmx" else None
        if instruction.writes & self._cpu.mask(self._abi.reserved) and frame.return_address is not None:
            self._fail("reserved-register", lambda: self._say.reserved(instruction))
        move = instruction.sp
        if move and move.base == SP and move.offset < 0 and self._abi.body_alignment == "always":
            after = sp + move.offset
            if (frame.cfa - after) % self._alignment and frame.cfa % _TEXTBOOK_ALIGNMENT == 0:
                self._warn("stack-alignment", lambda: self._say.misaligned_body(instruction, after))

    def _touch(self, segment: Segment, pointers: tuple[int, int]) -> None:
        frame, first = self._machine.calls.top, segment.instructions[0]
        abi = frame.function.convention.abi
        low, doomed = dict(frame.low or ()), dict(frame.doomed or ())
        for touch in segment.touches:
            instruction, access, at, during = touch
            address = pointers[at.base] + at.offset
            height = address - pointers[during.base] - during.offset
            if height < 0 and at.base != during.base and address < self._machine.stack.low:
                continue  # The frame pointer is serving as an ordinary register.
            if height < -self._abi.red_zone:
                self._lead(instruction, first, "below-stack")
                self._below(touch, address, -height)
            if access.loads and address in doomed:
                self._reload(instruction, first, address, doomed[address])
            if access.stores:
                for other in [each for each in doomed if address <= each < address + access.size]:
                    del doomed[other]
                if height < abi.shadow_space:
                    low[address] = Kept(instruction, access.size)
        frame.low, frame.doomed = low, doomed

    def _below(self, touch: Touch, address: int, distance: int) -> None:
        self._fail("below-stack", lambda: self._say.below(touch.instruction, touch.access, address, distance))

    def _reload(self, instruction: Instruction, first: Instruction, address: int, kept: Kept) -> None:
        if kept.data is None or kept.data != self._machine.memory.peek(address, kept.size):
            rule = "below-stack" if kept.below else "shadow-space"
            self._lead(instruction, first, rule)
            self._fail(rule, lambda: self._say.destroyed(rule, instruction, address, kept))

    def calling(self, instruction: Instruction, frame: Activation) -> None:
        """`frame` is not on the call stack yet."""
        caller, cfa = self._machine.calls.top, frame.cfa
        shadow = frame.function.convention.abi.shadow_space
        if frame.opaque:
            if cfa % self._alignment:
                self._misaligned_call(instruction, frame, caller)
            if shadow and cfa + shadow > caller.cfa - self._abi.word and caller.return_address is not None:
                self._fail("shadow-space", lambda: self._say.no_shadow(instruction, frame, caller))
        if (self._backward or self._mmx) and (frame.opaque or frame.debtor):
            self._modes(instruction, frame.function)
        if caller.low:
            owned = cfa + (shadow if frame.opaque or frame.debtor else 0)
            doomed = caller.doomed = caller.doomed or {}
            for address, kept in caller.low.items():
                if address < owned and address not in doomed:
                    hit = frame.opaque or cfa - self._abi.word < address + kept.size <= cfa
                    data = None if hit else self._machine.memory.peek(address, kept.size)
                    doomed[address] = Kept(
                        kept.store, kept.size, instruction, frame.function, data, address < cfa
                    )

    def _misaligned_call(self, instruction: Instruction, frame: Activation, caller: Activation) -> None:
        if not self._lenient or frame.cfa % _TEXTBOOK_ALIGNMENT:
            self._fail("stack-alignment", lambda: self._say.misaligned_call(instruction, frame, "error"))
        elif (caller.cfa - frame.cfa) % self._alignment:
            self._warn("stack-alignment", lambda: self._say.misaligned_call(instruction, frame, "warning"))

    def _modes(self, instruction: Instruction, callee: Function | None) -> None:
        backward, mmx = self._backward, self._mmx
        if backward and self._cpu.runs_backward():
            self._fail("direction-flag", lambda: self._say.direction(backward, instruction, callee))
        if mmx:
            self._warn("mmx-state", lambda: self._say.mmx(mmx, instruction, callee))
        self._backward = self._mmx = None

    def tail_calling(self, instruction: Instruction, callee: Function, sp: int) -> None:
        frame, abi = self._machine.calls.top, self._abi
        cfa = sp + abi.return_address_size
        if cfa != frame.cfa:
            self._fail("stack-balance", lambda: self._say.unbalanced(instruction, cfa, callee))
        link = self._cpu.get(abi.link_register) if abi.link_register else self._machine.memory.number(sp)
        if link != frame.return_address and cfa == frame.cfa:
            self._fail("return-address", lambda: self._say.astray(instruction, link, callee))
        if frame.debtor is not None:
            self._preserved(instruction, frame, frame.debtor, callee)
        if callee.routine and cfa % self._alignment and not self._lenient:
            self._fail("stack-alignment", lambda: self._say.misaligned_tail_call(instruction, callee, cfa))
        self._modes(instruction, callee)

    def returning(self, instruction: Instruction, frame: Activation, sp: int) -> None:
        debtor = frame.debtor
        assert debtor is not None
        if sp - instruction.pops != frame.cfa:
            self._fail(
                "stack-balance", lambda: self._say.unbalanced(instruction, sp - instruction.pops, None)
            )
        if instruction.pops != debtor.pops and debtor.pops is not None:
            self._fail("stack-balance", lambda: self._say.wrong_pops(instruction, debtor))
        if frame.written & debtor.convention.preserved:
            self._preserved(instruction, frame, debtor, None)
        if self._backward or self._mmx:
            self._modes(instruction, None)

    def _preserved(
        self, exit: Instruction, frame: Activation, debtor: Function, callee: Function | None
    ) -> None:
        """A register that was written and never read cannot have been saved, even if its value is the same."""
        suspects = frame.written & debtor.convention.preserved
        now, entry = self._cpu.snapshot(), frame.entry
        broken = suspects & ~frame.inputs
        for span in debtor.convention.spans(suspects):
            broken = broken or now[span] != entry[span]
        if broken:
            self._fail("callee-saved", lambda: self._say.unpreserved(exit, debtor, callee))

    def astray(self, instruction: Instruction, target: int, sp: int) -> None:
        """A return goes to `target`, and not to the caller."""
        frame = self._machine.calls.top
        cfa = sp - instruction.pops
        reloaded = frame.last_writer(self._cpu.bit.get(self._abi.link_register or "", 0))
        if cfa != frame.cfa and not (
            self._abi.link_register and (reloaded is None or not reloaded[1].access)
        ):
            self._fail("stack-balance", lambda: self._say.unbalanced(instruction, cfa, None, target))
        self._fail("return-address", lambda: self._say.astray(instruction, target, None))

    def skips_guard(self, address: int) -> None:
        self._fail("stack-probe", lambda: self._say.unprobed(address))
