"""Records a run by repeating it twice: once to learn the frames, and once to read their slots."""

from __future__ import annotations

from callframe.frame.model import Frame
from callframe.machine.engine import Machine
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.plan import RunPlan
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Exited, Paused, Returned
from callframe.machine.model import TracedCall
from callframe.machine.observe import layouts
from callframe.machine.observe.frame_pass import OUTER_CALLS, FramePass, ObservedCall
from callframe.machine.observe.layouts import FrameFinder
from callframe.machine.observe.value_pass import ValuePass
from callframe.machine.recording import Listed, RecordedCall, RecordedMoment, Recording, SlotRow, cell_key

_MOST_LISTED = 400
"""Instructions of one function that are listed although they never ran."""


def _stepping_machine(plan: RunPlan, start: int) -> Machine:
    machine = Machine(plan)
    if start:
        machine.run(start)
    machine.single_step()
    return machine


class _Frames:
    """Gives each call its rows. Calls that did the same share them."""

    def __init__(self, guest: Guest, find_frame: FrameFinder) -> None:
        self._guest = guest
        self._find_frame = find_frame
        self._known: dict[object, int] = {}
        self.static: dict[GuestFunction, Frame | None] = {}
        self.layouts: list[tuple[SlotRow, ...]] = []

    def layout_of(self, call: ObservedCall) -> int:
        function, placed = call.function, self._guest.image.placed_at(call.function.address)
        if function not in self.static:
            entry = function.address - placed.shift if placed else 0
            self.static[function] = self._find_frame(placed.unit, entry, function.name) if placed else None
        frame = self.static[function]
        moved = (base for base in frame.bases if base.address in call.moves) if frame else ()
        bases = {base.name: call.moves[base.address or 0] - call.cfa for base in moved}
        key = (function, call.depth == 1, call.lowest - call.cfa, *bases.items(), *call.stores.values())
        if key not in self._known:
            self._known[key] = len(self.layouts)
            self.layouts.append(self._rows(call, frame, bases) if frame else ())
        return self._known[key]

    def _rows(self, call: ObservedCall, frame: Frame, bases: dict[str, int]) -> tuple[SlotRow, ...]:
        """What lies above the CFA is drawn in the caller's frame, so only the first call has it."""
        abi, first = self._guest.abi, call.depth == 1
        known = [row for row in layouts.static_rows(frame, bases, self._guest.cpu) if row.offset < 0 or first]
        pushed = abi.link_register is None and not (first and self._guest.plan.start.process)
        return layouts.merged(known, call.stores, call.lowest - call.cfa, abi, pushed=pushed)


def record(plan: RunPlan, find_frame: FrameFinder, start: int) -> Recording:
    """From instruction number `start`, which the run must reach."""
    limit = min(start + plan.limits.trace, plan.limits.steps)
    machine = _stepping_machine(plan, start)
    guest = machine.guest
    frame_pass = FramePass(guest)
    stop = machine.run(limit)
    ended = isinstance(stop, Returned | Exited)
    if ended:
        frame_pass.end()
    traced = dict(zip(frame_pass.records, frame_pass.finish(), strict=True))
    dropped = max(min(call for _, call, _ in frame_pass.moments) - OUTER_CALLS, 0)
    frames = _Frames(guest, find_frame)
    calls = [
        RecordedCall(
            parent=max(call.parent - dropped, -1),
            function=call.function.name,
            title=_title(traced[call.record]) if call.record else call.function.name,
            cfa=call.cfa,
            layout=frames.layout_of(call),
            depth=call.depth,
            first=call.first,
            replaces=call.replaces,
        )
        for call in frame_pass.calls[dropped:]
    ]
    slots = {(call.cfa + row.offset, row) for call in calls for row in frames.layouts[call.layout]}
    cells = {cell_key(address, row): (address, row) for address, row in sorted(slots)}
    used = guest.cpu.names(frame_pass.used | guest.cpu.bit[guest.abi.stack_pointer])
    registers = [*guest.cpu.integers, *(name for name in guest.cpu.floats if name in used)]
    twin = _stepping_machine(plan, start)
    value_pass = ValuePass(twin.guest, registers, cells)
    twin.run(limit)
    if ended:
        value_pass.stepping(None)
    events = {moment: _return_text(traced[each]) for moment, each in frame_pass.returns.items()}
    addresses = _listed_addresses(
        guest, {address for address, _, _ in frame_pass.moments}, list(frames.static)
    )
    index_of = {address: index for index, address in enumerate(addresses)}
    return Recording(
        start=start,
        top=guest.stack.origin,
        stack_pointer=guest.abi.stack_pointer,
        frame_pointer=guest.abi.frame_pointer,
        registers=registers,
        preserved=[name for name, _ in guest.abi.preserved],
        used=used,
        code=[_listed(guest, address) for address in addresses],
        sources=guest.image.sources,
        compiled=[
            unit.source.path for unit in guest.image.units if unit.source and unit.source.language == "c"
        ],
        calls=calls,
        layouts=frames.layouts,
        moments=[
            RecordedMoment(index_of.get(address, -1), call - dropped, sp)
            for address, call, sp in frame_pass.moments
        ],
        histories={**value_pass.histories, "event": (list(events), list(events.values()))},
        complete=not isinstance(stop, Paused) or limit == plan.limits.steps,
    )


def _title(call: TracedCall) -> str:
    return f"{call.function}({', '.join(call.arguments)})"


def _return_text(call: TracedCall) -> str:
    return f"{_title(call)} returned {call.result or ''}".rstrip()


def _listed_addresses(guest: Guest, run: set[int], functions: list[GuestFunction]) -> list[int]:
    addresses = run - {-1}
    for function in functions:
        address = function.address
        for _ in range(_MOST_LISTED if function.unit else 0):
            addresses.add(address)
            address = guest.code.at(address).end
            if address in guest.functions.starts or not guest.image.is_code(address):
                break
    return sorted(addresses)


def _listed(guest: Guest, address: int) -> Listed:
    step = guest.code.step(address)
    return Listed(step.address, step.instruction, guest.functions.around(address), step.file, step.line)
