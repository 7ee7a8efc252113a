"""Keeps worker processes warm, and replaces one that is stuck or has crashed."""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from tempfile import mkdtemp
from typing import Any, Self

from callframe.errors import CallframeError
from callframe.workbench.draft import Draft
from callframe.workbench.limits import ANSWER_BYTES

_GRACE_SECONDS = 1
"""A job that nobody waits for may still finish, as that is quicker than starting another worker."""


class _Worker:
    """One line of JSON goes in for each job, and one comes out."""

    def __init__(self, process: asyncio.subprocess.Process, folder: str) -> None:
        self._process, self._folder = process, folder

    @classmethod
    async def start(cls, scratch: str, arguments: list[str]) -> Self:
        folder = mkdtemp(dir=scratch)
        process = await asyncio.create_subprocess_exec(
            # -P: a Python file in the current folder must not be imported.
            *(sys.executable, "-P", "-m", "callframe.workbench.worker", *arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | {"TMPDIR": folder},
            limit=ANSWER_BYTES,
            start_new_session=True,
        )
        return cls(process, folder)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    def send(self, message: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> bytes:
        assert self._process.stdout
        try:
            line = await self._process.stdout.readline()
        except ValueError:
            raise CallframeError(f"the result is larger than the limit of {ANSWER_BYTES >> 20} MiB") from None
        if not line.endswith(b"\n"):
            raise CallframeError("the process that was working on it crashed or was killed")
        return line

    async def end(self) -> None:
        """With the compiler that it may be waiting for, and the files of both."""
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        # The process counts as ended only once its pipe is empty.
        await self._process.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)


class Pool:
    """Use it in an `async with`. `arguments` are those of each worker."""

    def __init__(self, size: int, scratch: str, arguments: list[str]) -> None:
        self._size, self._scratch, self._arguments = size, scratch, arguments
        self._workers: set[_Worker] = set()
        self._idle: asyncio.LifoQueue[_Worker] = asyncio.LifoQueue()
        self._chores: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        for _ in range(self._size):
            self._later(self._add())
        return self

    async def __aexit__(self, *_: object) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        await asyncio.gather(*(worker.end() for worker in self._workers))

    async def do(self, job: str, draft: Draft, seconds: float) -> dict[str, Any]:
        """The job's answer. CallframeError means that there is none."""
        try:
            async with asyncio.timeout(seconds):
                while not (worker := await self._idle.get()).alive:
                    self._later(self._replace(worker))
                answer: dict[str, Any] = json.loads(await self._ask(worker, [job, draft, seconds]))
                return answer
        except TimeoutError:
            raise CallframeError(f"it takes more than the workbench's limit of {seconds:g} s") from None

    async def _ask(self, worker: _Worker, message: object) -> bytes:
        try:
            worker.send(message)
            line = await worker.receive()
        except asyncio.CancelledError:
            self._later(self._recover(worker))
            raise
        except CallframeError:
            self._later(self._replace(worker))
            raise
        self._idle.put_nowait(worker)
        return line

    def _later(self, work: Coroutine[None, None, None]) -> None:
        chore = asyncio.create_task(work)
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    async def _add(self) -> None:
        worker = await _Worker.start(self._scratch, self._arguments)
        self._workers.add(worker)
        # Its first line says that it is warm. If it dies instead, the next job finds that out.
        with suppress(CallframeError):
            await worker.receive()
        self._idle.put_nowait(worker)

    async def _recover(self, worker: _Worker) -> None:
        try:
            await asyncio.wait_for(worker.receive(), _GRACE_SECONDS)
        except (TimeoutError, CallframeError):
            await self._replace(worker)
        else:
            self._idle.put_nowait(worker)

    async def _replace(self, worker: _Worker) -> None:
        self._workers.discard(worker)
        await worker.end()
        await self._add()
