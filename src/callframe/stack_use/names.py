"""Finds the functions that users name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cached_property

from callframe.abi import find_abi
from callframe.frame.names import undecorated
from callframe.load.demangle import demangle
from callframe.stack_use.graph import Node

MOST_LISTED = 8
_CLONE = re.compile(r"(?:\.(?:part|isra|constprop|lto_priv|llvm|specialized|localalias|__uniq)(?:\.\d+)*)+$")
_RENAMED = re.compile(r"(?:\.(?:lto_priv|llvm|__uniq)\.\d+)+$")
_ADDRESS = re.compile(r"0x[0-9a-f]+", re.IGNORECASE)


def original_name(symbol: str) -> str:
    """That of the function which the compiler has cloned or renamed to make this one."""
    return _CLONE.sub("", symbol)


def is_glob(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


class Names:
    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        self._symbols = _index((name, node) for node in nodes for name in node.names)

    def add(self, node: Node) -> Node:
        self._nodes.append(node)
        self._symbols[node.name] = [node]
        return node

    def find(self, wanted: str, *, clones: bool = False) -> list[Node]:
        """By symbol, C or C++ name, address or glob. With `clones`, `f` is also the compiler's `f.part.0`."""
        found = next(filter(None, self._readings(wanted)), [])
        if clones:
            stems = {wanted, *(name for node in found for name in node.names)}
            found = [*found, *(node for stem in sorted(stems) for node in self._clones.get(stem, ()))]
        return list(dict.fromkeys(found))

    def _readings(self, wanted: str) -> Iterator[list[Node]]:
        renamed = (node for node in self._clones.get(wanted, ()) if _RENAMED.sub("", node.name) == wanted)
        yield [*self._symbols.get(wanted, []), *renamed]
        if _ADDRESS.fullmatch(wanted):
            yield [node for node in self._nodes if node.body and node.body.printed_address == int(wanted, 16)]
        yield self._spellings.get(wanted, [])
        if is_glob(wanted):
            for index in (self._symbols, self._spellings):
                yield [node for name, nodes in index.items() if fnmatchcase(name, wanted) for node in nodes]

    @cached_property
    def _clones(self) -> dict[str, list[Node]]:
        named = ((name, node) for name, nodes in self._symbols.items() for node in nodes if "." in name)
        return _index((_CLONE.sub("", name), node) for name, node in named)

    @cached_property
    def _spellings(self) -> dict[str, list[Node]]:
        return _index(
            (spelling, node)
            for name, nodes in self._symbols.items()
            for node in nodes
            for spelling in _source_names(name, node)
        )

    def missing(self, wanted: str) -> str:
        return f"no function is named '{wanted}'{suggestion(wanted, self._symbols, 'the code has')}"


def _source_names(symbol: str, node: Node) -> set[str]:
    readable = demangle(symbol)
    plain = undecorated(symbol, find_abi(node.unit.abi))
    return {plain, symbol.removeprefix("_"), readable, readable.partition("(")[0]}


def _index(pairs: Iterable[tuple[str, Node]]) -> dict[str, list[Node]]:
    index: dict[str, list[Node]] = {}
    for name, node in pairs:
        index.setdefault(name, []).append(node)
    return index


def suggestion(wanted: str, known: Iterable[str], lead: str) -> str:
    choices = sorted(set(known))
    if nearest := get_close_matches(wanted, choices, n=1):
        return f"; did you mean '{nearest[0]}'?"
    more = ", ..." if len(choices) > MOST_LISTED else ""
    return f"; {lead} {', '.join(choices[:MOST_LISTED])}{more}" if choices else ""
