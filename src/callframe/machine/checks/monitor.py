"""The rules, applied to a run as it goes. This decides that a rule is broken; the findings say how."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Concatenate, ParamSpec

from callframe.findings import Finding
from callframe.machine.checks.slot_history import Replayer
from callframe.machine.checks.stale_registers import StaleRegisters
from callframe.machine.guest.calls import Activation, ExposedSlot
from callframe.machine.guest.decoding import aligned_address
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import SP, Decoded
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Fault, Split, Violation


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> object:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    from callframe.machine.checks import findings_at_exits as exits
    from callframe.machine.checks import findings_in_body as body
else:
    # The rules bring the whole analysis with them, which a run that breaks none should not wait for.
    exits = _LazyModule("callframe.machine.checks.findings_at_exits")
    body = _LazyModule("callframe.machine.checks.findings_in_body")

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
_MOST_SLOTS = 64
_P = ParamSpec("_P")


def _latest(slots: dict[int, ExposedSlot]) -> dict[int, ExposedSlot]:
    """A loop of pushes must not make each turn slower than the last."""
    return slots if len(slots) <= _MOST_SLOTS else dict(list(slots.items())[-_MOST_SLOTS // 2 :])


class Monitor:
    def __init__(self, guest: Guest, replay: Replayer) -> None:
        self._replay = replay
        self._guest = guest
        self._cpu = guest.cpu
        self._abi = abi = guest.abi
        self._rules = guest.plan.rules
        self._stale_registers = StaleRegisters(guest)
        self._alignment = abi.call_alignment
        self._course_alignment = abi.course_alignment if guest.plan.course else None
        self._backward: Decoded | None = None
        self._mmx: Decoded | None = None
        self._warned: set[tuple[str, int]] = set()
        self.tracks_stores = abi.shadow_space > 0 and "shadow-space" in self._rules
        self.warnings: dict[tuple[str, str], Finding] = {}
        """One for each rule and function."""
        if abi.system == "windows":
            guest.stack.commit_by_page(abi.word, self.skips_guard)

    def _report(
        self,
        rule: str,
        describe: Callable[Concatenate[Guest, _P], Violation],
        *args: _P.args,
        **kwargs: _P.kwargs,
    ) -> None:
        """An error ends the run. A warning is worded once for each instruction."""
        place = (rule, self._guest.place.address)
        if rule not in self._rules or place in self._warned:
            return
        found = describe(self._guest, *args, **kwargs)
        if found.finding.severity == "error":
            raise found
        self._warned.add(place)
        key = (rule, found.function)
        # As in `check`, a misaligned call takes the place of the move of sp that led to it.
        if key not in self.warnings or self.warnings[key].subject == "body" != found.finding.subject:
            self.warnings[key] = found.finding

    def before(self, segment: BlockSegment, sp: int) -> None:
        """Raises Split where the instruction at fault is not the first, and is then asked again."""
        first, stale = segment.instructions[0], self._guest.calls.stale
        if stale & segment.uses:
            for instruction in segment.instructions:
                if instruction.uses & stale:
                    self._split_before(instruction, first, "stale-register")
                    self.uses(instruction, instruction.uses)
                stale &= ~instruction.writes
        if segment.attention:
            self._attend(first, sp)
        if segment.touches:
            self._touch(segment, (sp, self._cpu.pointers[1]))

    def _split_before(self, instruction: Decoded, first: Decoded, rule: str) -> None:
        if instruction is not first and rule in self._rules:
            raise Split(instruction.address)

    def uses(self, instruction: Decoded, registers: int) -> None:
        lost = registers & self._guest.calls.stale
        if (
            lost
            and "stale-register" in self._rules
            and (loss := self._stale_registers.relied_on(instruction, lost))
        ):
            self._report("stale-register", body.stale, instruction, *loss)

    def counts_vectors(self, needed: int) -> None:
        """A variadic function of the runtime reads how many vector registers carry arguments."""
        where = self._abi.vector_count
        if where and not needed <= (given := self._cpu.get(where.register)) <= len(self._abi.float_arguments):
            self._report("variadic-call", body.vector_count, where, given, needed)

    def _attend(self, instruction: Decoded, sp: int) -> None:
        frame, stack = self._guest.calls.top, self._guest.stack
        address = (
            aligned_address(self._cpu, instruction.aligned, instruction.address) if instruction.aligned else 0
        )
        if address and address % instruction.alignment:
            if stack.low <= address < stack.end:
                self._report("stack-alignment", body.misaligned_access, instruction, address)
            raise Fault(
                f"{instruction.mnemonic} needs a multiple of {instruction.alignment}, not {address:#x}"
            )
        if instruction.mode in ("backward", "forward"):
            self._backward = instruction if instruction.mode == "backward" else None
        elif instruction.mode:
            self._mmx = (self._mmx or instruction) if instruction.mode == "mmx" else None
        if instruction.writes & self._cpu.mask(self._abi.reserved) and frame.return_address is not None:
            self._report("reserved-register", body.reserved, instruction)
        move = instruction.sp
        lowers = (
            move is not None and move.base == SP and move.offset < 0 and self._abi.body_alignment == "always"
        )
        if (
            move
            and lowers
            and frame.return_address is not None
            and (frame.cfa - sp - move.offset) % self._alignment
        ):
            self._report("stack-alignment", body.misaligned_body, instruction, sp + move.offset)

    def _touch(self, segment: BlockSegment, pointers: tuple[int, int]) -> None:
        frame, first = self._guest.calls.top, segment.instructions[0]
        shadow = frame.function.convention.abi.shadow_space
        low, exposed = dict(frame.low_stores or ()), dict(frame.exposed_slots or ())
        for instruction, access, at, during in segment.touches:
            address = pointers[at.base] + at.offset
            height = address - pointers[during.base] - during.offset
            if height < 0 and at.base != during.base and address < self._guest.stack.low:
                continue  # The frame pointer is serving as an ordinary register.
            if height < -self._abi.red_zone and access.register != "zero":  # A store of zero may be a probe.
                self._split_before(instruction, first, "below-stack")
                self._report("below-stack", body.below, instruction, address, -height)
            if access.loads and address in exposed:
                self._reload(instruction, first, address, exposed[address])
            if access.stores:
                for other in [each for each in exposed if address <= each < address + access.size]:
                    del exposed[other]
                if height < shadow:
                    low[address] = ExposedSlot(instruction, access.size)
        frame.low_stores, frame.exposed_slots = _latest(low), _latest(exposed)

    def _reload(self, instruction: Decoded, first: Decoded, address: int, kept: ExposedSlot) -> None:
        if kept.data is None or kept.data != self._guest.memory.peek(address, kept.size):
            rule = "below-stack" if kept.height < 0 else "shadow-space"
            self._split_before(instruction, first, rule)
            self._report(rule, body.destroyed, instruction, address, kept)

    def calling(self, call: Decoded, frame: Activation) -> None:
        """`frame` is not on the call stack yet."""
        caller, cfa = self._guest.calls.top, frame.cfa
        shadow = frame.function.convention.abi.shadow_space
        if frame.opaque:
            if cfa % self._alignment:
                self._misaligned(call, frame, caller)
            room = caller.cfa - self._abi.word - cfa
            if shadow and 0 <= room < shadow and caller.return_address is not None:
                values = f"there are {room} bytes below it"
                self._report("shadow-space", body.no_shadow, call, frame.function, None, values)
        if (self._backward or self._mmx) and (frame.opaque or frame.owner_of_convention):
            self._modes(call, frame.function)
        if caller.low_stores:
            owned = cfa + (shadow if frame.opaque or frame.owner_of_convention else 0)
            exposed = caller.exposed_slots = caller.exposed_slots or {}
            for address, kept in caller.low_stores.items():
                if address < owned and address not in exposed:
                    hit = frame.opaque or cfa - self._abi.word < address + kept.size <= cfa
                    data = None if hit else self._guest.memory.peek(address, kept.size)
                    exposed[address] = ExposedSlot(
                        kept.store, kept.size, call, frame.function, data, address - cfa
                    )

    def _misaligned(self, call: Decoded, frame: Activation, caller: Activation) -> None:
        if not self._course_alignment or frame.cfa % self._course_alignment:
            self._report("stack-alignment", body.misaligned_call, call, frame, "error")
        elif (caller.cfa - frame.cfa) % self._alignment:
            self._report("stack-alignment", body.misaligned_call, call, frame, "warning")

    def _modes(self, leaving: Decoded, callee: GuestFunction | None) -> None:
        if self._backward and self._cpu.runs_backward():
            self._report("direction-flag", body.mode_left_on, self._backward, leaving, callee)
        if self._mmx:
            self._report("mmx-state", body.mode_left_on, self._mmx, leaving, callee)
        self._backward = self._mmx = None

    def tail_calling(self, jump: Decoded, successor: Activation, sp: int) -> None:
        frame, abi = self._guest.calls.top, self._abi
        cfa = sp + abi.return_address_size
        if cfa != frame.cfa:
            self._report("stack-balance", exits.unbalanced, jump, cfa)
            return
        link = self._cpu.get(abi.link_register) if abi.link_register else self._guest.memory.number(sp)
        if link != frame.return_address:
            self._report("return-address", exits.wrong_return, self._replay, jump, link)
        if frame.owner_of_convention is not None:
            self._preserved(jump, frame, frame.owner_of_convention)
        if successor.function.routine and cfa % self._alignment:
            self._misaligned(jump, successor, frame)
        self._modes(jump, successor.function)

    def returning(self, leaving: Decoded, frame: Activation, owner: GuestFunction, sp: int) -> None:
        if sp - leaving.pops != frame.cfa:
            self._report("stack-balance", exits.unbalanced, leaving, sp - leaving.pops)
        if leaving.pops != owner.pops and owner.pops is not None:
            self._report("stack-balance", exits.wrong_pops, leaving, owner)
        if frame.written & owner.convention.preserved:
            self._preserved(leaving, frame, owner)
        if self._backward or self._mmx:
            self._modes(leaving, None)

    def _preserved(self, leaving: Decoded, frame: Activation, owner: GuestFunction) -> None:
        """A register that was written and never read cannot have been saved, whatever it holds."""
        suspects = frame.written & owner.convention.preserved
        now, entry = self._cpu.snapshot(), frame.entry
        broken = suspects & ~frame.inputs
        for span in owner.convention.spans(suspects):
            broken = broken or now[span] != entry[span]
        if broken:
            self._report("callee-saved", exits.not_preserved, self._replay, leaving, owner)

    def wrong_return(self, leaving: Decoded, target: int, sp: int) -> None:
        """A return goes to `target`, and not to the caller. With sp wrong, it came from the wrong slot."""
        frame, link = self._guest.calls.top, self._abi.link_register
        last = frame.last_writer(self._cpu.bit[link]) if link else None
        if sp - leaving.pops != frame.cfa and (link is None or (last and last[1].access)):
            self._report("stack-balance", exits.unbalanced, leaving, sp - leaving.pops, target)
        else:
            self._report("return-address", exits.wrong_return, self._replay, leaving, target)

    def skips_guard(self, address: int) -> None:
        self._report("stack-probe", body.unprobed, address)
