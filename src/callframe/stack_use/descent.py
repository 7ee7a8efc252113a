"""How far below its CFA a place in a function's stack can lie."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Block, Call, Exit, Facts, Move
from callframe.analysis.domain.merges import came_around
from callframe.analysis.domain.values import Base, Place, lineage
from callframe.graphs import components
from callframe.stack_use.stack_switch import lower_halves, stack_switches

_ANY_INT = (1 << 31) - 1
"""A limit this high comes from the width of a register, and bounds no stack."""


class Distance(NamedTuple):
    bytes: int
    allocas: int = 0
    """How many allocations of unknown size come on top of that."""


class Descent:
    """Worst cases: a realignment takes its largest gap, and a bounded alloca its limit."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._distances = {facts.cfa: Distance(0)}
        self._probe_loops = _probe_loops(facts) if facts.merges else set()
        self._half_set: set[Place] = set()
        # A new stack starts where sp is once both halves of `la sp, top` have run.
        for block, move in stack_switches(facts):
            for lower in lower_halves(block, move):
                self._half_set.add(move.after)
                self._distances[move.after[0]] = Distance(lower.after[1])

    def of(self, place: Place) -> Distance:
        base, offset = place
        above = self._distances.get(base) or self._settle(base)
        return Distance(above.bytes - offset, above.allocas)

    def passes_through(self, place: Place) -> bool:
        """Sp is there only on its way, as in a probe loop, to a place that counts by itself."""
        return place[0] in self._probe_loops or place in self._half_set

    def _settle(self, base: Base) -> Distance:
        bases = {base.key: base}

        def unsettled_sources(key: int) -> list[int]:
            found = {each.key: each for each, _ in self._sources(bases[key]) if each not in self._distances}
            bases.update(found)
            return list(found)

        for keys in components([base.key], unsettled_sources):
            # Keys count up as bases are born, so this is the order of the first time round a loop.
            self._settle_together([bases[key] for key in sorted(keys)])
        return self._distances[base]

    def _settle_together(self, bases: list[Base]) -> None:
        """One base, or those of a loop. A loop that sinks counts once, and as an allocation."""
        for base in bases:
            entering = (each for each in self._sources(base) if not came_around(each, base))
            self._distances[base] = self._below(base, entering)
        first_round = [self._distances[base] for base in bases]
        # Unless the loop sinks, the longest way to a base passes each of the others at most once.
        if all(self._deepen(bases) for _ in range(len(bases) + 1)):
            for base, distance in zip(bases, first_round, strict=True):
                self._distances[base] = distance._replace(allocas=distance.allocas + 1)

    def _deepen(self, bases: list[Base]) -> bool:
        """Go round once more. Whether that took any of them lower."""
        before = [self._distances[base] for base in bases]
        for base in bases:
            self._distances[base] = self._below(base, self._sources(base))
        return before != [self._distances[base] for base in bases]

    def _below(self, base: Base, sources: Iterable[Place]) -> Distance:
        known = [self.of(source) for source in sources if source[0] in self._distances]
        deepest = max((each.bytes for each in known), default=0)
        allocas = max((each.allocas for each in known), default=0)
        if base.kind == "switched" or base in self._facts.merges:
            return Distance(deepest, allocas)
        if base.limit is None or base.limit >= _ANY_INT:
            return Distance(deepest, allocas + 1)
        return Distance(deepest + max(base.limit, 0), allocas)

    def _sources(self, base: Base) -> Sequence[Place]:
        """A merged base has a limit too, but none where one of the paths has an alloca."""
        if base in self._facts.merges:
            return self._facts.merges[base]
        return [base.parent] if base.parent is not None and base.parent[0].stack else []


def _probe_loops(facts: Facts) -> set[Base]:
    """The bases of sp in loops that only step and touch, and that end when sp equals some other place."""
    blocks: dict[Base, list[Block]] = {}
    for block in facts.blocks:
        base = facts.sp(block.before)[0]
        if base.kind == "merged" and base.limit is None:
            blocks.setdefault(base, []).append(block)
    return {
        base
        for base, inside in blocks.items()
        if all(_only_probes(block, base) for block in inside) and _ends_exactly(facts, base, inside)
    }


def _only_probes(block: Block, base: Base) -> bool:
    return not any(
        isinstance(event, Call | Exit)
        or (isinstance(event, Move) and event.after[0] is not base)
        or (isinstance(event, Access) and event.place[0] is base and event.place[1] < event.sp[1])
        for event in block.events
    )


def _ends_exactly(facts: Facts, base: Base, inside: list[Block]) -> bool:
    exits = [each for block in inside for each in block.successors if each not in inside]
    arrivals = [facts.sp(each.before) for each in exits]
    arrivals += [place for each in arrivals for place in facts.merges.get(each[0], ())]
    return bool(exits) and all(base not in lineage(place[0]) for place in arrivals)
