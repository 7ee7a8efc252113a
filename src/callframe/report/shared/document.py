"""The JSON that every command prints."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

SCHEMA = 1


def json_document(content: object) -> str:
    """A mapping or a dataclass as a document with its schema number. It is pure ASCII."""
    return json.dumps({"schema": SCHEMA, **plain(content)}, indent=2) + "\n"


def plain(value: object) -> Any:
    """`value` with its dataclasses and named tuples as dictionaries, field for field."""
    if value is None or isinstance(value, str | int | float):
        return value
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if not field.metadata.get("internal"))
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    raise TypeError(f"{type(value).__name__} has no JSON form")
