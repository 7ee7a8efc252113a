"""The result of `check` as a SARIF 2.1.0 log. Section numbers are those of the OASIS standard."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from callframe.api.check_report import CheckReport
from callframe.api.explain import Explanation, explain
from callframe.findings import ExpandedLine, FileReport, Finding, FunctionReport
from callframe.project.baseline import identity
from callframe.project.baseline_v1 import identity as identity_v1
from callframe.project.suppression import UNDECIDED
from callframe.report.explain.text import rule_markdown
from callframe.report.shared.finding_text import expanded_from
from callframe.report.shared.locations import from_here
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import printable
from callframe.version import VERSION

Object = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warning": "warning", "advice": "note"}
_UNDECIDED_MEANS = (
    "The analysis could not follow every path through this function, or the code leaves the calling "
    "convention on purpose. The message gives the instruction and the reason."
)
_UNDECIDED_HELP = (
    f"{_UNDECIDED_MEANS} If the code is right, put the comment `callframe: ignore[undecided]` above the "
    "function's label, or accept it in a baseline."
)
_UNDECIDED_RULE = {
    "id": UNDECIDED,
    "shortDescription": {"text": "The analysis lost track of this function, so it is neither ok nor wrong."},
    "fullDescription": {"text": _UNDECIDED_MEANS},
    "help": {"text": _UNDECIDED_HELP, "markdown": _UNDECIDED_HELP},
    "defaultConfiguration": {"level": "error"},
}


def check_sarif(report: CheckReport) -> str:
    rules = [_descriptor(rule) for rule in explain() if rule.name in report.rules]
    run = {
        "tool": {"driver": {"name": "callframe", "version": VERSION, "rules": [*rules, _UNDECIDED_RULE]}},
        "invocations": [
            {"executionSuccessful": not report.errors, "toolExecutionNotifications": list(_notices(report))}
        ],
        "results": list(_results(report)),
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _descriptor(rule: Explanation) -> Object:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(rule.explanation.split("\n\n")[0].split())},
        "help": {"text": rule.explanation, "markdown": rule_markdown(rule)},
        "defaultConfiguration": {"level": _LEVELS[rule.severity]},
    }


def _notices(report: CheckReport) -> Iterator[Object]:
    for error in report.errors:
        places = [_location(error.path, error.line)] if error.path else []
        yield {"level": "error", "message": _message(error.message), "locations": places}
    for file in report.files:
        for note in file.notes:
            yield {"level": "note", "message": _message(note), "locations": [_location(file.path)]}


def _results(report: CheckReport) -> Iterator[Object]:
    seen: Counter[tuple[str, ...]] = Counter()

    def digest(*key: str) -> str:
        seen[key] += 1
        return hashlib.sha256(json.dumps([*key, seen[key]]).encode()).hexdigest()[:32]

    def result(file: FileReport, function: FunctionReport, finding: Finding | None, text: str) -> Object:
        place = finding or function
        quoted = (step.source for step in (finding.steps if finding else ()) if step.role == "cause")
        location = _location(
            (place.line and place.file) or file.path, place.line, place.address, next(quoted, None)
        )
        name = readable_name(function.name)
        location["logicalLocations"] = [{"name": name, "decoratedName": function.name, "kind": "function"}]
        path = from_here(file.path)
        return {
            "ruleId": finding.rule if finding else UNDECIDED,
            "level": _LEVELS[finding.severity] if finding else "error" if report.strict else "note",
            "message": _message(f"In {name}{report.abi_remark(file)}: {text}"),
            "locations": [location],
            **_related(place.expansion),
            "partialFingerprints": {
                "callframe/v1": digest(path, *identity_v1(function, finding)),
                "callframe/v2": digest(path, *identity(function, finding)),
            },
        }

    for file in report.files:
        for function in file.functions:
            for finding in function.findings:
                text = f"{finding.message}\nhelp: {finding.remedy}" if finding.remedy else finding.message
                yield result(file, function, finding, text) | _code_flows(finding, file.path)
    for file, function in report.undecided():
        yield result(file, function, None, function.reason or "")


def _related(expansion: Sequence[ExpandedLine]) -> Object:
    links = [
        {
            "id": number,
            **_location(link.file, link.line, source=link.source),
            "message": _message(expanded_from(link._replace(file=from_here(link.file)))),
        }
        for number, link in enumerate(expansion, 1)
    ]
    return {"relatedLocations": links} if links else {}


def _code_flows(finding: Finding, path: str) -> Object:
    steps = [
        {
            "location": _location((step.line and step.file) or path, step.line, step.address, step.source)
            | {"message": _message(f"{step.instruction}: {step.label}")},
            "importance": "essential" if step.role in ("cause", "exposure") else "important",
        }
        for step in finding.steps
    ]
    return {"codeFlows": [{"threadFlows": [{"locations": steps}]}]} if steps else {}


def _location(
    path: str, line: int | None = None, address: int | None = None, source: str | None = None
) -> Object:
    name = from_here(path)
    uri = Path(name).as_uri() if os.path.isabs(name) else quote(os.fsencode(name))
    physical: Object = {"artifactLocation": {"uri": uri}}
    # GitHub requires all four, also for a file that has no lines. Columns count UTF-16 code units.
    end = len((source or "").encode("utf-16-le", "replace")) // 2 + 1
    physical["region"] = {"startLine": line or 1, "startColumn": 1, "endLine": line or 1, "endColumn": end}
    if not line and address is not None:
        physical["address"] = {"absoluteAddress": address}
    return {"physicalLocation": physical}


def _message(text: str) -> Object:
    """Plain text, where braces would be placeholders (3.11.5) and `[a](b)` a link (3.11.6)."""
    text = printable(text, multiline=True).replace("{", "{{").replace("}", "}}")
    return {"text": text.replace("](", "] (")}
