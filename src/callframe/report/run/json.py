"""The result of `run` as JSON."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from callframe.machine.model import Run
from callframe.report.shared.document import json_document, plain


def run_json(run: Run) -> str:
    content = plain(replace(run, recording=None))
    del content["recording"]
    for finding, function in zip(content["findings"], content.pop("finding_functions"), strict=True):
        finding["function"] = function
    for holder in (content, *content["buffers"]):
        holder["value"] = _finite(holder["value"])
    return json_document(content)


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become the strings `inf`, `-inf` and `nan`."""
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value
