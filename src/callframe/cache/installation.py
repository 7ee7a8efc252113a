"""Tells one installation from another: our own code, its libraries, the tools, and what steers them."""

from __future__ import annotations

import os
import shutil
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec

from callframe.errors import CallframeError
from callframe.toolchain.include_scan import FLAG_VARIABLES, SEARCH_VARIABLES

_LIBRARIES = ("capstone", "clang", "demangle", "elftools", "ziglang", "zstandard")
_VARIABLES = (
    *SEARCH_VARIABLES,
    *FLAG_VARIABLES,
    *("CCC_OVERRIDE_OPTIONS", "COMPILER_PATH", "GCC_EXEC_PREFIX", "INCLUDE", "SDKROOT", "SOURCE_DATE_EPOCH"),
)
_PASSES = ("cc1", "cc1plus", "as")
_HASHED_BYTES = 16 << 20


def installation(cc: str | None) -> object:
    """It has a `repr` that changes if any of them does."""
    variables = [os.environ.get(name) for name in _VARIABLES]
    return own_code(), _libraries(), sys.version, variables, _program("nasm"), cc and _compiler(cc)


@cache
def own_code() -> str:
    digest = sha256()
    root = os.path.dirname(os.path.dirname(__file__))
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for path in (os.path.join(folder, name) for name in sorted(names)):
            with suppress(OSError), open(path, "rb") as file:
                digest.update(b"%s\0%s\0" % (os.fsencode(path.removeprefix(root)), file.read()))
    return digest.hexdigest()


@cache
def _libraries() -> list[str]:
    """The names of their records hold the versions, and are quicker to list than to ask importlib for."""
    specs = filter(None, map(find_spec, _LIBRARIES))
    homes = {os.path.dirname(each) for spec in specs for each in spec.submodule_search_locations or ()}
    names: list[str] = []
    for home in homes:
        with suppress(OSError):
            names += (name for name in os.listdir(home) if name.endswith((".dist-info", ".egg-info")))
    return sorted(names)


def _program(name: str) -> object:
    """A small one is known by its content, and a large one by its size and date."""
    with suppress(OSError, ValueError):
        if path := shutil.which(name):
            status = os.stat(path)
            if status.st_size > _HASHED_BYTES:
                return os.path.realpath(path), status.st_size, status.st_mtime_ns
            with open(path, "rb") as file:
                return os.path.realpath(path), sha256(file.read()).hexdigest()
    return None


def _compiler(cc: str) -> object:
    """A driver, which may stand behind a wrapper, and the programs that it runs."""
    from callframe.toolchain import tools
    from callframe.toolchain.target import split_command

    try:
        command = split_command(cc)
        answers = [tools.run([*command, f"-print-prog-name={name}"]).output for name in _PASSES]
        version = tools.run([*command, "--version"]).output
    except CallframeError:
        return None  # The build will say why.
    return version, [_program(name) for name in (*command, *(os.fsdecode(each).strip() for each in answers))]
