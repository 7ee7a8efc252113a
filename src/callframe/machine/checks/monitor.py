"""The rules, applied to a run as it goes. This decides that a rule is broken; the findings say how."""

from __future__ import annotations

from typing import NoReturn

from callframe.arch.details import ANY_PAD, CALLS_ONLY, JUMPS_ONLY, LANDING_PAD, UNTRACKED_JUMP, Signing
from callframe.machine.checks.callers_frame import CallersFrame
from callframe.machine.checks.exercises import Exercises
from callframe.machine.checks.float_state import FloatControls, FloatStackDepth
from callframe.machine.checks.low_slots import LowSlots
from callframe.machine.checks.overruns import Overruns
from callframe.machine.checks.prototypes import Prototypes
from callframe.machine.checks.reporter import Reporter, body, exits, values
from callframe.machine.checks.second_opinion import SecondOpinion
from callframe.machine.checks.slot_history import Replayer
from callframe.machine.checks.stale_registers import StaleRegisters
from callframe.machine.guest.calls import Activation
from callframe.machine.guest.decoding import aligned_address
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import SP, Decoded
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Fault, Split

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
    "x87-stack",
    "float-control",
    "red-zone",
    "callers-frame",
    "frame-overrun",
    "result-pointer",
    "integer-extension",
    "landing-pad",
    "entry-mode",
    "context-switch",
    "control-flow",
    "unset-register",
    "slip",
)


class Monitor:
    def __init__(self, guest: Guest, replay: Replayer) -> None:
        self._replay = replay
        self._guest = guest
        self._cpu = guest.cpu
        self._abi = abi = guest.abi
        self.reporter = reporter = Reporter(guest)
        self._report = reporter.report
        self.warnings = reporter.warnings
        self._opinion = opinion = SecondOpinion(guest, reporter)
        self._stale_registers = StaleRegisters(guest, reporter, opinion)
        self._low_slots = LowSlots(guest, reporter)
        self._callers_frame = CallersFrame(guest, reporter, opinion)
        self._overruns = Overruns(guest, reporter)
        self._prototypes = Prototypes(guest, reporter, opinion, self._stale_registers)
        self._float_stack = FloatStackDepth(guest, reporter)
        self.controls = FloatControls(guest, reporter)
        units = [each for each in guest.image.units if guest.is_exercise(each)]
        self.exercises = Exercises(guest, reporter, opinion, units) if units else None
        self._alignment = abi.call_alignment
        self._course_alignment = abi.course_alignment if guest.plan.course else None
        self._backward: Decoded | None = None
        self._mmx: Decoded | None = None
        self.tracks_stores = abi.shadow_space > 0 and "shadow-space" in guest.plan.rules
        self.needs_pads = any(self._cpu.model.landing_pad[0] in unit.features for unit in guest.image.units)
        if abi.system == "windows":
            guest.stack.commit_by_page(abi.return_address_size, self.skips_guard)

    def starting(self) -> None:
        """The first call has been set up."""
        self._prototypes.entering(self._guest.calls.top)

    def before(self, segment: BlockSegment, sp: int) -> int:
        """Raises Split where the instruction at fault is not the first, and is then asked again.

        Returns the registers to which the segment copies a lost value.
        """
        frame, fp = self._guest.calls.top, self._cpu.pointers[1]
        calls = self._guest.calls
        if self.exercises and segment.address in self._guest.code.slips:
            self.exercises.arrives(segment.instructions[0])
        copied = self._stale_registers.before(segment) if calls.stale & segment.handles else 0
        if self.exercises and calls.unset & segment.operands & ~frame.written:
            self.exercises.before(segment)
        if frame.suspicions:
            self._opinion.confirm(segment)
        if segment.through_sp and sp % self._abi.base_alignment:
            self._misaligned_base(segment, sp)
        if segment.attention:
            self._attend(segment.instructions[0], sp)
        if (segment.sp_top and sp + segment.sp_top > frame.cfa) or 0 <= frame.cfa - fp < segment.fp_top:
            self._callers_frame.before(segment, (sp, fp))
        if segment.touches:
            self._low_slots.before(segment, (sp, fp))
        return copied

    def _misaligned_base(self, segment: BlockSegment, sp: int) -> None:
        access = next(each for each in segment.instructions if each.through_sp)
        if access is not segment.instructions[0]:
            raise Split(access.address)
        self._report("stack-alignment", body.misaligned_base, access, sp)
        name, alignment = self._abi.stack_pointer, self._abi.base_alignment
        raise Fault(f"{access.mnemonic} needs {name} to be a multiple of {alignment}, not {sp:#x}")

    def wrong_mode(self, transfer: Decoded, target: int, mode: int) -> NoReturn:
        """It has come to code of another instruction set than the one that the processor is in."""
        frame = self._guest.calls.top
        if transfer.flow == "return" and frame.return_address not in (None, target):
            self.wrong_return(transfer, target, self._cpu.sp)
        self._report("entry-mode", values.wrong_mode, transfer, target, mode)
        place, modes = self._guest.image.name_of(target), self._cpu.model.modes
        raise Fault(f"{place} is entered as {modes[mode].name} code, which it is not")

    def uses(self, instruction: Decoded, registers: int) -> None:
        self._stale_registers.uses(instruction, registers)

    def misuses(self, call: Decoded, register: str, message: str, remedy: str) -> None:
        """A system call finds nothing meant for it in this register."""
        if self.exercises and self.exercises.covers(call.address):
            self._report("unset-register", body.unset_for_service, call, register, message, remedy)

    def serving(self, sp: int) -> None:
        """The runtime is about to do the work of the function on top."""
        self._overruns.serving(sp)

    def landing(self, jump: Decoded, target: int) -> None:
        """An indirect jump or call has come to `target`."""
        model, placed = self._cpu.model, self._guest.image.placed_at(target)
        is_marked = placed and placed.executable and model.landing_pad[0] in placed.unit.features
        if not is_marked or UNTRACKED_JUMP in jump.details:
            return
        details = self._guest.code.at(target).details
        unfit = JUMPS_ONLY if jump.flow == "call" else None if ANY_PAD in jump.details else CALLS_ONLY
        if LANDING_PAD not in details or unfit in details or target % model.landing_pad_alignment:
            self._report("landing-pad", body.no_pad, jump, target, unfit)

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
        if self.exercises and instruction.flow == "next":
            self.exercises.falls(instruction)
        if instruction.upper_uses and frame.made and not frame.function.compiled:
            self._stale_registers.uses_upper_halves(instruction)
        for control in instruction.control_moves:
            self.controls.setting(instruction, control.unit)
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

    def calling(self, call: Decoded, frame: Activation) -> None:
        """`frame` is not on the call stack yet."""
        caller, cfa = self._guest.calls.top, frame.cfa
        shadow = frame.function.convention.abi.shadow_space
        if frame.opaque:
            if cfa % self._alignment:
                self._misaligned(call, frame, caller)
            room = caller.cfa - self._abi.word - cfa
            if shadow and 0 <= room < shadow and caller.return_address is not None:
                found = f"there are {room} bytes below it"
                self._report("shadow-space", body.no_shadow, call, frame.function, None, found)
        if (self._backward or self._mmx) and (frame.opaque or frame.owner_of_convention):
            self._modes(call, frame.function)
        if self._cpu.uses_float_stack:
            self._float_stack.calling(call, frame.function)
        if frame.function.declared and not (frame.function.compiled and caller.function.compiled):
            self._prototypes.calling(call, frame)
        if caller.low_stores:
            self._low_slots.calling(call, frame)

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
            self._float_stack.give_up()
        self._backward = self._mmx = None

    def tail_calling(self, jump: Decoded, successor: Activation, sp: int) -> None:
        frame, abi = self._guest.calls.top, self._abi
        cfa = sp + abi.return_address_size
        if cfa != frame.cfa:
            self._report("stack-balance", exits.unbalanced, jump, cfa)
            return
        link = self._cpu.get(abi.link_register) if abi.link_register else self._guest.memory.number(sp)
        if link & ~self._cpu.model.mode_bits != frame.return_address:
            if self._cpu.code_address(link) == frame.return_address:
                self._badly_signed(jump, link)
            self._report("return-address", exits.wrong_return, self._replay, jump, link)
        if frame.owner_of_convention is not None:
            self._preserved(jump, frame, frame.owner_of_convention)
        if successor.function.routine and cfa % self._alignment:
            self._misaligned(jump, successor, frame)
        self._modes(jump, successor.function)
        if self._cpu.uses_float_stack:
            self._float_stack.calling(jump, successor.function)
        if successor.function.declared:
            self._prototypes.calling(jump, successor)
        if frame.result_address:
            successor.result_address = frame.result_address._replace(
                tail_call=frame.result_address.tail_call or jump
            )
        if frame.controls:
            self.controls.tail_calling(frame, successor)

    def returning(self, leaving: Decoded, frame: Activation, owner: GuestFunction, sp: int) -> None:
        if sp - leaving.pops != frame.cfa:
            self._report("stack-balance", exits.unbalanced, leaving, sp - leaving.pops)
        if leaving.pops != owner.pops and owner.pops is not None:
            self._report("stack-balance", exits.wrong_pops, leaving, owner)
        if frame.written & owner.convention.preserved:
            self._preserved(leaving, frame, owner)
        if self._backward or self._mmx:
            self._modes(leaving, None)
        if self._cpu.uses_float_stack or not owner.compiled:
            self._float_stack.returning(leaving, owner)
        if owner.declared and not owner.compiled:
            self._prototypes.returning(leaving, owner.declared)
        if frame.result_address:
            self._prototypes.hands_back(leaving, frame.result_address)

    def _preserved(self, leaving: Decoded, frame: Activation, owner: GuestFunction) -> None:
        """A register that was written and never read cannot have been saved, whatever it holds."""
        suspects = frame.written & owner.convention.preserved
        now, entry = self._cpu.snapshot(), frame.entry
        broken = suspects & ~frame.inputs
        for span in owner.convention.spans(suspects):
            broken = broken or now[span] != entry[span]
        if broken:
            self._report("callee-saved", exits.not_preserved, self._replay, leaving, owner)
        elif self.exercises and suspects:
            self.exercises.hands_back(leaving, frame)

    def wrong_return(self, leaving: Decoded, target: int, sp: int) -> None:
        """A return goes to `target`, and not to the caller. With sp wrong, it came from the wrong slot."""
        frame, link = self._guest.calls.top, self._abi.link_register
        last = frame.last_writer(self._cpu.bit[link]) if link else None
        is_from_stack = link is None or leaving.access or (last and last[1].access)
        if sp - leaving.pops != frame.cfa and is_from_stack:
            self._report("stack-balance", exits.unbalanced, leaving, sp - leaving.pops, target)
            return
        if self._cpu.code_address(target) == frame.return_address:
            self._badly_signed(leaving, target)
        self._report("return-address", exits.wrong_return, self._replay, leaving, target)

    def _badly_signed(self, leaving: Decoded, target: int) -> None:
        """Only `check` knows what went into the signature."""
        ran = (each for segment in self._guest.calls.top.seen for each in segment.instructions)
        for instruction in (each for each in ran if any(type(one) is Signing for one in each.details)):
            for finding, function in self._opinion.blaming("return-address", instruction):
                self._opinion.report(finding, function, f"it goes to {target:#x}")
        self._report("return-address", exits.badly_signed, leaving, target)

    def skips_guard(self, address: int) -> None:
        self._report("stack-probe", body.unprobed, address)
