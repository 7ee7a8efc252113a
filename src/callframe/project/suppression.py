"""Sets findings aside, and keeps the record of it. Comments and baselines both work through this."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from callframe.findings import FileReport, Finding, FunctionReport, Verdict

UNDECIDED = "undecided"
"""Stands where a rule's name would, to accept that a function is undecided."""


@dataclass(frozen=True, slots=True)
class Suppressed:
    """Something that was found and does not count."""

    path: str
    function: str
    address: int
    """The function's."""
    by: Literal["comment", "baseline"]
    finding: Finding | None
    """None for an undecided function, which stays undecided but passes a strict check."""


def set_aside(
    file: FileReport,
    by: Literal["comment", "baseline"],
    accepts: Callable[[FunctionReport, Finding | None], bool],
) -> tuple[FileReport, list[Suppressed]]:
    """`file` without the findings that `accepts` takes, with the verdicts that the rest deserve."""
    functions = []
    suppressed = []
    for function in file.functions:
        kept = []
        for finding in function.findings:
            if accepts(function, finding):
                suppressed.append(Suppressed(file.path, function.name, function.address, by, finding))
            else:
                kept.append(finding)
        if len(kept) < len(function.findings):
            function = replace(function, findings=tuple(kept), verdict=_verdict(function, kept))
        if function.reason is not None and accepts(function, None):
            suppressed.append(Suppressed(file.path, function.name, function.address, by, None))
        functions.append(function)
    return replace(file, functions=tuple(functions)), suppressed


def _verdict(function: FunctionReport, findings: list[Finding]) -> Verdict:
    if any(finding.severity == "error" for finding in findings):
        return "violation"
    return "ok" if function.reason is None else "undecided"
