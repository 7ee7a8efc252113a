"""`callframe check`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from callframe.cli.options import (
    add_analysis_options,
    add_build_options,
    add_report_options,
    api_options,
    comma_list,
)
from callframe.cli.output import deliver, note, terminal_for
from callframe.cli.progress import progress_bar

if TYPE_CHECKING:
    from callframe.api.check_report import CheckReport


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help="assembly, C, an object, a binary, an archive, a wheel or a folder; - reads stdin; "
        "with none, the targets of the configuration",
    )
    parser.add_argument(
        "--changed",
        action="store_true",
        help="the paths are changed files: check the sources that they can affect, as a commit hook needs",
    )
    parser.add_argument("--no-cache", action="store_true", help="neither use nor keep earlier results")
    add_report_options(parser, "sarif", "github", "html", verbose="list every function and assumption")

    rules = parser.add_argument_group("what is checked", "'callframe explain' lists the rules.")
    for flag, meaning in (
        ("--select", "add an optional rule, or 'all'; naming a default rule runs only the selected ones"),
        ("--ignore", "leave a rule out"),
    ):
        rules.add_argument(flag, metavar="RULE", type=comma_list, action="extend", default=[], help=meaning)
    rules.add_argument(
        "--function",
        metavar="NAME",
        action="append",
        default=[],
        help="report only this symbol, glob or address",
    )
    rules.add_argument(
        "--strict",
        action=argparse.BooleanOptionalAction,
        help="whether undecided functions fail (they do by default)",
    )

    accepted = parser.add_argument_group("accepted findings").add_mutually_exclusive_group()
    accepted.add_argument("--baseline", metavar="FILE", help="report only what this baseline does not accept")
    accepted.add_argument("--write-baseline", metavar="FILE", help="accept all that is found now, in FILE")
    accepted.add_argument(
        "--no-suppressions", action="store_true", help="let no comment or baseline hide a finding"
    )
    add_analysis_options(parser)
    add_build_options(parser)
    parser.add_argument(
        "--flag",
        action="append",
        default=[],
        help="one compiler flag, as in --flag=-Iinclude, for tools that put the paths last",
    )


def run(args: argparse.Namespace) -> int:
    from callframe.api.check import check
    from callframe.report.check.summary import notes

    args.flags = (*args.flag, *args.flags)
    with progress_bar() as progress:
        report = check(
            args.paths,
            functions=args.function,
            select=args.select,
            ignore=args.ignore,
            strict=args.strict,
            baseline=args.baseline,
            write_baseline=args.write_baseline,
            suppressions=not args.no_suppressions,
            syntax=args.syntax,
            changed=args.changed,
            cache=not args.no_cache,
            jobs=args.jobs,
            keep_going=True,
            progress=progress,
            **api_options(args),
        )
    for message in notes(report, every=args.verbose):
        note(message)
    # With nothing checked, a count of zero would only bury the error. Programs still get their document.
    worth_writing = bool(report.files) or args.format != "text"
    deliver(args, lambda: _render(report, args), report.errors, worth_writing=worth_writing)
    return 2 if report.errors else 0 if report.passed else 1


def _render(report: CheckReport, args: argparse.Namespace) -> str:
    if args.format == "json":
        from callframe.report.check.json import check_json

        return check_json(report)
    if args.format == "sarif":
        from callframe.report.check.sarif import check_sarif

        return check_sarif(report)
    if args.format == "github":
        from callframe.report.check.github import check_github

        return check_github(report)
    if args.format == "html":
        from callframe.api.listings import check_listings
        from callframe.report.check.html import check_html

        paths = [*report.sources, *args.paths] if args.changed else args.paths
        frames = check_listings(paths, report, args.syntax, api_options(args), args.jobs)
        return check_html(report, list(frames))
    from callframe.report.check.text import check_text

    return check_text(report, terminal_for(args), verbose=args.verbose)
