"""The command line: thin commands over the public API.

A command is a module here with `configure(parser)` and `run(args)`, which returns the exit status.
Only the chosen command's module is imported.
"""

import os
import signal

TYPE_CHECKING = False  # Importing `typing` would leave more time for a Ctrl-C that nothing handles yet.
if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = ["main", "start"]


def main(argv: "Sequence[str] | None" = None) -> int:
    """Run the command line and return its exit status."""
    from callframe.cli import program

    return program.main(argv)


def start() -> int:
    """`main` for a process that does nothing else. Before and after it, Ctrl-C has nothing to clean up."""
    is_heard = signal.getsignal(signal.SIGINT) != signal.SIG_IGN
    if is_heard:
        signal.signal(signal.SIGINT, _leave)
    from callframe.cli import program

    try:
        try:
            if is_heard:
                signal.signal(signal.SIGINT, signal.default_int_handler)
            return program.start()
        finally:
            if is_heard:
                signal.signal(signal.SIGINT, _leave)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _leave(number: int, _: object) -> None:
    os._exit(128 + number)
