"""`callframe grade`."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from callframe.cli.options import add_jobs_option, add_output_options
from callframe.cli.output import terminal_for, write_result
from callframe.cli.progress import progress_bar
from callframe.errors import CallframeError
from callframe.files import replace_file

if TYPE_CHECKING:
    from callframe.grading.model import GradeReport


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="CASES.toml", help="the cases, with what each expects and is worth")
    parser.add_argument("paths", metavar="SUBMISSION", nargs="+", help="one student's source, folder or zip")
    parser.add_argument("--feedback", metavar="FOLDER", help="write a text for each student into FOLDER")
    add_output_options(parser, "csv", "gradescope")
    add_jobs_option(parser)


def run(args: argparse.Namespace) -> int:
    from callframe.api.grade import grade

    if args.format == "gradescope" and len(set(args.paths)) > 1:
        raise CallframeError("Gradescope's results file is for one submission; give one file or folder")
    if args.feedback:
        try:
            os.makedirs(args.feedback, exist_ok=True)
        except OSError as error:
            raise CallframeError(f"cannot make this folder: {error.strerror}", args.feedback) from error
    with progress_bar() as progress:
        report = grade(args.path, args.paths, jobs=args.jobs, progress=progress)
    write_result(args, _render(report, args))
    if args.feedback:
        from callframe.report.grade.feedback import feedback_files

        for name, text in feedback_files(report).items():
            replace_file(os.path.join(args.feedback, name), text)
    return 0 if report.passed else 1


def _render(report: GradeReport, args: argparse.Namespace) -> str:
    from callframe.report.grade.csv import grade_csv
    from callframe.report.grade.gradescope import gradescope_results
    from callframe.report.grade.text import grade_text
    from callframe.report.shared.document import json_document

    if args.format == "text":
        return grade_text(report, terminal_for(args))
    if args.format == "gradescope":
        return gradescope_results(report.submissions[0])
    return grade_csv(report) if args.format == "csv" else json_document(report)
