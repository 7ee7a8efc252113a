"""Builds and checks one input, or several that lean on each other."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.api.failures import failure_of
from callframe.api.linkage import linkage_of
from callframe.api.outcomes import Checked, CheckRequest, Linkage, Outcome, Steps
from callframe.findings import FileReport
from callframe.inputs import Input
from callframe.load.program import Program
from callframe.project.comments import apply_comments
from callframe.project.suppression import Suppressed
from callframe.rules.engine.catalog import RULES
from callframe.rules.engine.whole_program import check_program
from callframe.settings import Settings


def check_alone(given: Input, request: CheckRequest, jobs: int, progress: Steps | None) -> list[Outcome]:
    try:
        program = given.open()
        settings = request.setup._replace(build=given.options).settings(program)
        symbols = _symbols_for(request.functions, program, settings)
        if request.functions and not symbols:
            report = FileReport(program.path, program.abi.name, ())
        else:
            report = check_program(
                program,
                settings,
                request.rules,
                syntax=request.syntax,
                jobs=jobs,
                progress=progress,
                functions=[symbol for found in symbols.values() for symbol in found],
            )
        return [_checked(report, program, request, frozenset(symbols), linkage_of(program, settings, report))]
    except Exception as error:
        return [failure_of(error, given.name)]


def check_together(
    inputs: Sequence[Input], public: Sequence[str], request: CheckRequest, jobs: int, progress: Steps | None
) -> list[Outcome]:
    """`public` are those of their routines that other inputs call."""
    from callframe.load.joined import Joined
    from callframe.rules.engine.joined_programs import check_joined

    try:
        programs = [each.open() for each in inputs]
        joined = Joined(programs, frozenset(public))
        settings = request.setup._replace(build=inputs[0].options).settings(joined.program)
        symbols = _symbols_for(request.functions, joined.program, settings)
        chosen = [symbol for found in symbols.values() for symbol in found] or request.functions
        reports = check_joined(
            joined,
            settings,
            request.rules,
            syntax=request.syntax,
            jobs=jobs,
            progress=progress,
            functions=chosen,
        )
        return [
            _checked(report, program, request, frozenset(symbols), Linkage())
            for report, program in zip(reports, programs, strict=True)
        ]
    except Exception as error:
        return [failure_of(error, each.name) for each in inputs]


def _checked(
    report: FileReport, program: Program, request: CheckRequest, matched: frozenset[str], linkage: Linkage
) -> Checked:
    source = program.source
    suppressed: list[Suppressed] = []
    if request.comments:
        ran = () if request.functions else request.rules
        report, suppressed = apply_comments(report, source, RULES, ran, confine=request.setup.build.confine)
    return Checked(report, suppressed, source is not None, matched, linkage, source.flags if source else ())


def _symbols_for(names: Sequence[str], program: Program, settings: Settings) -> dict[str, list[str]]:
    """Functions are asked for as `show` takes them: by symbol, source name, glob or address."""
    if not names:
        return {}
    from callframe.analysis import Analysis
    from callframe.frame.names import find_functions

    analysis = Analysis(program, settings)
    found = {name: find_functions(program, analysis, name) for name in names}
    return {name: list(symbols.values()) for name, symbols in found.items() if symbols}
