"""Runs the rules over a program, and gives each function its verdict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from callframe.analysis import Analysis
from callframe.analysis.facts import Facts, Function, Gap
from callframe.analysis.summaries import handed_call, walks_pages
from callframe.arch.cpu import Syntax
from callframe.findings import FileReport, Finding, FunctionReport, Step
from callframe.load.program import Program
from callframe.rules.blame import move_blame
from callframe.rules.case import Case
from callframe.rules.catalog import RULES
from callframe.rules.model import Doubt, Mark, Problem
from callframe.settings import Settings

_FRAME_FAULTS = frozenset({"callee-saved", "return-address", "stack-balance"})
_FOLLOW_FROM_THOSE = frozenset({"unwind-info", "argument-access"})
_REST_ON_CALLEES = frozenset({"stale-register", "stack-balance", "stack-alignment", "shadow-space"})
_MOST_BLOCKS_APART = 60
_MOST_FINGERPRINTED = 400
Key = tuple[str, str]
"""A rule and a subject."""


class _Judgement(NamedTuple):
    report: FunctionReport
    assumed_to_owe: bool | None
    """What the rules were told, if any of them asked."""


class _Judge:
    def __init__(self, analysis: Analysis, rules: Sequence[str], syntax: Syntax | None) -> None:
        self._analysis = analysis
        self._code = analysis.code
        self._program = analysis.program
        self._rules = [rule for name, rule in RULES.items() if name in rules]
        self._syntax = syntax
        self._pointed_at = set(self._code.stored_code_addresses.values())

    @cached_property
    def _mixes_conventions(self) -> bool:
        source = self._program.source
        other = "sysv_abi" if self._program.abi.shadow_space else "ms_abi"
        return source is not None and source.language == "c" and other in source.text

    def first_look(self, facts: Facts) -> _Judgement:
        """Whether a local function owes the convention is certain only once all functions are known."""
        course = self._analysis.settings.profile == "course"
        return self.judge(
            facts, owes=course or self._code.is_exported(facts.entry) or facts.entry in self._pointed_at
        )

    def _hear(self, case: Case) -> tuple[dict[Key, Problem], list[Doubt]]:
        problems: dict[Key, Problem] = {}
        doubts = [Doubt(*gap) for gap in case.facts.events(Gap)]
        for rule in self._rules:
            if rule.name in _FOLLOW_FROM_THOSE and any(name in _FRAME_FAULTS for name, _ in problems):
                continue
            if rule.name == "unwind-info" and any(
                doubt.kind in ("stack-switch", "saved-elsewhere") for doubt in doubts
            ):
                continue
            for outcome in rule.check(case):
                if isinstance(outcome, Doubt):
                    doubts.append(outcome)
                else:
                    problems.setdefault((rule.name, outcome.subject), outcome)
        if any(name in _REST_ON_CALLEES for name, _ in problems) and (unsure := self._unsure_callee(case)):
            problems = {key: each for key, each in problems.items() if key[0] not in _REST_ON_CALLEES}
            doubts.append(unsure)
        return problems, doubts

    def _unsure_callee(self, case: Case) -> Doubt | None:
        """A callee that may have a private convention, and whose effects are not known."""
        code = self._code
        if (handed := handed_call(case.facts, code)) and not case.owes():
            return Doubt(
                handed.address,
                "private-convention",
                "it calls code that its local callers choose, by a private convention",
            )
        for _, call in case.calls:
            entry = call.callee.entry
            if call.callee.name is None and entry is None and self._mixes_conventions:
                return Doubt(
                    call.address,
                    "private-convention",
                    "the source uses two conventions, and which one this pointer has is not known",
                )
            if (
                call.callee.summary.doubt
                and entry is not None
                and not code.is_exported(entry)
                and not case.course
            ):
                return Doubt(
                    call.address,
                    "undecided-callee",
                    f"it may rely on what {code.label(entry)} does, which is not known",
                )
        return None

    def judge(self, facts: Facts, *, owes: bool) -> _Judgement:
        case = Case(self._analysis, facts, owes=owes)
        problems, doubts = self._hear(case)
        is_broken = any(
            (each.severity or RULES[name].severity) == "error" for (name, _), each in problems.items()
        )
        has_joins = (is_broken or any(each.kind != "stack-switch" for each in doubts)) and any(
            len(each) > 1 for each in facts.predecessors.values()
        )
        small = len(facts.blocks) <= _MOST_BLOCKS_APART
        if (
            has_joins
            and (small or is_broken)
            and not facts.located(Gap)
            and (closer := self._analysis.facts_with_paths_apart(facts))
        ):
            # Only what also shows on a path that does not contradict itself stands.
            confirmed, closer_doubts = self._hear(Case(self._analysis, closer, owes=owes))
            standing = {name for name, _ in confirmed}
            kept = {
                key: each
                for key, each in problems.items()
                if key in confirmed
                or (key[0] in standing and key[0] not in ("callee-saved", "stale-register"))
            }
            if len(kept) < len(problems) or (doubts and not closer_doubts):
                problems = {
                    **{
                        key: each
                        for key, each in confirmed.items()
                        if all(key[0] != name for name, _ in kept)
                    },
                    **kept,
                }
                doubts = closer_doubts
        elif not is_broken and not self._code.compiled and _has_counted_accesses(facts):
            unrolled = self._analysis.facts_with_paths_apart(facts, unroll=True)
            if unrolled is not None:
                problems = {**self._hear(Case(self._analysis, unrolled, owes=owes))[0], **problems}
        report = self._report(facts, problems, doubts)
        return _Judgement(report, owes if case.asked_whether_it_owes else None)

    def _report(self, facts: Facts, problems: dict[Key, Problem], doubts: list[Doubt]) -> FunctionReport:
        findings = sorted(
            (self._finding(name, each) for (name, _), each in problems.items()), key=lambda each: each.address
        )
        broken = any(finding.severity == "error" for finding in findings)
        doubt = min(doubts, default=None)
        place = self._program.line_at(facts.entry) if self._program.source or findings or doubt else None
        named = self._code.function_name(facts.entry) is not None
        assumptions = (
            *facts.assumptions,
            *(each.assumption for each in problems.values() if each.assumption),
        )
        return FunctionReport(
            name=self._code.label(facts.entry),
            address=self._program.printed_address(facts.entry),
            verdict="violation" if broken else "undecided" if doubt else "ok",
            reason=doubt and self._reason(doubt),
            findings=tuple(findings),
            abi=facts.abi.name,
            reason_kind=doubt and doubt.kind,
            named=named,
            assumptions=tuple(dict.fromkeys(assumptions)),
            fingerprint=_fingerprint(facts) if not named and (findings or doubt) else "",
            file=place and place.file,
            line=place and place.line,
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


def _has_counted_accesses(facts: Facts) -> bool:
    return facts.wanders or any(walks_pages(block, facts.abi.page_size) for block in facts.blocks)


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


def _is_chosen(analysis: Analysis, function: Function, names: Sequence[str]) -> bool:
    return function.name in names or any(name in names for name in analysis.callees.names(function.entry))


def check_program(
    program: Program,
    settings: Settings,
    rules: Sequence[str],
    *,
    syntax: Syntax | None = None,
    jobs: int = 1,
    progress: Callable[[int, int], None] | None = None,
    functions: Sequence[str] = (),
) -> FileReport:
    """With `functions`, only those are reported."""
    analysis = Analysis(program, settings)
    judge = _Judge(analysis, rules, syntax)
    entries = sorted({entry for name in functions for entry in analysis.find(name)})
    if entries and all(map(analysis.code.is_exported, entries)):
        chosen = tuple(judge.first_look(analysis.facts(entry)).report for entry in entries)
        return FileReport(program.path, program.abi.name, chosen, program.notes, settings.profile)
    found, judgements = analysis.survey(judge.first_look, jobs, progress)
    reports = {}
    for function in found.functions:
        report, assumed = judgements[function.entry]
        owes = function.owes_convention or settings.profile == "course"
        if assumed is not None and assumed != owes:
            report = judge.judge(analysis.facts(function.entry, keep=False), owes=owes).report
        reports[function.entry] = report
    move_blame(analysis, reports, lambda entry: judge.judge(analysis.facts(entry), owes=True).report)
    wanted = (each for each in found.functions if not functions or _is_chosen(analysis, each, functions))
    return FileReport(
        program.path,
        program.abi.name,
        tuple(reports[each.entry] for each in wanted),
        program.notes,
        settings.profile,
        found.code_bytes,
        found.reached_bytes,
    )
