"""Checks many inputs, so that one that fails does not stop the others."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from callframe.api.linkage import joint_groups, used_outside
from callframe.api.options import Progress
from callframe.api.outcomes import Checked, CheckRequest, Outcome, Steps
from callframe.api.sources import included_files
from callframe.errors import CallframeError
from callframe.inputs import Input

if TYPE_CHECKING:
    from callframe.api.cached import ResultCache

# Work is estimated in bytes of input.
_COST_OF_OPENING = 4_000
_WORTH_A_POOL = 40_000
_WORTH_SPLITTING = 500_000
"""An input this large gets all the workers to itself."""


class _Task(NamedTuple):
    inputs: Sequence[Input]
    public: Sequence[str] = ()
    """Of inputs that are judged again, the routines that others call."""

    @property
    def size(self) -> int:
        return sum(each.size for each in self.inputs)


class Batch:
    """Outcomes come in the order of the inputs, and are the same for any number of jobs."""

    def __init__(
        self, request: CheckRequest, jobs: int, progress: Progress | None, cache: ResultCache | None
    ) -> None:
        self._request = request
        self._jobs = jobs
        self._progress = progress
        self._cache = cache

    def check(self, inputs: Sequence[Input]) -> list[Outcome]:
        alone = self.each_alone(inputs)
        return self.with_helpers(inputs, alone, joint_groups(inputs, alone))

    def each_alone(self, inputs: Sequence[Input]) -> list[Outcome]:
        tasks = [_Task([each]) for each in inputs]
        return [outcome for (outcome,) in self._run(tasks)]

    def with_helpers(
        self, inputs: Sequence[Input], alone: Sequence[Outcome], groups: Sequence[Sequence[int]]
    ) -> list[Outcome]:
        """`alone`, with each of the `groups` judged again as one program."""
        if self._request.functions:
            matched = {
                index for index, each in enumerate(alone) if isinstance(each, Checked) and each.matched
            }
            groups = [group for group in groups if matched.intersection(group)]
        tasks = []
        for group in groups:
            tasks.append(_Task([inputs[index] for index in group], used_outside(group, alone)))
        outcomes = list(alone)
        for group, together in zip(groups, self._run(tasks), strict=True):
            for index, outcome in zip(group, together, strict=True):
                outcomes[index] = outcome
        return outcomes

    def _run(self, tasks: Sequence[_Task]) -> list[Sequence[Outcome]]:
        done, progress = self._known(tasks), self._progress
        costs = {index: each.size + _COST_OF_OPENING for index, each in enumerate(tasks) if index not in done}
        total = sum(costs.values())
        spent = 0

        def report(index: int, finished: int, parts: int) -> None:
            if progress is not None:
                progress(
                    (spent + costs[index] * finished / max(parts, 1)) / total, tasks[index].inputs[0].name
                )

        def deliver(index: int, outcomes: Sequence[Outcome] | None) -> None:
            nonlocal spent
            crash = "the process that was checking it crashed or was killed"
            done[index] = outcomes or [CallframeError(crash, each.name) for each in tasks[index].inputs]
            report(index, 1, 1)
            spent += costs[index]

        pooled = [index for index in costs if tasks[index].size < _WORTH_SPLITTING]
        if self._jobs > 1 and len(pooled) > 1 and sum(costs[index] for index in pooled) >= _WORTH_A_POOL:
            from callframe.workers import run_jobs

            import_module("callframe.api.judging")  # Once, for all the workers.
            work = [partial(_perform, tasks[index], self._request, self._cache, 1, None) for index in pooled]
            run_jobs(work, self._jobs, lambda position, outcomes: deliver(pooled[position], outcomes))
        for index in costs:
            if index not in done:
                report(index, 0, 1)
                steps = partial(report, index) if progress else None
                deliver(index, _perform(tasks[index], self._request, self._cache, self._jobs, steps))
        return [done[index] for index in range(len(tasks))]

    def _known(self, tasks: Sequence[_Task]) -> dict[int, Sequence[Outcome]]:
        """An error may have been the machine's, so one that would be shown is never taken from the cache."""
        if self._cache is None:
            return {}
        found = {index: self._cache.find(each.inputs, each.public) for index, each in enumerate(tasks)}
        known = {index: each for index, each in found.items() if each}
        failed = [index for index, each in known.items() if isinstance(each[0], CallframeError)]
        if failed:
            included = included_files([(tasks[index].inputs[0], each[0]) for index, each in known.items()])
            for index in failed:
                if len(tasks[index].inputs) > 1 or not included.excuses(
                    tasks[index].inputs[0], known[index][0]
                ):
                    del known[index]
        return known


def _perform(
    task: _Task, request: CheckRequest, cache: ResultCache | None, jobs: int, progress: Steps | None
) -> Sequence[Outcome]:
    # A run that finds every result in the cache does without the analysis and the rules.
    from callframe.api import judging

    def work() -> list[Outcome]:
        if len(task.inputs) == 1 and not task.public:
            return judging.check_alone(task.inputs[0], request, jobs, progress)
        return judging.check_together(task.inputs, task.public, request, jobs, progress)

    return work() if cache is None else cache.keep(task.inputs, task.public, work)
