"""The result of `check` as workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.api.check_report import CheckReport
from callframe.findings import Finding
from callframe.report.check.summary import closing_count
from callframe.report.shared.finding_text import expanded_from
from callframe.report.shared.locations import from_here
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import printable

_LEVELS = {"error": "error", "warning": "warning", "advice": "notice"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def check_github(report: CheckReport) -> str:
    return "\n".join([*_annotations(report), *closing_count(report)]) + "\n"


def _annotations(report: CheckReport) -> Iterator[str]:
    for file in report.files:
        for function in file.functions:
            for finding in function.findings:
                title = f"{finding.rule} in {readable_name(function.name)}{report.abi_remark(file)}"
                path = (finding.line and finding.file) or file.path
                yield _command(_LEVELS[finding.severity], path, finding.line, title, _story(finding))
    for file, function in report.undecided():
        title = f"undecided: {readable_name(function.name)}{report.abi_remark(file)}"
        path = (function.line and function.file) or file.path
        level = "error" if report.strict else "notice"
        yield _command(level, path, function.line, title, [function.reason or ""])
    for error in report.errors:
        yield _command("error", error.path, error.line, "not checked", error.message.splitlines())


def _story(finding: Finding) -> list[str]:
    lines = [finding.message]
    for step in finding.steps:
        place = f"line {step.line}" if step.line else f"{step.address:#x}"
        lines.append(f"{place}: {step.instruction}: {step.label}")
        if step.role == "cause":
            lines += (
                f"  {expanded_from(link._replace(file=from_here(link.file)))}" for link in step.expansion
            )
    return [*lines, f"help: {finding.remedy}"] if finding.remedy else lines


def _command(level: str, path: str | None, line: int | None, title: str, message: list[str]) -> str:
    properties = {"file": path and from_here(path), "line": line, "title": f"callframe: {title}"}
    listed = ",".join(
        f"{name}={printable(str(value)).translate(_PROPERTY_ESCAPES)}"
        for name, value in properties.items()
        if value
    )
    text = "\n".join(map(printable, message)).translate(_MESSAGE_ESCAPES)
    return f"::{level} {listed}::{text}"
