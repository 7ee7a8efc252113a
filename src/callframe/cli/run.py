"""`callframe run`."""

from __future__ import annotations

import argparse
import codecs
import os
import sys
from contextlib import ExitStack
from io import BufferedIOBase
from typing import TYPE_CHECKING, cast

from callframe.cli.options import (
    Once,
    add_analysis_options,
    add_build_options,
    add_output_options,
    add_syntax_option,
    api_options,
    comma_list,
    positive_integer,
)
from callframe.cli.output import note, terminal_for, write_result
from callframe.errors import CallframeError
from callframe.files import use
from callframe.machine.guest.console import MOST_INPUT
from callframe.machine.limits import Limits, size_text
from callframe.wording import listed

if TYPE_CHECKING:
    from callframe.machine.model import Run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", help="assembly, C or objects to link; - reads stdin"
    )
    parser.add_argument(
        "--call", action=Once, metavar="'F(ARG, ...)'", help="call this function, not main or _start"
    )
    parser.add_argument("--prototype", metavar="C", help="declare functions that are written in assembly")
    parser.add_argument("--arg", dest="args", metavar="TEXT", action="append", default=[], help="add to argv")
    parser.add_argument("--stdin", metavar="FILE", help="take the program's input from FILE")
    parser.add_argument(
        "--file",
        dest="files",
        metavar="[NAME=]FILE",
        action="append",
        default=[],
        help="let the program open a copy of FILE, by that path or as NAME",
    )
    parser.add_argument(
        "--ignore",
        metavar="RULE",
        type=comma_list,
        action="extend",
        default=[],
        help="leave out a rule, or 'all'",
    )
    add_output_options(parser, "html")
    add_syntax_option(parser)

    views = parser.add_argument_group("views", "'--format html' writes a page that plays the run.")
    views.add_argument("--trace", action="store_true", help="print the tree of calls")
    views.add_argument("--step", action="store_true", help="step through the run in the terminal")
    views.add_argument(
        "--backtrace",
        metavar="HOW",
        type=comma_list,
        action="extend",
        default=[],
        help="calls, frame-pointer, unwind or all: where the run stops, or else at its deepest call",
    )
    views.add_argument(
        "--backtrace-at", metavar="PLACE", help="take it on first reaching a function or a line"
    )
    views.add_argument(
        "--record-from", metavar="N", type=int, help="start the stepper or the page after N instructions"
    )

    limits, usual = parser.add_argument_group("limits", "BYTES may be written as 4096, 64K or 8M."), Limits()
    for flag, default, meaning in (
        ("--stack-size", usual.stack, "the stack, which has a guard page below it"),
        ("--heap-size", usual.heap, "what malloc and sbrk can hand out"),
        ("--max-output", usual.output, "what the program may print"),
    ):
        limits.add_argument(
            flag, metavar="BYTES", default=default, help=f"{meaning} (default: {size_text(default)})"
        )
    for flag, default, meaning in (
        ("--max-steps", usual.steps, "instructions that may run"),
        ("--max-trace", usual.trace, "calls in a trace; instructions in the stepper and the page"),
    ):
        limits.add_argument(
            flag,
            metavar="N",
            type=positive_integer,
            default=default,
            help=f"{meaning} (default: {default:,})",
        )
    add_analysis_options(parser)
    add_build_options(parser)


class _Echo:
    """Shows the program's output as it comes. Control characters are spelled out."""

    def __init__(self) -> None:
        self._decoders = {
            number: codecs.getincrementaldecoder("utf-8")("backslashreplace") for number in (1, 2)
        }
        self._at_line_start = True

    def __call__(self, number: int, data: bytes) -> None:
        from callframe.report.run.text import console_text

        stream = sys.stdout if number == 1 else sys.stderr
        text = self._decoders[number].decode(data)
        stream.write(console_text(text))
        stream.flush()
        if text and (number == 1 or stream.isatty()):
            self._at_line_start = text.endswith("\n")

    def end_line(self) -> None:
        if not self._at_line_start:
            self(1, b"\n")


def run(args: argparse.Namespace) -> int:
    try:
        return _run(args)
    except CallframeError as error:
        if args.format == "json":
            from callframe.report.shared.document import json_document

            write_result(args, json_document({"errors": error.errors}))
        raise


def _run(args: argparse.Namespace) -> int:
    from callframe.api.run import run as run_program

    if args.step and (args.format != "text" or args.output):
        raise CallframeError("--step draws in the terminal, so it takes no --format or -o")
    if args.step and not sys.stdout.isatty():
        raise CallframeError("--step needs a terminal; --trace and --format html write to a file or a pipe")
    echo = _Echo() if args.format == "text" and args.output in (None, "-") else None
    files = dict(map(_named_file, args.files))
    with ExitStack() as cleanup:
        if echo:
            cleanup.callback(echo.end_line)
        result = run_program(
            args.paths,
            args.call,
            prototype=args.prototype,
            args=args.args,
            stdin=_input(args, cleanup),
            files=files,
            stack_size=args.stack_size,
            heap_size=args.heap_size,
            max_steps=args.max_steps,
            max_output=args.max_output,
            max_trace=args.max_trace,
            ignore=args.ignore,
            trace=args.trace,
            backtrace=args.backtrace,
            backtrace_at=args.backtrace_at,
            record=args.step or args.format == "html",
            record_from=args.record_from,
            syntax=args.syntax,
            echo=echo,
            **api_options(args),
        )
    for message in result.notes:
        note(message)
    written = [name for name, data in result.files.items() if data != files.get(name)]
    if written and args.format == "text":
        note(f"the program wrote {listed(written)}, in memory only; --format json has the contents")
    if args.step:
        from callframe.cli.stepper import step_through

        step_through(result)
    write_result(args, _render(result, args, echoed=echo is not None))
    return 0 if result.passed else 1


def _named_file(given: str) -> tuple[str, bytes]:
    name, _, path = (given, "", given) if os.path.exists(given) or "=" not in given else given.partition("=")
    use(path)
    try:
        with open(path, "rb") as file:
            data = file.read(MOST_INPUT + 1)
    except (OSError, ValueError) as error:
        raise CallframeError(f"cannot read it: {getattr(error, 'strerror', error)}", path) from error
    if len(data) > MOST_INPUT:
        raise CallframeError(f"it is larger than the limit of {size_text(MOST_INPUT)}", path)
    return name, data


def _input(args: argparse.Namespace, cleanup: ExitStack) -> BufferedIOBase | bytes:
    if args.stdin in (None, "-"):
        use(0)
        return b"" if sys.stdin is None or "-" in args.paths else cast(BufferedIOBase, sys.stdin.buffer)
    try:
        return cleanup.enter_context(open(args.stdin, "rb"))
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", args.stdin) from error


def _render(result: Run, args: argparse.Namespace, *, echoed: bool) -> str:
    if args.format == "json":
        from callframe.report.run.json import run_json

        return run_json(result)
    if args.format == "html":
        from callframe.report.run.page import run_page

        return run_page(result)
    from callframe.report.run.text import run_text

    return run_text(result, terminal_for(args), with_output=not echoed)
