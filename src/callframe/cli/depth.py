"""`callframe depth`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from callframe.cli.options import (
    add_analysis_options,
    add_build_options,
    add_report_options,
    api_options,
    byte_count,
)
from callframe.cli.output import deliver, note, terminal_for
from callframe.cli.progress import progress_bar
from callframe.errors import CallframeError

if TYPE_CHECKING:
    from callframe.stack_use.model import DepthReport


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="+",
        help="sources, objects, binaries, archives or folders, resolved against each other; - reads stdin",
    )
    parser.add_argument(
        "--entry",
        dest="entries",
        metavar="FUNCTION",
        action="append",
        default=[],
        help="a name, a glob or an address (default: those in the facts file, else all that nothing calls)",
    )
    parser.add_argument(
        "--limit", metavar="BYTES", type=byte_count, help="fail unless every entry is known to fit in BYTES"
    )
    parser.add_argument(
        "--stack-size", metavar="BYTES", type=byte_count, help="say how many levels of recursion fit in BYTES"
    )
    parser.add_argument("--facts", metavar="FILE", help="a TOML file that states what the code cannot show")
    parser.add_argument(
        "--starter", action="store_true", help="print a facts file that asks for what is unknown"
    )
    parser.add_argument(
        "--compare", metavar="OLD", help="show what has changed since this build, or this .json report"
    )
    add_report_options(parser, "dot", "html", verbose="leave out no entry, frame or unknown")
    add_analysis_options(parser)
    add_build_options(parser)


def run(args: argparse.Namespace) -> int:
    from callframe.api.depth import depth
    from callframe.report.depth.words import failures, reminders

    if args.starter and args.format != "text":
        raise CallframeError(f"--starter prints TOML, so it cannot go with --format {args.format}")
    with progress_bar() as progress:
        report = depth(
            args.paths,
            args.entries,
            facts=args.facts,
            limit=args.limit,
            stack_size=args.stack_size,
            compare=args.compare,
            jobs=args.jobs,
            keep_going=True,
            progress=progress,
            **api_options(args),
        )
    for message in (*report.notes, *(() if args.starter else reminders(report))):
        note(message)
    # A facts file that is started from some of the inputs would ask the wrong questions.
    worth_writing = (bool(report.entries) and not args.starter) or args.format == "json"
    deliver(args, lambda: _render(report, args), report.errors, worth_writing=worth_writing)
    if report.errors:
        return 2
    if args.starter:
        return 0
    # Whoever reads the log of a failed job should see why, wherever the report went.
    if args.format != "text" or args.output not in (None, "-"):
        for message in failures(report):
            note(message)
    return 0 if report.passed else 1


def _render(report: DepthReport, args: argparse.Namespace) -> str:
    if args.starter:
        from callframe.report.depth.starter import starter_file

        return starter_file(report)
    if args.format == "json":
        from callframe.report.depth.json import depth_json

        return depth_json(report)
    if args.format == "dot":
        from callframe.report.depth.dot import depth_dot

        return depth_dot(report, everything=args.verbose)
    if args.format == "html":
        from callframe.api.listings import listings
        from callframe.report.depth.html import depth_html

        wanted = [(each.path, each.address, each.name) for each in report.functions]
        return depth_html(
            report, list(listings(args.paths, wanted, args.syntax, api_options(args), args.jobs))
        )
    from callframe.report.depth.text import depth_text

    return depth_text(report, terminal_for(args), verbose=args.verbose)
