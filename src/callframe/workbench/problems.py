"""Findings, doubts and build errors in the one form that the page lists and marks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from callframe.errors import CallframeError
from callframe.findings import Finding, FunctionReport
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import printable

Problem = dict[str, Any]

_CONTROLS = {
    r"--abi chooses": "the ABI menu chooses",
    r"--simulator chooses": "the Simulator menu chooses",
    r", as in --call '(.*)'": r" in the field beside Run, as in \1",
    r"^--call:": "the call:",
    r"'-- (-O\w)'": r"\1",
    r", and --confine is set": ", and the workbench reads nothing else",
    r"--confine allows": "the workbench allows",
    r"pipe some in, or use --stdin": "type some under Input, beside Run",
    r"; --(?:max-steps|max-output|heap-size) raises (?:it|the limit)": r"\g<0>, in 'callframe run'",
    r"--record-from moves it(?:, and --max-trace lengthens it)?": r"in 'callframe run', \g<0>",
    r"--stack-size": r"\g<0> of 'callframe run'",
    r"--file gives it a file": r"\g<0>, in 'callframe run'",
}
"""Messages name options of the command line, where the page has controls."""


def for_page(message: str) -> str:
    return printable(with_controls(message), multiline=True)


def with_controls(message: str) -> str:
    for option, control in _CONTROLS.items():
        message = re.sub(option, control, message)
    return message


def error_problems(error: CallframeError, name: str) -> list[Problem]:
    return [_problem("error", "", each.message, _where(each.path, each.line, name)) for each in error.errors]


def function_problems(function: FunctionReport, name: str, *, undecided: bool) -> Iterator[Problem]:
    for finding in function.findings:
        yield from (_finding(each, name) for each in (finding, *finding.repeats))
    if undecided:
        reasons = (each for each in function.reasons if each.line and not each.accepted)
        at = next(reasons, function)
        message = f"{readable_name(function.name)}: {function.reason}"
        yield _problem("undecided", "", message, _where(at.file, at.line, name))


def _finding(finding: Finding, name: str) -> Problem:
    steps = [
        _where(step.file, step.line, name)
        | {
            "code": printable(" ".join((step.source or step.instruction).split())),
            "label": printable(step.label),
        }
        for step in finding.steps
    ]
    problem = _problem(
        finding.severity, finding.rule, finding.message, _where(finding.file, finding.line, name)
    )
    return problem | {"remedy": for_page(finding.remedy), "steps": steps}


def _problem(severity: str, rule: str, message: str, where: Problem) -> Problem:
    return {
        "severity": severity,
        "rule": rule,
        "message": for_page(message),
        "remedy": "",
        "steps": [],
    } | where


def _where(file: str | None, line: int | None, name: str) -> Problem:
    """`line` is one of the editor's. A line of an included file is only named."""
    if file in (name, "<text>", None):
        return {"line": line, "place": f"line {line}" if line else ""}
    return {"line": None, "place": printable(f"{file}:{line}" if line else f"{file}")}
