"""`callframe args`."""

from __future__ import annotations

import argparse
import os
import re
import sys
from typing import TYPE_CHECKING

from callframe.arch.cpu import Syntax
from callframe.cli.options import ABI_HELP, add_output_options, add_syntax_option, comma_list
from callframe.cli.output import deliver, note, terminal_for

if TYPE_CHECKING:
    from callframe.api.args import ArgsReport

_FILE_NAME = re.compile(r"[^(){};\n]+\.\w+")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Compiler flags follow '--', as in: -- -Iinclude -DNDEBUG"
    parser.add_argument(
        "words",
        metavar="C",
        nargs="*",
        help="C declarations in quotes, '-' for stdin, or a header; then any functions to pick, by name",
    )
    parser.add_argument(
        "--abi",
        dest="abis",
        metavar="ABI",
        type=comma_list,
        action="extend",
        default=[],
        help=f"{ABI_HELP}, or all; may be repeated (default: the main five)",
    )
    parser.add_argument("--varargs", metavar="'TYPE, ...'", help="the types that one call passes for '...'")
    parser.add_argument(
        "--header",
        dest="headers",
        metavar="FILE",
        action="append",
        default=[],
        help="read this file, or this standard header, first",
    )
    parser.add_argument("--brief", action="store_true", help="print the places without the reasons")
    add_syntax_option(parser)
    add_output_options(parser, "svg", "html")
    parser.set_defaults(flags=())


def _sort(words: list[str]) -> tuple[list[str], list[str], list[str]]:
    """The declarations, the headers and the names of functions."""
    texts, headers, names = [], [], []
    for word in words:
        if word == "-":
            texts.append(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
        elif word.isidentifier():
            names.append(word)
        elif _FILE_NAME.fullmatch(word) or os.path.exists(word):
            headers.append(word)
        else:
            texts.append(word)
    return texts, headers, names


def run(args: argparse.Namespace) -> int:
    from callframe.api.args import args as place

    texts, headers, names = _sort(args.words)
    report = place(
        texts,
        abi=args.abis,
        varargs=args.varargs,
        headers=[*args.headers, *headers],
        functions=names,
        flags=args.flags,
        keep_going=True,
    )
    for reason in dict.fromkeys(reason for _, reason in report.left_out):
        note(f"not shown for {', '.join(abi for abi, why in report.left_out if why == reason)}: {reason}")
    worth_writing = bool(report.abis) or args.format == "json"
    deliver(args, lambda: _render(report, args), report.errors, worth_writing=worth_writing)
    return 2 if report.errors else 0


def _render(report: ArgsReport, args: argparse.Namespace) -> str:
    from callframe.report.args.json import args_document
    from callframe.report.args.text import args_text

    syntax: Syntax = args.syntax or "att"
    if args.format == "json":
        return args_document(report, syntax=syntax)
    if args.format == "svg":
        from callframe.report.args.svg import args_svg

        return args_svg(report.abis)
    if args.format == "html":
        from callframe.report.drawing import svg_page
        from callframe.report.shared.terminal import Terminal

        return svg_page("args", report, args_text(report, Terminal(), syntax=syntax, brief=args.brief))
    return args_text(report, terminal_for(args), syntax=syntax, brief=args.brief)
