"""Runs the rules over one function, and settles which of their complaints stand."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Access, Facts, Gap
from callframe.analysis.solve.function import guessed_narrow_table
from callframe.analysis.solve.routines import walks_pages
from callframe.arch.cpu import Syntax
from callframe.findings import FunctionReport
from callframe.rules.engine.catalog import RULES
from callframe.rules.engine.missing_return import missing_returns
from callframe.rules.engine.reporter import Reporter
from callframe.rules.engine.stray_stores import stray_store
from callframe.rules.engine.thread_starts import thread_start
from callframe.rules.engine.unsure_callees import rests_on_callees, unknown_convention, unsure_callee
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Doubt, Excuse, Key, Outcome, Problem, Rule

_MOST_BLOCKS_APART = 60
_MOST_BLOCKS_UNROLLED = 12


class Judgement(NamedTuple):
    report: FunctionReport
    assumed_to_owe: bool | None
    """What the rules were told, if any of them asked."""


class RuleResults(NamedTuple):
    """What the rules say of one set of facts."""

    problems: dict[Key, list[Problem]]
    doubts: list[Doubt]
    excuses: list[Excuse]

    @property
    def breaks_return(self) -> bool:
        return any(RULES[name].guards_return for name, _ in self.problems)

    @property
    def broken_whatever_the_subject(self) -> set[str]:
        """The broken rules that may give one fault another subject when the paths are kept apart."""
        return {name for name, _ in self.problems if not RULES[name].by_register}

    @property
    def has_error(self) -> bool:
        return any(
            _is_error(name, problem) for (name, _), problems in self.problems.items() for problem in problems
        )

    def add(self, rule: Rule, outcomes: Iterable[Outcome]) -> None:
        problems: dict[tuple[str, tuple[int, ...]], Problem] = {}
        for outcome in outcomes:
            if isinstance(outcome, Doubt):
                self.doubts.append(outcome)
            elif isinstance(outcome, Excuse):
                self.excuses.append(outcome)
            else:
                problems.setdefault((outcome.subject, outcome.site), outcome)
        for each in sorted(problems.values(), key=lambda each: (each.severity or rule.severity) != "error"):
            self.problems.setdefault((rule.name, each.subject), []).append(each)

    def would_only_echo(self, rule: Rule) -> bool:
        """The rule would report a consequence of what has been said already."""
        if any(RULES[key[0]].explains_others and not each[0].severity for key, each in self.problems.items()):
            return True
        if any(doubt.kind in rule.skipped_on for doubt in self.doubts):
            return True
        return rule.needs_sound_return and self.breaks_return

    def confirmed_by(self, closer: RuleResults) -> RuleResults:
        """Only what also shows on a path that does not contradict itself stands."""
        standing = closer.broken_whatever_the_subject
        kept = {
            key: _also_in(each, closer.problems.get(key, ()))
            for key, each in self.problems.items()
            if key in closer.problems or key[0] in standing
        }
        doubts_are_gone = bool(self.doubts) and not closer.doubts
        if len(kept) == len(self.problems) and not doubts_are_gone:
            return self._replace(problems=kept)
        kept_rules = {name for name, _ in kept}
        fresh = {key: each for key, each in closer.problems.items() if key[0] not in kept_rules}
        return RuleResults(fresh | kept, closer.doubts, closer.excuses)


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
        is_known = entry in self._pointed_at or entry in self._analysis.callees.graph.in_large_cycles
        return course or is_known or self._code.is_exported(entry)

    def judge(self, facts: Facts, *, owes: bool, inner_entries: Collection[int] = ()) -> Judgement:
        case = Case(self._analysis, facts, owes=owes, lenient=facts.author == "compiler")
        results = self._run_rules_closely(case, owes=owes)
        asked = case.asked_whether_it_owes
        if facts.author == "unknown" and results.has_error and case.leniencies:
            case = Case(self._analysis, facts, owes=owes, lenient=True)
            results = _with_author_in_doubt(results, self._run_rules_closely(case, owes=owes))
        is_open = facts.author == "unknown" and results.has_error and _turns_on_conventions(results)
        if is_open and self._may_be_right_by_hand(facts, owes=owes):
            asked, results = True, _with_convention_in_doubt(results)
        results.doubts.extend(missing_returns(case, inner_entries))
        if not results.doubts and (doubt := self._broken_helper(case)):
            results.doubts.append(doubt)
        report = self._reporter.report(facts, results.problems, results.doubts)
        if results.excuses:
            excuses = dict.fromkeys(each.assumption for each in results.excuses)
            report = replace(report, assumptions=(*report.assumptions, *excuses))
        return Judgement(report, owes if asked or case.asked_whether_it_owes else None)

    def _may_be_right_by_hand(self, facts: Facts, *, owes: bool) -> bool:
        """People give their routines conventions that are followed only in code known to be theirs."""
        other = self._analysis.as_hand_written
        case = Case(other, other.facts(facts.entry), owes=owes, lenient=False)
        return not self._run_rules_closely(case, owes=owes).has_error

    def _run_rules_closely(self, case: Case, *, owes: bool) -> RuleResults:
        analysis, facts = case.analysis, case.facts
        results = self._run_rules(case)
        if _may_come_from_joins(facts, results) and (closer := analysis.path_sensitive_facts(facts)):
            results = results.confirmed_by(
                self._run_rules(Case(analysis, closer, owes=owes, lenient=case.lenient))
            )
        if _loops_may_hide_a_fault(case, results) and (
            unrolled := analysis.path_sensitive_facts(facts, unroll=True)
        ):
            hidden = self._run_rules(Case(analysis, unrolled, owes=owes, lenient=case.lenient)).problems
            # Which turns of a loop read a slot may depend on data, and reading it does no harm by itself.
            for key, problems in list(hidden.items()):
                if key[1] == RULES[key[0]].harmless_read and _only_reads(unrolled, problems):
                    first = hidden.pop(key)[0]
                    results.doubts.append(Doubt(first.cause, "unknown-sp", f"on some turn, {first.message}"))
            told = results.broken_whatever_the_subject
            fresh = {key: each for key, each in hidden.items() if key[0] not in told}
            return results._replace(problems=fresh | results.problems)
        return results

    def _run_rules(self, case: Case) -> RuleResults:
        if unknown := unknown_convention(case):
            return RuleResults({}, [unknown], [])
        results = RuleResults({}, [Doubt(*gap) for gap in case.facts.events(Gap)], [])
        for rule in self._rules:
            if not ((results.problems or results.doubts) and results.would_only_echo(rule)):
                results.add(rule, rule.check(case))
        if results.breaks_return and (start := thread_start(case)):
            return RuleResults({}, [start], [])
        if not results.breaks_return and (stray := stray_store(case)):
            results.doubts.append(stray)
        if (
            results.has_error
            and case.facts.author != "person"
            and (table := guessed_narrow_table(case.facts))
        ):
            return RuleResults(
                {}, [Doubt(table.address, "indirect-jump", "the length of its table is not known")], []
            )
        certain = {
            key: each for key, each in results.problems.items() if not rests_on_callees(case, RULES[key[0]])
        }
        if len(certain) < len(results.problems) and (unsure := unsure_callee(case)):
            return results._replace(problems=certain, doubts=[*results.doubts, unsure])
        return results

    def _broken_helper(self, case: Case) -> Doubt | None:
        """Callers answer for what a hand-written helper does, and of a broken one that is not known."""
        if case.course or case.lenient:
            return None
        for _, call in case.calls:
            entry = call.callee.entry
            if (
                entry is None
                or call.callee.summary.seen
                or call.callee.summary.doubt
                or self._surely_owes(entry)
            ):
                continue
            if self._fails_to_return(entry):
                reason = f"it relies on {self._code.label(entry)}, which does not return as it should"
                return Doubt(call.address, "undecided-callee", reason)
        return None

    def _fails_to_return(self, entry: int) -> bool:
        if entry not in self._failing:
            results = self._run_rules_closely(
                Case(self._analysis, self._analysis.facts(entry), owes=False, lenient=True), owes=False
            )
            self._failing[entry] = results.breaks_return
        return self._failing[entry]


def _is_error(rule: str, problem: Problem) -> bool:
    return (problem.severity or RULES[rule].severity) == "error"


def _also_in(problems: list[Problem], closer: Iterable[Problem]) -> list[Problem]:
    causes = {each.cause for each in closer}
    return [each for each in problems if each.cause in causes] or problems


def _may_come_from_joins(facts: Facts, results: RuleResults) -> bool:
    """Where paths meet their states are mixed, which can show a fault or a doubt that no one path has."""
    worth_a_closer_look = results.has_error or (
        len(facts.blocks) <= _MOST_BLOCKS_APART
        and any(each.kind != "stack-switch" for each in results.doubts)
    )
    return (
        worth_a_closer_look
        and not facts.located(Gap)
        and any(len(each) > 1 for each in facts.predecessors.values())
    )


def _loops_may_hide_a_fault(case: Case, results: RuleResults) -> bool:
    """Hand-written code walks over the stack in a loop, and how far depends on the count."""
    facts = case.facts
    is_too_long = facts.author == "unknown" and len(facts.blocks) > _MOST_BLOCKS_UNROLLED
    if results.breaks_return or case.lenient or is_too_long:
        return False
    walks = facts.has_indexed_stack_store or any(
        walks_pages(block, facts.abi.page_size) for block in facts.blocks
    )
    return walks and not case.grants("sized-frame")


def _only_reads(facts: Facts, problems: Iterable[Problem]) -> bool:
    sites = {address for each in problems for address in each.site}
    return all(each.action == "read" for each in facts.events(Access) if each.address in sites)


def _with_author_in_doubt(strict: RuleResults, lenient: RuleResults) -> RuleResults:
    """What is a fault only in hand-written code leaves a function undecided, if nothing says who wrote it."""
    doubts = [
        Doubt(problem.cause, "unknown-author", f"unless a compiler wrote it, {problem.message}")
        for key, (problem, *_) in strict.problems.items()
        if key not in lenient.problems and _is_error(key[0], problem)
    ]
    return RuleResults(lenient.problems, [*lenient.doubts, *doubts], [])


def _with_convention_in_doubt(results: RuleResults) -> RuleResults:
    errors = {key: first for key, (first, *_) in results.problems.items() if _is_error(key[0], first)}
    doubts = [
        Doubt(
            each.cause, "unknown-author", f"unless it is hand-written with its own convention, {each.message}"
        )
        for each in errors.values()
    ]
    rest = {key: each for key, each in results.problems.items() if key not in errors}
    return RuleResults(rest, [*results.doubts, *doubts], [])


def _turns_on_conventions(results: RuleResults) -> bool:
    rules = (RULES[name] for name, _ in results.problems)
    return any(rule.rests_on_callees or rule.guards_return or rule.by_register for rule in rules)
