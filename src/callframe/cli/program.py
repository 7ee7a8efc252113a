"""Runs one command, and turns every way of ending into an exit status."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from callframe.api.failures import internal_failure
from callframe.cli.commands import COMMANDS, command_parser, load_command, main_parser
from callframe.cli.output import choose_format, complain
from callframe.errors import CallframeError
from callframe.files import OutputInUse, guarding_output, use
from callframe.wording import unknown

_CANNOT_DO_THE_JOB = 2
# What shells report for a program that the signal ended.
_INTERRUPTED = 128 + signal.SIGINT
_PIPE_CLOSED = 141
_FILE_OPTIONS = (
    *("path", "paths", "words", "headers", "config", "compile_commands"),
    *("baseline", "write_baseline", "facts", "compare", "stdin"),
)


class _Terminated(BaseException):
    """A cancelled CI job or a closed terminal. Unwinding removes temporary files and ends the workers."""


def _terminate(number: int, _: object) -> None:
    raise _Terminated(number)


def start() -> int:
    """`main` for a process that does nothing else."""
    signal.signal(signal.SIGTERM, _terminate)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        signal.signal(signal.SIGHUP, _terminate)
    # A stream that the shell has closed, as by `2>&-`, is None.
    sys.stdout, sys.stderr = (each or io.StringIO() for each in (sys.stdout, sys.stderr))
    # Imports make many objects and no garbage, and collecting at exit frees nothing that matters.
    gc.set_threshold(100_000)
    try:
        return main()
    except _Terminated as ending:
        return 128 + int(ending.args[0])
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception as error:
        complain(error if isinstance(error, CallframeError) else internal_failure(error))
        return _CANNOT_DO_THE_JOB
    return status


def _dispatch(words: list[str]) -> int:
    try:
        if not words:
            main_parser().print_help(sys.stderr)
            return _CANNOT_DO_THE_JOB
        if words[0] == "help":
            words = [*words[1:2], "--help"]
        if words[0] in ("-h", "--help", "-V", "--version"):
            main_parser().parse_args(words[:1])
        return _run(words[0], words[1:])
    except SystemExit as end:  # argparse leaves this way
        return int(end.code or 0)


def _run(name: str, words: list[str]) -> int:
    if name not in COMMANDS:
        raise CallframeError(unknown("command", name, COMMANDS))
    parser = command_parser(name)
    takes_flags = parser.get_default("flags") is not None
    split = words.index("--") if takes_flags and "--" in words else len(words)
    if split == 0 and words:
        parser.error("what follows '--' goes to the compiler, so the other arguments come before it")
    args, strays = parser.parse_known_intermixed_args(words[:split])
    if strays:
        advice = "; compiler flags go after '--'" if takes_flags and not strays[0].startswith("--") else ""
        parser.error(f"unexpected argument '{strays[0]}'{advice}")
    if takes_flags:
        args.flags = tuple(words[split + 1 :])
    choose_format(args)
    output = getattr(args, "output", None)
    try:
        with guarding_output(None if output == "-" else output):
            _use_named_files(vars(args))
            return load_command(name).run(args)
    except OutputInUse:
        message = "-o would overwrite this input, or a file that the command writes; choose another name"
        raise CallframeError(message, output) from None


def _use_named_files(given: dict[str, Any]) -> None:
    """Before any work is done, and even if the command would not come to read them."""
    for option in _FILE_OPTIONS:
        value = given.get(option) or []
        for path in value if isinstance(value, list) else [value]:
            if path == "-" or os.path.exists(path):
                use(0 if path == "-" else path)
