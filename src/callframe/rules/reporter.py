"""Turns what the rules said of a function into its report, with lines and instruction text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from callframe.analysis.code import Code
from callframe.analysis.facts import Facts
from callframe.arch.cpu import Syntax
from callframe.findings import Finding, FunctionReport, Step, Verdict
from callframe.rules.catalog import RULES
from callframe.rules.model import Doubt, Key, Mark, Problem

_MOST_FINGERPRINTED = 400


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
        findings = sorted(
            (self._with_repeats(name, each) for (name, _), each in problems.items()),
            key=lambda each: each.address,
        )
        doubt, *further = sorted(set(doubts)) or (None,)
        place = self._program.line_at(facts.entry) if self._program.source or findings or doubt else None
        named = self._code.function_name(facts.entry) is not None
        assumptions = (
            *facts.assumptions,
            *(first.assumption for first, *_ in problems.values() if first.assumption),
        )
        return FunctionReport(
            name=self._code.label(facts.entry),
            address=self._program.printed_address(facts.entry),
            verdict=verdict(findings, in_doubt=doubt is not None),
            reason=doubt and self._reason(doubt),
            findings=tuple(findings),
            abi=facts.abi.name,
            reason_kind=doubt and doubt.kind,
            named=named,
            assumptions=tuple(dict.fromkeys(assumptions)),
            fingerprint=_fingerprint(facts) if not named and (findings or doubt) else "",
            file=place and place.file,
            line=place and place.line,
            other_reasons=tuple((each.kind, self._reason(each)) for each in further if each),
        )

    def _reason(self, doubt: Doubt) -> str:
        place = self._program.line_at(doubt.address)
        where = f"line {place.line}" if place else hex(self._program.printed_address(doubt.address))
        source = self._program.source
        if doubt.kind == "unknown-instruction" and source and place and place in source.gaps:
            return f"{source.gaps[place]} ({where})"
        return f"{doubt.reason} (`{self._code.text(doubt.address, self._syntax)}` at {where})"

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
            self._code.text(mark.address, self._syntax),
            mark.label,
            place and place.file,
            place and place.line,
            lines[0].rstrip("\r") if lines else None,
        )

    def _with_repeats(self, rule: str, problems: Sequence[Problem]) -> Finding:
        first, *repeats = (self._finding(rule, each) for each in problems)
        return replace(first, repeats=tuple(repeats))

    def _finding(self, rule: str, problem: Problem) -> Finding:
        steps = tuple(map(self._step, problem.marks))
        cause = next(step for step in steps if step.role == "cause")
        severity = problem.severity or RULES[rule].severity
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
        )


def _fingerprint(facts: Facts) -> str:
    from hashlib import sha256

    shapes = [
        (
            int(each.flow),
            each.uses,
            each.clobbers,
            [(int(effect.op), effect.target) for effect in each.effects],
        )
        for block in facts.blocks
        for each in block.instructions
        if not each.padding
    ]
    return sha256(repr(shapes[:_MOST_FINGERPRINTED]).encode()).hexdigest()[:16]
