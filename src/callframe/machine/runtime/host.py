"""Runs a routine for the guest: fetches its arguments, and leaves the registers as a real callee may."""

from __future__ import annotations

from typing import Any, NamedTuple

from callframe.abi import Abi
from callframe.abi.ctype import Prototype
from callframe.abi.signature import Placement, Signature
from callframe.machine.checks.monitor import Monitor
from callframe.machine.guest import memory, passing
from callframe.machine.guest.image import Routine
from callframe.machine.guest.processor import SCRAMBLED
from callframe.machine.guest.scalars import prototype_of
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import BadAccess, RuntimeExhausted
from callframe.machine.guest.values import shown
from callframe.machine.runtime import variables

_MOST_SHAPES = 1000


class Shape(NamedTuple):
    prototype: Prototype
    signature: Signature
    arguments: int
    result: int
    """The registers that carry them."""


class Host:
    def __init__(self, guest: Guest, monitor: Monitor) -> None:
        self.monitor = monitor
        self.guest = guest
        self.abi = guest.abi
        self.cpu = cpu = guest.cpu
        self.memory = guest.memory
        self.console = guest.console
        self.heap = guest.heap
        self.state: dict[str, Any] = {}
        """What routines such as strtok and rand remember."""
        variables.install(guest.image, guest.memory, cpu)
        if guest.plan.course:
            guest.memory.map(memory.COURSE_DATA, 0x40000)
        self._volatile = guest.functions.convention(self.abi).volatile
        self._scramble = cpu.setter({name: cpu.marker(name, SCRAMBLED) for name in cpu.names(self._volatile)})
        self.further_results: dict[str, int] = {}
        """What the routine that is running leaves in other registers than that of its result."""
        self._shapes: dict[tuple[str, str], Shape] = {}
        self._shape = ""
        self._shown: list[str] = []
        self._calls = 0

    def begin(self, name: str) -> None:
        """Counts a routine or a system call against the limit on the runtime's work."""
        self.guest.serving = name
        self._calls += 1
        if not self.guest.plan.limits.allows_runtime(self._calls, self.memory.traffic):
            raise RuntimeExhausted

    def _classified(self, shape: str, abi: Abi) -> Shape:
        key = (shape, abi.name)
        if key not in self._shapes:
            if len(self._shapes) > _MOST_SHAPES:
                self._shapes.clear()
            prototype = prototype_of("", shape, abi)
            signature = abi.classify(prototype)
            result = [signature.result] if signature.result else []
            self._shapes[key] = Shape(
                prototype, signature, self._mask(*signature.parameters), self._mask(*result)
            )
        return self._shapes[key]

    def _mask(self, *placements: Placement) -> int:
        return self.cpu.mask(piece.register or "" for each in placements for piece in each.pieces)

    def serve(self, address: int, sp: int) -> None:
        function = self.guest.functions.at(address)
        if function.routine is None:
            raise BadAccess(address, "jumps to")
        self.begin(function.name)
        if function.routine.shape is None:
            function.routine.body(self)
        else:
            self._call(function.routine, function.routine.shape, sp)

    def _call(self, routine: Routine, shape: str, sp: int) -> None:
        guest, abi = self.guest, self.abi
        frame = guest.calls.top
        if abi.link_register and not self.memory.region_at(sp - 1):
            raise BadAccess(sp - abi.word, "writes")  # A real callee would need some stack.
        self._shape, self._shown = shape, []
        known = self._classified(shape, routine.abi or abi)
        cfa = sp + abi.return_address_size
        placement, ctype = known.signature.result, known.prototype.result
        hidden = (
            passing.fetch_pointer(self.cpu, self.memory, placement, cfa)
            if placement and placement.by_reference
            else 0
        )
        try:
            result = routine.body(self, *self._fetch(known, 0))
        except BaseException:
            self._tell(None)
            raise
        self._scramble()
        self.cpu.spoil_upper_halves()
        self._scramble_stack(sp, cfa)
        data = passing.to_bytes(ctype, result) if ctype else b""
        if placement and hidden:
            self.memory.write(hidden, data)
            self.cpu.set(abi.integer_results[0], hidden)
        elif placement:
            passing.deliver(self.cpu, self.memory, placement, cfa, data)
        frame.written |= self._volatile
        guest.calls.stale = (
            self._volatile & ~known.result & ~(self.cpu.bit[abi.integer_results[0]] if hidden else 0)
        )
        while self.further_results:
            name, value = self.further_results.popitem()
            self.cpu.set(name, value)
            guest.calls.stale &= ~self.cpu.bit[name]
        self._tell(shown(guest, ctype, data) if ctype and guest.observer else None)

    def _tell(self, result: str | None) -> None:
        if self.guest.observer:
            self.guest.observer.served(self._shown, result)

    def _scramble_stack(self, sp: int, cfa: int) -> None:
        junk = SCRAMBLED.to_bytes(2, "little")
        below = min(self.abi.red_zone, sp - self.guest.stack.low)
        if below > 0:
            self.memory.write(sp - below, junk * (below // 2))
        if self.abi.shadow_space:
            self.memory.write(cfa, junk * (self.abi.shadow_space // 2))

    def _fetch(self, shape: Shape, first: int) -> list[Any]:
        guest = self.guest
        frame = guest.calls.top
        self.monitor.uses(guest.place, shape.arguments)
        frame.inputs |= shape.arguments
        cfa = self.cpu.sp + self.abi.return_address_size
        values = []
        for parameter, placement in zip(
            shape.prototype.parameters[first:], shape.signature.parameters[first:], strict=True
        ):
            data = passing.fetch(self.cpu, self.memory, placement, cfa)
            values.append(passing.to_number(parameter.type, data))
            if guest.observer:
                self._shown.append(shown(guest, parameter.type, data))
        return values

    def unnamed(self, letters: str) -> list[Any]:
        """The arguments that stand for the `...` of the routine that is running, given their types."""
        shape = self._classified(self._shape + letters, self.abi)
        if shape.signature.al is not None:
            self.monitor.counts_vectors(shape.signature.al)
        return self._fetch(shape, len(shape.signature.parameters) - len(letters))
