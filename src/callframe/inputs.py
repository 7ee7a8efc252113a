"""From the paths and texts that a user names to programs."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from callframe.abi import find_abi
from callframe.errors import CallframeError
from callframe.load.program import Program, Source
from callframe.toolchain import tools
from callframe.toolchain.options import BuildOptions

_DEFAULTS = BuildOptions()


class Input(NamedTuple):
    name: str
    size: int
    options: BuildOptions

    def open(self) -> Program:
        return open_program(self.name, self.options)


def expand(paths: Iterable[str | os.PathLike[str]], options: BuildOptions = _DEFAULTS) -> Iterator[Input]:
    for path in paths:
        yield Input(os.fspath(path), os.path.getsize(path) if os.path.exists(path) else 0, options)


def open_program(path: str | os.PathLike[str], options: BuildOptions = _DEFAULTS) -> Program:
    from callframe.load import identify, load

    path = os.fspath(path)
    try:
        if path == "-":
            data = sys.stdin.buffer.read()
        else:
            with open(path, "rb") as file:
                data = file.read()
    except OSError as error:
        raise CallframeError(str(error.strerror), path) from error
    if identify(data):
        return load(data, path, find_abi(options.abi) if options.abi else None)
    return program_from_text(data.decode("utf-8-sig", "replace"), options, path)


def program_from_text(text: str, options: BuildOptions = _DEFAULTS, name: str = "input.s") -> Program:
    from callframe.load import load

    marked = re.search(r"abi: (\w+)", text)
    abi = find_abi(options.abi or (marked[1] if marked else "sysv64"))
    is_c = options.language == "c" or name.endswith(".c")
    flags = ["-xc", "-O2", "-g", *tools.include_flags(abi)] if is_c else ["-xassembler", "-gdwarf-4", "-Wa,-L"]
    if not is_c and abi.cpu.startswith("x86") and "%" not in text:
        flags.append("-masm=intel")
    built = tools.clang([*tools.target_flags(abi), *flags, *options.flags, "-c", "-", "-o-"], text.encode())
    if built.status:
        raise CallframeError(built.messages, name)
    source = Source("c" if is_c else "assembly", name, text, listing=not is_c and ".glob" not in text)
    return replace(load(built.output, name, abi), source=source)
