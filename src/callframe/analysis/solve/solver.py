"""Analyses functions on demand, callees first, without Python recursion.

No result depends on which function was asked for first: a cycle of calls is always entered at the same one.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count, islice
from operator import attrgetter

from callframe.analysis.code.call_graph import CallGraph
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Facts, Need, Summary
from callframe.analysis.flow.callees import Callees
from callframe.analysis.flow.options import Arguments, Pending, Relations, RunOptions
from callframe.analysis.flow.tables import Tables
from callframe.analysis.solve.function import Work, analyse, explore, may_return, need_given, specialised
from callframe.analysis.solve.summaries import of_closed_recursion, summarize, with_own_marks
from callframe.arch.effects import Flow
from callframe.settings import Settings

_MOST_REVISIONS = 3
_DEEP = 500
_FIXED_COST = 20
_MOST_KEPT = 150_000
"""Facts are kept for a later request until they hold this many instructions, and then worked out again."""
_QUICK = RunOptions()


@dataclass(slots=True)
class _Job:
    entry: int
    work: Work
    number: int
    """Jobs are numbered as they start."""
    leans_on: int
    """The lowest number of a job in its cycle; its own if it has met no earlier one."""
    open_before: int
    consulted: bool = False
    """A callee has called it back, and has had to assume what it does."""
    restarted: bool = False


class SummarySolver:
    def __init__(self, code: Code, settings: Settings, *, shallow: bool, cuts_cycles: bool) -> None:
        self._code = code
        self._shallow = shallow
        self.callees = Callees(
            code,
            CallGraph(code, cuts_cycles=cuts_cycles),
            settings,
            self._summary_or_pending,
            self._may_return,
            self._given,
            self._need_given,
        )
        self._tables = Tables(code)
        self._summaries: dict[int, Summary] = {}
        self._options: dict[int, RunOptions] = {}
        self._facts: dict[int, Facts] = {}
        self._kept = 0
        self._stack: list[_Job] = []
        self._running: dict[int, _Job] = {}
        self._numbers = count()
        self._open: dict[int, int] = {}
        """The numbers of the finished members of cycles that are not finished, in order of finishing."""
        self._assumed: dict[int, Summary] = {}
        self._revisions: dict[int, int] = {}
        self._ways_back: dict[tuple[int, Arguments], bool] = {}
        self._special: dict[tuple[int, Arguments], tuple[Summary, tuple[int, ...]]] = {}
        self._specialising: set[int] = set()
        self._fresh: list[int] = []
        self._first_pops = cache(partial(_removed_by_first_return, code))
        self.packed: dict[int, bytes] = {}
        """What `pack` has given in other processes."""

    def facts(self, entry: int, *, keep: bool = True) -> Facts:
        """Without `keep`, the caller does not mean to ask again."""
        self.summary(entry)
        facts = self._facts.get(entry) if keep else self._drop_facts(entry)
        return facts or self.explore(entry, self.options(entry))

    def summary(self, entry: int) -> Summary:
        while (summary := self._known(entry)) is None:
            self._analyse(entry)
        return summary

    def options(self, entry: int) -> RunOptions:
        """How closely the run that gave its summary looked."""
        return self._options.get(entry, _QUICK)

    def explore(self, entry: int, options: RunOptions) -> Facts:
        work = explore(entry, self.callees, self._tables, options)
        while True:
            try:
                self.summary(next(work))
            except StopIteration as done:
                facts: Facts = done.value[0]
                return facts

    def fresh(self) -> Iterator[int]:
        """Each function that this process has finished, once."""
        while self._fresh:
            yield self._fresh.pop()

    def pack(self, entry: int) -> bytes:
        """As much as another process needs, so as not to analyse the function again."""
        return pickle.dumps((self._summaries[entry], self._options.get(entry)))

    def _known(self, entry: int) -> Summary | None:
        if entry not in self._summaries and entry in self.packed:
            summary, options = pickle.loads(self.packed.pop(entry))
            self._summaries[entry] = with_own_marks(summary)
            if options is not None:
                self._options[entry] = options
        return self._summaries.get(entry)

    def _summary_or_pending(self, entry: int) -> Summary:
        if (summary := self._known(entry)) is not None:
            if entry in self._open:
                self._depend_on(self._open[entry])
            return summary
        job = self._running.get(entry)
        if job is None:
            if self._is_out_of_reach(entry):
                return self._assumption(entry)
            raise Pending(entry)
        job.consulted = True
        self._depend_on(job.number)
        assumed = self._assumption(entry)
        assumed = replace(assumed, pops=assumed.pops or 0)
        # A call to itself asks for no alignment that the function does not need anyway.
        if job is not self._stack[-1]:
            return assumed
        if assumed.seen or self._code.is_exported(entry):
            return replace(assumed, need=None)
        everything = frozenset(range(len(self._code.cpu.names)))
        return replace(assumed, need=None, reach=0, seen=True, loses=everything)

    def _may_return(self, entry: int, arguments: Arguments) -> bool:
        known = self._ways_back.get((entry, arguments))
        if known is None:
            known = may_return(entry, arguments, self.callees, self._tables)
            # In a cycle that is not finished, the answer rests on assumptions.
            if entry in self._summaries and entry not in self._open:
                self._ways_back[entry, arguments] = known
        return known

    def _given(self, entry: int, arguments: Arguments) -> tuple[Summary, tuple[int, ...]]:
        if (entry, arguments) in self._special:
            return self._special[entry, arguments]
        if entry in self._specialising or entry in self._open or entry not in self._summaries:
            return self._summary_or_pending(entry), ()
        self._specialising.add(entry)
        try:
            found = specialised(entry, arguments, self.callees, self._tables)
        finally:
            self._specialising.remove(entry)
        found = found or (self._summaries[entry], ())
        if not self._open:
            self._special[entry, arguments] = found
        return found

    def _need_given(self, entry: int, relations: Relations) -> Need | None:
        if entry in self._specialising:
            return self._summary_or_pending(entry).need
        self._specialising.add(entry)
        try:
            return need_given(entry, relations, self.callees, self._tables)
        finally:
            self._specialising.remove(entry)

    def _depend_on(self, number: int) -> None:
        job = self._stack[-1]
        job.leans_on = min(job.leans_on, number)

    def _assumption(self, entry: int) -> Summary:
        """What a function is taken to do while that is not known. A good guess saves a revision."""
        if entry in self._assumed:
            return self._assumed[entry]
        promised, code = self.callees.promised(entry), self._code
        if promised.pops is None:
            promised = replace(promised, pops=self._first_pops(entry))
        is_final = code.ends_functions(entry) and code.author(entry) != "person"
        return replace(promised, returns=False) if is_final else promised

    def _is_out_of_reach(self, entry: int) -> bool:
        program = self._code.program
        return (
            self._shallow
            and len(self._stack) > 1
            and program.kind != "object"
            and program.unwind_at(entry) is not None
        )

    def _start(self, entry: int) -> None:
        work, number = analyse(entry, self.callees, self._tables), next(self._numbers)
        job = self._running[entry] = _Job(entry, work, number, number, len(self._open))
        self._stack.append(job)

    def _analyse(self, entry: int) -> None:
        self._start(entry)
        while self._stack:
            job = self._stack[-1]
            try:
                needed = next(job.work)
                if len(self._stack) > _DEEP and not job.restarted:
                    # In a very long chain of calls, starting again later costs less than keeping each run.
                    job.work, job.restarted = analyse(job.entry, self.callees, self._tables), True
                self._start(needed)
            except StopIteration as done:
                del self._running[self._stack.pop().entry]
                self._finish(job, *done.value)

    def _finish(self, job: _Job, facts: Facts, options: RunOptions) -> None:
        entry, summary = job.entry, summarize(facts, self.callees)
        closes = job.leans_on == job.number
        if closes and job.consulted and self._enters_elsewhere(job):
            return
        if job.consulted and self._revises(facts, summary):
            self._start_over(job, entry)
            return
        self._summaries[entry] = summary
        if options != _QUICK:
            self._options[entry] = options
        # Another run over a member of a cycle would see summaries where this one saw assumptions.
        if job.consulted or not closes or self._kept < _MOST_KEPT:
            self._facts[entry] = facts
            self._kept += _size(facts)
        if closes:
            self._fresh += (*self._take_open(job), entry)
        else:
            self._open[entry] = job.number
            self._depend_on(job.leans_on)

    def _take_open(self, job: _Job) -> list[int]:
        """The members of its cycle that were finished while it ran."""
        return [self._open.popitem()[0] for _ in range(len(self._open) - job.open_before)]

    def _enters_elsewhere(self, job: _Job) -> bool:
        """If the cycle that it closes has to be entered at another member, start again there."""
        members = (job.entry, *islice(reversed(self._open), len(self._open) - job.open_before))
        first = min(members, key=self._code.precedence)
        if first == job.entry or self._shallow:
            return False
        for each in members:
            self._assumed.pop(each, None)
            self._revisions.pop(each, None)
        self._start_over(job, first)
        return True

    def _start_over(self, job: _Job, entry: int) -> None:
        for each in self._take_open(job):
            del self._summaries[each]
            self._options.pop(each, None)
            self._drop_facts(each)
        self._start(entry)

    def _revises(self, facts: Facts, summary: Summary) -> bool:
        """If its cycle assumed something untrue of the function, assume better from now on."""
        entry = facts.entry
        if self._revisions.get(entry, 0) >= _MOST_REVISIONS:
            return False
        assumed = self._assumption(entry)
        convention = self.callees.identity(entry)[0]
        pops = max(summary.pops or 0, 0) if convention.unknown_callee.pops is None else 0
        if not assumed.seen and (closed := of_closed_recursion(facts, summary)):
            self._assumed[entry] = replace(closed, pops=pops)
        elif (summary.returns, pops) != (assumed.returns, assumed.pops or 0):
            self._assumed[entry] = replace(assumed, returns=summary.returns, pops=pops)
        else:
            return False
        self._revisions[entry] = self._revisions.get(entry, 0) + 1
        return True

    def _drop_facts(self, entry: int) -> Facts | None:
        if facts := self._facts.pop(entry, None):
            self._kept -= _size(facts)
        return facts


def _removed_by_first_return(code: Code, entry: int) -> int | None:
    run = code.sweep(entry, code.extent(entry)[1])
    return next((each.pops for _, each in run if each.flow is Flow.RETURN), None) or None


def _size(facts: Facts) -> int:
    return _FIXED_COST + sum(map(len, map(attrgetter("addresses"), facts.blocks)))
