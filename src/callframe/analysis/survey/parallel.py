"""Analyses batches of functions, in several processes where that pays, and keeps a digest of each."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Generic, TypeVar

from callframe.analysis.domain.facts import Facts
from callframe.analysis.solve.solver import SummarySolver
from callframe.analysis.survey.collector import fewer_collections
from callframe.analysis.survey.outline import Outline, outline
from callframe.analysis.survey.schedule import Schedule
from callframe.errors import CallframeError

Digest = TypeVar("Digest")
Progress = Callable[[int, int], None]
_News = tuple[dict[int, bytes], Sequence[int]]
"""For the workers: finished functions, and places where functions are now expected."""
_Done = tuple[dict[int, tuple[Outline, Digest]], dict[int, bytes]]
"""From a worker: what the parent wants of each function, and what the other workers do."""
_WORTH_A_POOL = 100_000
"""Bytes of code."""


class Survey(Generic[Digest]):
    """Call it with entries while it is `running`. Digests must be picklable."""

    def __init__(
        self,
        solver: SummarySolver,
        digest: Callable[[Facts], Digest],
        jobs: int,
        progress: Progress | None,
        *,
        keep: bool,
    ) -> None:
        self._solver = solver
        self._code = solver.callees.code
        self._digest = digest
        self._progress = progress
        self._keep = keep
        large = sum(len(section.data) for section in self._code.sections) >= _WORTH_A_POOL
        self._jobs = jobs if large and sys.platform == "linux" else 1
        self._outlines: dict[int, Outline] = {}
        self._expected: Sequence[int] = ()
        self._total = 0
        self.digests: dict[int, Digest] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        with fewer_collections(), ExitStack() as resources:
            if self._jobs > 1:
                from tempfile import TemporaryFile

                from callframe.workers import Bulletin, pool_of

                self._bulletin = Bulletin[_News](resources.enter_context(TemporaryFile()))
                self._submit = resources.enter_context(pool_of([self._work], self._jobs))
            yield

    def __call__(self, entries: Sequence[int], expected: Sequence[int]) -> list[Outline]:
        if len(expected) != len(self._expected):
            self._expected = expected
            self._code.expect_starts(expected)
            if self._jobs > 1:
                self._bulletin.post(({}, expected))
        if wanted := [each for each in entries if each not in self._outlines]:
            self._total = len(self._outlines) + len(wanted)
            run = self._run_alone if self._jobs == 1 else self._run_in_pool
            run(Schedule(self._code, self._solver.callees.graph, wanted, self._outlines))
        return [self._outlines[each] for each in entries]

    def _entries(self, schedule: Schedule, batch: Sequence[int]) -> list[int]:
        return [entry for each in batch for entry in schedule.groups[each] if entry not in self._outlines]

    def _examine(self, entries: Sequence[int]) -> dict[int, tuple[Outline, Digest]]:
        """These functions, and each callee that had to be analysed for them, while its facts are at hand."""
        found = {}
        for asked in entries:
            self._code.trim()
            self._solver.summary(asked)
            for entry in chain([asked], self._solver.fresh()):
                if entry not in found and entry not in self._outlines:
                    facts = self._solver.facts(entry, keep=self._keep)
                    found[entry] = (
                        outline(facts, self._solver.summary(entry), self._code),
                        self._digest(facts),
                    )
        return found

    def _accept(self, found: Mapping[int, tuple[Outline, Digest]]) -> None:
        for entry in found.keys() - self._outlines.keys():
            self._outlines[entry], self.digests[entry] = found[entry]
        if self._progress is not None:
            self._progress(min(len(self._outlines), self._total), self._total)

    def _run_alone(self, schedule: Schedule) -> None:
        while batch := schedule.take():
            self._accept(self._examine(self._entries(schedule, batch)))
            schedule.finish(batch)

    def _run_in_pool(self, schedule: Schedule) -> None:
        from concurrent.futures import FIRST_COMPLETED, Future, wait
        from concurrent.futures.process import BrokenProcessPool

        running: dict[Future[_Done[Digest]], list[int]] = {}
        try:
            while True:
                # One batch more than there are workers, so that none waits for its next.
                while len(running) <= self._jobs and (batch := schedule.take()):
                    running[self._submit(0, self._entries(schedule, batch), self._bulletin.end)] = batch
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    found, packed = future.result()
                    self._accept(found)
                    self._solver.packed.update(packed)
                    self._bulletin.post((packed, ()))
                    schedule.finish(running.pop(future))
        except BrokenProcessPool as error:
            raise CallframeError("a process that was analysing it crashed or was killed") from error

    def _work(self, entries: Sequence[int], news_end: int) -> _Done[Digest]:
        """In a worker."""
        for packed, expected in self._bulletin.read(news_end):
            self._solver.packed.update(packed)
            if expected:
                self._code.expect_starts(expected)
        found = self._examine(entries)
        return found, {entry: self._solver.pack(entry) for entry in found}
