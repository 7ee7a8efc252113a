"""Analyses batches of functions, in several processes where that pays, and keeps a digest of each."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import TracebackType
from typing import Generic, TypeVar

from callframe.analysis.code import Code
from callframe.analysis.discovery import Outline, outline
from callframe.analysis.facts import Facts
from callframe.errors import CallframeError

Digest = TypeVar("Digest")
Progress = Callable[[int, int], None]
_WORTH_A_POOL = 100_000
"""Bytes of code."""
_CHUNK = 96


@contextmanager
def fewer_collections() -> Iterator[None]:
    """States are many, small and long-lived, and looking through them for cycles doubles the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(30_000, 300, 10)
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This files all that is left as old, or the very next collection would go through it.
            gc.freeze()
            gc.unfreeze()
        gc.set_threshold(*thresholds)


class Survey(Generic[Digest]):
    """Call it with entries, inside a `with`. Digests must be picklable."""

    def __init__(
        self,
        code: Code,
        facts_of: Callable[[int], Facts],
        digest: Callable[[Facts], Digest],
        jobs: int,
        progress: Progress | None,
    ) -> None:
        self._code = code
        self._facts_of = facts_of
        self._digest = digest
        self._progress = progress
        large = sum(len(section.data) for section in code.sections) >= _WORTH_A_POOL
        self._jobs = jobs if large and sys.platform == "linux" else 1
        self._resources = ExitStack()
        self._expected = 0
        self.digests: dict[int, Digest] = {}

    def __enter__(self) -> Survey[Digest]:
        self._resources.enter_context(fewer_collections())
        if self._jobs > 1:
            from callframe.workers import pool_of

            self._submit = self._resources.enter_context(pool_of([self._examine], self._jobs))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._resources.__exit__(kind, error, trace)

    def _examine(self, entries: Sequence[int], expected: Sequence[int]) -> list[tuple[Outline, Digest]]:
        if len(expected) != self._expected:
            self._code.expect_starts(expected)
            self._expected = len(expected)
        return [(outline(facts, self._code), self._digest(facts)) for facts in map(self._facts_of, entries)]

    def _results(
        self, entries: Sequence[int], expected: Sequence[int]
    ) -> Iterator[list[tuple[Outline, Digest]]]:
        size = max(min(_CHUNK, len(entries) // (4 * self._jobs)), 1)
        chunks = [entries[start : start + size] for start in range(0, len(entries), size)]
        if self._jobs == 1:
            yield from (self._examine(chunk, expected) for chunk in chunks)
            return
        from concurrent.futures.process import BrokenProcessPool

        try:
            for future in [self._submit(0, chunk, expected) for chunk in chunks]:
                yield future.result()
        except BrokenProcessPool as error:
            raise CallframeError("a process that was analysing it crashed or was killed") from error

    def __call__(self, entries: Sequence[int], expected: Sequence[int]) -> list[Outline]:
        self._examine((), expected)
        outlines = []
        total = len(self.digests) + len(entries)
        for results in self._results(entries, expected):
            for found, digest in results:
                self.digests[found.entry] = digest
                outlines.append(found)
            if self._progress is not None:
                self._progress(len(self.digests), total)
        return outlines
