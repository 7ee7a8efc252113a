"""`callframe completion`."""

from __future__ import annotations

import argparse
import sys

_PATH_METAVARS = ("PATH", "FILE")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"), help="the shell to write it for")
    parser.epilog = 'For bash, put this in ~/.bashrc: eval "$(callframe completion bash)"'


def run(args: argparse.Namespace) -> int:
    import shtab

    from callframe.abi import ABIS
    from callframe.cli.commands import main_parser
    from callframe.rules.engine.catalog import RULES

    # The commands check these names themselves, with aliases and comma lists, so they are no `choices` there.
    names = {"ABI": list(ABIS), "RULE": list(RULES)}

    def annotate(parser: argparse.ArgumentParser) -> None:
        for action in parser._actions:
            kind = str(action.metavar or action.dest.upper())
            if isinstance(action.choices, dict):
                for command in action.choices.values():
                    annotate(command)
            elif kind in names:
                action.choices = names[kind]
            elif kind in _PATH_METAVARS:
                vars(action)["complete"] = shtab.FILE

    parser = main_parser(with_options=True)
    annotate(parser)
    sys.stdout.write(shtab.complete(parser, args.shell) + "\n")
    return 0
