"""The keywords that every function of the API takes when it reads code, and what they become."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from callframe.errors import CallframeError
from callframe.files import use
from callframe.project.configuration import PROFILES, Configuration, read_configuration, require_alignment
from callframe.settings import Settings
from callframe.toolchain.options import BuildOptions
from callframe.wording import unknown

if TYPE_CHECKING:
    from callframe.load.program import Program

StrPath = str | os.PathLike[str]
Progress = Callable[[float, str], None]
"""Is told the share of the work that is done, and the input at hand."""


class Options(TypedDict, total=False):
    """Each is the command-line option of the same name, and overrides the configuration file."""

    abi: str | None
    cc: str | None
    flags: Iterable[str]
    confine: bool
    compile_commands: StrPath | None
    language: str | None
    profile: Literal["default", "course"] | None
    entry_alignment: int | None
    headers: Iterable[StrPath]
    no_return: Iterable[str]
    config: StrPath | None
    """A callframe.toml or pyproject.toml. Only the command line looks for one by itself."""


class Setup(NamedTuple):
    """Options that have been checked and merged with the configuration file."""

    build: BuildOptions
    configuration: Configuration

    def settings(self, program: Program) -> Settings:
        """What the analysis of `program` is told."""
        from callframe.prototype import signatures_for

        known = self.configuration
        course = program.source is not None and program.source.course
        return Settings(
            profile=known.profile or ("course" if course else "default"),
            entry_alignment=known.entry_alignment,
            no_return=frozenset(known.no_return),
            conventions=known.conventions,
            signatures=signatures_for(program, known.headers, self.build.flags),
        )


def prepare(options: Options) -> Setup:
    """Check `options`, and read the configuration file that they name."""
    for keyword in options:
        if keyword not in Options.__annotations__:
            raise TypeError(unknown("keyword argument", keyword, Options.__annotations__))
    if not isinstance(options.get("abi") or "", str):
        raise TypeError("abi is the name of one ABI; only frames takes several, as abis")
    profile = options.get("profile")
    if profile is not None and profile not in PROFILES:
        raise CallframeError(unknown("profile", profile, PROFILES))
    alignment = options.get("entry_alignment")
    if alignment is not None:
        require_alignment(alignment)
    config = options.get("config")
    stored = Configuration() if config is None else read_configuration(config)
    for named in filter(None, (stored.baseline, stored.compile_commands, *stored.headers)):
        use(named)
    database = options.get("compile_commands")
    build = BuildOptions(
        abi=options.get("abi") or stored.abi,
        cc=options.get("cc"),
        flags=compiler_flags(options.get("flags", ())),
        confine=options.get("confine", False),
        compile_commands=stored.compile_commands if database is None else os.fspath(database),
        language=options.get("language"),
    )
    merged = stored._replace(
        profile=profile or stored.profile,
        entry_alignment=alignment or stored.entry_alignment,
        headers=stored.headers + strings(options.get("headers", ())),
        no_return=stored.no_return + strings(options.get("no_return", ())),
    )
    return Setup(build, merged)


def require_syntax(syntax: str | None) -> None:
    if syntax not in (None, "att", "intel"):
        raise CallframeError(unknown("syntax", str(syntax), ("att", "intel")))


def strings(given: StrPath | Iterable[StrPath]) -> tuple[str, ...]:
    """One name or path, or several, as a tuple."""
    several = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(each) for each in several)


def compiler_flags(given: Iterable[str]) -> tuple[str, ...]:
    """One string of flags is split as a shell would."""
    if isinstance(given, str):
        import shlex

        return tuple(shlex.split(given))
    return tuple(given)


def split_flag_sets(flags: Iterable[str]) -> tuple[list[str], list[list[str]]]:
    """`flags` and `flag_sets` from a command line, in which each further `--` starts another set."""
    sets: list[list[str]] = [[]]
    for flag in flags:
        if flag == "--":
            sets.append([])
        else:
            sets[-1].append(flag)
    return ([], sets) if len(sets) > 1 else (sets[0], [])
