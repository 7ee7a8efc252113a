"""Takes the flags of a source from a compile_commands.json."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from callframe.abi import DEFAULT_ABI, find_abi
from callframe.errors import CallframeError
from callframe.files import read_structured
from callframe.toolchain.conventions import usual_abi
from callframe.toolchain.options import BuildOptions

_WITH_PATH = ("-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-I")
_WITH_VALUE = ("-D", "-U", "-target")
_SKIPPED_WITH_VALUE = (
    "-o",
    "-x",
    "-MF",
    "-MT",
    "-MQ",
    "-Xclang",
    "-Xassembler",
    "-Xlinker",
    "-mllvm",
    "-include-pch",
)
# Only what shapes the code: the rest writes files, loads plug-ins or is about warnings.
SHAPING_FLAG = re.compile(
    r"-O\w*|-std=.+|-ansi|-pthread|--target=.+|-m(?!llvm)[\w.=+,-]+"
    r"|-f(?:no-)?(?:omit-frame-pointer|pi[ce]|PI[CE]|plt|stack-(?:protector[\w-]*|clash-protection)|common"
    r"|cf-protection(?:=\w+)?|(?:asynchronous-)?unwind-tables|exceptions|rtti|builtin[\w-]*|freestanding"
    r"|(?:function|data)-sections|short-(?:enums|wchar)|(?:un)?signed-char|inline(?:-functions)?|wrapv"
    r"|optimize-sibling-calls|jump-tables|strict-aliasing|fast-math|math-errno|unroll-loops|ms-extensions"
    r"|pack-struct(?:=\d+)?|visibility=\w+|fixed-\w+|gnu89-inline|semantic-interposition|tree-vectorize)"
)
_MSVC_OPTIMIZATION = {"/Od": "-O0", "/O1": "-Os", "/O2": "-O2", "/Ox": "-O2"}


class _Entry(NamedTuple):
    folder: str
    arguments: list[str] | str


def with_recorded_flags(options: BuildOptions, name: str, nasm: bool) -> tuple[BuildOptions, tuple[str, ...]]:
    """The options with the recorded flags before the user's own, and a note. The compiler is not run."""
    database = options.compile_commands or "."
    if os.path.isdir(database):
        database = os.path.join(database, "compile_commands.json")
    try:
        changed = os.stat(database).st_mtime_ns
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", database) from error
    entry = _entries(os.path.abspath(database), changed, database).get(os.path.realpath(name))
    if entry is None:
        return options, (f"{database} has no command for this file, so it was built with the usual flags",)
    try:
        words = _split(entry.arguments) if isinstance(entry.arguments, str) else entry.arguments
    except ValueError as error:
        raise CallframeError(f"cannot read the command for {name}: {error}", database) from error
    flags = list(_flags(words[1:], entry.folder, nasm, msvc=any(map(_is_msvc, words[:1]))))
    if not nasm and not any(flag.startswith("-O") for flag in flags):
        flags.insert(0, "-O0")
    if not (nasm or options.abi or options.cc):
        flags = _target(words) + flags
    return replace(options, flags=(*flags, *options.flags)), (f"took its flags from {database}",)


@lru_cache(maxsize=2)
def _entries(path: str, changed: int, name: str) -> dict[str, _Entry]:
    """By the real path of each source. `changed` keeps the cache fresh."""
    try:
        records = json.loads(read_structured(name))
    except json.JSONDecodeError as error:
        raise CallframeError(f"this is not JSON: {error.msg}", name, error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise CallframeError("this is not a list of compile commands", name) from error
    if not isinstance(records, list):
        raise CallframeError("this is not a list of compile commands", name)
    entries: dict[str, _Entry] = {}
    for number, record in enumerate(records, 1):
        fields = record if isinstance(record, dict) else {}
        folder, file = fields.get("directory", ""), fields.get("file")
        arguments = fields.get("arguments", fields.get("command", 0))
        texts = [folder, file, *(arguments if isinstance(arguments, list) else [arguments])]
        if not all(isinstance(text, str) and not re.search("[\0\ud800-\udfff]", text) for text in texts):
            raise CallframeError(f"entry {number} needs 'file', and 'arguments' or 'command', as text", name)
        folder = os.path.join(os.path.dirname(path), folder)
        entries.setdefault(os.path.realpath(os.path.join(folder, str(file))), _Entry(folder, arguments or []))
    return entries


def _split(command: str) -> list[str]:
    # A pasted command may have non-breaking spaces before its flags, which would then be dropped unseen.
    command = re.sub("\xa0(?=-)", " ", command)
    return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)


def _is_msvc(program: str) -> bool:
    return re.search(r"(?i)(^|[\\/-])cl(\.exe)?$", program) is not None


def _target(words: Sequence[str]) -> list[str]:
    """What the name of a cross compiler, such as riscv64-linux-gnu-gcc, says."""
    for word in words[:2]:
        if _is_msvc(word):
            return [f"--target={usual_abi(find_abi(DEFAULT_ABI), windows=True).triple}"]
        if cross := re.fullmatch(
            r"(\w+-[\w-]+)-(?:gcc|cc|g\+\+|clang)(?:-[\w.]+)?(?:\.exe)?", os.path.basename(word)
        ):
            with suppress(CallframeError):
                return [f"--target={find_abi(cross[1]).triple}"]
            raise CallframeError(f"its compile command is for {cross[1]}, which callframe does not support")
    return []


def _flags(words: Sequence[str], folder: str, nasm: bool, msvc: bool) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        if msvc:
            word = _MSVC_OPTIMIZATION.get("/" + word[1:], re.sub(r"^/(?=[DUI])", "-", word))
        if word in _SKIPPED_WITH_VALUE:
            next(rest, None)
        elif option := next((each for each in (*_WITH_PATH, *["-P"] * nasm) if word.startswith(each)), None):
            value = word.removeprefix(option) or next(rest, "")
            path = os.path.normpath(os.path.join(folder, value))
            yield from [option + path] if len(option) == 2 else [option, path]
        elif option := next((each for each in (*_WITH_VALUE, *["-f"] * nasm) if word.startswith(each)), None):
            value = word.removeprefix(option) or next(rest, "")
            yield f"--target={value}" if option == "-target" else option + value
        elif not nasm and SHAPING_FLAG.fullmatch(word):
            yield word
