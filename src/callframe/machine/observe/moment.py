"""Takes a `Snapshot` of a finished run, from short recordings around the moment that is asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator

from callframe.errors import CallframeError
from callframe.machine.engine import replay
from callframe.machine.guest.memory import PAGE
from callframe.machine.guest.plan import RunPlan
from callframe.machine.guest.state import Guest
from callframe.machine.model import Run
from callframe.machine.observe import stop_point
from callframe.machine.observe.layouts import FrameFinder
from callframe.machine.observe.recorder import record
from callframe.machine.observe.value_pass import ValuePass
from callframe.machine.recording import Recording, cell_key
from callframe.machine.snapshot import Guard, LiveFrame, OmittedCalls, Snapshot

_BEFORE, _AFTER = 10_000, 1_000
"""Instructions recorded around a moment. The first tell which slots are written, the others name them."""
_MOST_FRAMES = 24
_OUTERMOST, _INNERMOST = 3, 4
"""The frames that are kept of more than that."""


def snapshot(guest: Guest, run: Run, at: str, find_frame: FrameFinder) -> Snapshot:
    """`at` is `deepest`, `end`, `step=N`, a function, a line or FILE:LINE."""
    plan, end = guest.plan, guest.place_step
    at = "end" if at == "deepest" and run.overflow else at
    step = _step(guest, at)
    recording = _around(plan, find_frame, step)
    last = min(end - recording.start, len(recording.moments) - 1)
    moment = _deepest_moment(recording, last) if at == "deepest" else min(step - recording.start, last)
    step, now = recording.start + moment, recording.moments[moment]
    frames = _live_frames(recording, moment)
    here = replay(plan, step).guest
    drawn = _folded(frames, here, find_frame) if frames[-1].depth > _MOST_FRAMES else frames
    pointers = {recording.stack_pointer: now.sp}
    pointer = here.cpu.get(recording.frame_pointer)
    saves = (slot for each in frames for slot in each.slots if slot.row.kind == "saved-register")
    if pointer in {*(each.cfa for each in frames), *(slot.address for slot in saves)}:
        pointers = {recording.frame_pointer: pointer, **pointers}
    return Snapshot(
        frames=drawn,
        pointers=pointers,
        used=max(recording.top - now.sp, 0),
        step=step,
        instruction=recording.code[now.instruction] if now.instruction >= 0 else None,
        guard=_guard(guest, run, now.sp, last=step >= end),
        last=step >= end,
    )


def _step(guest: Guest, at: str) -> int:
    end = guest.place_step
    if at == "end":
        return end
    if at == "deepest":
        # The deepest call may have no frame of its own, and so set no new low.
        call = min(guest.calls.deepest_step, end)
        as_low = replay(guest.plan, call).guest.cpu.sp <= guest.stack.lowest
        return call if as_low else min(guest.stack.lowest_step, end)
    if counted := re.fullmatch(r"step\s*=\s*([0-9]{1,18})", at):
        if int(counted[1]) > guest.steps:
            raise CallframeError(f"--at: the run ends after {guest.steps:,} instructions")
        return min(int(counted[1]), end)
    try:
        addresses, is_function = stop_point.addresses_of(guest.image, at)
    except CallframeError as error:
        raise CallframeError(error.message.replace("--backtrace-at", "--at"), error.path) from None
    step = stop_point.first_arrival(guest, addresses)
    if step is None:
        raise CallframeError(f"--at: the run never comes to {at}")
    return stop_point.in_body(guest, step).steps if is_function else step


def _around(plan: RunPlan, find_frame: FrameFinder, step: int) -> Recording:
    start = max(step - _BEFORE, 0)
    limits = plan.limits._replace(trace=step - start + _AFTER)
    return record(plan._replace(limits=limits), find_frame, start)


def _deepest_moment(recording: Recording, last: int) -> int:
    """The last moment at which the lowest frame is whole, so that all its slots are filled."""
    moments = recording.moments
    found = min(range(last + 1), key=lambda each: (moments[each].sp, -recording.depth(each)))
    call, sp = moments[found].call, moments[found].sp
    while found < last and (moments[found + 1].call, moments[found + 1].sp) == (call, sp):
        found += 1
    return found


def _live_frames(recording: Recording, moment: int) -> list[LiveFrame]:
    """Outermost first. A late recording lacks the outer ones."""
    frames, floor = [], recording.moments[moment].sp
    for call, slots in recording.frames(moment):
        frames.append(LiveFrame(call.title, call.depth, call.cfa, floor, slots, call.replaces))
        floor = call.cfa
    return frames[::-1]


def _folded(frames: list[LiveFrame], here: Guest, find_frame: FrameFinder) -> list[LiveFrame | OmittedCalls]:
    calls = here.calls.frames
    outer = frames[:_OUTERMOST] if frames[0].depth == 1 else list(_outer_frames(here, find_frame))
    inner = frames[-_INNERMOST:]
    omitted = calls[len(outer) : inner[0].depth - 1]
    names = tuple(dict.fromkeys(each.function.name for each in omitted))
    return [*outer, OmittedCalls(names, len(omitted), outer[-1].floor - inner[0].cfa), *inner]


def _outer_frames(here: Guest, find_frame: FrameFinder) -> Iterator[LiveFrame]:
    """Their slots are as when they made their calls, and the values as now: a callee may store there."""
    callee = here.calls.frames[_OUTERMOST]
    step = (callee.before_tail_call or callee).first_step
    recording = _around(here.plan, find_frame, step)
    frames = _live_frames(recording, step - recording.start)[:_OUTERMOST]
    then = replay(here.plan, step).guest.memory
    cells = {cell_key(s.address, s.row): (s.address, s.row) for frame in frames for s in frame.slots}
    values = ValuePass(here, [], cells, recording.types)
    values.stepping(None)
    for frame in frames:
        slots = [
            slot
            if then.peek(slot.address, slot.row.size) == here.memory.peek(slot.address, slot.row.size)
            else slot._replace(text="".join(values.histories[cell_key(slot.address, slot.row)][1]))
            for slot in frame.slots
        ]
        yield frame._replace(slots=slots)


def _guard(guest: Guest, run: Run, sp: int, *, last: bool) -> Guard | None:
    stack = guest.stack
    if last and run.overflow:
        return Guard(stack.guard, stack.low, run.overflow.address)
    if last and stack.skipped_to is not None and run.outcome == "violation":
        return Guard(stack.committed - PAGE, stack.committed, stack.skipped_to)
    near = sp - stack.low < min(PAGE, stack.size // 2) and stack.origin == stack.top
    return Guard(stack.guard, stack.low, None) if near else None
