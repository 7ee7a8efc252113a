"""The first pass of a recording."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise

from callframe.machine.guest.calls import Activation
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import SP, Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.observe import layouts
from callframe.machine.observe.tracing import CallRecord, Tracer
from callframe.machine.recording import SlotRow

OUTER_CALLS = 24
"""How many callers are kept of the outermost call that runs in a recording which starts late."""
_MOST_STORES = 256
_REACH = 32
"""How far past the red zone a store still counts as part of the frame."""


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


class FramePass(Tracer):
    """Notes the moments, the calls, and what each call stores."""

    def __init__(self, guest: Guest) -> None:
        self.calls: list[ObservedCall] = []
        self.moments: list[tuple[int, int, int]] = []
        self.returns: dict[int, CallRecord] = {}
        self.used = 0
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
        call.lowest = min(call.lowest, sp)
        access, frame = instruction.access, guest.calls.top
        if access and access.stores and len(call.stores) < _MOST_STORES:
            address = (sp if access.at.base == SP else fp) + access.at.offset
            if sp - guest.abi.red_zone - _REACH <= address < call.cfa:
                untouched = bool(guest.cpu.bit.get(access.register or "", 0) & ~frame.written)
                below, real = address < sp and instruction.sp is None, access.register in guest.cpu.floats
                abi, offset = call.function.convention.abi, address - call.cfa
                row = layouts.stored_row(offset, access, abi, real=real, untouched=untouched, below=below)
                call.stores.setdefault(offset, row)

    def end(self) -> None:
        self.moments.append((-1, self._live[-1].index, self._guest.cpu.sp))
