"""Backtraces made from the guest's memory alone, as profilers and debuggers make them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from callframe.errors import CallframeError
from callframe.machine.guest.code import EXIT
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import BadAccess
from callframe.machine.model import Walk
from callframe.machine.observe.backtrace import Level, backtrace, true_levels
from callframe.unwind.model import RETURN_ADDRESS, Location, Row

Method = Literal["frame-pointer", "unwind"]
_Found = Iterator[tuple[int, int]]
"""The CFA and the return address of each frame."""


class _Stuck(Exception):
    pass


def walk(guest: Guest, method: Method) -> Walk:
    frames, truth = guest.calls.frames[::-1], true_levels(guest)
    calls = {frame.return_address: level for frame, level in zip(frames, truth[1:], strict=False)}
    levels, right, problem = [truth[0]._replace(tail_calls=0)], 1, None
    steps = _by_frame_pointer(guest) if method == "frame-pointer" else _by_tables(guest)
    explain = _frame_pointer_problem if method == "frame-pointer" else _table_problem
    try:
        for index, (cfa, address) in enumerate(steps):
            expected = frames[index] if index < len(frames) and problem is None else None
            if expected and expected.return_address is None:
                break
            # A frame record may be a copy, lower down; it is right if it is this frame's own.
            inner = frames[index - 1].cfa if expected and index else guest.cpu.sp
            own = expected and (
                inner < cfa <= expected.cfa if method == "frame-pointer" else cfa == expected.cfa
            )
            if expected and not (own and address == expected.return_address):
                problem = explain(guest, truth, index, cfa, address)
            if address == EXIT or len(levels) > len(frames) + 2:
                break
            known = calls.get(address) or Level(guest.functions.around(address), address)
            levels.append(Level(known.function, known.address))
            right += problem is None
            if not guest.image.is_code(address):
                break
    except (_Stuck, BadAccess) as stuck:
        why = (
            str(stuck)
            if isinstance(stuck, _Stuck)
            else f"it leads to {stuck.address:#x}, which is not mapped"
        )
        if right < len(frames):
            problem = problem or f"the walk ends in {truth[right - 1].function}: {why}"
    return Walk(method, backtrace(levels, guest.image), right, problem)


def _by_frame_pointer(guest: Guest) -> _Found:
    abi, cpu, memory = guest.abi, guest.cpu, guest.memory
    pointer, floor = cpu.get(cpu.frame_pointer), cpu.sp
    while True:
        cfa = cpu.frame_record(memory, pointer) + 2 * abi.word
        if cfa - 2 * abi.word < floor or not memory.region_at(cfa - 1):
            raise _Stuck(f"{cpu.frame_pointer} holds {pointer:#x}, which points to no frame record")
        yield cfa, cpu.code_address(memory.number(cfa - abi.word))
        pointer, floor = memory.number(cfa - 2 * abi.word), cfa


def _frame_pointer_problem(guest: Guest, truth: Sequence[Level], index: int, cfa: int, address: int) -> str:
    name, register = truth[index].function, guest.cpu.frame_pointer
    if cfa > (truth[index].cfa or 0) and index + 1 < len(truth):
        missed = truth[index + 1].function
        return (
            f"{name} has set up no frame record here, so {register} is an outer one and {missed} is skipped"
        )
    if not guest.cpu.keeps_frame_chain:
        return (
            f"{register} points into the frame of {name} and not at a record: {guest.abi.name} keeps no chain"
        )
    return f"in {name}, {register} leads to {guest.image.name_of(address)}, which is not its return address"


def _table_problem(guest: Guest, truth: Sequence[Level], index: int, cfa: int, address: int) -> str:
    name, true_cfa = truth[index].function, truth[index].cfa or 0
    if cfa != true_cfa:
        side = "low" if cfa < true_cfa else "high"
        return f"the unwind table puts the CFA of {name} {abs(cfa - true_cfa):,} bytes too {side}"
    return f"where the table looks for the return address of {name}, it finds {guest.image.name_of(address)}"


def _row_at(guest: Guest, address: int, *, innermost: bool) -> Row:
    abi, placed = guest.abi, guest.image.placed_at(address)
    entry = placed.unit.unwind_at(address - placed.shift) if placed else None
    if placed and entry is None:
        entry = placed.unit.exception_entry_at(address - placed.shift)
    if guest.cpu.implies_leaves and entry is None and abi.link_register:
        link = Location("value", abi.link_register) if innermost else Location("undefined")
        return Row(address, Location("value", abi.stack_pointer), {RETURN_ADDRESS: link})
    if (
        guest.cpu.implies_leaves
        and not abi.link_register
        and (entry is None or (innermost and guest.place.flow == "return"))
    ):
        return Row(
            address,
            Location("value", abi.stack_pointer, abi.word),
            {RETURN_ADDRESS: Location("at", None, -abi.word)},
        )
    if placed is None or entry is None:
        raise _Stuck("no unwind entry covers it")
    try:
        return next(row for row in reversed(entry.rows()) if row.address <= address - placed.shift)
    except CallframeError as error:
        raise _Stuck(error.message) from error


def _by_tables(guest: Guest) -> _Found:
    registers = {name: guest.cpu.get(name) for name in guest.cpu.integers}
    address, innermost = guest.place.address, True
    while True:
        row = _row_at(guest, address, innermost=innermost)
        cfa = _evaluate(row.cfa, registers, 0, guest.memory.number)
        wanted = {
            name: place
            for name, place in row.saved.items()
            if name in registers and place.kind in ("at", "value")
        }
        address = _evaluate(row.saved[RETURN_ADDRESS], registers, cfa, guest.memory.number)
        registers |= {
            name: _evaluate(place, registers, cfa, guest.memory.number) for name, place in wanted.items()
        }
        registers[guest.abi.stack_pointer], address = cfa, guest.cpu.code_address(address)
        yield cfa, address
        address, innermost = address - 1, False


def _evaluate(place: Location, registers: dict[str, int], cfa: int, read: Callable[[int], int]) -> int:
    if place.kind not in ("at", "value") or (place.register and place.register not in registers):
        raise _Stuck("its unwind entry gives no place for the return address")
    value = (registers[place.register] if place.register else cfa) + place.offset
    return read(value) if place.kind == "at" else value
