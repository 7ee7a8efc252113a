"""The results.json of a Gradescope autograder."""

from __future__ import annotations

import json

from callframe.grading.model import Grade
from callframe.report.grade.feedback import case_lines, error_lines
from callframe.report.shared.terminal import Terminal


def gradescope_results(grade: Grade) -> str:
    """Its texts are marked as plain, so that nothing a student prints is taken for markup."""
    tests = [
        {
            "name": case.name,
            "name_format": "text",
            "score": case.score,
            "max_score": case.out_of,
            "status": "passed" if case.passed else "failed",
            "output": "\n".join(case_lines(case, Terminal(), {})),
            "output_format": "text",
            "visibility": "after_published" if case.hidden else "visible",
        }
        for case in grade.cases
    ]
    output = "\n".join(error_lines(grade, Terminal()))
    results = {"score": grade.score, "output": output, "output_format": "text", "tests": tests}
    return json.dumps(results, indent=2) + "\n"
