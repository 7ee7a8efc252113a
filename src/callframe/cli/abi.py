"""`callframe abi`."""

from __future__ import annotations

import argparse

from callframe.cli.options import ABI_HELP, add_output_options, comma_list
from callframe.cli.output import terminal_for, write_result


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        metavar="ABI",
        nargs="*",
        type=comma_list,
        help=f"{ABI_HELP}, or all (default: the main five)",
    )
    parser.add_argument("--abi", type=comma_list, action="append", default=[], help="the same as ABI")
    add_output_options(parser, "svg")


def run(args: argparse.Namespace) -> int:
    from callframe.api.conventions import conventions
    from callframe.report.abi.text import abi_text
    from callframe.report.shared.document import json_document

    found = conventions(*(name for names in (*args.names, *args.abi) for name in names))
    if args.format == "svg":
        from callframe.report.abi.svg import abi_svg

        write_result(args, abi_svg(found))
        return 0
    as_json = args.format == "json"
    write_result(args, json_document({"abis": found}) if as_json else abi_text(found, terminal_for(args)))
    return 0
