"""The analysis of a program: its functions, and the facts and the summary of each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from callframe.analysis.code.authorship import Author
from callframe.analysis.code.labels import mark_starts
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Facts, Function
from callframe.analysis.flow.graph import TooManyVariants
from callframe.analysis.solve.function import path_sensitive
from callframe.analysis.solve.solver import SummarySolver
from callframe.analysis.survey import discovery
from callframe.analysis.survey.collector import free_earlier_analyses
from callframe.analysis.survey.parallel import Digest, Progress, Survey
from callframe.load.program import Program
from callframe.settings import Settings


class Analysis:
    def __init__(
        self,
        program: Program,
        settings: Settings | None = None,
        *,
        shallow: bool = False,
        cuts_cycles: bool = False,
        fallback: Author = "unknown",
    ) -> None:
        """With `shallow`, the callees of callees in a linked file are taken to keep the convention.

        With `cuts_cycles`, so are the members of large cycles, and the rules must see that they do.
        """
        free_earlier_analyses()
        self.program = program
        self._cuts_cycles = cuts_cycles
        self.settings = settings or Settings()
        self.code = Code(program, fallback)
        self.cpu = self.code.cpu
        self._solver = SummarySolver(self.code, self.settings, shallow=shallow, cuts_cycles=cuts_cycles)
        self.callees = self._solver.callees
        self.facts = self._solver.facts
        self.summary = self._solver.summary
        self.first_reads: dict[tuple[int, int], bool] = {}
        self.first_stores: dict[int, list[tuple[int, int, int]]] = {}
        self._functions: Sequence[Function] | None = None
        mark_starts(self.code)

    @cached_property
    def as_hand_written(self) -> Analysis:
        """Another reading, in which people wrote all code whose author is not known."""
        return Analysis(self.program, self.settings, cuts_cycles=self._cuts_cycles, fallback="person")

    def path_sensitive_facts(self, facts: Facts, *, unroll: bool = False) -> Facts | None:
        """A closer look, which drops paths that contradict themselves. None if there are too many."""
        options = replace(path_sensitive(facts, self._solver.options(facts.entry)), unrolls=unroll)
        try:
            return self._solver.explore(facts.entry, options)
        except TooManyVariants:
            return None

    def functions(self) -> Sequence[Function]:
        """By address."""
        if self._functions is None:
            self.survey(lambda _: None, keep=True)
        return self._functions or ()

    def survey(
        self,
        digest: Callable[[Facts], Digest],
        jobs: int = 1,
        progress: Progress | None = None,
        *,
        keep: bool = False,
    ) -> tuple[discovery.Discovery, Mapping[int, Digest]]:
        """Find all functions, and give what `digest` makes of each, which must be picklable.

        It also sees some candidates that turn out to be no functions.
        """
        survey = Survey(self._solver, digest, jobs, progress, keep=keep)
        with survey.running():
            found = discovery.discover(self.code, survey, self.callees.graph.in_large_cycles)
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
