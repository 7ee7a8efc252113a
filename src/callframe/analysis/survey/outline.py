"""As much of a function's facts as it takes to find other functions."""

from __future__ import annotations

from typing import NamedTuple

from callframe.analysis.code.ranges import Range, merged
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Call, Facts, Summary
from callframe.analysis.domain.values import kind_of
from callframe.analysis.solve.private_calls import supplied_inputs
from callframe.analysis.survey.plausibility import is_plausible, only_unwinds


class Outline(NamedTuple):
    entry: int
    ranges: tuple[Range, ...]
    callees: frozenset[int]
    taken: frozenset[int]
    published: frozenset[int]
    """Those addresses that may come to be called by code which knows only the convention."""
    labels: frozenset[int]
    data: frozenset[Range]
    plausible: bool
    """It decodes as the code of a program would, rather than as data does."""
    calls_into_data: frozenset[int]
    chosen: frozenset[int]
    """What its indirect calls can reach."""
    supplied: frozenset[tuple[int, int]]
    handed_out: frozenset[int]
    """Labels within some function's stated size, whose addresses a person's code gives to others."""
    only_unwinds: bool
    """It frees a frame that it has not built."""
    is_half: bool
    """It takes a frame over, or hands one on to code that its caller chooses, so it is no whole function."""


def outline(facts: Facts, summary: Summary, code: Code) -> Outline:
    calls = facts.events(Call)
    callees = {call.callee.entry for call in calls if call.callee.entry is not None}
    callees.update(target for call in calls for target in call.targets if code.is_code(target))
    return Outline(
        facts.entry,
        tuple(merged((block.addresses[0], block.end) for block in facts.blocks)),
        frozenset(callees),
        facts.taken,
        facts.taken if code.stated_extent(facts.entry) and facts.author != "person" else facts.published,
        facts.labels,
        facts.data,
        is_plausible(facts, code),
        frozenset(target for call in calls if isinstance(target := call.through, int)),
        frozenset(target for call in calls for target in call.targets),
        frozenset(supplied_inputs(facts)),
        frozenset(
            each
            for each in facts.published
            if facts.author == "person" and _is_label_within_a_size(code, each)
        ),
        bool(code.exported) and not code.is_exported(facts.entry) and only_unwinds(facts),
        facts.author == "person" and _is_half(facts, summary, code),
    )


def _is_label_within_a_size(code: Code, address: int) -> bool:
    kinds = {each.kind for each in code.symbols.get(address, ())}
    return kinds == {"label"} and code.is_code(address) and code.stated_extent(address) is not None


def _is_half(facts: Facts, summary: Summary, code: Code) -> bool:
    if facts.goes_on_through or (summary.shares_frame and not code.is_public(facts.entry)):
        return True
    goes_on = any(call.tail and kind_of(call.through) == "entry" for call in facts.events(Call))
    return goes_on and (bool(summary.private_inputs) or not code.is_public(facts.entry))
