"""The result of `check` as JSON."""

from __future__ import annotations

from callframe.api.check_report import CheckReport
from callframe.report.shared.document import json_document


def check_json(report: CheckReport) -> str:
    summary = report.summary
    return json_document(
        {
            "passed": report.passed,
            "summary": {**summary._asdict(), "reasons": dict(summary.reasons)},
            "rules": report.rules,
            "files": report.files,
            "errors": report.errors,
            "suppressed": report.suppressed,
            "notes": report.notes,
        }
    )
