"""The grades for a spreadsheet: a row for each submission, and a column for each case."""

from __future__ import annotations

import csv
import io
import re
import unicodedata

from callframe.grading.model import GradeReport
from callframe.report.grade.text import first_failure
from callframe.report.shared.terminal import printable

_FORMULA = ("=", "+", "-", "@")


def grade_csv(report: GradeReport) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(
        ["path", "score", "out_of", *(_text(case.name) for case in report.submissions[0].cases), "why"]
    )
    for each in report.submissions:
        scores = (case.score for case in each.cases)
        writer.writerow([_text(each.path), each.score, each.out_of, *scores, _text(first_failure(each))])
    return stream.getvalue()


def _text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell. In some countries a semicolon starts one too."""
    return ";".join(
        re.sub(r"^\s*", r"\g<0>'" if index else r"'\g<0>", piece) if _is_formula(piece) else piece
        for index, piece in enumerate(printable(text).split(";"))
    )


def _is_formula(text: str) -> bool:
    return unicodedata.normalize("NFKC", text).lstrip(' "').startswith(_FORMULA)
