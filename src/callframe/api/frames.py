"""`callframe.frames`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, Unpack

from callframe.abi import find_abi
from callframe.analysis import Analysis
from callframe.api.failures import Failures
from callframe.api.options import Options, StrPath, compiler_flags, prepare, require_syntax, strings
from callframe.errors import CallframeError
from callframe.frame.model import FileFrames, FrameReport
from callframe.frame.names import code_symbols, find_functions, may_define
from callframe.frame.recover import Recovery
from callframe.inputs import Input, expand, text_input
from callframe.toolchain.options import BuildOptions

_MOST_SUGGESTIONS = 12


def frames(
    paths: StrPath | Iterable[StrPath] = (),
    functions: str | Iterable[str] = (),
    *,
    text: str | None = None,
    abis: Iterable[str] = (),
    flag_sets: Iterable[Iterable[str]] = (),
    listing: bool = False,
    syntax: Literal["att", "intel"] | None = None,
    jobs: int = 1,
    keep_going: bool = False,
    **options: Unpack[Options],
) -> FrameReport:
    """Recover what is in the frame of each function, or of those named.

    `paths` are sources, objects, binaries, archives or folders; `text` is source given directly.
    Each input is built once for each of `abis`, and for each of `flag_sets` (which add to `flags`).
    Up to `jobs` processes share the functions of a large input.
    The other keywords are the options of `callframe show`.
    An input that cannot be read, or a name that is in none, raises CallframeError or, with `keep_going`,
    is listed in the report's `errors`.
    """
    require_syntax(syntax)
    setup, given, wanted = prepare(options), strings(paths), strings(functions)
    if not given and text is None:
        raise CallframeError("there is nothing to show: give a path or a text")
    chosen = {find_abi(name).triple + find_abi(name).name: name for name in strings(abis)}
    builds = [replace(setup.build, abi=name) for name in chosen.values()] or [setup.build]
    compared = list(dict.fromkeys(map(compiler_flags, flag_sets)))
    builds = [replace(build, flags=build.flags + flags) for build in builds for flags in compared] or builds
    matched, symbols = set[str](), list[str]()

    def recover(source: Input) -> Iterator[FileFrames]:
        program, build = source.open(), source.options
        if wanted:
            symbols.extend(code_symbols(program))
            if not any(may_define(program, name) for name in wanted):
                return
        analysis = Analysis(program, setup._replace(build=build).settings(program), shallow=bool(wanted))
        entries: dict[int, str] = {}
        for name in wanted:
            if found := find_functions(program, analysis, name):
                entries |= found
                matched.add(name)
        recovery = Recovery(program, analysis, syntax)
        if wanted:
            recovered = tuple(recovery.frame(entry, name, listing=listing) for entry, name in entries.items())
        else:
            recovered = recovery.survey(listing=listing, jobs=jobs)
        if recovered:
            own = build.flags[len(setup.build.flags) :] if compared else None
            yield FileFrames(program.path, program.abi.name, recovered, program.notes, recovery.syntax, own)

    files: list[FileFrames] = []
    failures = Failures(keep_going)
    for source in _inputs(given, text, builds, failures):
        with failures.of(source.name):
            files += recover(source)
    # What is missing may well be in an input that could not be read.
    if not failures.errors:
        place = given[0] if len(given) == 1 else None
        for name in wanted:
            if name not in matched:
                failures.add(CallframeError(_not_found(name, symbols), place))
        if not files and not failures.errors:
            failures.add(CallframeError("no function was found in it", place))
    return FrameReport(tuple(files), failures.errors)


def _inputs(
    paths: Sequence[str], text: str | None, builds: Sequence[BuildOptions], failures: Failures
) -> Iterator[Input]:
    for path in dict.fromkeys(paths):
        with failures.of(path):
            yield from (each for build in builds for each in expand([path], build))
    if text is not None:
        yield from (text_input(text, build) for build in builds)


def _not_found(name: str, symbols: Sequence[str]) -> str:
    from difflib import get_close_matches

    message = f"no function is named '{name}'"
    known = list(dict.fromkeys(symbols))
    if name in known:
        return f"'{name}' is a label or a cold part inside a function, and not the start of one"
    if nearest := get_close_matches(name, known, n=1):
        return f"{message}; did you mean '{nearest[0]}'?"
    if 0 < len(known) <= _MOST_SUGGESTIONS:
        return f"{message}; the code has {', '.join(known)}"
    return message
