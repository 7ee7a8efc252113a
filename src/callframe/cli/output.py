"""Results go to stdout or to `-o FILE`; notes and errors go to stderr."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence

from callframe.errors import CallframeError, FileError
from callframe.files import write_output
from callframe.report.shared.terminal import Terminal, printable, terminal_of

_FORMATS = {
    **{f".{name}": name for name in ("json", "svg", "html", "sarif", "dot", "csv")},
    ".htm": "html",
    ".gv": "dot",
    ".md": "markdown",
    ".sarif.json": "sarif",
}


def choose_format(args: argparse.Namespace) -> None:
    """Without `--format`, the suffix of `-o` says it."""
    given = vars(args)
    if not given.get("output") or not given.get("open_formats") or given.get("starter"):
        return
    stem, suffix = os.path.splitext(args.output.lower())
    meant = [_FORMATS[each] for each in (os.path.splitext(stem)[1] + suffix, suffix) if each in _FORMATS]
    if known := [each for each in meant if each in args.open_formats]:
        args.format = known[0]
    elif meant:
        note(f"this command has no format {meant[0]}, so {args.output} gets plain text")


def terminal_for(args: argparse.Namespace) -> Terminal:
    """What the destination of the result can show."""
    return terminal_of(sys.stdout) if args.output in (None, "-") else Terminal()


def write_result(args: argparse.Namespace, text: str) -> None:
    """Deliver the result, ending in a newline."""
    if text and not text.endswith("\n"):
        text += "\n"
    if args.output in (None, "-"):
        sys.stdout.write(text)
        sys.stdout.flush()
    else:
        write_output(args.output, text)


def deliver(
    args: argparse.Namespace, render: Callable[[], str], errors: Sequence[FileError], *, worth_writing: bool
) -> None:
    """The result, and then why some inputs are not in it."""
    if worth_writing or not errors:
        write_result(args, render())
    for error in errors:
        complain(CallframeError(error.message, error.path, error.line))


def note(message: str) -> None:
    """Say what was assumed, without touching the result."""
    terminal = terminal_of(sys.stderr)
    first, *rest = terminal.wrap(printable(message), "note: ")
    print(terminal.paint("note:", "bold") + first.removeprefix("note:"), *rest, sep="\n", file=sys.stderr)


def complain(error: CallframeError) -> None:
    """Say why a job could not be done. A compiler's message keeps its lines."""
    label = terminal_of(sys.stderr).paint("error:", "bold red")
    for path, line, message in error.errors:
        place = CallframeError("", path, line)
        print(f"{label} {printable(str(place))}{printable(message, multiline=True)}", file=sys.stderr)
