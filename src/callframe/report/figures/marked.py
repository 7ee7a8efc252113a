"""Draws what one mark asks for. A document may come from anyone, so a mark can name no program to run."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from callframe.api.args import args
from callframe.api.conventions import conventions
from callframe.api.frames import frames
from callframe.api.options import split_flag_sets
from callframe.api.run import run
from callframe.errors import CallframeError
from callframe.files import read_text
from callframe.machine.limits import Limits
from callframe.project.marks import FigureMark
from callframe.report.abi.svg import abi_svg
from callframe.report.args.svg import args_svg
from callframe.report.run.svg import run_svg
from callframe.report.show.svg import show_svg
from callframe.toolchain.compile_commands.gcc import SHAPING_FLAG
from callframe.wording import unknown


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CallframeError(f"in this mark, {message}")


def draw_mark(mark: FigureMark) -> str:
    """The SVG. Whatever goes wrong is reported at the mark."""
    commands = {"show": _show, "args": _args, "run": _run, "abi": _abi}
    name, *words = mark.words or [""]
    split = words.index("--") if "--" in words else len(words)
    try:
        if name not in commands:
            raise CallframeError(unknown("kind of figure", name, commands))
        return commands[name](mark, words[:split], words[split + 1 :])
    except CallframeError as error:
        raise CallframeError(str(error), mark.document, mark.line) from error


def _parser() -> _Parser:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--abi", action="extend", type=lambda text: text.split(","), default=[])
    parser.add_argument("--header", action="append", default=[])
    parser.add_argument("--format", choices=["svg"])
    return parser


def _show(mark: FigureMark, words: Sequence[str], flags: Sequence[str]) -> str:
    parser = _parser()
    parser.add_argument("PATH")
    parser.add_argument("functions", nargs="*", default=[])
    parser.add_argument("--listing", action="store_true")
    parser.add_argument("--syntax", choices=["att", "intel"])
    parser.add_argument("--language")
    given = parser.parse_intermixed_args(words)
    if given.PATH == "-":
        raise CallframeError("a mark needs a file, not standard input")
    shared, compared = split_flag_sets(_flags(mark, flags))
    report = frames(
        os.path.normpath(mark.path(given.PATH)),
        given.functions,
        abis=given.abi,
        flags=shared,
        flag_sets=compared,
        listing=given.listing,
        syntax=given.syntax,
        language=given.language,
        headers=_headers(mark, given.header),
    )
    for frame in report.functions:
        if frame.frame_size is None:
            raise CallframeError(f"the frame of {frame.name} is undecided: {frame.reason}")
    # Titles have the flags as they are written, since the others depend on the current folder.
    written = dict(zip(map(tuple, compared), map(tuple, split_flag_sets(flags)[1]), strict=True))
    return show_svg([replace(file, flags=file.flags and written[file.flags]) for file in report.files])


def _args(mark: FigureMark, words: Sequence[str], flags: Sequence[str]) -> str:
    parser = _parser()
    parser.add_argument("words", nargs="*", default=[])
    parser.add_argument("--varargs")
    given = parser.parse_intermixed_args(words)
    files = [word for word in given.words if os.path.isfile(mark.path(word))]
    names = [word for word in given.words if word.isidentifier() and word not in files]
    report = args(
        "\n;".join(word for word in given.words if word not in (*files, *names)),
        abi=given.abi,
        varargs=given.varargs,
        headers=_headers(mark, [*given.header, *files]),
        functions=names,
        flags=_flags(mark, flags),
    )
    return args_svg(report.abis)


def _run(mark: FigureMark, words: Sequence[str], flags: Sequence[str]) -> str:
    parser, usual = _parser(), Limits()
    parser.add_argument("PATH", nargs="+")
    for flag in ("--call", "--prototype", "--stdin", "--language", "--simulator"):
        parser.add_argument(flag)
    parser.add_argument("--at", "--backtrace-at", default="deepest")
    parser.add_argument("--arg", action="append", default=[])
    parser.add_argument("--ignore", action="extend", type=lambda text: text.split(","), default=[])
    parser.add_argument("--profile", choices=["default", "course"])
    parser.add_argument("--syntax", choices=["att", "intel"])
    parser.add_argument("--stack-size", default=usual.stack)
    parser.add_argument("--guard-size", default=usual.guard)
    parser.add_argument("--max-steps", type=int, default=usual.steps)
    given = parser.parse_intermixed_args(words)
    if "-" in (*given.PATH, given.stdin):
        raise CallframeError("a mark needs a file, not standard input")
    if len(given.abi) > 1:
        raise CallframeError("a run has one ABI; write a mark for each")
    if given.max_steps > usual.steps:
        raise CallframeError(f"a mark may run at most {usual.steps:,} instructions")
    if given.stdin and not os.path.isfile(mark.path(given.stdin)):
        raise CallframeError(f"--stdin: there is no file {mark.path(given.stdin)}")
    result = run(
        [os.path.normpath(mark.path(path)) for path in given.PATH],
        given.call,
        at=given.at,
        prototype=given.prototype,
        args=given.arg,
        stdin=read_text(mark.path(given.stdin)) if given.stdin else "",
        stack_size=given.stack_size,
        guard_size=given.guard_size,
        max_steps=given.max_steps,
        ignore=given.ignore,
        syntax=given.syntax,
        abi=next(iter(given.abi), None),
        simulator=given.simulator,
        profile=given.profile,
        language=given.language,
        headers=_headers(mark, given.header),
        flags=_flags(mark, flags),
    )
    return run_svg(result)


def _abi(mark: FigureMark, words: Sequence[str], flags: Sequence[str]) -> str:
    parser = _parser()
    parser.add_argument("names", nargs="*", default=[])
    given = parser.parse_intermixed_args(words)
    if flags or given.header:
        raise CallframeError("a mark for abi takes only the names of ABIs")
    names = (name.strip() for word in (*given.names, *given.abi) for name in word.split(","))
    return abi_svg(conventions(*filter(None, names)))


def _headers(mark: FigureMark, names: Sequence[str]) -> list[str]:
    """One that is not beside the document may be a standard header."""
    return [mark.path(name) if os.path.exists(mark.path(name)) else name for name in names]


def _flags(mark: FigureMark, flags: Sequence[str]) -> list[str]:
    return [_flag(mark, flag) for flag in flags]


def _flag(mark: FigureMark, flag: str) -> str:
    if flag.startswith("-I") and flag[2:]:
        return f"-I{mark.path(flag[2:])}"
    if flag in ("--", "-g", "-g0") or (flag[:2] in ("-D", "-U") and flag[2:]) or SHAPING_FLAG.fullmatch(flag):
        return flag
    raise CallframeError(
        f"a mark takes only flags that shape the code, such as -O1, -fno-omit-frame-pointer, -mavx, "
        f"-DNAME and -Ifolder; not '{flag}'"
    )
