"""Facts under [indirect] that name a field, a variable or a parameter in place of a function."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from callframe.stack_use.graph import Node
from callframe.stack_use.pointers.cells import Function, Item
from callframe.stack_use.pointers.declared import Typing
from callframe.stack_use.pointers.values import Value

BY_FACT = "stated"


class SourceFacts:
    def __init__(self, facts: Mapping[str, Sequence[Node]]) -> None:
        self._facts = facts
        self.used: set[str] = set()

    def keys_for(self, name: str) -> list[str]:
        return [each for each in self._facts if name and (each == name or fnmatchcase(name, each))]

    def about(self, typing: Typing, source: Value) -> Sequence[Item] | None:
        """A variable's fact covers its value. Of the fields that it may be read from, each needs one."""
        if not self._facts:
            return None
        fields = [self.keys_for(each.name) for each in typing.fields(source) if each.type.signature]
        keys = [key for each in fields for key in each] if all(fields) else []
        if source.kind == "argument" or not keys:
            keys += [
                key
                for each in typing.variables(source)
                if each.type.signature
                for key in self.keys_for(each.name)
            ]
        self.used.update(keys)
        return [Function(node, BY_FACT) for key in keys for node in self._facts[key]] if keys else None
