"""Options that several commands share."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING, cast

from callframe.abi import ABIS
from callframe.arch import simulators
from callframe.wording import read_size

if TYPE_CHECKING:
    from callframe.api.options import Options

ABI_HELP = " or ".join(", ".join(ABIS).rsplit(", ", 1))


class Once(argparse.Action):
    """For an option whose second value would silently take the place of the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: object, flag: object = None
    ) -> None:
        if getattr(args, self.dest) not in (None, value):
            raise argparse.ArgumentError(self, "it takes one value here; run the command once for each")
        setattr(args, self.dest, value)


class _Format(argparse.Action):
    """Once it is given, there are no formats left for the name of the output to choose from."""

    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: object, flag: object = None
    ) -> None:
        args.format, args.open_formats = value, ()


def add_output_options(parser: argparse.ArgumentParser, *more_formats: str) -> None:
    """`--format` (text, json and any more) and `-o`."""
    formats = ("text", "json", *more_formats)
    meaning = "the form of the result (default: by the suffix of -o, or else text)"
    parser.add_argument("--format", action=_Format, choices=formats, default="text", help=meaning)
    parser.set_defaults(open_formats=formats)
    parser.add_argument("-o", "--output", metavar="FILE", help="write the result to FILE, not to stdout")


def add_syntax_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--syntax", choices=("att", "intel"), help="how x86 instructions are printed")


def add_build_options(parser: argparse.ArgumentParser, *, many_abis: bool = False) -> None:
    """How source becomes machine code. What follows `--` arrives as `args.flags`.

    With `many_abis`, `--abi` may be repeated and arrives as the list `args.abis`.
    """
    group = parser.add_argument_group(
        "building source", "Compiler flags follow '--', as in: -- -O0 -Iinclude"
    )
    if many_abis:
        group.add_argument(
            "--abi", dest="abis", metavar="ABI", type=comma_list, action="extend", default=[], help=ABI_HELP
        )
    else:
        group.add_argument("--abi", action=Once, help=ABI_HELP)
    group.add_argument("--cc", metavar="COMMAND", help="build with this compiler, not the embedded clang")
    group.add_argument("--language", help="the language of the source, where its name does not tell")
    group.add_argument("--compile-commands", metavar="FILE", help="take flags from a compile_commands.json")
    group.add_argument(
        "--confine", action="store_true", help="let source include only files from its own folder"
    )
    parser.set_defaults(flags=())


def add_analysis_options(parser: argparse.ArgumentParser) -> None:
    """What the user knows about the code."""
    group = parser.add_argument_group("facts about the code")
    group.add_argument(
        "--profile",
        choices=("default", "course"),
        help="course: every function and every call owes the whole convention, as it is taught",
    )
    add_simulator_option(group, "read and run the code as this simulator does; implies --profile course")
    group.add_argument(
        "--entry-alignment",
        metavar="BYTES",
        type=positive_integer,
        help="the stack alignment that callers give",
    )
    group.add_argument(
        "--header", dest="headers", metavar="FILE", action="append", help="read prototypes from a C header"
    )
    group.add_argument(
        "--no-return", metavar="NAME", type=comma_list, action="extend", help="a function that never returns"
    )
    choice = group.add_mutually_exclusive_group()
    choice.add_argument("--config", metavar="FILE", help="use this configuration, not the nearest one")
    choice.add_argument("--no-config", action="store_true", help="use no configuration file")


def add_simulator_option(parser: argparse._ActionsContainer, meaning: str) -> None:
    parser.add_argument("--simulator", type=str.lower, choices=tuple(simulators()), help=meaning)


def api_options(args: argparse.Namespace) -> Options:
    """The build and analysis options, as keywords for an API function."""
    from callframe.api.options import Options
    from callframe.project.configuration import find_configuration

    given = vars(args)
    options = {name: given[name] for name in Options.__annotations__ if given.get(name) is not None}
    if given.get("no_config") is False and args.config is None:
        options["config"] = find_configuration()
    return cast(Options, options)


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    meaning = "processes (default: one a core)"
    parser.add_argument("-j", "--jobs", metavar="N", type=positive_integer, default=cores(), help=meaning)


def add_report_options(parser: argparse.ArgumentParser, *more_formats: str, verbose: str) -> None:
    """For a command that reports on many inputs. `verbose` says what `-v` adds."""
    add_output_options(parser, *more_formats)
    add_syntax_option(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help=verbose)
    add_jobs_option(parser)


def comma_list(text: str) -> list[str]:
    """`a, b` as two items. Use it with `action="extend"`."""
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise argparse.ArgumentTypeError("expected at least one name")
    return items


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not '{text}'")
    return int(text)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def byte_count(text: str) -> int:
    count = read_size(text)
    if count is None:
        raise argparse.ArgumentTypeError(f"expected bytes, such as 1024, 0x400 or 8K, not '{text}'")
    return count
