"""One run from start to end, and all that was asked about it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.findings import Finding
from callframe.machine.ending import describe
from callframe.machine.engine import Machine, replay
from callframe.machine.guest.console import Echo
from callframe.machine.guest.plan import RunPlan
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import RunStop, Violation
from callframe.machine.limits import size_text
from callframe.machine.model import Run
from callframe.machine.observe import stop_point
from callframe.machine.observe.backtrace import backtrace, true_levels
from callframe.machine.observe.layouts import FrameFinder
from callframe.machine.observe.tracing import Tracer
from callframe.machine.observe.walkers import Method, walk


class Views(NamedTuple):
    trace: bool = False
    backtrace: bool = False
    walks: Sequence[Method] = ()
    backtrace_at: str | None = None
    record: FrameFinder | None = None
    """Where a recording gets the labels of its frames from."""
    record_from: int | None = None
    echo: Echo | None = None
    watch: Callable[[Machine], None] | None = None
    """Is given the machine before it starts."""


def execute(plan: RunPlan, call: str, views: Views) -> Run:
    wanted = stop_point.addresses_of(plan.image, views.backtrace_at) if views.backtrace_at else None
    machine = Machine(plan, views.echo)
    guest = machine.guest
    tracer = Tracer(guest, plan.limits.trace) if views.trace else None
    if views.watch:
        views.watch(machine)
    stop = machine.run(plan.limits.steps)
    ending = describe(guest, stop, machine.first_call, call)
    normal = ending.outcome in ("returned", "exited")
    findings = _findings(machine, stop)
    notes = [*plan.image.notes, *guest.notes.values()]
    notes += [f"the program could not open '{name}'; --file gives it a file" for name in guest.files.missed]
    if guest.heap.exhausted and "--heap-size" not in ending.message:
        limit = size_text(plan.limits.heap)
        notes.append(f"an allocation failed at the heap's limit of {limit}; --heap-size raises it")
    viewed: Guest | None = None if normal else guest
    if wanted:
        step = stop_point.first_arrival(guest, wanted[0])
        viewed = (
            None
            if step is None
            else stop_point.in_body(guest, step)
            if wanted[1]
            else replay(plan, step).guest
        )
        notes += [] if viewed else [f"the run never came to {views.backtrace_at}, so there is no backtrace"]
    elif normal and views.backtrace:
        viewed = stop_point.in_body(guest, guest.calls.deepest_step)
    elif views.walks:
        viewed = replay(plan, guest.place_step).guest
    run = Run(
        outcome=ending.outcome,
        value=ending.value,
        stdout=guest.console.text(1),
        instructions=guest.steps,
        peak_stack=guest.stack.peak,
        max_depth=guest.calls.max_depth,
        findings=tuple(finding for _, finding in findings),
        backtrace=backtrace(true_levels(viewed), plan.image) if viewed else (),
        message=ending.message,
        place=None if normal else guest.code.step(guest.place.address),
        stderr=guest.console.text(2),
        call=call,
        path=plan.image.units[0].path,
        abi=plan.image.abi.name,
        profile="course" if plan.course else "default",
        stack_size=guest.stack.size,
        stopped_in=None if normal else guest.functions.around(guest.place.address),
        finding_functions=tuple(function for function, _ in findings),
        buffers=tuple(machine.first_call.buffers()),
        overflow=ending.overflow,
        walks=tuple(walk(viewed, method) for method in views.walks) if viewed else (),
        trace=tuple(tracer.finish()) if tracer else (),
        untraced_calls=tracer.missed if tracer else 0,
        notes=tuple(notes),
        files=guest.files.contents(),
    )
    if views.record is None:
        return run
    from callframe.machine.observe.recorder import record

    # Of a long run that goes wrong, the end is what matters. A jump to itself is the end when first reached.
    spun = (
        stop_point.first_arrival(guest, [guest.place.address]) if not normal and guest.place.spins else None
    )
    end = guest.place_step if spun is None else spun
    start = 0 if normal else max(end + 1 - plan.limits.trace, 0)
    if views.record_from is not None:
        start = min(views.record_from, end)
    return replace(run, recording=record(plan, views.record, start, spun))


def _findings(machine: Machine, stop: RunStop) -> list[tuple[str, Finding]]:
    """Each with its function. An error makes a warning of the same rule there moot."""
    found = dict(machine.monitor.warnings)
    if isinstance(stop, Violation):
        found.pop((stop.finding.rule, stop.function), None)
        found[stop.finding.rule, stop.function] = stop.finding
    return [(function, finding) for (_, function), finding in found.items()]
