"""`callframe figures`."""

from __future__ import annotations

import argparse

from callframe.cli.options import add_output_options
from callframe.cli.output import note, terminal_for, write_result

_EXAMPLE = "<!-- callframe show sum.c sum --abi win64 -- -O0 -->"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"A mark is a comment on the line above an SVG image, such as {_EXAMPLE}"
    parser.add_argument("paths", metavar="FILE", nargs="+", help="a Markdown file, or a folder of them")
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a figure is stale or missing"
    )
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    from callframe.report.figures.documents import figures
    from callframe.report.figures.text import figures_text
    from callframe.report.shared.document import json_document

    found = figures(args.paths, check=args.check)
    if not found:
        note(f"no figure is marked; a mark is a comment on the line above an image, such as {_EXAMPLE}")
    if args.format == "json":
        write_result(args, json_document({"figures": found}))
    else:
        write_result(args, figures_text(found, terminal_for(args), check=args.check))
    return int(args.check and any(figure.state != "current" for figure in found))
