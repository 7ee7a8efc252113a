"""Runs the embedded clang and lld, and other build programs, within limits on time and memory."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from callframe.abi import Abi
from callframe.errors import CallframeError

ASSEMBLER_SECONDS = 20
COMPILER_SECONDS = 300
MEMORY_BYTES = 2 << 30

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
    path: str | None = None,
) -> Outcome:
    """Runs a program to its end. `path` is the file to blame when it cannot start or takes too long."""
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=cwd)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CallframeError(f"cannot run '{command[0]}': {reason}", path) from error
    with process:
        try:
            _limit(process.pid, seconds)
            output, messages = process.communicate(stdin, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise CallframeError(f"building it takes more than the limit of {seconds:g} s", path) from None
        finally:
            process.kill()
    return Outcome(process.returncode, output, messages.decode(errors="replace"))


def _limit(pid: int, seconds: float) -> None:
    if sys.platform != "linux":
        return
    import resource

    # The CPU limit also ends the passes that a driver such as gcc starts.
    for kind, amount in ((resource.RLIMIT_AS, MEMORY_BYTES), (resource.RLIMIT_CPU, int(seconds) + 5)):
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
    if abi.windows:
        folders = ["any-windows-any"]
        # The headers are MinGW's, which expect GCC.
        defines = ["-fgnuc-version=4.2.1", "-U_MSC_VER", *(["-D_X86_=1"] if abi.word == 4 else [])]
    else:
        family = "riscv" if abi.cpu.startswith("riscv") else "x86"
        folders = [f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any"]
    paths = [os.path.join(header_root(), "include")]
    paths += [os.path.join(header_root(), "libc", "include", folder) for folder in folders]
    return ["-nostdinc", *defines, *(part for path in paths for part in ("-isystem", path))]
