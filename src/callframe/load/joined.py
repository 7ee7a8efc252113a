"""Joins objects into one program, as a linker would, so that a call from one to another can be followed."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from callframe.abi.rounding import round_up
from callframe.findings import ExpandedLine
from callframe.load import load
from callframe.load.linker import FIRST_SECTION, Placement, placing
from callframe.load.program import Program, SourceLine, Symbol, Variable

_ALIGNMENT = 0x10000
_MAPPINGS = (
    *("externals", "pointers", "bound_slots", "special_slots", "branch_targets", "relaxable_padding"),
    *("references", "fields", "taken", "resolvers"),
)
_SORTED = ("sections", "symbols", "data_in_code", "modes", "unwind", "initializers", "function_starts")
"""Each part lies above the one before, so these stay in order."""


class Joined:
    """It is the debug information of `program` too, and asks that of the object where an address lies."""

    def __init__(self, objects: Sequence[Program], public: Collection[str]) -> None:
        """`public` are the names that code outside these objects uses. None of those counts as hidden."""
        self._objects = objects
        self._starts: list[int] = []
        unbound, start = [], FIRST_SECTION
        for each in objects:
            self._starts.append(start)
            unbound.append(_moved(each, start, {}))
            ends = (
                *(part.address + part.size for part in unbound[-1].sections),
                *unbound[-1].externals,
                start,
            )
            start = round_up(max(ends), _ALIGNMENT) + 2 * _ALIGNMENT
        bound = _definitions(unbound)
        self.parts = [_moved(each, start, bound) for each, start in zip(objects, self._starts, strict=True)]
        """The objects at their new addresses."""
        merged: dict[str, Any] = {name: [] for name in _SORTED} | {name: {} for name in _MAPPINGS}
        for part in self.parts:
            for name in _SORTED:
                merged[name] += getattr(part, name)
            for name in _MAPPINGS:
                merged[name] |= getattr(part, name)
        merged["symbols"] = [
            each._replace(hidden=False) if each.name in public else each for each in merged["symbols"]
        ]
        sources = [each.source for each in objects if each.source]
        gaps = {line: why for source in sources for line, why in source.gaps.items()}
        self.program = replace(
            self.parts[0],
            **merged,
            features=frozenset().union(*(each.features for each in objects)),
            variant_symbols=frozenset().union(*(each.variant_symbols for each in objects)),
            compiled=all(each.compiled for each in objects),
            source=replace(sources[0], gaps=gaps) if sources else None,
            used_outside=frozenset(public),
            debug=self,
            expansion_at=self._expansion_at,
        )

    def owner(self, address: int) -> int:
        """The index of the object that an address came from."""
        return max(bisect_right(self._starts, address) - 1, 0)

    def line_at(self, address: int) -> SourceLine | None:
        own, former = self._origin(address)
        return own.line_at(former)

    def variables(self, function: int) -> Sequence[Variable]:
        debug = self.parts[self.owner(function)].debug
        return debug.variables(function) if debug else ()

    def _expansion_at(self, address: int) -> tuple[ExpandedLine, ...]:
        own, former = self._origin(address)
        return own.expansion_at(former) if own.expansion_at else ()

    def _origin(self, address: int) -> tuple[Program, int]:
        index = self.owner(address)
        return self._objects[index], _translated(address, self.parts[index], self._objects[index])


def _moved(program: Program, start: int, bound: Mapping[str, int]) -> Program:
    """Relocated anew. What its source has told of its symbols and data is kept."""
    with placing(Placement(start, bound)):
        moved = load(program.image, program.path, program.abi)

    def anew(address: int) -> int:
        return _translated(address, program, moved)

    symbols = [each._replace(address=anew(each.address)) for each in program.symbols]
    return replace(
        moved,
        abi=program.abi,
        symbols=symbols,
        data_in_code=[(anew(low), anew(low) + high - low) for low, high in program.data_in_code],
        source=program.source,
        notes=program.notes,
    )


def _translated(address: int, here: Program, there: Program) -> int:
    """Between two layouts of one object, which have their sections in the same order."""
    index = max(bisect_right(here.sections, address, key=lambda each: each.address) - 1, 0)
    if index >= min(len(here.sections), len(there.sections)):
        return address
    return address - here.sections[index].address + there.sections[index].address


def _definitions(objects: Sequence[Program]) -> dict[str, int]:
    """The names that have one definition, which nothing can replace."""
    found: dict[str, list[Symbol]] = {}
    for program in objects:
        for symbol in program.symbols:
            if symbol.exported:
                found.setdefault(symbol.name, []).append(symbol)
    resolved = {name for program in objects for name in program.resolvers.values()}
    return {
        name: symbols[0].address
        for name, symbols in found.items()
        if len(symbols) == 1 and not symbols[0].interposable and name not in resolved
    }
