"""What a student is told."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from callframe.errors import CallframeError
from callframe.grading.model import CaseGrade, Grade, GradeReport
from callframe.report.shared.finding_text import finding_lines
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import Terminal, printable
from callframe.wording import listed

_INDENT = " " * 6
_LONGEST_NAME = 200
"""In bytes, which is how file systems count."""


def points(score: float, out_of: float) -> str:
    return f"{score:.10g}/{out_of:.10g}"


def feedback(grade: Grade, terminal: Terminal, *, with_hidden: bool = False) -> str:
    files = f" ({listed(grade.files)})" if grade.files and grade.files != (Path(grade.path).name,) else ""
    lines = [terminal.paint(printable(f"{Path(grade.path).name or grade.path}{files}: "), "bold")]
    lines[0] += terminal.paint(points(grade.score, grade.out_of), "bold")
    if errors := list(error_lines(grade, terminal)):
        lines += ["", *errors]
    lines.append("")
    told: dict[object, str] = {}
    for case in grade.cases:
        verdict = terminal.paint("pass", "green") if case.passed else terminal.paint("FAIL", "bold red")
        lines.append(f"{verdict}  {printable(case.name)}  {points(case.score, case.out_of)}")
        if (with_hidden or not case.hidden) and not fails_as_a_whole(grade):
            narrower = terminal._replace(width=terminal.width - len(_INDENT))
            lines += [(_INDENT + line).rstrip() for line in case_lines(case, narrower, told)]
    return "\n".join(lines) + "\n"


def fails_as_a_whole(grade: Grade) -> bool:
    """One error keeps every case from running, so it is told once."""
    why, *others = {case.why or "" for case in grade.cases}
    return not others and any(" ".join(error.message.split()) in why for error in grade.errors)


def error_lines(grade: Grade, terminal: Terminal) -> Iterator[str]:
    """What is wrong with a file or with the whole. Any other error is the reason of its own case."""
    whole = fails_as_a_whole(grade)
    for path, line, message in (each for each in grade.errors if whole or each.path):
        place = printable(str(CallframeError("", path, line)))
        yield f"{terminal.paint('error:', 'bold red')} {place}{printable(message, multiline=True)}"


def case_lines(case: CaseGrade, terminal: Terminal, told: dict[object, str]) -> Iterator[str]:
    """A finding is shown whole once. `told` has those that were, each with its case."""
    shown_whole = False
    for finding, function in zip(case.findings, case.finding_functions, strict=True):
        if told.setdefault((finding.rule, finding.file, finding.address), case.name) == case.name:
            yield from finding_lines(finding, finding.file or "", readable_name(function), terminal)
            shown_whole = finding.severity == "error"
    if case.stop:
        yield from finding_lines(case.stop, case.stop.file or "", readable_name(case.stopped_in), terminal)
    elif case.why and not shown_whole:
        yield from terminal.wrap(printable(case.why))


def feedback_files(report: GradeReport) -> dict[str, str]:
    """Each is named after the part of its submission's path that tells it from the others."""
    paths = [Path(os.path.abspath(each.path)) for each in report.submissions]
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    shared = sum(1 for _ in takewhile(lambda same: len(set(same)) == 1, levels))
    files: dict[str, str] = {}
    taken = set()
    for path, grade in zip(paths, report.submissions, strict=True):
        spelled = re.sub(r'[\\/:*?"<>|]', "_", printable("_".join(path.parts[shared:]))).lstrip(".")
        name = stem = spelled.encode()[:_LONGEST_NAME].decode(errors="ignore")
        count = 1
        while name.casefold() in taken:
            count += 1
            name = f"{stem}-{count}"
        taken.add(name.casefold())
        files[f"{name}.feedback.txt"] = feedback(grade, Terminal())
    return files
