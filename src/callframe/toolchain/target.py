"""Chooses the convention for a source, and the command that builds for it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

from callframe.abi import ABIS, Abi, find_abi
from callframe.abi.systems import on_system, system_of
from callframe.errors import CallframeError
from callframe.load.program import Program
from callframe.toolchain import tools
from callframe.toolchain.dialects import Guess
from callframe.toolchain.options import BuildOptions

DEFAULT_ABI = "sysv64"
REPEATED_CODE_BYTES = 2 << 20
_LONGEST_INSTRUCTION = 15

_COMMENT = (
    r"(?im)(?:#|//|;|/\*|^[ \t]*\*)(?:[^\n(]{0,200}\()?[ \t]*+"
    r"abi:[ \t]*(\w[\w-]*)[ \t]*+(?:\*/|[,;()].*)?[ \t]*$"
)


class Choice(NamedTuple):
    abi: Abi
    notes: tuple[str, ...] = ()


def stated_abi(text: str, options: BuildOptions) -> Choice | None:
    """The convention that --abi, compiler flags, a comment in the text or the compiler of --cc names."""
    if options.abi:
        return Choice(find_abi(options.abi))
    command = split_command(options.cc) if options.cc else []
    native = _native_abi(tuple(command)) if command else None
    if flagged := _flagged_abi([*command, *options.flags], native):
        return Choice(flagged)
    for comment in re.finditer(_COMMENT, text) if "abi:" in text.lower() else ():
        with suppress(CallframeError):  # It is only a comment, and may be about something else.
            line = text.count("\n", 0, comment.start()) + 1
            return assumed(
                Guess(find_abi(comment[1]).name, f"the comment on line {line}"), find_abi(comment[1])
            )
    return Choice(native) if native else None


def assumed(guess: Guess, abi: Abi | None = None) -> Choice:
    why = f"from {guess.reason}" if guess.reason else "by default"
    return Choice(abi or find_abi(guess.abi), (f"assumed the ABI {guess.abi}, {why}; --abi chooses another",))


def _flagged_abi(flags: Sequence[str], native: Abi | None) -> Abi | None:
    if not flags:
        return None
    joined = " ".join(flags)
    triples = re.findall(r"(?:^| )--?target[= ](\S+)", joined)
    riscv = re.findall(r"(?:^| )-mabi=(i?lp\w+)", joined) or re.findall(
        r"(?:^| )-march=(rv(?:32|64)[a-y]*)", joined
    )
    abi = find_abi((riscv or triples)[-1]) if riscv or triples else None
    if "-mabi=ms" in flags:
        return ABIS["win64"]
    widths = [flag[2:] for flag in flags if flag in ("-m32", "-m64")]
    if not widths:
        return abi
    system = abi or native or ABIS[DEFAULT_ABI]
    found = find_abi(
        ("mingw" if system.mingw else "win" if system.system == "windows" else "sysv") + widths[-1]
    )
    return on_system(found, system_of(triples[-1]) if triples else system.system)


def split_command(command: str) -> list[str]:
    import shlex

    try:
        words = [command] if os.path.isfile(command) else shlex.split(command, posix=os.name == "posix")
    except ValueError as error:
        raise CallframeError(f"cannot read the command of --cc: {error}") from error
    if not words:
        raise CallframeError("--cc needs a command, such as gcc")
    return words


@cache
def _native_abi(command: tuple[str, ...]) -> Abi | None:
    triple = tools.run([*command, "-dumpmachine"]).output.decode(errors="replace").strip()
    try:
        return find_abi(triple)
    except CallframeError:
        return None


@cache
def _is_clang(command: tuple[str, ...]) -> bool:
    return b"clang" in tools.run([*command, "--version"]).output


def compiler(abi: Abi, options: BuildOptions) -> list[str]:
    """The start of a command that builds for `abi`, with the embedded clang or that of --cc."""
    if not options.cc:
        return [
            *tools.embedded("clang"),
            *tools.target_flags(abi),
            "-fno-crash-diagnostics",
            "-Qunused-arguments",
        ]
    if options.confine:
        raise CallframeError("--confine holds only for the embedded compiler; leave out --cc")
    command = split_command(options.cc)
    native = _native_abi(tuple(command))
    # A RISC-V triple does not tell the float convention, so one that is asked for is always passed on.
    is_native = native is not None and native.name == abi.name and not (abi.link_register and options.abi)
    if native and abi.system not in ("linux", "windows", native.system):
        is_native = False
    if is_native or "-mabi=ms" in (*command, *options.flags):
        flags = []
    elif _is_clang(tuple(command)):
        flags = tools.target_flags(abi)
    elif native is None or (native.cpu[:3], native.system == "windows") != (
        abi.cpu[:3],
        abi.system == "windows",
    ):
        builds = f"for {native.name}" if native else "for no known target"
        raise CallframeError(f"'{options.cc}' builds {builds}, not for {abi.name}; change --cc or --abi")
    elif abi.link_register:
        flags = [f"-march={tools.riscv_architecture(abi)}", f"-mabi={abi.name}"]
    else:
        flags = [f"-m{abi.word * 8}", *["-freg-struct-return"] * abi.returns_small_records]
    # The command's own flags come later, and so prevail.
    words = next((index for index, word in enumerate(command) if word.startswith("-")), len(command))
    return [*command[:words], *flags, *command[words:]]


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


def require_code_size(program: Program, statements: int, name: str) -> None:
    """One line of `.space` or `.rept` can make more code than the analysis has time or memory for."""
    size = sum(len(section.data) for section in program.sections if section.executable)
    size -= sum(end - start for start, end in program.data_in_code)
    if size > REPEATED_CODE_BYTES + _LONGEST_INSTRUCTION * statements:
        message = f"it repeats or reserves more than the limit of {REPEATED_CODE_BYTES >> 20} MiB in its code"
        raise CallframeError(f"{message}; space for data belongs in .data or .bss", name)


def build_object(
    command: Sequence[str], name: str, stdin: bytes = b"", *, piped: bool, assembling: bool = False
) -> tools.Outcome:
    """Runs a command that lacks only its `-o`. Unless it can be `piped`, the object passes through a file."""
    seconds = tools.ASSEMBLER_SECONDS if assembling else tools.COMPILER_SECONDS
    memory = tools.ASSEMBLER_MEMORY if assembling else tools.COMPILER_MEMORY
    if piped:
        return tools.run([*command, "-o", "-"], stdin, seconds=seconds, memory=memory, path=name)
    with scratch_folder() as folder:
        path = os.path.join(folder, "object.o")
        outcome = tools.run([*command, "-o", path], stdin, seconds=seconds, memory=memory, path=name)
        if outcome.status or not os.path.exists(path):
            return outcome._replace(output=b"")
        with open(path, "rb") as file:
            return outcome._replace(output=file.read())
