"""The JSON of `show`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from callframe.errors import FileError
from callframe.frame.model import FileFrames, Frame
from callframe.report.shared.document import json_document, plain


def show_document(files: Iterable[FileFrames], errors: Sequence[FileError] = ()) -> str:
    return json_document(
        {
            "files": [
                {
                    "path": file.path,
                    "abi": file.abi,
                    **({} if file.flags is None else {"flags": file.flags}),
                    "notes": file.notes,
                    "functions": [frame_object(frame) for frame in file.functions],
                }
                for file in files
            ],
            "errors": errors,
        }
    )


def frame_object(frame: Frame) -> dict[str, Any]:
    """A slot has `base` only where its offset does not count from the CFA."""
    fields: dict[str, Any] = plain(frame)
    for slot in fields["slots"]:
        if slot["base"] is None:
            del slot["base"]
    if not frame.listing:
        del fields["listing"]
    return fields
