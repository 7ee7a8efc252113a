"""Checks many inputs, so that one that fails does not stop the others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from callframe.api.failures import failure_of
from callframe.api.options import Progress, Setup
from callframe.errors import CallframeError
from callframe.findings import FileReport
from callframe.inputs import Input
from callframe.load.program import Program
from callframe.project.comments import apply_comments
from callframe.project.suppression import Suppressed
from callframe.rules.engine.catalog import RULES
from callframe.rules.engine.whole_program import check_program
from callframe.settings import Settings

# Work is estimated in bytes of input.
_COST_OF_OPENING = 4_000
_WORTH_A_POOL = 40_000
_WORTH_SPLITTING = 500_000
"""An input this large gets all the workers to itself."""


class CheckRequest(NamedTuple):
    """What to do with each input."""

    setup: Setup
    rules: tuple[str, ...]
    functions: tuple[str, ...]
    syntax: Literal["att", "intel"] | None
    comments: bool


class Checked(NamedTuple):
    report: FileReport
    suppressed: list[Suppressed]
    from_source: bool
    matched: frozenset[str] = frozenset()
    """Those of the requested names that stand for a function here."""


Outcome = Checked | CallframeError


def check_inputs(
    inputs: Sequence[Input], request: CheckRequest, jobs: int, progress: Progress | None
) -> list[Outcome]:
    """The outcome of each input, in order, and the same for any number of jobs."""
    costs = [each.size + _COST_OF_OPENING for each in inputs]
    total = sum(costs)
    outcomes: dict[int, Outcome] = {}
    spent = 0

    def report(index: int, done: int, parts: int) -> None:
        if progress is not None:
            progress((spent + costs[index] * done / max(parts, 1)) / total, inputs[index].name)

    def deliver(index: int, outcome: Outcome | None) -> None:
        nonlocal spent
        crash = CallframeError("the process that was checking it crashed or was killed", inputs[index].name)
        outcomes[index] = outcome or crash
        report(index, 1, 1)
        spent += costs[index]

    pooled = [index for index, each in enumerate(inputs) if each.size < _WORTH_SPLITTING]
    if jobs > 1 and len(pooled) > 1 and sum(costs[index] for index in pooled) >= _WORTH_A_POOL:
        from callframe.workers import run_jobs

        work = [partial(_check_input, inputs[index], request) for index in pooled]
        run_jobs(work, jobs, lambda position, outcome: deliver(pooled[position], outcome))
    for index, each in enumerate(inputs):
        if index not in outcomes:
            report(index, 0, 1)
            deliver(index, _check_input(each, request, jobs, partial(report, index) if progress else None))
    return [outcomes[index] for index in range(len(inputs))]


def _check_input(
    given: Input, request: CheckRequest, jobs: int = 1, progress: Callable[[int, int], None] | None = None
) -> Outcome:
    try:
        program = given.open()
        settings = request.setup._replace(build=given.options).settings(program)
        symbols = _symbols_for(request.functions, program, settings) if request.functions else {}
        if request.functions and not symbols:
            return Checked(FileReport(program.path, program.abi.name, ()), [], False)
        report = check_program(
            program,
            settings,
            request.rules,
            syntax=request.syntax,
            jobs=jobs,
            progress=progress,
            functions=[symbol for found in symbols.values() for symbol in found],
        )
        suppressed: list[Suppressed] = []
        if request.comments:
            ran = () if request.functions else request.rules
            confine = request.setup.build.confine
            report, suppressed = apply_comments(report, program.source, RULES, ran, confine=confine)
        return Checked(report, suppressed, program.source is not None, frozenset(symbols))
    except Exception as error:
        return failure_of(error, given.name)


def _symbols_for(names: Sequence[str], program: Program, settings: Settings) -> dict[str, list[str]]:
    """Functions are asked for as `show` takes them: by symbol, source name, glob or address."""
    from callframe.analysis import Analysis
    from callframe.frame.names import find_functions

    analysis = Analysis(program, settings)
    found = {name: find_functions(program, analysis, name) for name in names}
    return {name: list(symbols.values()) for name, symbols in found.items() if symbols}
