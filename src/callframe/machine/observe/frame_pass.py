"""The first pass of a recording."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from callframe.load.variables import Declared
from callframe.machine.guest.calls import Activation
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import SP, UNKNOWN, Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.observe import layouts
from callframe.machine.observe.source_variables import SourceVariables
from callframe.machine.observe.tracing import CallRecord, Tracer
from callframe.machine.recording import SlotRow

OUTER_CALLS = 24
"""How many callers are kept of the outermost call that runs in a recording which starts late."""
_MOST_STORES = 256
_REACH = 32
"""How far past the red zone a store still counts as part of the frame."""


class Allocations(NamedTuple):
    """What a call has allocated at run time."""

    sp: int | None = None
    """Where sp stood after it last moved by an amount that the code does not show."""
    arrays: tuple[tuple[Declared, SlotRow], ...] = ()


@dataclass(eq=False)
class ObservedCall:
    index: int
    parent: int
    function: GuestFunction
    cfa: int
    depth: int
    first: int
    replaces: str | None
    record: CallRecord | None
    lowest: int
    stores: dict[int, SlotRow] = field(default_factory=dict)
    moves: dict[int, int] = field(default_factory=dict)
    """Where sp stood after each instruction that moved it, by printed address."""
    phases: list[tuple[int, Allocations]] = field(default_factory=list)
    """Each with its first moment."""
    last: tuple[Decoded, int] | None = None
    """Its latest instruction, and sp before that."""


class FramePass(Tracer):
    """Notes the moments, the calls, and what each call stores."""

    def __init__(self, guest: Guest) -> None:
        self.calls: list[ObservedCall] = []
        self.moments: list[tuple[int, int, int]] = []
        self.returns: dict[int, CallRecord] = {}
        self.used = 0
        self.variables = SourceVariables(guest)
        self._live: list[ObservedCall] = []
        self._moved: tuple[ObservedCall, int] | None = None
        # Each return takes an instruction, so no more of the calls under way can come into view.
        self._outer = max(len(guest.calls.frames) - guest.plan.limits.trace - OUTER_CALLS, 0)
        super().__init__(guest, 4 * (guest.plan.limits.trace + OUTER_CALLS), self._outer)
        for call, inner in pairwise(self.calls):
            call.lowest = inner.cfa

    def entered(self, frame: Activation, *, tail: bool) -> None:
        super().entered(frame, tail=tail)
        replaced = self._live.pop().function.name if tail else None
        parent, depth = self._live[-1].index if self._live else -1, self._outer + len(self._live) + 1
        record = None if frame.function.helper else self.open[-1]
        first, sp = len(self.moments), self._guest.cpu.sp
        self.calls.append(
            ObservedCall(
                len(self.calls), parent, frame.function, frame.cfa, depth, first, replaced, record, sp
            )
        )
        self._live.append(self.calls[-1])

    def leaving(self, frame: Activation) -> None:
        super().leaving(frame)
        if record := self._live[-1].record:
            self.returns[len(self.moments)] = record.chain[0]
        if len(self._live) > 1:
            self._live.pop()

    def stepping(self, instruction: Decoded) -> None:
        guest, call = self._guest, self._live[-1]
        sp, fp = guest.cpu.pointers
        self.moments.append((instruction.address, call.index, sp))
        self.used |= instruction.writes | instruction.reads
        if self._moved:
            self._moved[0].moves.setdefault(self._moved[1], sp)
        self._moved = (call, guest.image.printed(instruction.address)) if instruction.sp else None
        self._note_allocations(call, instruction, sp)
        call.lowest = min(call.lowest, sp)
        frame = guest.calls.top
        for access in instruction.accesses if len(call.stores) < _MOST_STORES else ():
            address = (sp if access.at.base == SP else fp) + access.at.offset
            if access.stores and sp + access.sp.offset - guest.abi.red_zone - _REACH <= address < call.cfa:
                untouched = bool(guest.cpu.bit.get(access.register or "", 0) & ~frame.written)
                below, real = address < sp and instruction.sp is None, access.register in guest.cpu.floats
                abi, offset = call.function.convention.abi, address - call.cfa
                row = layouts.stored_row(offset, access, abi, real=real, untouched=untouched, below=below)
                call.stores.setdefault(offset, row)

    def _note_allocations(self, call: ObservedCall, instruction: Decoded, sp: int) -> None:
        """Debug information gives an array's place only at times, so that holds until sp rises past it."""
        last, old_sp = call.last or (instruction, sp)
        call.last = instruction, sp
        base = last.sp and last.sp.base
        # A probe routine may allocate for its caller.
        allocated = sp < old_sp if last.flow == "call" else sp != old_sp and base == UNKNOWN
        before = call.phases[-1][1] if call.phases else Allocations()
        arrays = {array: row for array, row in before.arrays if call.cfa + row.offset >= sp}
        arrays.update(self.variables.arrays(call.function, instruction.address, call.cfa))
        now = Allocations(sp if allocated else before.sp, tuple(arrays.items()))
        if now != before:
            call.phases.append((len(self.moments) - 1, now))

    def end(self) -> None:
        self.moments.append((-1, self._live[-1].index, self._guest.cpu.sp))
