"""Records a run by repeating it twice: once to learn the frames, and once to read their slots."""

from __future__ import annotations

from callframe.frame.model import Frame
from callframe.machine import layouts
from callframe.machine.engine import Machine
from callframe.machine.functions import Function
from callframe.machine.layouts import FrameFinder
from callframe.machine.model import TracedCall
from callframe.machine.plan import Plan
from callframe.machine.recording import Listed, Moment, RecordedCall, Recording, Row, cell_key
from callframe.machine.sampler import Sampler
from callframe.machine.stops import Exited, Paused, Returned
from callframe.machine.surveyor import SurveyedCall, Surveyor

_MOST_LISTED = 400
"""Instructions of one function that are listed although they never ran."""


def _stepping_machine(plan: Plan) -> Machine:
    machine = Machine(plan)
    machine.single_step()
    return machine


def record(plan: Plan, find_frame: FrameFinder) -> Recording:
    limit = min(plan.limits.trace, plan.limits.steps)
    machine = _stepping_machine(plan)
    surveyor = Surveyor(machine)
    stop = machine.run(limit)
    ended = isinstance(stop, Returned | Exited)
    if ended:
        surveyor.end()
    traced = dict(zip(surveyor.noted, surveyor.finish(), strict=True))
    known_layouts: dict[tuple[Row, ...], int] = {}
    frames: dict[Function, Frame | None] = {}
    calls, cells = [], {}
    for call in surveyor.calls:
        if call.function not in frames:
            frames[call.function] = _static_frame(machine, call.function, find_frame)
        rows = _rows(machine, call, frames[call.function])
        cells.update({cell_key(call.cfa + row.offset, row): (call.cfa + row.offset, row) for row in rows})
        title = _title(traced[call.noted]) if call.noted else call.function.name
        layout = known_layouts.setdefault(rows, len(known_layouts))
        calls.append(
            RecordedCall(
                call.parent,
                call.function.name,
                title,
                call.cfa,
                layout,
                call.depth,
                call.first,
                call.replaces,
            )
        )
    used = machine.cpu.names(surveyor.used | machine.cpu.bit[machine.abi.stack_pointer])
    registers = [*machine.cpu.integers, *(name for name in machine.cpu.floats if name in used)]
    twin = _stepping_machine(plan)
    sampler = Sampler(twin, registers, cells)
    twin.run(limit)
    if ended:
        sampler.stepping(None)
    events = {moment: _return_text(traced[noted]) for moment, noted in surveyor.returns.items()}
    addresses = _listed_addresses(machine, {address for address, _, _ in surveyor.moments}, list(frames))
    index_of = {address: index for index, address in enumerate(addresses)}
    return Recording(
        top=machine.stack.origin,
        stack_pointer=machine.abi.stack_pointer,
        frame_pointer=machine.abi.frame_pointer,
        registers=registers,
        preserved=[name for name, _ in machine.abi.preserved],
        used=used,
        code=[_listed(machine, address) for address in addresses],
        sources=machine.image.sources,
        compiled=[
            unit.source.path for unit in machine.image.units if unit.source and unit.source.language == "c"
        ],
        calls=calls,
        layouts=list(known_layouts),
        moments=[Moment(index_of.get(address, -1), call, sp) for address, call, sp in surveyor.moments],
        histories={**sampler.histories, "event": (list(events), list(events.values()))},
        complete=not isinstance(stop, Paused) or limit == plan.limits.steps,
    )


def _title(call: TracedCall) -> str:
    return f"{call.function}({', '.join(call.arguments)})"


def _return_text(call: TracedCall) -> str:
    return f"{_title(call)} returned {call.result or ''}".rstrip()


def _static_frame(machine: Machine, function: Function, find_frame: FrameFinder) -> Frame | None:
    placed = machine.image.placed_at(function.address)
    return find_frame(placed.unit, function.address - placed.shift, function.name) if placed else None


def _rows(machine: Machine, call: SurveyedCall, frame: Frame | None) -> tuple[Row, ...]:
    """What lies above the CFA is drawn in the caller's frame, so only the first call has it."""
    if call.function.routine:
        return ()
    known: list[Row] = []
    if frame:
        moved = (base for base in frame.bases if base.address in call.moves)
        bases = {base.name: call.moves[base.address or 0] - call.cfa for base in moved}
        rows = layouts.static_rows(frame, bases)
        known = [row for row in rows if row.offset < 0 or call.parent < 0]
    pushed = machine.abi.link_register is None and (call.parent >= 0 or not machine.plan.start.process)
    return layouts.merged(known, call.stores, call.lowest - call.cfa, machine.abi, pushed=pushed)


def _listed_addresses(machine: Machine, run: set[int], functions: list[Function]) -> list[int]:
    addresses = run - {-1}
    for function in functions:
        address = function.address
        for _ in range(_MOST_LISTED if function.unit else 0):
            addresses.add(address)
            address = machine.code.at(address).end
            if address in machine.functions.starts or not machine.image.is_code(address):
                break
    return sorted(addresses)


def _listed(machine: Machine, address: int) -> Listed:
    step = machine.code.step(address)
    return Listed(step.address, step.instruction, machine.functions.around(address), step.file, step.line)
