"""The command line: thin commands over the public API.

A command is a module here with `configure(parser)` and `run(args)`, which returns the exit status.
Only the chosen command's module is imported.
"""

from callframe.cli.program import main, start

__all__ = ["main", "start"]
