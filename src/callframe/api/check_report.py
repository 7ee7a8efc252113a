"""What `check` returns for a whole run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from callframe.errors import FileError
from callframe.findings import FileReport, Finding, FunctionReport
from callframe.project.suppression import Suppressed


class Counts(NamedTuple):
    """Functions by verdict, and findings by severity."""

    ok: int
    violation: int
    undecided: int
    reasons: tuple[tuple[str, int], ...]
    """Undecided functions by `reason_kind`, the commonest first."""
    warnings: int
    advice: int
    without_prototype: int
    """Functions whose own arguments and results could not be checked."""


@dataclass(frozen=True, slots=True)
class CheckReport:
    files: tuple[FileReport, ...]
    rules: tuple[str, ...]
    """The rules that ran. An `ok` says nothing of any other."""
    rules_left_out: tuple[str, ...] = ()
    """Rules that are on by default and did not run."""
    strict: bool = True
    errors: tuple[FileError, ...] = ()
    suppressed: tuple[Suppressed, ...] = ()
    notes: tuple[str, ...] = ()
    """About the run as a whole. Each file has its own too."""
    sources: tuple[str, ...] = ()
    """The paths of those files that were built from source."""

    @property
    def functions(self) -> tuple[FunctionReport, ...]:
        return tuple(function for file in self.files for function in file.functions)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for function in self.functions for finding in function.findings)

    @property
    def passed(self) -> bool:
        """No error, no violation and, if strict, nothing undecided but what is accepted."""
        if self.errors or any(function.verdict == "violation" for function in self.functions):
            return False
        return not (self.strict and any(self.undecided()))

    @property
    def summary(self) -> Counts:
        functions = self.functions
        verdicts = Counter(function.verdict for function in functions)
        reasons = Counter(each.reason_kind or "other" for each in functions if each.verdict == "undecided")
        severities = Counter(finding.severity for finding in self.findings)
        return Counts(
            ok=verdicts["ok"],
            violation=verdicts["violation"],
            undecided=verdicts["undecided"],
            reasons=tuple(sorted(reasons.items(), key=lambda item: (-item[1], item[0]))),
            warnings=severities["warning"],
            advice=severities["advice"],
            without_prototype=sum(not function.has_prototype for function in functions),
        )

    def abi_remark(self, file: FileReport) -> str:
        """As in ` (win64)`, to follow a function's name where its file was checked under several ABIs."""
        several = any(each.path == file.path and each.abi != file.abi for each in self.files)
        return f" ({file.abi})" if several else ""

    def undecided(self) -> Iterator[tuple[FileReport, FunctionReport]]:
        """The undecided functions that no comment or baseline accepts."""
        accepted = {
            (each.path, each.abi, each.function, each.address) for each in self.suppressed if not each.finding
        }
        for file in self.files:
            for function in file.functions:
                if (
                    function.verdict == "undecided"
                    and (file.path, file.abi, function.name, function.address) not in accepted
                ):
                    yield file, function
