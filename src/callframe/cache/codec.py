"""Results to JSON and back. Only the records of a few modules can be made, so an entry runs no code."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from types import ModuleType
from typing import Any

_COLLECTIONS = (tuple, list, frozenset)


class Codec:
    """A record or a collection becomes a list: the number of its type, then its items."""

    def __init__(self, modules: Iterable[ModuleType]) -> None:
        self._types: list[type] = [*_COLLECTIONS]
        for module in modules:
            own = (
                each for each in vars(module).values() if getattr(each, "__module__", None) == module.__name__
            )
            self._types += (each for each in own if isinstance(each, type) and _is_record(each))
        self._numbers = {each: number for number, each in enumerate(self._types)}
        self._fields = {
            each: [field.name for field in fields(each)] for each in self._types if is_dataclass(each)
        }

    def encode(self, value: object) -> bytes:
        return json.dumps(self._plain(value), separators=(",", ":")).encode()

    def decode(self, data: bytes) -> Any:
        """Raises ValueError for what `encode` did not write."""
        try:
            return self._restored(json.loads(data))
        except (TypeError, LookupError, RecursionError) as error:
            raise ValueError("this is no entry") from error

    def _plain(self, value: Any) -> object:
        if value is None or type(value) in (str, int, bool):
            return value
        kind = type(value)
        items = (getattr(value, name) for name in self._fields[kind]) if kind in self._fields else value
        return [self._numbers[kind], *map(self._plain, items)]

    def _restored(self, plain: Any) -> object:
        kind = self._types[plain[0]]
        items = [self._restored(each) if type(each) is list else each for each in plain[1:]]
        return kind(items) if kind in _COLLECTIONS else kind(*items)


def _is_record(kind: type) -> bool:
    return is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
