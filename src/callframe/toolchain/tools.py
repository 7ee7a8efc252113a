"""Runs the embedded clang and lld, and other build programs, within limits on time and memory."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import IO, NamedTuple

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.files import use

ASSEMBLER_SECONDS = 20
COMPILER_SECONDS = 300
ASSEMBLER_MEMORY = 1 << 30
COMPILER_MEMORY = 4 << 30
OUTPUT_BYTES = 128 << 20

_MESSAGE_BYTES = 8 << 20
_OUT_OF_MEMORY = ("out of memory", "bad_alloc", "memory exhausted", "Allocation failed")
_TOO_LARGE = "File size limit exceeded"

_RISCV_EXTENSIONS = {"e": "emc", "f": "imafc", "d": "imafdc"}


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
        _limit(process.pid, seconds, memory)
        streams = _exchange(process, stdin, seconds)
    finally:
        _end(process)
    if streams is None:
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
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return None if any(thread.is_alive() for thread in threads) else streams


def _limit(pid: int, seconds: float, memory: int) -> None:
    if sys.platform != "linux":
        return
    import resource

    # These are inherited, so they also end the passes that a driver such as gcc starts.
    limits = {
        resource.RLIMIT_AS: memory,
        resource.RLIMIT_CPU: int(seconds) + 5,
        resource.RLIMIT_FSIZE: OUTPUT_BYTES,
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


def riscv_architecture(abi: Abi) -> str:
    """The usual -march for a RISC-V convention."""
    return f"rv{abi.word * 8}{_RISCV_EXTENSIONS.get(abi.name[-1], 'imac')}_zicsr_zifencei"


def target_flags(abi: Abi) -> list[str]:
    """What makes clang, or libclang, compile for `abi`."""
    flags = [f"--target={abi.triple}"]
    if abi.cpu.startswith("riscv"):
        flags += [f"-march={riscv_architecture(abi)}", f"-mabi={abi.name}", "-mno-relax"]
    return flags


def include_flags(abi: Abi) -> list[str]:
    """What makes the embedded C library headers for `abi`, and no others, visible and usable."""
    defines = []
    if abi.system == "windows":
        folders = ["any-windows-any"]
        # The headers are MinGW's, which expect GCC.
        defines = ["-fgnuc-version=4.2.1", "-U_MSC_VER", *(["-D_X86_=1"] if abi.word == 4 else [])]
    elif abi.system.endswith("bsd"):
        folders = [f"{abi.cpu}-{abi.system}-none", f"generic-{abi.system}"]
    elif abi.system == "none":
        folders = [
            f"{abi.cpu}-linux-musl",
            "generic-musl",
        ]  # glibc's need types that only Linux targets have.
    elif abi.link_register and not abi.name.endswith("d"):
        # glibc has headers for the double-float conventions only.
        folders = [f"{abi.cpu}-linux-musl", "generic-musl", "riscv-linux-any", "any-linux-any"]
    else:
        defines = ["-D__GLIBC_MINOR__=36"]  # The headers serve every version, and must be told one.
        family = "riscv" if abi.cpu.startswith("riscv") else "x86"
        folders = [f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any"]
    paths = [os.path.join(header_root(), "include")]
    paths += [os.path.join(header_root(), "libc", "include", folder) for folder in folders]
    return ["-nostdinc", *defines, *(part for path in paths for part in ("-isystem", path))]
