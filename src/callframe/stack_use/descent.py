"""How far below its CFA a place in a function's stack can lie."""

from __future__ import annotations

from typing import NamedTuple

from callframe.analysis.facts import Access, Block, Call, Exit, Facts, Move
from callframe.analysis.joins import came_around
from callframe.analysis.values import Base, Place, bounds, lineage
from callframe.arch.effects import Op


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
        for block, move in facts.located(Move):
            if move.after[0].kind == "switched" and move.before[0] is not move.after[0]:
                self._note_top(block, move)

    def _note_top(self, block: Block, move: Move) -> None:
        """A new stack starts where sp is once both halves of `la sp, top` have run."""
        if move.address not in block.addresses:
            return
        effects = block.instructions[block.addresses.index(move.address)].effects
        position = block.addresses.index(move.address) + 1
        if any(each.op is Op.ADD and each.size for each in effects):
            for event in block.events:
                if isinstance(event, Move) and [event.address] == block.addresses[position : position + 1]:
                    self._half_set.add(move.after)
                    self._distances[move.after[0]] = Distance(event.after[1])

    def of(self, place: Place) -> Distance:
        base, offset = place
        above = self._distances.get(base) or self._settle(base)
        return Distance(above.bytes - offset, above.allocas)

    def passes_through(self, place: Place) -> bool:
        """Sp is there only on its way, as in a probe loop, to a place that counts by itself."""
        return place[0] in self._probe_loops or place in self._half_set

    def _settle(self, base: Base) -> Distance:
        pending, opened = [base], set[Base]()
        while pending:
            current = pending[-1]
            sources = self._sources(current)
            if current not in opened:
                opened.add(current)
                pending += [each for each, _ in sources if each not in self._distances and each not in opened]
                continue
            pending.pop()
            known = [self.of(source) for source in sources if source[0] in self._distances]
            deepest = max((each.bytes for each in known), default=0)
            allocas = max((each.allocas for each in known), default=0)
            if current.limit is not None:
                deepest += max(current.limit, 0)
            elif self._is_open(current):
                allocas += 1
            self._distances[current] = Distance(deepest, allocas)
        return self._distances[base]

    def _sources(self, base: Base) -> list[Place]:
        if base.kind == "merged" and base.limit is None:
            return [place for place in self._facts.merges.get(base, ()) if not came_around(place, base)]
        return [base.parent] if base.parent is not None and base.parent[0].stack else []

    def _is_open(self, base: Base) -> bool:
        """Paths that merely meet take no more than the deeper one; a loop may take more each time round."""
        if base.kind != "merged":
            return base.kind != "switched"
        met = self._facts.merges.get(base)
        met = self._facts.merges.get(base)
        return not met or any(
            bounds(place, root)[0] != 0 for place in met if (root := came_around(place, base)) is not None
        )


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
