"""What `grade` returns. Files are named as they are within their submission."""

from __future__ import annotations

from dataclasses import dataclass, field

from callframe.errors import FileError
from callframe.findings import INTERNAL, Finding


@dataclass(frozen=True, slots=True)
class CaseGrade:
    name: str
    passed: bool
    why: str | None
    """All that is wrong, in one line; None if it passed."""
    score: float
    out_of: float
    hidden: bool = False
    """Feedback does not say why it failed."""
    instructions: int | None = None
    peak_stack: int | None = None
    """These two are None if it could not be run, never ended, or ran out of stack."""
    findings: tuple[Finding, ...] = ()
    finding_functions: tuple[str, ...] = field(default=(), repr=False, metadata=INTERNAL)
    stop: Finding | None = field(default=None, repr=False, metadata=INTERNAL)
    """The line at which the run was stopped, if no finding shows it."""
    stopped_in: str = field(default="", repr=False, metadata=INTERNAL)


@dataclass(frozen=True, slots=True)
class Grade:
    """That of one submission."""

    path: str
    score: float
    out_of: float
    cases: tuple[CaseGrade, ...]
    files: tuple[str, ...] = ()
    """The sources that were run."""
    errors: tuple[FileError, ...] = ()
    """Why it could not be read, built or linked, for all its cases or for some."""

    @property
    def passed(self) -> bool:
        return all(case.passed for case in self.cases)


@dataclass(frozen=True, slots=True)
class GradeReport:
    submissions: tuple[Grade, ...]

    @property
    def passed(self) -> bool:
        """Every submission passed every case."""
        return all(each.passed for each in self.submissions)
