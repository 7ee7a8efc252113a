"""Spreads independent jobs over processes, none of which outlives the call."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from multiprocessing.process import BaseProcess
from typing import IO, Any, Generic, TypeVar

Result = TypeVar("Result")
Item = TypeVar("Item")

_SECONDS_TO_UNWIND = 2

_jobs: Sequence[Callable[..., Any]] = ()
"""In a worker: all the jobs, so that a task is only an index and a fork copies nothing."""


def run_jobs(
    jobs: Sequence[Callable[[], Result]], workers: int, deliver: Callable[[int, Result | None], None]
) -> None:
    """Deliver each job's index and result, in order. A job that kills its process gives None."""
    done = 0

    def advance(result: Result | None) -> None:
        nonlocal done
        deliver(done, result)
        done += 1

    while done < len(jobs):
        if _run_pool(jobs[done:], workers, advance):
            return
        # Any job in flight may be to blame. Alone in its pool, a job answers for itself.
        for job in jobs[done : done + workers]:
            if not _run_pool([job], 1, advance):
                advance(None)


def _run_pool(jobs: Sequence[Callable[[], Result]], workers: int, deliver: Callable[[Result], None]) -> bool:
    """Whether every job was delivered."""
    try:
        with pool_of(jobs, min(workers, len(jobs))) as submit:
            for future in [submit(index) for index in range(len(jobs))]:
                deliver(future.result())
    except BrokenProcessPool:
        return False
    return True


@contextmanager
def pool_of(jobs: Sequence[Callable[..., Result]], workers: int) -> Iterator[Callable[..., Future[Result]]]:
    """Gives `submit(index, *arguments)`. A worker keeps its state from one task to the next."""
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, partial(_start_worker, jobs)) as pool:
        try:
            yield lambda *task: pool.submit(_run_job, *task)
        except BaseException:
            _end(set(multiprocessing.active_children()) - others)
            raise


def _end(workers: Collection[BaseProcess]) -> None:
    """A worker can miss the request, as the pool's own code catches every exception in places."""
    try:
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join(_SECONDS_TO_UNWIND)
    finally:
        for worker in workers:
            worker.kill()


class Bulletin(Generic[Item]):
    """What the parent posts in an empty file, for each forked worker to read once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._read = 0
        self.end = 0

    def post(self, item: Item) -> None:
        self.end += self._file.write(pickle.dumps(item))
        self._file.flush()

    def read(self, end: int) -> Iterator[Item]:
        """`end` is the parent's. The position of the file is shared, and so is left alone."""
        unread = BytesIO(os.pread(self._file.fileno(), end - self._read, self._read))
        while unread.tell() < end - self._read:
            yield pickle.load(unread)
        self._read = end


def _start_worker(jobs: Sequence[Callable[..., Any]]) -> None:
    global _jobs
    _jobs = jobs
    # Ctrl-C is the parent's to handle. It then terminates us, and unwinding removes temporary files.
    # A handler does not pass to the compilers that we start, as SIG_IGN would.
    for number in (signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGTERM, _unwind)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _unwind(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit(1)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)


def _run_job(index: int, *arguments: Any) -> Any:
    try:
        return _jobs[index](*arguments)
    except SystemExit:
        # The pool would report this as the job's result, and go on to the next.
        os._exit(1)
