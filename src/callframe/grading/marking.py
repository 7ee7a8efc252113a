"""Grades one submission. Whatever goes wrong here costs its points, and raises nothing."""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from callframe.api.failures import internal_failure
from callframe.api.run import live_rules
from callframe.errors import CallframeError, FileError
from callframe.findings import Finding
from callframe.grading.cases import Assignment, Case
from callframe.grading.discarded import recurs_in_vain
from callframe.grading.expectations import depths_of, faults
from callframe.grading.model import CaseGrade, Grade
from callframe.grading.programs import Drivers, Linked, Programs
from callframe.grading.recursion import Bypass, Recursions
from callframe.grading.sources import Sources
from callframe.grading.submission import unpack
from callframe.machine.engine import Machine
from callframe.machine.guest.console import Keyboard
from callframe.machine.guest.plan import RunPlan
from callframe.machine.guest.state import Guest
from callframe.machine.limits import KIB, Limits
from callframe.machine.lookahead import doom
from callframe.machine.model import Run
from callframe.machine.session import Views, execute
from callframe.toolchain.companions import Companions
from callframe.toolchain.tools import scratch_folder
from callframe.wording import counted, listed

_SLACK = 16 * KIB
"""Room past what a case allows or expects: enough to tell by how much it is missed, and no more."""
_TRIAL = 10_000
"""Instructions."""
_LONGEST_MESSAGE = 1000
_MOST_ERRORS = 50
_FOR_THE_COMMAND_LINE = (
    (r"the folder of the source, and --confine is set", "the submission"),
    (r"name that file too", "hand that in too"),
    (r"; name a function and its arguments, as in --call .*", ""),
    (r"^--call: |, and --[a-z][^;]*", ""),
    (r"(?:;|, so)(?=[^;'\"\n]* --[a-z])[^;\n]*", ""),
)
"""What `run` says about its options, which a student cannot use."""

_Shown = Callable[[str], str]


def grade_submission(assignment: Assignment, drivers: Drivers, path: str) -> Grade:
    with scratch_folder() as folder:
        given = dict.fromkeys(path for case in assignment.cases for path in case.driver)
        options = replace(assignment.setup.build, companions=Companions((folder, *given)))
        try:
            sources = Sources(folder, unpack(path, folder, assignment.includes), options, drivers.abi)
        except Exception as error:
            return without_points(assignment, path, _errors(error, lambda text: text.replace(folder, "")))
        programs = Programs(sources, drivers, assignment.setup)
        grades: list[CaseGrade] = []
        errors: list[FileError] = []
        for case in assignment.cases:
            linked = None
            try:
                linked = programs.of(case)
                grades.append(_run_case(case, linked, sources.shown))
            except Exception as error:
                own = _errors(error, sources.shown)
                errors += [] if linked else own
                grades.append(_failed(case, own))
    gc.collect()  # Each emulator is part of a cycle, and holds far more memory than Python knows of.
    return _total(path, grades, programs.used, errors)


def without_points(assignment: Assignment, path: str, errors: Sequence[FileError]) -> Grade:
    return _total(path, [_failed(case, errors) for case in assignment.cases], (), errors)


def _total(path: str, cases: Sequence[CaseGrade], files: Iterable[str], errors: Sequence[FileError]) -> Grade:
    score, out_of = round(sum(each.score for each in cases), 6), round(sum(each.out_of for each in cases), 6)
    return Grade(path, score, out_of, tuple(cases), tuple(files), tuple(dict.fromkeys(errors)))


def _failed(case: Case, errors: Sequence[FileError]) -> CaseGrade:
    path, line, message = errors[0]
    more = f" (and {counted(len(errors) - 1, 'more error')})" * (len(errors) > 1)
    why = str(CallframeError(" ".join(message.split()), path, line)) + more
    return CaseGrade(case.name, False, why, 0, case.points, case.hidden)


def _errors(error: Exception, shown: _Shown) -> list[FileError]:
    known = error if isinstance(error, CallframeError) else internal_failure(error)
    return [
        FileError(path and shown(path), line, _for_a_student(shown(message)))
        for path, line, message in known.errors[:_MOST_ERRORS]
    ]


def _for_a_student(message: str) -> str:
    for pattern, replacement in _FOR_THE_COMMAND_LINE:
        message = re.sub(pattern, replacement, message)
    return _shortened(message)


def _shortened(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}..."


def _limits(case: Case) -> Limits:
    usual = Limits(steps=case.max_steps)
    output = 2 * len((case.stdout or b"") + (case.stderr or b"")) // KIB * KIB + _SLACK
    return usual._replace(
        stack=usual.stack if case.max_stack is None else case.max_stack + _SLACK,
        output=output if case.max_output is None else case.max_output,
    )


def _run_case(case: Case, linked: Linked, shown: _Shown) -> CaseGrade:
    start, spelled = linked.start(case)
    plan = RunPlan(
        image=linked.image,
        start=start,
        declarations=linked.declarations,
        limits=_limits(case),
        keyboard=Keyboard.of(case.stdin),
        command_line=(os.path.basename(shown(linked.student[0].path)), *case.args),
        rules=live_rules((), case.ignore),
        course=linked.course,
        intel=any(unit.source and unit.source.syntax == "intel" for unit in linked.student),
        files=case.files,
    )
    run, guest, recursions = _execute(plan, spelled, recursive=bool(case.recursive))
    wrong = [shown(each) for each in faults(case, run, guest, recursions, linked.student)]
    if recursions and not wrong:
        wrong += _idle_recursion(case, plan, run, guest, recursions, linked)
    # The faults of a run that ended quote its output, which must stay as it is.
    wrong = [*map(_shortened if run.passed else _for_a_student, wrong)]
    if wrong:
        wrong += [f"it could not open '{name}'" for name in guest.files.missed]
        wrong += [f"it {start.note}"] if start.note else []
    finished = run.outcome not in ("step-limit", "stack-overflow")
    why = "; ".join(wrong)
    return CaseGrade(
        name=case.name,
        passed=not wrong,
        why=why or None,
        score=0 if wrong else case.points,
        out_of=case.points,
        hidden=case.hidden,
        instructions=run.instructions if finished else None,
        peak_stack=run.peak_stack if finished else None,
        findings=tuple(_relocated(finding, shown) for finding in run.findings),
        finding_functions=run.finding_functions,
        stop=_stop(run, why, shown),
        stopped_in=run.stopped_in or "",
    )


def _idle_recursion(
    case: Case, plan: RunPlan, run: Run, guest: Guest, recursions: Recursions, linked: Linked
) -> list[str]:
    """A helper that recurs only for show can be left out, and the case still passes."""
    deep = [
        each
        for each, depth in depths_of(case, guest, recursions, linked.student).items()
        if depth >= case.min_depth
    ]
    if all(each.unit and recurs_in_vain(each.unit, guest.image.plain_name(each.name)) for each in deep):
        names = listed([each.name for each in deep])
        return [f"it must be recursive, but {names} calls itself and never uses the result"]
    if any(each.address == plan.start.address for each in deep):
        return []
    limits = plan.limits._replace(steps=min(plan.limits.steps, 2 * run.instructions + _SLACK))
    trial = plan._replace(rules=live_rules((), ["all"]), limits=limits)

    def passes_without(functions: dict[int, int]) -> bool:
        guests: list[Guest] = []

        def watch(machine: Machine) -> None:
            guests.append(machine.guest)
            Bypass(machine.guest, functions)

        try:
            return not faults(
                case, execute(trial, run.call, Views(watch=watch)), guests[0], None, linked.student
            )
        except CallframeError:
            return False

    if not passes_without({each.address: recursions.results[each] for each in deep}):
        return []
    # An array that is sorted already, say, shows nothing either way.
    if case.call and case.value is None and passes_without({plan.start.address: 0}):
        return []
    return [
        f"it must be recursive, but the answer is the same without {listed([each.name for each in deep])}"
    ]


def _stop(run: Run, why: str, shown: _Shown) -> Finding | None:
    place = run.place
    if run.passed or run.outcome == "violation" or not (place and place.line and place.source):
        return None
    file = place.file and shown(place.file)
    label = "it had come this far" if run.outcome == "step-limit" else "stopped here"
    message = why.removeprefix(f"{file}:{place.line}: ")
    step = replace(place, file=file, label=label)
    return Finding(run.outcome, "error", place.address, place.line, message, file, steps=(step,))


def _execute(plan: RunPlan, call: str, *, recursive: bool) -> tuple[Run, Guest, Recursions | None]:
    """Checking an endless loop up to the limit would take seconds a case, so a long run looks ahead first."""
    watched: list[tuple[Machine, Recursions | None]] = []
    views = Views(
        watch=lambda machine: watched.append((machine, Recursions(machine.guest) if recursive else None))
    )
    limits = plan.limits
    run = execute(plan._replace(limits=limits._replace(steps=min(limits.steps, _TRIAL))), call, views)
    if run.outcome == "step-limit" and limits.steps > _TRIAL:
        if outcome := doom(watched[0][0], limits.steps):
            guest = watched[0][0].guest
            place, function = guest.code.step(guest.cpu.pc), guest.functions.around(guest.cpu.pc)
            run = replace(run, outcome=outcome, place=place, stopped_in=function)
        else:
            run = execute(plan, call, views)
    machine, recursions = watched[-1]
    return run, machine.guest, recursions


def _relocated(finding: Finding, shown: _Shown) -> Finding:
    steps = tuple(replace(step, file=step.file and shown(step.file)) for step in finding.steps)
    return replace(
        finding, file=finding.file and shown(finding.file), message=shown(finding.message), steps=steps
    )
