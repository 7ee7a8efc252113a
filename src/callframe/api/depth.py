"""`callframe.depth`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

from callframe.analysis import Analysis
from callframe.api.failures import Failures, failure_of
from callframe.api.options import Options, Progress, Setup, StrPath, prepare, strings
from callframe.arch import cpu_for
from callframe.errors import CallframeError, FileError
from callframe.inputs import Input, expand, program_from_text
from callframe.load.program import Program
from callframe.stack_use.facts_file import StackFacts, read_facts
from callframe.stack_use.firmware import with_firmware
from callframe.stack_use.model import Bound, DepthReport, EntryDepth, Unknown
from callframe.stack_use.results import Question, answer
from callframe.stack_use.shortcut import answer_from_entries
from callframe.stack_use.tasks.creators import Creator
from callframe.stack_use.unit import LinkUnit, survey

_WORTH_A_POOL = 16
_WORTH_SPLITTING = 1 << 19
_Creators = Mapping[str, Creator | None]


def depth(
    paths: StrPath | Iterable[StrPath] = (),
    entries: str | Iterable[str] = (),
    *,
    text: str | None = None,
    facts: StrPath | None = None,
    limit: int | None = None,
    stack_size: int | None = None,
    compare: StrPath | None = None,
    jobs: int = 1,
    keep_going: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> DepthReport:
    """Bound the stack that each entry can need: those named, else those in `facts`, else the tasks or roots.

    `paths` are sources, objects, binaries, archives or folders, which are resolved against each other;
    `text` is source given directly. The other keywords are the options of `callframe depth`.
    An input that cannot be read, or a name or a fact that matches nothing, raises CallframeError.
    With `keep_going` such an input is listed in the report's `errors`, and no bound is `at-most`.
    """
    for name, size in (("limit", limit), ("stack_size", stack_size)):
        if size is not None and (type(size) is not int or size < 0):
            raise CallframeError(f"{name} is a number of bytes, not {size!r}")
    setup, given = prepare(options), strings(paths)
    if not given and text is None:
        raise CallframeError("there is nothing to measure: give a path or a text")
    question = Question(
        strings(entries), StackFacts() if facts is None else read_facts(facts), limit, stack_size
    )
    failures = Failures(keep_going)
    report = _UnitAnalyser(setup, jobs, progress, failures).report(given, text, question)
    if question.facts.malformed:  # No input could be read to apply them to.
        raise CallframeError.of(question.facts.malformed)
    if failures.errors:
        return _incomplete(report, failures.errors)
    if compare is None:
        return report
    from callframe.stack_use import compare as comparing

    old = os.fspath(compare)
    if old.lower().endswith(".json"):
        before = comparing.read_sizes(old)
    else:
        surveyor = _UnitAnalyser(setup, jobs, progress, Failures(keep_going=False))
        before = comparing.sizes_of(surveyor.report([old], None, question._replace(lenient=True)))
    return replace(report, comparison=comparing.compare(old, before, comparing.sizes_of(report)))


def _incomplete(report: DepthReport, errors: tuple[FileError, ...]) -> DepthReport:
    """An input that was not read may override any function, add to any table or hold an interrupt handler."""
    unread = tuple(
        Unknown("unread-input", "", path, f"{path} could not be read, and may change any path", 0)
        for path in dict.fromkeys(each.path or "an input" for each in errors)
    )

    def opened(bound: Bound) -> Bound:
        return "at-least" if bound == "at-most" else bound

    def doubted(entry: EntryDepth) -> EntryDepth:
        return replace(
            entry,
            bound=opened(entry.bound),
            unknowns=unread + entry.unknowns,
            recursions=tuple(replace(each, levels_that_fit=None) for each in entry.recursions),
        )

    return replace(
        report,
        entries=tuple(map(doubted, report.entries)),
        stacks=tuple(replace(each, need=doubted(each.need)) for each in report.stacks),
        functions=tuple(replace(each, bound=opened(each.bound)) for each in report.functions),
        handlers=tuple(replace(each, bound=opened(each.bound)) for each in report.handlers),
        unknowns=unread + report.unknowns,
        errors=errors,
    )


@dataclass
class _UnitAnalyser:
    setup: Setup
    jobs: int
    progress: Progress | None
    failures: Failures

    def report(self, paths: Sequence[str], text: str | None, question: Question) -> DepthReport:
        failures = self.failures
        inputs: list[Input] = []
        for path in dict.fromkeys(paths):
            with failures.of(path):
                members = list(expand([path], self.setup.build))
                if not members:
                    raise CallframeError("it holds no source, object or binary", path)
                inputs += members
        units: list[LinkUnit] = []
        if len(inputs) == 1 and text is None and not failures.errors:
            with failures.of(inputs[0].name):
                analysis = _analysis(inputs[0].open(), self.setup)
                if quick := answer_from_entries(analysis, question):
                    return quick
                units.append(with_firmware(self._survey_one(analysis), analysis, question.facts.tasks))
        else:
            units += self._survey_many(inputs, question.facts.tasks)
        if text is not None:
            with failures.of("<text>"):
                analysis = _analysis(program_from_text(text, self.setup.build), self.setup)
                units.append(with_firmware(survey(analysis), analysis, question.facts.tasks))
        if failures.errors:
            # A name that matches nothing may be in an input that could not be read.
            return answer(units, question._replace(lenient=True)) if units else DepthReport((), ())
        return answer(units, question)

    def _survey_one(self, analysis: Analysis) -> LinkUnit:
        tell, path = self.progress, analysis.program.path
        return survey(analysis, self.jobs, tell and (lambda done, total: tell(done / max(total, 1), path)))

    def _survey_many(self, inputs: Sequence[Input], creators: _Creators) -> list[LinkUnit]:
        outcomes: dict[int, LinkUnit | CallframeError] = {}

        def deliver(index: int, outcome: LinkUnit | CallframeError | None) -> None:
            outcome = outcome or CallframeError("the process that was reading it crashed", inputs[index].name)
            outcomes[index] = outcome
            if isinstance(outcome, CallframeError):
                self.failures.add(outcome)
            if self.progress is not None:
                self.progress(len(outcomes) / len(inputs), inputs[index].name)

        small = [index for index, each in enumerate(inputs) if each.size < _WORTH_SPLITTING]
        if self.jobs > 1 and len(small) >= _WORTH_A_POOL:
            from callframe.workers import run_jobs

            work = [partial(_attempt, inputs[each], self.setup, 1, creators) for each in small]
            run_jobs(work, self.jobs, lambda position, outcome: deliver(small[position], outcome))
        for index, each in enumerate(inputs):
            if index not in outcomes:
                deliver(index, _attempt(each, self.setup, self.jobs, creators))
        return [each for _, each in sorted(outcomes.items()) if isinstance(each, LinkUnit)]


def _analysis(program: Program, setup: Setup) -> Analysis:
    settings = setup.settings(program)
    # With one convention and every body at hand, prototypes tell nothing. They are slow to read.
    is_firmware = program.kind == "executable" and cpu_for(program.abi, program.features).traps.exceptions
    if is_firmware and not setup.configuration.headers:
        settings = replace(settings, signatures={})
    return Analysis(program, settings)


def _attempt(given: Input, setup: Setup, jobs: int, creators: _Creators) -> LinkUnit | CallframeError:
    try:
        analysis = _analysis(given.open(), setup)
        return with_firmware(survey(analysis, jobs), analysis, creators)
    except Exception as error:
        return failure_of(error, given.name)
