"""Notes each call with its arguments and its result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from callframe.machine.call.results import guessed_result
from callframe.machine.guest import passing
from callframe.machine.guest.calls import Activation, Observer
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.instruction import SP
from callframe.machine.guest.scalars import prototype_of
from callframe.machine.guest.segments import BlockSegment
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import BadAccess
from callframe.machine.guest.values import guessed_real, shown, word_text
from callframe.machine.model import TracedCall

_STACK_WORDS = 8
"""How many stack arguments are shown of a function that has no prototype."""


@dataclass(slots=True, eq=False)
class CallRecord:
    function: GuestFunction
    depth: int
    cfa: int
    sp: int
    replaces: CallRecord | None
    registers: bytes = b""
    stack: bytes = b""
    arguments: list[str] | None = None
    result: str | None = None
    returned: bool = False
    chain: list[CallRecord] = field(default_factory=list)
    """Those that share this frame, and so this result."""


class Tracer(Observer):
    def __init__(self, guest: Guest, limit: int, outer: int = 0) -> None:
        """Of the calls that are under way already, the `outer` ones are left out."""
        self._guest = guest
        self._limit = limit
        self.records: list[CallRecord] = []
        self.missed = 0
        self.open: list[CallRecord | None] = []
        """In step with the call stack."""
        self._depths = [outer]
        self._stack_words: dict[GuestFunction, int] = {}
        self._frames: list[Activation] = []
        guest.observer = self
        for frame in guest.calls.frames[outer:]:
            self.entered(frame, tail=False)

    def entered(self, frame: Activation, *, tail: bool) -> None:
        guest, function = self._guest, frame.function
        before = None
        if tail:
            before = self._close()
        self._frames.append(frame)
        self._depths.append(self._depths[-1] + (not function.helper))
        if function.helper or len(self.records) >= self._limit:
            self.missed += not function.helper
            self.open.append(before)
            return
        record = CallRecord(function, self._depths[-1], frame.cfa, guest.cpu.sp, before)
        record.chain = before.chain if before else []
        record.chain.append(record)
        # The registers of a call that began before the tracer did are in its snapshot alone.
        is_new = tail or frame.first_step == guest.steps
        record.arguments = self._declared_arguments(frame) if is_new else None
        if record.arguments is None:
            record.registers = guest.cpu.snapshot() if is_new else frame.entry
            record.stack = guest.memory.peek(
                frame.cfa + guest.abi.shadow_space, _STACK_WORDS * guest.abi.word
            )
        self.records.append(record)
        self.open.append(record)

    def _close(self) -> CallRecord | None:
        frame, record = self._frames.pop(), self.open.pop()
        self._depths.pop()
        if record and record.arguments is None:
            self._learn(record.function, frame)
        return record

    def _learn(self, function: GuestFunction, frame: Activation) -> None:
        """The first run of each segment is taken for one path, to find the stack arguments that it loads."""
        function.inputs |= frame.inputs
        abi = self._guest.abi
        path = [each for segment in frame.seen for each in segment.instructions if each.flow != "call"]
        if not path or frame.tail_calls or self._stack_words.get((function), -1) >= _STACK_WORDS:
            return
        first = abi.return_address_size + abi.shadow_space
        touches = BlockSegment(path, 0, attention=False, hosted=False).touches
        loads = (touch for touch in touches if touch.access.loads and touch.at.base == SP)
        words = max(
            ((load.at.offset + load.access.size - first - 1) // abi.word + 1 for load in loads), default=0
        )
        self._stack_words[function] = min(max(words, self._stack_words.get(function, 0)), _STACK_WORDS)

    def served(self, arguments: list[str], result: str | None) -> None:
        record = self.open[-1]
        if record and record.function is self._guest.calls.top.function:
            record.arguments, record.result = arguments, result

    def leaving(self, frame: Activation) -> None:
        record = self._close()
        if record is None:
            return
        result = record.result if record.function.routine else self._result(record.chain[0].function, frame)
        for each in record.chain:
            each.result, each.returned = result, True

    def _declared_arguments(self, frame: Activation) -> list[str] | None:
        guest, signature = self._guest, frame.function.signature
        prototype = guest.functions.prototype(frame.function)
        if prototype is None or signature is None:
            return None
        texts = []
        for parameter, placement in zip(prototype.parameters, signature.parameters, strict=False):
            try:
                text = shown(
                    guest, parameter.type, passing.fetch(guest.cpu, guest.memory, placement, frame.cfa)
                )
            except BadAccess:
                text = "?"
            texts.append(f"{parameter.name}={text}" if parameter.name else text)
        return texts + ["..."] * prototype.variadic

    def _result(self, function: GuestFunction, frame: Activation) -> str | None:
        guest, prototype = self._guest, self._guest.functions.prototype(function)
        if prototype is None or function.signature is None:
            guess = guessed_result(guest, frame, always=len(guest.calls.frames) == 1)
            return guess.text if guess else None
        placement = function.signature.result
        if placement is None or prototype.result is None:
            return None
        if placement.by_reference:
            return "{...}"
        return shown(guest, prototype.result, passing.fetch(guest.cpu, guest.memory, placement, 0))

    def _guessed_arguments(self, record: CallRecord) -> Iterator[str]:
        guest, cpu = self._guest, self._guest.cpu
        abi = record.function.convention.abi
        fastcall = []
        if abi.callee_may_pop and record.function.name.startswith("@"):
            both = abi.classify(prototype_of("", ":ii", abi)._replace(convention="fastcall"))
            fastcall = [piece.register for each in both.parameters for piece in each.pieces if piece.register]
        for name in dict.fromkeys((*abi.integer_arguments, *fastcall, *abi.float_arguments)):
            if record.function.inputs & cpu.bit.get(name, 0):
                bits = cpu.value_in(record.registers, name)
                value = guessed_real(bits) if name in cpu.floats else word_text(guest, bits, abi.word)
                yield f"{name}={value}"
        for index in range(self._stack_words.get(record.function, 0)):
            data = record.stack[index * abi.word :][: abi.word]
            yield word_text(guest, int.from_bytes(data, "little"), abi.word)

    def finish(self) -> list[TracedCall]:
        """Call it once, when the run has stopped."""
        inner = None
        for frame, record in zip(reversed(self._frames), reversed(self.open), strict=True):
            if inner:
                frame.absorb(inner)
            if record and record.arguments is None:
                self._learn(record.function, frame)
            inner = frame
        return [
            TracedCall(
                function=record.function.name,
                arguments=tuple(
                    self._guessed_arguments(record) if record.arguments is None else record.arguments
                ),
                result=record.result,
                depth=record.depth,
                sp=record.sp,
                stack=max(self._guest.stack.origin - record.sp, 0),
                tail=record.replaces is not None,
                returned=record.returned,
            )
            for record in self.records
        ]
