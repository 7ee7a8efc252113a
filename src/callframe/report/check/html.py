"""The page of `check`."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.api.check_report import CheckReport
from callframe.errors import CallframeError
from callframe.findings import Finding
from callframe.frame.model import FileFrames
from callframe.report.check.summary import closing_count, notes
from callframe.report.html.report import ReportPage
from callframe.report.shared.terminal import printable


def check_html(report: CheckReport, files: Sequence[FileFrames]) -> str:
    page = ReportPage(files)
    for file in report.files:
        for function in file.functions:
            page.add(
                function.name,
                f"{function.abi or file.abi}, {file.path}",
                function.address,
                page.frame_at(file.path, function.address, function.name),
                verdict=function.verdict,
                reason=printable(function.reason or ""),
                findings=[_finding(finding) for finding in function.findings],
                assumptions=[printable(assumption) for assumption in function.assumptions],
            )
    errors = [f"Not checked: {CallframeError(each.message, each.path, each.line)}" for each in report.errors]
    paths = (file.path for file in report.files)
    return page.render("check", paths, [*closing_count(report), *errors], notes(report, every=True))


def _finding(finding: Finding) -> dict[str, object]:
    steps = [
        {
            "role": step.role,
            "address": f"{step.address:x}",
            "line": step.line,
            "file": printable(step.file or "") if step.file != finding.file else "",
            "instruction": printable(step.instruction),
            "source": printable((step.source or "").strip()),
            "label": printable(step.label),
        }
        for step in finding.steps
    ]
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "address": f"{finding.address:x}",
        "place": printable(f"{finding.file}:{finding.line}") if finding.file and finding.line else "",
        "message": printable(finding.message),
        "remedy": printable(finding.remedy),
        "steps": steps,
    }
