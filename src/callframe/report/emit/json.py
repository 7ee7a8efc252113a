"""The JSON of `emit`."""

from __future__ import annotations

from callframe.emitter.model import EmittedFunction
from callframe.report.shared.document import json_document
from callframe.report.show.json import frame_object


def emit_document(function: EmittedFunction) -> str:
    return json_document(
        {
            "abi": function.frame.abi,
            "syntax": function.syntax,
            "text": function.text,
            "before_body": function.before_body,
            "after_body": function.after_body,
            "places": function.places,
            "frame": frame_object(function.frame),
        }
    )
