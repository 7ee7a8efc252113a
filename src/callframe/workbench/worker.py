"""The process in which jobs are done. Its arguments are its kind, the followed file and the configuration."""

from __future__ import annotations

import faulthandler
import gc
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from tempfile import mkdtemp
from typing import Any

from callframe.api.failures import internal_failure
from callframe.errors import CallframeError
from callframe.workbench.draft import Draft
from callframe.workbench.examples import examples
from callframe.workbench.limits import WORKER_MEMORY
from callframe.workbench.place import Place
from callframe.workbench.problems import error_problems

Job = Callable[[Draft, Place], dict[str, Any]]
_ORPHAN_SECONDS = 5


def _jobs(kind: str) -> dict[str, Job]:
    if kind == "highlight":
        from callframe.workbench.highlight import highlight

        return {"highlight": highlight}
    from callframe.workbench.jobs import check, figure, run

    return {"check": check, "figure": figure, "run": run}


def _answer(job: Job, draft: Draft, place: Place) -> dict[str, Any]:
    try:
        return job(draft, place)
    except Exception as failure:
        error = failure if isinstance(failure, CallframeError) else internal_failure(failure)
        return {"problems": error_problems(error, place.name(draft))}


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # It is held to less already.
            resource.setrlimit(resource.RLIMIT_AS, (WORKER_MEMORY, WORKER_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _warm_up(job: Job) -> None:
    """Imports and libclang take a second, which the first edit in each language should not wait for."""
    for example in examples():
        if example.warms_up:
            _answer(job, Draft(example.text), Place())
    gc.freeze()


def main(kind: str, path: str, config: str) -> None:
    # Whatever a library prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    _limit_memory()
    gc.set_threshold(100_000)
    jobs, place = _jobs(kind), Place(os.path.basename(path), config or None)
    # Includes are confined to the current folder, so without a file that is an empty one.
    os.chdir(mkdtemp())
    _warm_up(next(iter(jobs.values())))
    print(file=answers, flush=True)
    for line in sys.stdin:
        name, fields, seconds = json.loads(line)
        # The server ends a stuck job. This does so if the server itself was killed.
        faulthandler.dump_traceback_later(seconds + _ORPHAN_SECONDS, exit=True)
        with suppress(OSError):  # Each time, as a checkout may have made the folder anew.
            os.chdir(os.path.dirname(path) or ".")
        print(json.dumps(_answer(jobs[name], Draft(*fields), place)), file=answers, flush=True)
        gc.collect()  # Only this frees an emulator.
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        main(*sys.argv[1:])
