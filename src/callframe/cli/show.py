"""`callframe show`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from callframe.cli.options import (
    add_analysis_options,
    add_build_options,
    add_output_options,
    add_syntax_option,
    api_options,
    cores,
)
from callframe.cli.output import deliver, note, terminal_for

if TYPE_CHECKING:
    from callframe.frame.model import FrameReport


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="PATH", help="assembly, C, an object, a binary, an archive or a folder; - reads stdin"
    )
    parser.add_argument(
        "functions",
        metavar="FUNCTION",
        nargs="*",
        help="a name, a glob or an address (default: every function)",
    )
    add_output_options(parser, "svg", "html")
    add_syntax_option(parser)
    parser.add_argument(
        "--listing", action="store_true", help="print the code, with the stack depth and the slots it touches"
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="give every slot a row, and name all its instructions"
    )
    add_analysis_options(parser)
    add_build_options(parser, many_abis=True)
    parser.epilog = "Each further '--' starts another set of flags to compare, as in: -- -O0 -- -O2"


def run(args: argparse.Namespace) -> int:
    from callframe.api.frames import frames
    from callframe.api.options import split_flag_sets

    options = api_options(args)
    options["flags"], compared = split_flag_sets(args.flags)
    report = frames(
        args.path,
        args.functions,
        abis=args.abis,
        flag_sets=compared,
        listing=args.listing or args.format == "html",
        syntax=args.syntax,
        jobs=cores(),
        keep_going=True,
        **options,
    )
    for message in dict.fromkeys(message for file in report.files for message in file.notes):
        note(message)
    worth_writing = bool(report.files) or args.format == "json"
    deliver(args, lambda: _render(report, args), report.errors, worth_writing=worth_writing)
    return 2 if report.errors else 0


def _render(report: FrameReport, args: argparse.Namespace) -> str:
    files = report.files
    if args.format == "json":
        from callframe.report.show.json import show_document

        return show_document(files, report.errors)
    if args.format == "svg":
        from callframe.report.show.svg import show_svg

        return show_svg(files)
    if args.format == "html":
        from callframe.report.show.html import show_html

        return show_html(files)
    from callframe.report.show.text import show_text

    return show_text(files, terminal_for(args), verbose=args.verbose)
