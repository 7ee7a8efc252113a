"""Records a run by repeating it twice: once to learn the frames, and once to read their slots."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

from callframe.abi.rounding import round_down
from callframe.frame.model import Frame
from callframe.machine.engine import Machine
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.plan import RunPlan
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import Exited, Paused, Returned
from callframe.machine.model import TracedCall
from callframe.machine.observe import layouts
from callframe.machine.observe.frame_pass import OUTER_CALLS, Allocations, FramePass, ObservedCall
from callframe.machine.observe.layouts import FrameFinder
from callframe.machine.observe.source_variables import SourceVariables
from callframe.machine.observe.value_pass import ValuePass
from callframe.machine.recording import Listed, RecordedCall, RecordedMoment, Recording, SlotRow, cell_key

_NOTHING = Allocations()
_MOST_CODE = 1 << 18
"""Bytes of one section whose lines are looked up."""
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

    def __init__(self, guest: Guest, find_frame: FrameFinder, variables: SourceVariables) -> None:
        self._guest = guest
        self._find_frame = find_frame
        self._variables = variables
        self._known: dict[object, int] = {}
        self.static: dict[GuestFunction, Frame | None] = {}
        self.layouts: list[tuple[SlotRow, ...]] = []

    def later_layouts(self, call: ObservedCall) -> tuple[tuple[int, int], ...]:
        phases = [
            (0, self.layout_of(call)),
            *((first, self.layout_of(call, each)) for first, each in call.phases),
        ]
        return tuple(phase for before, phase in pairwise(phases) if phase[1] != before[1])

    def layout_of(self, call: ObservedCall, allocated: Allocations = _NOTHING) -> int:
        function, placed = call.function, self._guest.image.placed_at(call.function.address)
        if function not in self.static:
            entry = function.address - placed.shift if placed else 0
            self.static[function] = self._find_frame(placed.unit, entry, function.name) if placed else None
        frame = self.static[function]
        bases = _bases(frame, call, allocated) if frame else {}
        arrays = [row for _, row in allocated.arrays]
        key = (
            function,
            call.depth == 1,
            call.lowest - call.cfa,
            *bases.items(),
            *call.stores.values(),
            *arrays,
        )
        if key not in self._known:
            self._known[key] = len(self.layouts)
            self.layouts.append(self._rows(call, frame, bases, arrays) if frame else ())
        return self._known[key]

    def _rows(
        self, call: ObservedCall, frame: Frame, bases: dict[str, int], arrays: list[SlotRow]
    ) -> tuple[SlotRow, ...]:
        """What lies above the CFA is drawn in the caller's frame, so only the first call has it."""
        abi, first = self._guest.abi, call.depth == 1
        describe = partial(self._variables.described, function=call.function)
        static = layouts.static_rows(frame, bases, self._guest.cpu, describe)
        known = [row for row in static if row.offset < 0 or first]
        for array in arrays:
            if layouts.is_clear_of(array, (row for row in known if row.kind != "padding")):
                known.append(array)
        pushed = abi.link_register is None and not (first and self._guest.plan.start.process)
        return layouts.merged(known, call.stores, call.lowest - call.cfa, abi, pushed=pushed)


def _bases(frame: Frame, call: ObservedCall, allocated: Allocations) -> dict[str, int]:
    """The offset from the CFA of each base. What follows sp down past an alloca lies below the latest one."""
    bases: dict[str, int] = {}
    for base in frame.bases:
        if base.parent is not None and base.parent not in bases:
            continue
        fixed = bases.get(base.parent or "", 0) + base.parent_offset
        if base.kind == "alloca":
            bases[base.name] = fixed if allocated.sp is None else min(allocated.sp - call.cfa, fixed)
        elif not base.address:  # The analysis does not always know which instruction realigns.
            bases[base.name] = round_down(call.cfa + fixed, base.alignment) - call.cfa
        elif base.address in call.moves:
            bases[base.name] = call.moves[base.address] - call.cfa
    return bases


def record(plan: RunPlan, find_frame: FrameFinder, start: int, last: int | None = None) -> Recording:
    """From instruction number `start`, which the run must reach. Nothing new follows number `last`."""
    last = plan.limits.steps if last is None else last
    limit = min(start + plan.limits.trace, last)
    machine = _stepping_machine(plan, start)
    guest = machine.guest
    frame_pass = FramePass(guest)
    stop = machine.run(limit)
    ended = isinstance(stop, Returned | Exited)
    if ended:
        frame_pass.end()
    traced = dict(zip(frame_pass.records, frame_pass.finish(), strict=True))
    dropped = max(min(call for _, call, _ in frame_pass.moments) - OUTER_CALLS, 0)
    frames = _Frames(guest, find_frame, frame_pass.variables)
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
            later=frames.later_layouts(call),
        )
        for call in frame_pass.calls[dropped:]
    ]
    shown = {(call.cfa, layout) for call in calls for _, layout in ((0, call.layout), *call.later)}
    slots = {(cfa + row.offset, row) for cfa, layout in shown for row in frames.layouts[layout]}
    cells = {cell_key(address, row): (address, row) for address, row in sorted(slots)}
    used = guest.cpu.names(frame_pass.used | guest.cpu.bit[guest.abi.stack_pointer])
    registers = [*guest.cpu.integers, *(name for name in guest.cpu.floats if name in used)]
    twin = _stepping_machine(plan, start)
    value_pass = ValuePass(twin.guest, registers, cells, frame_pass.variables.types)
    twin.run(limit)
    if ended:
        value_pass.stepping(None)
    elif not isinstance(stop, Paused):
        value_pass.last_words()
    events = _events(
        calls, {moment: _return_text(traced[each]) for moment, each in frame_pass.returns.items()}
    )
    stack = guest.stack
    addresses = _listed_addresses(
        guest, {address for address, _, _ in frame_pass.moments}, list(frames.static)
    )
    index_of = {address: index for index, address in enumerate(addresses)}
    return Recording(
        start=start,
        top=guest.stack.origin,
        stack_pointer=guest.abi.stack_pointer,
        frame_pointer=guest.cpu.frame_pointer_in(guest.image.mode_at(plan.start.address)),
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
        complete=not isinstance(stop, Paused) or limit == last,
        guard=(stack.guard, stack.low) if stack.low <= stack.origin <= stack.end else None,
        code_lines=_code_lines(guest),
        types=frame_pass.variables.types,
    )


def _events(calls: list[RecordedCall], returns: dict[int, str]) -> dict[int, str]:
    events = {
        call.first: f"tail call: {call.replaces} jumped to {call.title}, which takes over its frame"
        for call in calls
        if call.replaces
    }
    # A function of the runtime has returned by the next moment.
    for moment, text in returns.items():
        events[moment] = f"{events[moment]}; {text}" if moment in events else text
    return dict(sorted(events.items()))


def _code_lines(guest: Guest) -> dict[str, list[int]]:
    image = guest.image
    written = (each for each in image.placed if each.executable and each.unit.source)
    lines = {
        image.line_at(address) for each in written for address in range(each.start, each.end)[:_MOST_CODE]
    }
    return {path: sorted(each.line for each in lines if each and each.file == path) for path in image.sources}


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
            if (
                address in guest.functions.starts
                or not guest.image.is_code(address)
                or guest.image.is_data_in_code(address)
            ):
                break
    return sorted(addresses)


def _listed(guest: Guest, address: int) -> Listed:
    step = guest.code.step(address)
    return Listed(step.address, step.instruction, guest.functions.around(address), step.file, step.line)
