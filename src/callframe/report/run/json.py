"""The result of `run` as JSON."""

from __future__ import annotations

import base64
import math
from dataclasses import replace
from typing import Any

from callframe.machine.model import Run
from callframe.report.shared.document import json_document, plain


def run_json(run: Run) -> str:
    content = plain(replace(run, recording=None, files={}))
    content["files"] = {name: _file(data) for name, data in run.files.items()}
    del content["recording"]
    for finding, function in zip(content["findings"], content.pop("finding_functions"), strict=True):
        finding["function"] = function
    for holder in (content, *content["buffers"]):
        holder["value"] = _finite(holder["value"])
    return json_document(content)


def _file(data: bytes) -> dict[str, str]:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become the strings `inf`, `-inf` and `nan`."""
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value
