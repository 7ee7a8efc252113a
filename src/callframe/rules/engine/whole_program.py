"""Checks every function of a program, or those that are asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Function
from callframe.analysis.survey.discovery import Discovery
from callframe.arch.cpu import Syntax
from callframe.arch.effects import NONE
from callframe.findings import ONLY_IN_SIGHT, FileReport, FunctionReport
from callframe.load.program import Program
from callframe.rules.engine.blame import move_blame
from callframe.rules.engine.expansion import at_expanding_lines
from callframe.rules.engine.judge import Judge, Judgement
from callframe.rules.engine.unchecked import unchecked
from callframe.settings import Settings
from callframe.wording import word_aligned_note


def _is_chosen(analysis: Analysis, function: Function, names: Sequence[str]) -> bool:
    return function.name in names or any(name in names for name in analysis.callees.names(function.entry))


def _surely_owes(analysis: Analysis, entry: int) -> bool:
    if not analysis.code.is_exported(entry):
        return False
    summary = analysis.summary(entry)
    return not summary.private_inputs and not summary.handed


def check_program(
    program: Program,
    settings: Settings,
    rules: Sequence[str],
    *,
    syntax: Syntax | None = None,
    jobs: int = 1,
    progress: Callable[[int, int], None] | None = None,
    functions: Sequence[str] = (),
) -> FileReport:
    """With `functions`, only those are reported."""
    analysis = Analysis(program, settings, cuts_cycles=True)
    judge = Judge(analysis, rules, syntax)
    entries = sorted({entry for name in functions for entry in analysis.find(name)})
    if entries and all(_surely_owes(analysis, entry) for entry in entries):
        chosen = tuple(
            at_expanding_lines(judge.first_look(analysis.facts(entry)).report, entry, program)
            for entry in entries
        )
        return FileReport(program.path, program.abi.name, chosen, program.notes, settings.profile)
    found, judgements = analysis.survey(judge.first_look, jobs, progress)
    return file_report(analysis, found, settled_reports(analysis, judge, found, judgements), functions)


def settled_reports(
    analysis: Analysis, judge: Judge, found: Discovery, judgements: Mapping[int, Judgement]
) -> dict[int, FunctionReport]:
    """By entry. A first look may have been wrong about who calls a function."""
    settings = analysis.settings
    reports = {}
    for function in found.functions:
        report, assumed = judgements[function.entry]
        owes = function.owes_convention or settings.profile == "course"
        if function.inner_entries or (assumed is not None and assumed != owes):
            facts = analysis.facts(function.entry, keep=False)
            report = judge.judge(facts, owes=owes, inner_entries=function.inner_entries).report
        if function.private_input != NONE:
            is_room = function.private_input == analysis.cpu.stack_pointer
            given = "room in their frames" if is_room else analysis.cpu.names[function.private_input]
            claim = f"{ONLY_IN_SIGHT} (they give it {given}, as C would not)"
            report = replace(report, assumptions=(*report.assumptions, claim))
        reports[function.entry] = report
    move_blame(analysis, reports, lambda entry: judge.judge(analysis.facts(entry), owes=True).report)
    return reports


def _without_word_alignment(report: FunctionReport) -> FunctionReport:
    """A call is only warned of where sp is a multiple of a word, as courses teach."""
    kept = tuple(
        each
        for each in report.findings
        if (each.rule, each.severity) != ("stack-alignment", "warning") or not each.subject.startswith("call")
    )
    return replace(report, findings=kept)


def file_report(
    analysis: Analysis, found: Discovery, reports: Mapping[int, FunctionReport], functions: Sequence[str]
) -> FileReport:
    program, settings = analysis.program, analysis.settings
    unseen = unchecked(analysis.code, found)
    notes = program.notes
    if program.source and program.source.simulator:
        quiet = {entry: _without_word_alignment(each) for entry, each in reports.items()}
        notes += (word_aligned_note(program.abi.call_alignment),) * (quiet != reports)
        reports = quiet
    listed = (
        each
        for each in found.functions
        if not each.is_case or reports[each.entry].findings or reports[each.entry].reason
    )
    wanted = (each for each in listed if not functions or _is_chosen(analysis, each, functions))
    return FileReport(
        program.path,
        program.abi.name,
        (
            *(at_expanding_lines(reports[each.entry], each.entry, program) for each in wanted),
            *(each for each in unseen if not functions or each.name in functions),
        ),
        notes,
        settings.profile,
        found.coverage.code_bytes,
        found.coverage.reached_bytes,
    )
