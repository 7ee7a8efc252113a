"""Where the stack pointer goes in a function, and so what each place in its frame counts from."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from callframe.analysis.domain import values
from callframe.analysis.domain.facts import Access, Block, Call, Exit, Facts, Move
from callframe.analysis.domain.values import Place, Value
from callframe.frame.model import ALIGNED, ALLOCA, DynamicBase


class Spot(NamedTuple):
    """A place in the frame, as the figure has it."""

    base: str | None
    offset: int


class Geometry:
    """Maps the analysis's many bases onto few: the CFA, each realignment, and one for all allocas."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.bases: dict[str, DynamicBase] = {}
        """Parents come before their children, and the alloca last."""
        self.probe_loops: set[Block] = set()
        """Blocks in which sp only passes through, on its way to a depth that is settled elsewhere."""
        self._origins: dict[values.Base, Spot | None] = {facts.cfa: Spot(None, 0)}
        self._run_time: list[DynamicBase] = []
        self._blocks: dict[values.Base, list[Block]] = defaultdict(list)
        self._arrivals: dict[values.Base, Move] = {}
        """The move by which sp first comes to each base."""
        places = self._survey()
        self.stack_pointers = {spot for place in places if (spot := self._adopt(place))}
        if self._run_time:
            deepest = max(self._run_time, key=lambda base: self.depth(Spot(base.parent, base.parent_offset)))
            self.bases[ALLOCA] = deepest
            # Steps that only probe the allocation are part of it, so only what calls find is counted.
            self.stack_pointers = {self._sunk(each) for each in self.stack_pointers if each.base != ALLOCA}
            used = [call.sp for call in facts.events(Call) if not (call.tail or call.callee.helper)]
            self.stack_pointers |= {Spot(ALLOCA, 0), *filter(None, map(self.locate, used))}
        self._lowest: dict[str | None, int] = {}
        for base, offset in self.stack_pointers:
            self._lowest[base] = min(self._lowest.get(base, 0), offset)

    @property
    def dynamic(self) -> bool:
        return ALLOCA in self.bases

    @property
    def frame_size(self) -> int:
        return max(0, *map(self.depth, self.stack_pointers))

    def lowest(self, base: str | None) -> int:
        """The lowest offset from `base` that sp reaches."""
        return self._lowest.get(base, 0)

    def depth(self, spot: Spot) -> int:
        """The distance from the CFA: at worst below a realignment, and without what an alloca takes."""
        if spot.base is None:
            return -spot.offset
        base = self.bases[spot.base]
        return self.depth(Spot(base.parent, base.parent_offset)) + (base.largest_gap or 0) - spot.offset

    def locate(self, value: Value) -> Spot | None:
        """Its place in the figure. None unless it is a fixed distance from the CFA or from sp."""
        spot = self.measure(value)
        return spot and self._sunk(spot)

    def _sunk(self, spot: Spot) -> Spot:
        """What is pushed before an alloca is drawn with what is pushed after it: both lie just under sp."""
        alloca = self.bases.get(ALLOCA)
        if alloca and spot.base == alloca.parent and spot.offset < alloca.parent_offset:
            return Spot(ALLOCA, spot.offset - alloca.parent_offset)
        return spot

    def measure(self, value: Value) -> Spot | None:
        """Its distance from the last point at which sp moved by an amount known only at run time."""
        if not isinstance(value, tuple):
            return None
        origin = self._origins.get(value[0])
        return origin and Spot(origin.base, origin.offset + value[1])

    def _survey(self) -> list[Place]:
        places = []
        for block in self.facts.blocks:
            sp = self.facts.sp(block.before)
            own = [sp, *(event.after for event in block.events if isinstance(event, Move))]
            for base in {base for base, _ in own}:
                self._blocks[base].append(block)
            places += own
        for move in self.facts.events(Move):
            if move.after[0] is not move.before[0]:
                self._arrivals.setdefault(move.after[0], move)
        return places

    def _adopt(self, place: Place) -> Spot | None:
        base = place[0]
        if base not in self._origins:
            self._origins[base] = None
            self._origins[base] = self._origin(base)
        return self.measure(place)

    def _origin(self, base: values.Base) -> Spot | None:
        if base.parent is None or base.kind not in ("realigned", "alloca", "merged"):
            return None
        if base.kind == "merged":
            met = [self._adopt(place) for place in self.facts.merges.get(base, ()) if place[0] is not base]
            known = [spot for spot in met if spot]
            if base.limit is not None and all(met) and len({spot.base for spot in known}) == 1:
                return min(known, key=lambda spot: spot.offset)
            if not any(_uses_stack(block, self.facts.abi.page_size) for block in self._blocks[base]):
                self.probe_loops.update(self._blocks[base])
                return None
            if known:
                self._allocate_at(min(known, key=lambda spot: (spot.base == ALLOCA, -spot.offset)), base)
                return Spot(ALLOCA, 0)
        parent = self._nearest(base.parent)
        if parent is None:
            return None
        passed = values.lineage(base)[1:]
        fixed = parent.base != ALLOCA and all(each.kind != "alloca" for each in passed)
        if base.kind == "realigned" and fixed:
            name = ALIGNED + (str(len(self.bases) + 1) if self.bases else "")
            gap = base.step - 1 if base.limit is None else base.limit
            self.bases[name] = DynamicBase(name, "realignment", base.step, *parent, gap, base.address)
            return Spot(name, 0)
        # A constant that goes into the size of an alloca is no part of the fixed frame.
        arrival = self._arrivals.get(base)
        self._allocate_at((arrival and self._nearest(arrival.before)) or parent, base)
        return Spot(ALLOCA, -arrival.after[1] if arrival else 0)

    def _allocate_at(self, sp: Spot, base: values.Base) -> None:
        if sp.base != ALLOCA:
            self._run_time.append(DynamicBase(ALLOCA, "alloca", base.step, *sp, None, base.address))

    def _nearest(self, place: Place | None) -> Spot | None:
        """The stack pointer from which `place` was worked out."""
        while place is not None:
            if place[0] in self._blocks and (spot := self._adopt(place)):
                return spot
            place = place[0].parent
        return None


def _uses_stack(block: Block, page: int) -> bool:
    """It does more than probe. A store that goes with a step far short of a page is a push in two parts."""
    steps = (distance(each.before, each.after) for each in block.events if isinstance(each, Move))
    pushes = ("push", "write") if any(0 < step < page // 4 for step in steps) else ("push",)
    return any(
        isinstance(event, Call | Exit) or (isinstance(event, Access) and event.action in pushes)
        for event in block.events
    )


def distance(upper: Place, lower: Place) -> int:
    """How far `lower` is under `upper`; 0 where it is not, or that is not known."""
    return max(upper[1] - lower[1], 0) if upper[0] is lower[0] else 0
