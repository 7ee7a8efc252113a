"""The page of `check`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from callframe.api.check_report import CheckReport
from callframe.errors import CallframeError
from callframe.findings import Finding, FunctionReport
from callframe.frame.model import FileFrames
from callframe.report.check.summary import closing_count, notes
from callframe.report.html.frames import line_numbers
from callframe.report.html.report import ReportPage
from callframe.report.shared.terminal import printable

_MOST_REASONS = 8


def check_html(report: CheckReport, files: Sequence[FileFrames]) -> str:
    page = ReportPage(files)
    for file in report.files:
        for function in file.functions:
            frame = page.frame_at(file.path, function.address, function.name, file.abi)
            lines = line_numbers(frame)
            page.add(
                function.name,
                f"{function.abi or file.abi}, {file.path}",
                function.address,
                frame,
                verdict=function.verdict,
                reason=printable(function.reason or ""),
                reasons=_reasons(function, lines),
                findings=[_finding(finding, lines) for finding in function.findings],
                assumptions=[printable(assumption) for assumption in function.assumptions],
            )
    errors = [f"Not checked: {CallframeError(each.message, each.path, each.line)}" for each in report.errors]
    paths = (file.path for file in report.files)
    return page.render("check", paths, [*closing_count(report), *errors], notes(report, every=True))


def _reasons(function: FunctionReport, lines: Mapping[int, int]) -> list[tuple[str, int]]:
    """Each with its index in the listing, or -1. The one that the verdict gives comes first."""
    if not function.reason:
        return []
    others = (each.text for each in function.reasons if not each.accepted)
    places = {each.text: lines.get(each.loaded, -1) for each in reversed(function.reasons)}
    texts = list(dict.fromkeys([function.reason, *others]))[:_MOST_REASONS]
    return [(printable(text), places.get(text, -1)) for text in texts]


def _finding(finding: Finding, lines: Mapping[int, int]) -> dict[str, object]:
    steps = [
        {
            "role": step.role,
            "address": f"{step.address:x}",
            "at": lines.get(step.loaded, -1),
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
