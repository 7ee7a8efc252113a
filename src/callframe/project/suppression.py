"""Sets findings aside, and keeps the record of it. Comments and baselines both work through this.

What is accepted is one subject of one cause, or one doubt, so that accepting it hides no other.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from callframe.findings import FileReport, Finding, FunctionReport, Reason, Verdict
from callframe.wording import listed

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
    """None for an undecided function, which stays undecided but passes."""
    abi: str = ""
    """The file's."""


@dataclass(frozen=True, slots=True, eq=False)
class Suppressible:
    """The least that can be accepted."""

    rule: str
    subject: str
    """For a doubt, its kind."""
    cause: Finding | Reason

    @property
    def severity(self) -> str:
        return self.cause.severity if isinstance(self.cause, Finding) else "error"


def complaints(function: FunctionReport) -> list[Suppressible]:
    """All that is still held against a function."""
    found = [
        Suppressible(cause.rule, subject, cause)
        for finding in function.findings
        for cause in (finding, *finding.repeats)
        for subject in cause.subjects
    ]
    return found + [
        Suppressible(UNDECIDED, each.kind, each) for each in _reasons(function) if not each.accepted
    ]


def set_aside(
    file: FileReport,
    by: Literal["comment", "baseline"],
    choose: Callable[[FunctionReport, Sequence[Suppressible]], Iterable[Suppressible]],
) -> tuple[FileReport, list[Suppressed]]:
    """`file` without the complaints that `choose` takes, with the verdicts that the rest deserve."""
    functions = []
    suppressed = []
    for function in file.functions:
        every = complaints(function)
        if taken := set(choose(function, every) if every else ()):
            kept = [each for each in every if each not in taken]
            gone: list[Finding | None] = [*_findings([each for each in every if each in taken])]
            if any(each.rule == UNDECIDED for each in taken):
                function = _with_doubts(function, {each.cause for each in taken if each.rule == UNDECIDED})
                gone += [None] if all(each.accepted for each in function.reasons) else []
            findings = sorted(_findings(kept), key=lambda each: each.address)
            function = replace(function, findings=tuple(findings), verdict=_verdict(function, findings))
            suppressed += [
                Suppressed(file.path, function.name, function.address, by, each, file.abi) for each in gone
            ]
        functions.append(function)
    return replace(file, functions=tuple(functions)), suppressed


def _reasons(function: FunctionReport) -> Sequence[Reason]:
    if function.reasons or function.reason is None:
        return function.reasons
    return [Reason(function.reason_kind or "", function.reason, function.address)]


def _with_doubts(function: FunctionReport, taken: Collection[object]) -> FunctionReport:
    reasons = tuple(each._replace(accepted=True) if each in taken else each for each in _reasons(function))
    shown = next((each for each in reasons if not each.accepted), reasons[0])
    return replace(function, reasons=reasons, reason=shown.text, reason_kind=shown.kind)


def _findings(some: Sequence[Suppressible]) -> list[Finding]:
    """One for each rule and subject, the gravest cause first."""
    causes: dict[int, tuple[Finding, list[str]]] = {}
    for each in some:
        if isinstance(each.cause, Finding):
            causes.setdefault(id(each.cause), (each.cause, []))[1].append(each.subject)
    alike: dict[tuple[str, str], list[Finding]] = {}
    for cause, subjects in sorted(causes.values(), key=lambda each: each[0].severity != "error"):
        narrowed = _narrowed(cause, subjects)
        alike.setdefault((narrowed.rule, narrowed.subject), []).append(narrowed)
    return [replace(first, repeats=tuple(repeats)) for first, *repeats in alike.values()]


def _narrowed(cause: Finding, subjects: Sequence[str]) -> Finding:
    if len(subjects) == len(cause.subjects):
        return replace(cause, repeats=())
    subject = listed(subjects)
    return replace(cause, subject=subject, message=f"for {subject} alone: {cause.message}", repeats=())


def _verdict(function: FunctionReport, findings: list[Finding]) -> Verdict:
    if any(finding.severity == "error" for finding in findings):
        return "violation"
    return "ok" if function.reason is None else "undecided"
