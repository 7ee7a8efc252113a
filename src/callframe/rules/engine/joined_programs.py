"""Checks objects that were joined into one program, and reports on each as on a file of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from callframe.analysis import Analysis
from callframe.analysis.code.ranges import merged
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Facts
from callframe.analysis.survey.coverage import coverage
from callframe.analysis.survey.outline import Outline, outline
from callframe.arch.cpu import Syntax
from callframe.findings import FileReport, Finding
from callframe.load.joined import Joined
from callframe.rules.engine.judge import Judge, Judgement
from callframe.rules.engine.whole_program import file_report, settled_reports
from callframe.settings import Settings


def check_joined(
    joined: Joined,
    settings: Settings,
    rules: Sequence[str],
    *,
    syntax: Syntax | None = None,
    jobs: int = 1,
    progress: Callable[[int, int], None] | None = None,
    functions: Sequence[str] = (),
) -> list[FileReport]:
    analysis = Analysis(joined.program, settings)
    judge = Judge(analysis, rules, syntax)
    found, digests = analysis.survey(partial(_digest, judge, analysis), jobs, progress)
    reports = settled_reports(analysis, judge, found, {entry: each[0] for entry, each in digests.items()})
    lines = {each.source.path: each.source.text.split("\n") for each in joined.parts if each.source}
    for entry, report in reports.items():
        reports[entry] = replace(report, findings=tuple(_quoted(each, lines) for each in report.findings))
    outlines = [digests[each.entry][1] for each in found.functions]
    reached = merged(span for each in outlines for span in each.ranges)
    data = merged(span for each in outlines for span in each.data)
    files = []
    for index, part in enumerate(joined.parts):
        own = found._replace(
            functions=[each for each in found.functions if joined.owner(each.entry) == index],
            coverage=coverage(Code(part), [each for each in reached if joined.owner(each[0]) == index], data),
            misplaced=[each for each in found.misplaced if joined.owner(each) == index],
        )
        files.append(
            replace(file_report(analysis, own, reports, functions), path=part.path, notes=part.notes)
        )
    return files


def _digest(judge: Judge, analysis: Analysis, facts: Facts) -> tuple[Judgement, Outline]:
    return judge.first_look(facts), outline(facts, analysis.summary(facts.entry), analysis.code)


def _quoted(finding: Finding, lines: Mapping[str, Sequence[str]]) -> Finding:
    """The joined program has the text of only one source."""
    steps = []
    for step in finding.steps:
        quoted = lines.get(step.file or "", ())[step.line - 1 : step.line] if step.line else ()
        steps.append(replace(step, source=quoted[0]) if quoted and step.source is None else step)
    return replace(
        finding, steps=tuple(steps), repeats=tuple(_quoted(each, lines) for each in finding.repeats)
    )
