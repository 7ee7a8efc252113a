"""Runs the rules over one function, and settles which of their complaints stand."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from callframe.analysis import Analysis
from callframe.analysis.facts import Facts, Gap
from callframe.analysis.summaries import handed_call, walks_pages
from callframe.arch.cpu import Syntax
from callframe.findings import FunctionReport
from callframe.rules.case import Case
from callframe.rules.catalog import RULES
from callframe.rules.model import Doubt, Key, Problem, Rule
from callframe.rules.reporter import Reporter

_FRAME_FAULTS = frozenset({"callee-saved", "return-address", "stack-balance"})
_FOLLOW_FROM_FRAME_FAULTS = frozenset({"unwind-info", "argument-access"})
_REST_ON_CALLEES = frozenset({"stale-register", "stack-balance", "stack-alignment", "shadow-space"})
_ABOUT_ONE_REGISTER = frozenset({"callee-saved", "stale-register"})
"""Other rules may give one fault another subject when the paths are kept apart."""
_LEAVE_THE_FRAME = frozenset({"stack-switch", "saved-elsewhere"})
"""Doubts about code that no unwind table could describe."""
_MOST_BLOCKS_APART = 60


class Judgement(NamedTuple):
    report: FunctionReport
    assumed_to_owe: bool | None
    """What the rules were told, if any of them asked."""


class _Hearing(NamedTuple):
    """What the rules say of one set of facts."""

    problems: dict[Key, Problem]
    doubts: list[Doubt]

    @property
    def broken_rules(self) -> set[str]:
        return {name for name, _ in self.problems}

    @property
    def has_error(self) -> bool:
        return any(
            (problem.severity or RULES[name].severity) == "error"
            for (name, _), problem in self.problems.items()
        )

    def would_only_echo(self, rule: Rule) -> bool:
        """The rule would report a consequence of what has been said already."""
        if rule.name == "unwind-info" and any(doubt.kind in _LEAVE_THE_FRAME for doubt in self.doubts):
            return True
        return rule.name in _FOLLOW_FROM_FRAME_FAULTS and bool(self.broken_rules & _FRAME_FAULTS)

    def confirmed_by(self, closer: _Hearing) -> _Hearing:
        """Only what also shows on a path that does not contradict itself stands."""
        standing = closer.broken_rules - _ABOUT_ONE_REGISTER
        kept = {
            key: each for key, each in self.problems.items() if key in closer.problems or key[0] in standing
        }
        doubts_are_gone = bool(self.doubts) and not closer.doubts
        if len(kept) == len(self.problems) and not doubts_are_gone:
            return self
        kept_rules = {name for name, _ in kept}
        fresh = {key: each for key, each in closer.problems.items() if key[0] not in kept_rules}
        return _Hearing(fresh | kept, closer.doubts)


class Judge:
    def __init__(self, analysis: Analysis, rules: Sequence[str], syntax: Syntax | None) -> None:
        self._analysis = analysis
        self._code = analysis.code
        self._rules = [rule for name, rule in RULES.items() if name in rules]
        self._reporter = Reporter(analysis.code, syntax)
        self._pointed_at = set(self._code.stored_code_addresses.values())

    def first_look(self, facts: Facts) -> Judgement:
        """Whether a local function owes the convention is certain only once all functions are known."""
        course = self._analysis.settings.profile == "course"
        owes = course or self._code.is_exported(facts.entry) or facts.entry in self._pointed_at
        return self.judge(facts, owes=owes)

    def judge(self, facts: Facts, *, owes: bool) -> Judgement:
        analysis = self._analysis
        case = Case(analysis, facts, owes=owes)
        hearing = self._hear(case)
        if _may_come_from_joins(facts, hearing) and (closer := analysis.facts_with_paths_apart(facts)):
            hearing = hearing.confirmed_by(self._hear(Case(analysis, closer, owes=owes)))
        elif self._loops_may_hide_a_fault(facts, hearing) and (
            unrolled := analysis.facts_with_paths_apart(facts, unroll=True)
        ):
            hidden = self._hear(Case(analysis, unrolled, owes=owes)).problems
            hearing = hearing._replace(problems=hidden | hearing.problems)
        report = self._reporter.report(facts, hearing.problems, hearing.doubts)
        return Judgement(report, owes if case.asked_whether_it_owes else None)

    def _hear(self, case: Case) -> _Hearing:
        hearing = _Hearing({}, [Doubt(*gap) for gap in case.facts.events(Gap)])
        for rule in self._rules:
            if hearing.would_only_echo(rule):
                continue
            for outcome in rule.check(case):
                if isinstance(outcome, Doubt):
                    hearing.doubts.append(outcome)
                else:
                    hearing.problems.setdefault((rule.name, outcome.subject), outcome)
        if hearing.broken_rules & _REST_ON_CALLEES and (unsure := self._unsure_callee(case)):
            certain = {key: each for key, each in hearing.problems.items() if key[0] not in _REST_ON_CALLEES}
            return _Hearing(certain, [*hearing.doubts, unsure])
        return hearing

    def _loops_may_hide_a_fault(self, facts: Facts, hearing: _Hearing) -> bool:
        """Hand-written code walks over the stack in a loop, and how far depends on the count."""
        if hearing.has_error or self._code.compiled:
            return False
        return facts.wanders or any(walks_pages(block, facts.abi.page_size) for block in facts.blocks)

    @cached_property
    def _mixes_conventions(self) -> bool:
        program = self._code.program
        other = "sysv_abi" if program.abi.shadow_space else "ms_abi"
        return program.source is not None and program.source.language == "c" and other in program.source.text

    def _unsure_callee(self, case: Case) -> Doubt | None:
        """A callee that may have a private convention, and whose effects are not known."""
        code = self._code
        if (handed := handed_call(case.facts, code)) and not case.owes():
            reason = "it calls code that its local callers choose, by a private convention"
            return Doubt(handed.address, "private-convention", reason)
        for _, call in case.calls:
            entry = call.callee.entry
            if entry is None:
                if call.callee.name is None and self._mixes_conventions:
                    reason = "the source uses two conventions, and which one this pointer has is not known"
                    return Doubt(call.address, "private-convention", reason)
            elif call.callee.summary.doubt and not code.is_exported(entry) and not case.course:
                reason = f"it may rely on what {code.label(entry)} does, which is not known"
                return Doubt(call.address, "undecided-callee", reason)
        return None


def _may_come_from_joins(facts: Facts, hearing: _Hearing) -> bool:
    """Where paths meet their states are mixed, which can show a fault or a doubt that no one path has."""
    worth_a_closer_look = hearing.has_error or (
        len(facts.blocks) <= _MOST_BLOCKS_APART
        and any(each.kind != "stack-switch" for each in hearing.doubts)
    )
    return (
        worth_a_closer_look
        and not facts.located(Gap)
        and any(len(each) > 1 for each in facts.predecessors.values())
    )
