"""The teacher's table."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean

from callframe.grading.model import Grade, GradeReport
from callframe.report.grade.feedback import fails_as_a_whole, feedback, points
from callframe.report.shared.terminal import Terminal, cells, printable
from callframe.wording import counted

_LEAST_REASON = 30


def grade_text(report: GradeReport, terminal: Terminal) -> str:
    """A single submission is shown in full."""
    grades = report.submissions
    if len(grades) == 1:
        return feedback(grades[0], terminal, with_hidden=True)
    full = sum(each.passed for each in grades)
    mean = points(round(fmean(each.score for each in grades), 2), grades[0].out_of)
    closing = f"{counted(len(grades), 'submission')}: {full:,} passed every case, and the mean is {mean}."
    return "\n".join([*_submissions(report, terminal), "", *_cases(report, terminal), "", closing])


def first_failure(grade: Grade) -> str:
    case = next((case for case in grade.cases if not case.passed), None)
    if case is None:
        return ""
    return printable(f"{case.name}: " * (not fails_as_a_whole(grade)) + (case.why or ""))


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cells(text))


def _submissions(report: GradeReport, terminal: Terminal) -> Iterator[str]:
    rows = [
        (
            printable(each.path),
            points(each.score, each.out_of),
            "".join("F."[case.passed] for case in each.cases),
        )
        for each in report.submissions
    ]
    headings = ("submission", "score", "cases")
    widths = [max(map(cells, column)) for column in zip(headings, *rows, strict=True)]
    room = max(terminal.width - sum(widths) - 2 * len(widths), _LEAST_REASON)
    yield terminal.paint("  ".join([*map(_padded, headings, widths), "first failure"]), "bold")
    for (path, score, marks), grade in zip(rows, report.submissions, strict=True):
        reason = first_failure(grade)
        reason = reason if len(reason) <= room else f"{reason[: room - 3]}..."
        painted = terminal.paint(score.rjust(widths[1]), "green" if grade.passed else "red")
        yield "  ".join([_padded(path, widths[0]), painted, _padded(marks, widths[2]), reason]).rstrip()


def _cases(report: GradeReport, terminal: Terminal) -> Iterator[str]:
    """A case that nobody passes is often the teacher's own mistake."""
    yield terminal.paint("passed  case", "bold")
    for same in zip(*(each.cases for each in report.submissions), strict=True):
        yield f"{sum(case.passed for case in same):>6,}  {printable(same[0].name)}"
