"""Runs the rules over one function, and settles which of their complaints stand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from callframe.analysis import Analysis
from callframe.analysis.facts import Facts, Gap
from callframe.analysis.summaries import walks_pages
from callframe.arch.cpu import Syntax
from callframe.findings import FunctionReport
from callframe.rules.case import Case
from callframe.rules.catalog import RULES
from callframe.rules.model import Doubt, Key, Problem, Rule
from callframe.rules.reporter import Reporter
from callframe.rules.stray_stores import stray_store
from callframe.rules.unsure_callees import unsure_callee

_FAULTS_OF_RETURN = frozenset({"return-address", "stack-balance"})
_FRAME_FAULTS = _FAULTS_OF_RETURN | {"callee-saved"}
_FOLLOW_FROM_FRAME_FAULTS = frozenset({"unwind-info", "argument-access"})
_REST_ON_CALLEES = frozenset({"stale-register", "stack-balance", "stack-alignment", "shadow-space"})
_ABOUT_ONE_REGISTER = frozenset({"callee-saved", "stale-register"})
"""Other rules may give one fault another subject when the paths are kept apart."""
_LEAVE_THE_FRAME = frozenset({"stack-switch", "saved-elsewhere"})
"""Doubts about code that no unwind table could describe."""
_MOST_BLOCKS_APART = 60
_MOST_CAUSES = 256


class Judgement(NamedTuple):
    report: FunctionReport
    assumed_to_owe: bool | None
    """What the rules were told, if any of them asked."""


class _Hearing(NamedTuple):
    """What the rules say of one set of facts."""

    problems: dict[Key, list[Problem]]
    doubts: list[Doubt]

    @property
    def broken_rules(self) -> set[str]:
        return {name for name, _ in self.problems}

    @property
    def has_error(self) -> bool:
        return any(
            (problem.severity or RULES[name].severity) == "error"
            for (name, _), problems in self.problems.items()
            for problem in problems
        )

    def add(self, rule: Rule, problem: Problem) -> None:
        """One problem for each cause, and the gravest first."""
        alike = self.problems.setdefault((rule.name, problem.subject), [])
        if len(alike) < _MOST_CAUSES and all(each.cause != problem.cause for each in alike):
            alike.append(problem)
            alike.sort(key=lambda each: (each.severity or rule.severity) != "error")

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
        self._failing: dict[int, bool] = {}

    def first_look(self, facts: Facts) -> Judgement:
        """Whether a local function owes the convention is certain only once all functions are known."""
        return self.judge(facts, owes=self._surely_owes(facts.entry))

    def _surely_owes(self, entry: int) -> bool:
        course = self._analysis.settings.profile == "course"
        return course or self._code.is_exported(entry) or entry in self._pointed_at

    def judge(self, facts: Facts, *, owes: bool) -> Judgement:
        case = Case(self._analysis, facts, owes=owes)
        hearing = self._hear_closely(case, owes=owes)
        if not hearing.has_error and not hearing.doubts and (doubt := self._broken_helper(case)):
            hearing.doubts.append(doubt)
        report = self._reporter.report(facts, hearing.problems, hearing.doubts)
        return Judgement(report, owes if case.asked_whether_it_owes else None)

    def _hear_closely(self, case: Case, *, owes: bool) -> _Hearing:
        analysis, facts = self._analysis, case.facts
        hearing = self._hear(case)
        if _may_come_from_joins(facts, hearing) and (closer := analysis.facts_with_paths_apart(facts)):
            return hearing.confirmed_by(self._hear(Case(analysis, closer, owes=owes)))
        if self._loops_may_hide_a_fault(facts, hearing) and (
            unrolled := analysis.facts_with_paths_apart(facts, unroll=True)
        ):
            hidden = self._hear(Case(analysis, unrolled, owes=owes)).problems
            return hearing._replace(problems=hidden | hearing.problems)
        return hearing

    def _hear(self, case: Case) -> _Hearing:
        hearing = _Hearing({}, [Doubt(*gap) for gap in case.facts.events(Gap)])
        for rule in self._rules:
            if (hearing.problems or hearing.doubts) and hearing.would_only_echo(rule):
                continue
            for outcome in rule.check(case):
                if isinstance(outcome, Doubt):
                    hearing.doubts.append(outcome)
                else:
                    hearing.add(rule, outcome)
        if not hearing.has_error and (stray := stray_store(case)):
            hearing.doubts.append(stray)
        if hearing.broken_rules & _REST_ON_CALLEES and (unsure := unsure_callee(case)):
            certain = {key: each for key, each in hearing.problems.items() if key[0] not in _REST_ON_CALLEES}
            return _Hearing(certain, [*hearing.doubts, unsure])
        return hearing

    def _loops_may_hide_a_fault(self, facts: Facts, hearing: _Hearing) -> bool:
        """Hand-written code walks over the stack in a loop, and how far depends on the count."""
        if hearing.has_error or self._code.compiled:
            return False
        return facts.wanders or any(walks_pages(block, facts.abi.page_size) for block in facts.blocks)

    def _broken_helper(self, case: Case) -> Doubt | None:
        """Callers answer for what a hand-written helper does, and of a broken one that is not known."""
        if self._code.compiled or case.course:
            return None
        for _, call in case.calls:
            entry = call.callee.entry
            if entry is None or call.callee.summary.seen or self._surely_owes(entry):
                continue
            if self._fails_to_return(entry):
                reason = f"it relies on {self._code.label(entry)}, which does not return as it should"
                return Doubt(call.address, "undecided-callee", reason)
        return None

    def _fails_to_return(self, entry: int) -> bool:
        if entry not in self._failing:
            hearing = self._hear_closely(
                Case(self._analysis, self._analysis.facts(entry), owes=False), owes=False
            )
            self._failing[entry] = bool(hearing.broken_rules & _FAULTS_OF_RETURN)
        return self._failing[entry]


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
