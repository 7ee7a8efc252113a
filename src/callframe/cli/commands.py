"""The table of commands, and the parser of each."""

from __future__ import annotations

import argparse
from importlib import import_module
from typing import NoReturn, Protocol, cast

from callframe.report.shared.terminal import printable
from callframe.version import VERSION

COMMANDS = {
    "check": "check that every function keeps the calling convention, on every path",
    "show": "draw what is in each function's frame",
    "depth": "bound the stack that a program can need",
    "args": "show where arguments and results travel",
    "abi": "compare the calling conventions",
    "emit": "write a right prologue and epilogue",
    "run": "run code in an emulator and watch the stack",
    "grade": "run a teacher's cases on students' submissions",
    "serve": "open a workbench: type code, and see its frames and findings",
    "explain": "explain a rule and how to mend its findings",
    "figures": "write the figures that a Markdown file asks for",
    "completion": "print a completion script for your shell",
}


class Command(Protocol):
    def configure(self, parser: argparse.ArgumentParser) -> None: ...
    def run(self, args: argparse.Namespace) -> int: ...


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {printable(message)}\nRun '{self.prog} --help' for the options.\n")


def load_command(name: str) -> Command:
    return cast(Command, import_module(f"callframe.cli.{name}"))


def command_parser(name: str) -> Parser:
    summary = COMMANDS[name]
    # An abbreviation in someone's script would break when an option is added.
    parser = Parser(
        f"callframe {name}", description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
    )
    load_command(name).configure(parser)
    return parser


def main_parser(*, with_options: bool = False) -> Parser:
    """The parser that lists the commands. Giving it their options imports them all."""
    parser = Parser(
        "callframe",
        description="Stack frames and calling conventions on RISC-V, x86-64 and 32-bit x86.",
        epilog="Exit status: 0 all is well; 1 a violation, a broken limit or a fault in the run; "
        "2 the job could not be done.",
        allow_abbrev=False,
    )
    parser.add_argument("-V", "--version", action="version", version=f"callframe {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if with_options:
            load_command(name).configure(command)
    return parser
