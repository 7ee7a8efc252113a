"""Runs the embedded clang and lld, and other build programs, within limits on time and memory."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from threading import Thread
from typing import IO, NamedTuple

from callframe.errors import CallframeError
from callframe.files import use
from callframe.reads import note_unlisted

ASSEMBLER_SECONDS = 20
COMPILER_SECONDS = 300
ASSEMBLER_MEMORY = 1 << 30
COMPILER_MEMORY = 4 << 30
OUTPUT_BYTES = 128 << 20

_MESSAGE_BYTES = 8 << 20
_OUT_OF_MEMORY = ("out of memory", "bad_alloc", "memory exhausted", "Allocation failed")
_TOO_LARGE = "File size limit exceeded"
_TOO_DEEP = b"macros cannot be nested more than"
"""Clang goes on after this error, and a macro that uses itself twice gives it without end."""


class Outcome(NamedTuple):
    status: int
    output: bytes
    messages: str


@cache
def _home() -> str:
    import ziglang

    return os.path.dirname(str(ziglang.__file__))


def embedded(tool: str) -> list[str]:
    """The command that runs `clang`, `ld.lld` or `lld-link`."""
    return [os.path.join(_home(), "zig.exe" if sys.platform == "win32" else "zig"), tool]


def header_root() -> str:
    """The folder that holds every embedded header."""
    return os.path.join(_home(), "lib")


def run(
    command: Sequence[str],
    stdin: bytes = b"",
    *,
    cwd: str | None = None,
    seconds: float = COMPILER_SECONDS,
    memory: int = COMPILER_MEMORY,
    file_bytes: int = OUTPUT_BYTES,
    path: str | None = None,
) -> Outcome:
    """Runs a program to its end. `path` is the file to blame when it cannot start or passes a limit."""
    for file in (command[0], *(word[1:] for word in command if word.startswith("@"))):
        use(file)
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CallframeError(f"cannot run '{command[0]}': {reason}", path) from error
    try:
        _limit(process.pid, seconds, memory, file_bytes)
        streams = _exchange(process, stdin, seconds)
    finally:
        _end(process)
    if streams is None:
        note_unlisted()  # It may be quick enough another time.
        raise CallframeError(f"building it takes more than the limit of {seconds:g} s", path)
    output, messages = streams[0], streams[1].decode(errors="replace")
    if len(output) > OUTPUT_BYTES or (process.returncode and _TOO_LARGE in messages):
        raise CallframeError(f"building it gives more than the limit of {OUTPUT_BYTES >> 20} MiB", path)
    if process.returncode and any(sign in messages for sign in _OUT_OF_MEMORY):
        raise CallframeError(f"building it takes more than the limit of {memory >> 20} MiB of memory", path)
    return Outcome(process.returncode, output, messages)


def _end(process: subprocess.Popen[bytes]) -> None:
    """It is asked first, so that a driver such as gcc removes its temporary files."""
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
    finally:
        process.kill()
        process.wait()


def _exchange(process: subprocess.Popen[bytes], stdin: bytes, seconds: float) -> list[bytes] | None:
    """Like `communicate`, but a program that writes without end is stopped. None if time runs out."""
    streams = [b"", b""]

    def feed(pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # It may end without reading.
            pipe.write(stdin)

    def drain(pipe: IO[bytes], index: int, limit: int) -> None:
        chunks = []
        with pipe:
            while limit >= 0 and (chunk := pipe.read(1 << 16)):
                chunks.append(chunk)
                limit -= len(chunk)
                if index and _TOO_DEEP in chunk:
                    limit = -1
        if limit < 0:
            process.kill()
        streams[index] = b"".join(chunks)

    threads = [
        Thread(target=feed, args=(process.stdin,), daemon=True),
        Thread(target=drain, args=(process.stdout, 0, OUTPUT_BYTES), daemon=True),
        Thread(target=drain, args=(process.stderr, 1, _MESSAGE_BYTES), daemon=True),
        Thread(target=process.wait, daemon=True),
    ]
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.start()
    queued = 0.0
    for thread in threads:
        while thread.is_alive() and (left := deadline + queued - time.monotonic()) > 0:
            thread.join(left)
            if thread.is_alive():
                queued = max(queued, _time_in_queue(process.pid))
    return None if any(thread.is_alive() for thread in threads) else streams


def _time_in_queue(pid: int) -> float:
    """How long it has waited for a core, where Linux tells. A busy machine is no fault of the input."""
    with suppress(OSError, ValueError, IndexError), open(f"/proc/{pid}/schedstat", "rb") as file:
        return int(file.read().split()[1]) / 1e9
    return 0


def _limit(pid: int, seconds: float, memory: int, file_bytes: int) -> None:
    if sys.platform != "linux":
        return
    import resource

    # These are inherited, so they also end the passes that a driver such as gcc starts.
    limits = {
        resource.RLIMIT_AS: memory,
        resource.RLIMIT_CPU: int(seconds) + 5,
        resource.RLIMIT_FSIZE: file_bytes,
        resource.RLIMIT_CORE: 0,
    }
    for kind, amount in limits.items():
        with suppress(OSError, ValueError):  # It has ended, or is held to less already.
            resource.prlimit(pid, kind, (amount, amount))


def clang(arguments: Sequence[str], stdin: bytes = b"", *, cwd: str | None = None) -> Outcome:
    return run([*embedded("clang"), *arguments], stdin, cwd=cwd)


def ld_lld(arguments: Sequence[str], *, cwd: str | None = None) -> Outcome:
    return run([*embedded("ld.lld"), *arguments], cwd=cwd)


def lld_link(arguments: Sequence[str], *, cwd: str | None = None) -> Outcome:
    return run([*embedded("lld-link"), *arguments], cwd=cwd)


@contextmanager
def scratch_folder() -> Iterator[str]:
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="callframe-") as folder:
        yield folder


@contextmanager
def on_disk(text: str, name: str, suffix: str) -> Iterator[str]:
    """A path that holds `text`: the user's own file if it does, so that `#include` looks beside it."""
    data = text.encode()
    same = False
    with suppress(OSError, ValueError):
        if os.path.isfile(name) and os.path.getsize(name) == len(data):
            with open(name, "rb") as file:
                same = file.read() == data
    if same:
        yield os.path.join(".", name) if name.startswith(("-", "@")) else name
        return
    with scratch_folder() as folder:
        path = os.path.join(folder, f"source{suffix}")
        with open(path, "wb") as copy:
            copy.write(data)
        yield path


def build_object(
    command: Sequence[str], name: str, stdin: bytes = b"", *, piped: bool, assembling: bool = False
) -> Outcome:
    """Runs a command that lacks only its `-o`. Unless it can be `piped`, the object passes through a file."""
    seconds = ASSEMBLER_SECONDS if assembling else COMPILER_SECONDS
    memory = ASSEMBLER_MEMORY if assembling else COMPILER_MEMORY
    if piped:
        return run([*command, "-o", "-"], stdin, seconds=seconds, memory=memory, path=name)
    with scratch_folder() as folder:
        path = os.path.join(folder, "object.o")
        outcome = run([*command, "-o", path], stdin, seconds=seconds, memory=memory, path=name)
        if outcome.status or not os.path.exists(path):
            return outcome._replace(output=b"")
        with open(path, "rb") as file:
            return outcome._replace(output=file.read())
