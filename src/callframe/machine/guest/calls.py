"""What is remembered of each call under way."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from callframe.findings import Finding
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import Decoded
from callframe.machine.guest.segments import BlockSegment


@dataclass(slots=True)
class PastCall:
    """The last call that an activation made from one place, and what came of it."""

    step: int
    instruction: Decoded
    callee: GuestFunction
    before: bytes
    """The registers at the call."""
    lost: int
    """The registers that held something until then."""
    changed: int
    opaque: bool


class LostValue(NamedTuple):
    """A register that is read although a call has lost it."""

    name: str
    owner: Activation
    made: PastCall
    step: int
    registers: bytes
    """As the reader found them."""


class ExposedSlot(NamedTuple):
    """Something stored where a call or a push may destroy it: under sp, or in the shadow space."""

    store: Decoded
    size: int
    call: Decoded | None = None
    callee: GuestFunction | None = None
    """None where `call` is a push."""
    data: bytes | None = None
    """What it held at a call that does harm only if it really changes it."""
    height: int = 0
    """How far above sp it lay at that call, or else when it was stored."""


class ControlChange(NamedTuple):
    """What an activation has done to a floating-point control register."""

    entry: int
    setter: Decoded | None = None
    """Its own instruction that first took the register from that value."""
    step: int = 0
    work: Decoded | None = None
    """What computed under the change, before a tail call."""


class ResultAddress(NamedTuple):
    """The hidden pointer that must be handed back."""

    register: str
    address: int
    tail_call: Decoded | None = None


class Suspicion(NamedTuple):
    """A finding of `check` whose cause has run."""

    finding: Finding
    function: str
    register: str | None


class Activation:
    __slots__ = (
        "before_tail_call",
        "call",
        "cfa",
        "controls",
        "copies",
        "entry",
        "exposed_slots",
        "first_step",
        "function",
        "inputs",
        "low_stores",
        "made",
        "opaque",
        "owner_of_convention",
        "result_address",
        "return_address",
        "seen",
        "stale",
        "suspicions",
        "tail_calls",
        "written",
    )  # fmt: skip

    def __init__(
        self,
        function: GuestFunction,
        cfa: int,
        return_address: int | None,
        call: Decoded | None,
        entry: bytes,
        step: int,
    ) -> None:
        self.function = function
        self.cfa = cfa
        self.return_address = return_address
        """None for the entry point of a process."""
        self.call = call
        self.entry = entry
        """A snapshot of the registers."""
        self.first_step = step
        self.owner_of_convention: GuestFunction | None = None
        """The function whose convention must hold at the return; a tail call may pass that duty on."""
        self.opaque = False
        """The caller may rely on nothing but the convention."""
        self.stale = 0
        """The caller's registers that earlier calls had lost."""
        self.inputs = self.written = self.tail_calls = 0
        self.seen: dict[BlockSegment, int] = {}
        """In the order of their first run, with the step at which each last began."""
        self.before_tail_call: Activation | None = None
        """The activation that the caller made, where this one has taken its place."""
        self.made: dict[int, PastCall] | None = None
        self.low_stores: dict[int, ExposedSlot] | None = None
        self.exposed_slots: dict[int, ExposedSlot] | None = None
        self.copies: dict[int, LostValue] | None = None
        """By the bit of the register that each has been copied to."""
        self.controls: dict[int, ControlChange] | None = None
        self.result_address: ResultAddress | None = None
        self.suspicions: dict[int, Suspicion] | None = None
        """By the address at which each would show."""

    def absorb(self, callee: Activation) -> int:
        """Count what a callee read and changed as its own doing. Returns the registers that were changed."""
        callee.function.inputs |= callee.inputs
        changed, inputs = callee.written, callee.inputs
        if callee.owner_of_convention is not None:
            preserved = callee.owner_of_convention.convention.preserved
            changed, inputs = changed & ~preserved, inputs & ~preserved
        self.inputs |= inputs & ~self.written
        self.written |= changed
        return changed

    def writers(self, mask: int) -> list[tuple[int, Decoded]]:
        """Its own instructions that wrote these registers, in order of first run, each with its last step."""
        return [
            (step + index, instruction)
            for segment, step in self.seen.items()
            if segment.writes & mask
            for index, instruction in enumerate(segment.instructions)
            if instruction.writes & mask
        ]

    def written_before(self, step: int) -> int:
        """What its own instructions had written by then, of those that have not run again."""
        written = 0
        for segment, began in self.seen.items():
            written |= segment.writes * (began < step)
        return written

    def last_writer(self, mask: int) -> tuple[int, Decoded] | None:
        return max(self.writers(mask), key=lambda pair: pair[0], default=None)

    def calls_made(self) -> list[PastCall]:
        """The latest first."""
        return sorted((self.made or {}).values(), key=lambda made: -made.step)


class CallStack:
    def __init__(self, first: Activation) -> None:
        self.top = first
        self.frames = [first]
        """Those of the context that is running."""
        self.has_switched = False
        self.stale = 0
        """The registers that a call has lost and that nothing has written since."""
        self.unset = 0
        """In an exercise, those that an activation must set before it reads them."""
        self.max_depth = 1
        self.deepest_step = 0
        """When the first call of the greatest depth began."""


class Observer:
    """Is told what a run does. It changes nothing."""

    def entered(self, frame: Activation, *, tail: bool) -> None:
        """`frame` is now on top."""

    def leaving(self, frame: Activation) -> None:
        """`frame` has returned, and is about to be taken off."""

    def served(self, arguments: list[str], result: str | None) -> None:
        """The runtime has done the work of the function on top."""

    def stepping(self, instruction: Decoded) -> None:
        """Only in a machine that goes one instruction at a time."""
