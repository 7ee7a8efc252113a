"""The analysis of a program. Functions are analysed on demand, callees first, without Python recursion."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from callframe.analysis import discovery
from callframe.analysis.callees import Callees
from callframe.analysis.code import Code
from callframe.analysis.facts import Facts, Function, Summary
from callframe.analysis.function import Work, analyse, explore, paths_apart
from callframe.analysis.graph import TooManyVariants
from callframe.analysis.options import Options, Pending
from callframe.analysis.parallel import Digest, Progress, Survey
from callframe.analysis.summaries import of_closed_recursion, summarize
from callframe.analysis.tables import Tables
from callframe.load.program import Program
from callframe.settings import Settings

_MOST_REVISIONS = 3
_DEEP = 500
_FIXED_COST = 20
_MOST_KEPT = 150_000
"""Instructions whose facts are kept for a later request. Others are worked out again."""


@dataclass(slots=True)
class _Job:
    entry: int
    work: Work
    finished_before: int
    """How many functions were finished when it started."""
    consulted: bool = False
    """A callee has called it back, and has had to assume what it does."""
    restarted: bool = False
    leans_on: set[int] = field(default_factory=set)
    """Unfinished functions whose assumed summaries went into this one."""


class Analysis:
    def __init__(self, program: Program, settings: Settings | None = None, *, shallow: bool = False) -> None:
        """With `shallow`, the callees of callees in a linked file are taken to keep the convention."""
        self._shallow = shallow
        self.program = program
        self.settings = settings or Settings()
        self.code = Code(program)
        self.cpu = self.code.cpu
        self.callees = Callees(self.code, self.settings, self._summary_or_pending)
        self._tables = Tables(self.code)
        self._summaries: dict[int, Summary] = {}
        self._options: dict[int, Options] = {}
        self._facts: dict[int, Facts] = {}
        self._kept = 0
        self._stack: list[_Job] = []
        self._running: dict[int, _Job] = {}
        self._assumed: dict[int, Summary] = {}
        self._revisions: dict[int, int] = {}
        self._finished: list[tuple[int, set[int]]] = []
        self._leans_on: dict[int, set[int]] = {}
        self._functions: Sequence[Function] | None = None
        discovery.mark_starts(self.code)

    def facts(self, entry: int, *, keep: bool = True) -> Facts:
        """Without `keep`, the caller does not mean to ask again."""
        facts = self._facts.get(entry)
        if facts is None:
            if entry in self._summaries:
                return self._complete(
                    explore(entry, self.callees, self._tables, self._options.get(entry, Options()))
                )
            facts = self._analyse(entry)
        if not keep and self._facts.pop(entry, None) is not None:
            self._kept -= _size(facts)
        return facts

    def facts_with_paths_apart(self, facts: Facts, *, unroll: bool = False) -> Facts | None:
        """A closer look, which drops paths that contradict themselves. None if there are too many."""
        options = replace(paths_apart(facts, self._options.get(facts.entry, Options())), unrolls=unroll)
        try:
            return self._complete(explore(facts.entry, self.callees, self._tables, options))
        except TooManyVariants:
            return None

    def summary(self, entry: int) -> Summary:
        if entry not in self._summaries:
            self._analyse(entry)
        return self._summaries[entry]

    def functions(self, visit: Callable[[Facts], None] | None = None) -> Sequence[Function]:
        """By address. `visit` sees the facts of each, and of some candidates that turn out to be none."""
        if self._functions is None or visit is not None:
            self.survey(visit or (lambda _: None), keep=visit is None)
        return self._functions or ()

    def survey(
        self,
        digest: Callable[[Facts], Digest],
        jobs: int = 1,
        progress: Progress | None = None,
        *,
        keep: bool = False,
    ) -> tuple[discovery.Discovery, Mapping[int, Digest]]:
        """Find all functions, and give what `digest` makes of each, which must be picklable."""
        with Survey(self.code, partial(self.facts, keep=keep), digest, jobs, progress) as survey:
            found = discovery.discover(self.code, survey)
        self._functions = found.functions
        return found, survey.digests

    def find(self, name: str) -> list[int]:
        """The entries of the functions that have this symbol, or this `sub_` name."""
        found = {
            each.address
            for each in self.program.symbols
            if each.name == name and self.code.is_code(each.address)
        }
        if not found and name.startswith("sub_"):
            found = {each.entry for each in self.functions() if each.name == name}
        return sorted(found)

    def _complete(self, work: Work) -> Facts:
        while True:
            try:
                self._analyse(next(work))
            except StopIteration as done:
                facts: Facts = done.value[0]
                return facts

    def _summary_or_pending(self, entry: int) -> Summary:
        summary = self._summaries.get(entry)
        if summary is not None:
            if self._stack and entry in self._leans_on:
                self._stack[-1].leans_on |= self._leans_on[entry] & self._running.keys()
            return summary
        job = self._running.get(entry)
        if job is None:
            if self._is_out_of_reach(entry):
                return self._assumption(entry)
            raise Pending(entry)
        job.consulted = True
        self._stack[-1].leans_on.add(entry)
        assumed = self._assumption(entry)
        assumed = replace(assumed, pops=assumed.pops or 0)
        # A call to itself asks for no alignment that the function does not need anyway.
        if job is not self._stack[-1]:
            return assumed
        if assumed.seen or self.code.is_exported(entry):
            return replace(assumed, need=None)
        return replace(assumed, need=None, reach=0, seen=True, loses=frozenset(range(len(self.cpu.names))))

    def _assumption(self, entry: int) -> Summary:
        """What a function is taken to do while that is not known. A good guess saves a revision."""
        if entry in self._assumed:
            return self._assumed[entry]
        promised = self.callees.promised(entry)
        return (
            replace(promised, returns=False)
            if self.code.compiled and self.code.ends_functions(entry)
            else promised
        )

    def _is_out_of_reach(self, entry: int) -> bool:
        program = self.program
        return (
            self._shallow
            and len(self._stack) > 1
            and program.kind != "object"
            and program.unwind_at(entry) is not None
        )

    def _start(self, entry: int) -> None:
        job = self._running[entry] = _Job(
            entry, analyse(entry, self.callees, self._tables), len(self._finished)
        )
        self._stack.append(job)

    def _analyse(self, entry: int) -> Facts:
        self._start(entry)
        while True:
            job = self._stack[-1]
            try:
                needed = next(job.work)
                if len(self._stack) > _DEEP and not job.restarted:
                    # In a very long chain of calls, starting again later costs less than keeping each run.
                    job.work, job.restarted = analyse(job.entry, self.callees, self._tables), True
                self._start(needed)
            except StopIteration as done:
                facts: Facts = done.value[0]
                del self._running[self._stack.pop().entry]
                if self._finish(job, facts, done.value[1]) and not self._stack:
                    self._finished.clear()
                    self._leans_on.clear()
                    return facts

    def _finish(self, job: _Job, facts: Facts, options: Options) -> bool:
        """False if a cycle of calls assumed something untrue of the function, which then starts again."""
        entry, summary = job.entry, summarize(facts, self.callees)
        if (
            job.consulted
            and self._revisions.get(entry, 0) < _MOST_REVISIONS
            and (revised := self._revised(facts, summary))
        ):
            self._assumed[entry] = revised
            self._revisions[entry] = self._revisions.get(entry, 0) + 1
            for other, leans_on in self._finished[job.finished_before :]:
                if leans_on:
                    self._forget(other)
            del self._finished[job.finished_before :]
            self._start(entry)
            return False
        self._summaries[entry] = summary
        if options != Options():
            self._options[entry] = options
        if self._kept + _size(facts) <= _MOST_KEPT:
            self._facts[entry] = facts
            self._kept += _size(facts)
        leans_on = job.leans_on - {entry}
        if leans_on:
            self._leans_on[entry] = leans_on
            self._stack[-1].leans_on |= leans_on
        self._finished.append((entry, leans_on))
        return True

    def _revised(self, facts: Facts, summary: Summary) -> Summary | None:
        entry = facts.entry
        assumed = self._assumption(entry)
        convention = self.callees.identity(entry)[0]
        pops = max(summary.pops or 0, 0) if convention.unknown_callee.pops is None else 0
        if not assumed.seen and (closed := of_closed_recursion(facts, summary)):
            return replace(closed, pops=pops)
        if (summary.returns, pops) == (assumed.returns, assumed.pops or 0):
            return None
        return replace(assumed, returns=summary.returns, pops=pops)

    def _forget(self, entry: int) -> None:
        self._summaries.pop(entry, None)
        self._options.pop(entry, None)
        self._leans_on.pop(entry, None)
        if facts := self._facts.pop(entry, None):
            self._kept -= _size(facts)


def _size(facts: Facts) -> int:
    return _FIXED_COST + sum(len(block.addresses) for block in facts.blocks)
