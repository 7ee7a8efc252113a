"""`callframe explain`."""

from __future__ import annotations

import argparse

from callframe.cli.options import add_output_options
from callframe.cli.output import terminal_for, write_result


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "rule", metavar="RULE", nargs="?", help="a rule, a reason or 'undecided'; without one, list the rules"
    )
    add_output_options(parser, "markdown")


def run(args: argparse.Namespace) -> int:
    from callframe.api.explain import explain
    from callframe.api.reasons import REASONS
    from callframe.report.explain import text as explain_text
    from callframe.report.shared.document import json_document

    asked = (args.rule or "").lower()
    if asked == "undecided" or asked in REASONS:
        reasons = {asked: REASONS[asked]} if asked in REASONS else REASONS
        if args.format == "json":
            text = json_document({"reasons": reasons})
        elif args.format == "markdown":
            text = explain_text.reasons_markdown(reasons)
        else:
            text = explain_text.reasons_text(reasons, terminal_for(args))
        write_result(args, text)
        return 0
    rules = explain(args.rule)
    if args.format == "json":
        text = json_document({"rules": rules})
    elif args.format == "markdown":
        text = explain_text.rule_markdown(rules[0]) if args.rule else explain_text.reference(rules)
    elif args.rule:
        text = explain_text.rule_text(rules[0], terminal_for(args))
    else:
        text = explain_text.rule_list(rules, terminal_for(args))
    write_result(args, text)
    return 0
