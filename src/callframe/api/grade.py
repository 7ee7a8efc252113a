"""`callframe.grade`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from functools import partial

from callframe.api.options import StrPath, strings
from callframe.api.run import require_emulator
from callframe.errors import CallframeError, FileError
from callframe.grading.model import Grade, GradeReport

_CRASH = FileError(None, None, "the process that was grading it crashed or was killed")


def grade(
    cases: StrPath,
    submissions: StrPath | Iterable[StrPath],
    *,
    jobs: int = 1,
    progress: Callable[[float, str], None] | None = None,
) -> GradeReport:
    """Run the cases of a TOML file on each submission: a source, a folder or a zip file.

    `progress` is told the share that is done, and the submission. Whatever is wrong with a submission costs
    its own points. CallframeError means a mistake in the cases, in a driver or in a path.
    """
    require_emulator("grade")
    from callframe.grading.cases_file import read_assignment
    from callframe.grading.marking import grade_submission, without_points
    from callframe.grading.programs import Drivers
    from callframe.workers import run_jobs

    assignment, paths = read_assignment(os.fspath(cases)), list(dict.fromkeys(strings(submissions)))
    if not paths:
        raise CallframeError("there is nothing to grade: give a submission")
    for path in paths:
        if not os.path.lexists(path):
            raise CallframeError("there is no such file or folder", path)
    drivers = Drivers(assignment.setup.build, assignment.cases)
    grades: list[Grade] = []

    def deliver(index: int, result: Grade | None) -> None:
        grades.append(result or without_points(assignment, paths[index], [_CRASH]))
        if progress:
            progress(len(grades) / len(paths), paths[index])

    work = [partial(grade_submission, assignment, drivers, path) for path in paths]
    # Even one job gets a process, in case it crashes the emulator. Without fork, that asks much of a script.
    if jobs > 1 or sys.platform == "linux":
        run_jobs(work, max(jobs, 1), deliver)
    else:
        for index, job in enumerate(work):
            deliver(index, job())
    return GradeReport(tuple(grades))
