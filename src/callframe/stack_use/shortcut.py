"""A few entries of a large binary can be answered for without analysing the rest of it."""

from __future__ import annotations

from callframe.analysis import Analysis
from callframe.errors import CallframeError
from callframe.stack_use.model import DepthReport
from callframe.stack_use.results import Question, answer
from callframe.stack_use.unit import survey_from

_WORTH_IT = 1 << 18
"""Bytes of code."""


def answer_from_entries(analysis: Analysis, question: Question) -> DepthReport | None:
    """None where it takes every function: to match a name, to suggest one, or to list candidates."""
    facts, code = question.facts, analysis.code
    if sum(len(section.data) for section in code.sections) < _WORTH_IT or question.lenient:
        return None
    targets = (name for names in facts.indirect.values() for name in names)
    found = [analysis.find(name) for name in {*question.entries, *facts.entries, *facts.interrupts, *targets}]
    starts = [entry for each in found for entry in each]
    if not (question.entries or facts.entries) or not all(found) or not code.starts.issuperset(starts):
        return None
    stops = {entry for name in facts.costs for entry in analysis.find(name)} & code.starts
    try:
        report = answer([survey_from(analysis, starts, stops)], question)
    except CallframeError:
        return None
    return None if any(each.kind == "indirect-call" for each in report.unknowns) else report
