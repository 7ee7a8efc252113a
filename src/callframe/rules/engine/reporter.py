"""Turns what the rules said of a function into its report, with lines and instruction text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from callframe.analysis.code.operand_names import instruction_text
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Facts
from callframe.arch.cpu import Syntax
from callframe.findings import Finding, FunctionReport, Reason, Step, Verdict
from callframe.rules.engine.catalog import RULES
from callframe.rules.engine.fingerprint import fingerprint
from callframe.rules.engine.fingerprint_v1 import former_fingerprints
from callframe.rules.engine.landmarks import Landmarks
from callframe.rules.shared.model import Doubt, Key, Mark, Problem


def verdict(findings: Iterable[Finding], *, in_doubt: bool) -> Verdict:
    if any(finding.severity == "error" for finding in findings):
        return "violation"
    return "undecided" if in_doubt else "ok"


class Reporter:
    def __init__(self, code: Code, syntax: Syntax | None) -> None:
        self._code = code
        self._program = code.program
        self._syntax = syntax

    def report(
        self, facts: Facts, problems: Mapping[Key, Sequence[Problem]], doubts: Sequence[Doubt]
    ) -> FunctionReport:
        landmarks = Landmarks(self._code, facts)
        findings = sorted(
            (self._with_repeats(name, each, landmarks) for (name, _), each in problems.items()),
            key=lambda each: each.address,
        )
        reasons = tuple(self._reason(each, landmarks) for each in sorted(set(doubts)))
        doubt = reasons[0] if reasons else None
        place = self._program.line_at(facts.entry) if self._program.source or findings or doubt else None
        named = self._code.function_name(facts.entry) is not None
        causes = [
            *(each.cause for alike in problems.values() for each in alike),
            *(each.address for each in doubts),
        ]
        needs_a_name = not named and bool(causes)
        assumptions = (
            *facts.assumptions,
            *(first.assumption for first, *_ in problems.values() if first.assumption),
        )
        return FunctionReport(
            name=self._code.label(facts.entry),
            address=self._program.printed_address(facts.entry),
            verdict=verdict(findings, in_doubt=doubt is not None),
            reason=doubt and doubt.text,
            findings=tuple(findings),
            abi=facts.abi.name,
            reason_kind=doubt and doubt.kind,
            named=named,
            assumptions=tuple(dict.fromkeys(assumptions)),
            fingerprint=fingerprint(self._code, facts.entry) if needs_a_name else "",
            file=place and place.file,
            line=place and place.line,
            has_prototype=facts.signature is not None and not facts.signature.presumed,
            reasons=reasons,
            former_fingerprints=former_fingerprints(self._code, facts, causes) if needs_a_name else (),
        )

    def _reason(self, doubt: Doubt, landmarks: Landmarks) -> Reason:
        place, address = self._program.line_at(doubt.address), self._program.printed_address(doubt.address)
        where = f"line {place.line}" if place else hex(address)
        source = self._program.source
        if doubt.kind == "unknown-instruction" and source and place and place in source.gaps:
            text = f"{source.gaps[place]} ({where})"
        else:
            text = (
                f"{doubt.reason} (`{instruction_text(self._code, doubt.address, self._syntax)}` at {where})"
            )
        file, line = place or (None, None)
        return Reason(
            doubt.kind, text, address, file, line, landmarks.of(doubt.address), loaded=doubt.address
        )

    @cached_property
    def _source_lines(self) -> list[str]:
        return self._program.source.text.split("\n") if self._program.source else []

    def _step(self, mark: Mark) -> Step:
        program, place = self._program, self._program.line_at(mark.address)
        own = place is not None and program.source is not None and place.file == program.source.path
        lines = self._source_lines[place.line - 1 : place.line] if own and place else []
        return Step(
            mark.role,
            program.printed_address(mark.address),
            instruction_text(self._code, mark.address, self._syntax),
            mark.label,
            place and place.file,
            place and place.line,
            lines[0].rstrip("\r") if lines else None,
            mark.address,
        )

    def _with_repeats(self, rule: str, problems: Sequence[Problem], landmarks: Landmarks) -> Finding:
        first, *repeats = (self._finding(rule, each, landmarks) for each in problems)
        return replace(first, repeats=tuple(repeats))

    def _finding(self, rule: str, problem: Problem, landmarks: Landmarks) -> Finding:
        steps = tuple(map(self._step, problem.marks))
        cause = next(step for step in steps if step.role == "cause")
        severity = problem.severity or RULES[rule].severity
        exposures = [mark.address for mark in problem.marks if mark.role == "exposure"]
        return Finding(
            rule,
            severity,
            cause.address,
            cause.line,
            problem.message,
            cause.file,
            problem.remedy,
            problem.subject,
            steps,
            landmark=landmarks.of(problem.cause, exposures),
        )
