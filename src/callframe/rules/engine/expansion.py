"""Moves what was found inside a macro or an included file to the line of the input that expands it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from callframe.findings import ExpandedLine, Finding, FunctionReport, Reason, Step
from callframe.load.program import Program

_Chains = Callable[[int], tuple[ExpandedLine, ...]]


def at_expanding_lines(report: FunctionReport, entry: int, program: Program) -> FunctionReport:
    """Tracing may run the assembler again, so a function with nothing to report is left as it is."""
    chain_at = program.expansion_at
    if chain_at is None or not (report.findings or report.reason):
        return report
    reasons = tuple(_reason(each, chain_at) for each in report.reasons)
    texts = {old.text: new.text for old, new in zip(report.reasons[::-1], reasons[::-1], strict=True)}
    report = replace(
        report,
        findings=tuple(_finding(each, chain_at) for each in report.findings),
        reason=report.reason and texts.get(report.reason, report.reason),
        reasons=reasons,
    )
    chain = chain_at(entry)
    return replace(report, file=chain[0].file, line=chain[0].line, expansion=chain[1:]) if chain else report


def _finding(finding: Finding, chain_at: _Chains) -> Finding:
    steps = tuple(_step(each, chain_at) for each in finding.steps)
    repeats = tuple(_finding(each, chain_at) for each in finding.repeats)
    cause = next((step for step in steps if step.role == "cause"), finding)
    return replace(
        finding, file=cause.file, line=cause.line, expansion=cause.expansion, steps=steps, repeats=repeats
    )


def _step(step: Step, chain_at: _Chains) -> Step:
    chain = chain_at(step.loaded)
    # Where the line table has nothing, the trace may still know the line.
    if not chain or (len(chain) == 1 and step.line):
        return step
    return replace(step, file=chain[0].file, line=chain[0].line, source=chain[0].source, expansion=chain[1:])


def _reason(reason: Reason, chain_at: _Chains) -> Reason:
    chain = chain_at(reason.loaded)
    if not chain or (len(chain) == 1 and reason.line):
        return reason
    text, ending = reason.text, f"line {reason.line})"
    if text.endswith(ending):
        below = ", ".join(f"{each.file}:{each.line}" for each in chain[1:])
        text = f"{text.removesuffix(ending)}line {chain[0].line}, from {below})"
    return reason._replace(text=text, file=chain[0].file, line=chain[0].line, expansion=chain[1:])
