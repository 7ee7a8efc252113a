"""Shares out every byte of a frame. Claims are made in order of how sure they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from callframe.abi.rounding import round_down, round_up
from callframe.analysis.domain.facts import Exit
from callframe.frame import convention
from callframe.frame.geometry import Spot
from callframe.frame.locals import claim_touched, variable_slots
from callframe.frame.model import ALLOCA, Pointer, Slot
from callframe.frame.outgoing import Outgoing
from callframe.frame.pointers import Anchors, stack_pointers
from callframe.frame.saves import Variadic, saved_slots
from callframe.frame.tiling import Tiling
from callframe.frame.touches import Touch, Touches
from callframe.load.program import Program

_NEAR = 64
_FOR_CALLS = ("outgoing-argument", "shadow-space")


class FrameLayout:
    def __init__(self, program: Program, touches: Touches) -> None:
        facts = touches.facts
        self._facts, self._geometry, self._touches = facts, touches.geometry, touches
        self._signature = convention.trusted(facts.signature)
        saves = list(saved_slots(touches))
        self.variadic = Variadic(touches)
        anchors = Anchors(program, touches)
        self.fp = anchors.frame_pointer(saves)
        self._kept = [*saves, *self.variadic.stored]
        self._outgoing = Outgoing(touches, self._kept, self.fp)
        self._data = [touch for touch in touches.all if self.holds_data(touch)]
        self.red_zone = max((touch.below_sp for touch in self._data), default=0)
        self._moved: dict[str, int] = {}

        # Variables may be given from sp, and where sp rests follows from the slots.
        self.slots = self._share_out([])
        sps = list(stack_pointers(touches, self._outgoing.passings, self.slots))
        variables = program.debug.variables(facts.entry) if program.debug else ()
        base_pointer = anchors.base_pointer(sps[0], self.fp, {variable.register for variable in variables})
        self.pointers: list[Pointer] = [*sps, *filter(None, (self.fp, base_pointer))]
        if variables:
            touched = {touch.spot for touch in self._data}
            named = variable_slots(variables, touches, self.pointers, touched)
            self.slots = self._share_out(list(named))

    def holds_data(self, touch: Touch) -> bool:
        if touch.action in ("probe", "discard"):
            return False
        if touch.direct:
            return True
        if touch.below_sp and (touch.below_sp > self._facts.abi.red_zone or self._outgoing.passings):
            return False
        if touch.spot in self._touches.escaped:
            return True
        if touch.action == "address" and self._is_scaffolding(touch):
            return False
        goal = touch.leads_to
        if goal and goal.spot == touch.spot and goal.direct:
            return True
        # A copy of sp, from which it is aligned, lowered or later restored.
        moved = (each for each in self._geometry.bases.values() if each.name == ALLOCA or not touch.indexed)
        return all(touch.spot != (base.parent, base.parent_offset) for base in moved)

    def _is_scaffolding(self, formed: Touch) -> bool:
        """Whether an address is the frame pointer, the end of a probe loop, or a step toward a far place."""
        if self.fp and formed.register == self.fp.register:
            return True
        if self._geometry.probe_loops.intersection(formed.block.successors):
            return True
        goal = formed.leads_to
        far = goal is not None and abs(goal.spot.offset - formed.spot.offset) > _NEAR
        return far and self._touches.cpu.splits_addresses

    def place(self, spot: Spot) -> Spot:
        """Where the figure has a byte. The bottom of a frame may have moved down with sp."""
        for name, size in self._moved.items():
            base = self._geometry.bases[name]
            if spot.base == base.parent and 0 <= spot.offset - base.parent_offset < size:
                return Spot(name, spot.offset - base.parent_offset)
        return spot

    def _share_out(self, variables: list[Slot]) -> list[Slot]:
        geometry = self._geometry
        tilings: dict[str | None, Tiling] = {None: self._tile(None, 0, variables)}
        floors = {name: geometry.lowest(name) for name in (None, *geometry.bases)}
        self._moved = {}
        for name, base in geometry.bases.items():
            # The lowest bytes of the parent, where they are free or only serve calls, move down with sp.
            parent, start = tilings[base.parent], base.parent_offset
            lasting = (slot for slot in parent.slots if slot.kind not in _FOR_CALLS and slot.end > start)
            ceiling = min((slot.offset for slot in lasting), default=parent.top())
            tilings[name] = tiling = self._tile(name, max(ceiling - start, 0), variables)
            if tiling.top() and floors[base.parent] == start:
                for slot in parent.release(start, start + tiling.top()):
                    tiling.claim(replace(slot, offset=slot.offset - start))
                self._moved[name] = tiling.top()
                floors[base.parent] += tiling.top()
        slots = []
        for each, tiling in tilings.items():
            tiling.pad(tiling.bottom(floors[each]), tiling.top())
            lowest = geometry.lowest(each)
            slots += [replace(slot, red_zone=slot.offset < lowest) for slot in tiling.slots[::-1]]
        return slots

    def _tile(self, base: str | None, top: int, variables: list[Slot]) -> Tiling:
        tiling = Tiling(base)
        data = [touch for touch in self._data if touch.spot.base == base]
        if base == ALLOCA:
            # All else down here is what was allocated. With no frame pointer, locals move down with sp.
            end = 0 if self.fp else top
            data = [each for each in data if self._geometry.lowest(base) <= each.spot.offset < end]
        bottom = min([self._geometry.lowest(base), *(touch.spot.offset for touch in data)])

        def claim(slots: Iterable[Slot]) -> None:
            for slot in slots:
                start, end = max(slot.offset, bottom), min(slot.end, top)
                if slot.base == base and start < end:
                    tiling.claim(replace(slot, offset=start, size=end - start))

        if base is None:
            self._claim_incoming(tiling, data, variables)
        claim(self._kept)
        claim(self._outgoing.slots())
        claim(variables)
        data = [touch for touch in data if touch.spot.offset < top]
        starts = [touch for touch in data if not touch.direct]
        read = {touch.spot for touch in data if touch.action != "write"}
        direct = [touch for touch in data if touch.direct and (touch.spot in read or not touch.moves_sp)]
        used = Tiling()
        for touch in (*direct, *starts):
            if touch.action != "address" or touch.spot in self._touches.escaped:
                used.claim(Slot(touch.spot.offset, max(touch.size, 1), "local"))
        # Space that a function keeps data in is not called shadow space, though a callee would use it so.
        shadows = list(self._outgoing.shadow_spaces())
        claim(slot for slot in shadows if used.is_free(slot.offset, slot.end))
        touched = [(touch.spot.offset, touch.end) for touch in direct] if self.variadic.unstored else []
        claim(
            replace(slot, note="not stored")
            for slot in self.variadic.unstored
            if not any(start < slot.end and slot.offset < end for start, end in touched)
        )
        claim_touched(tiling, [touch for touch in direct if touch.end <= top], starts, top, self._carried())
        claim(shadows)
        return tiling

    def _carried(self) -> dict[str, str]:
        abi = self._facts.abi
        if self._signature:
            return convention.argument_registers(self._signature)
        return dict.fromkeys((*abi.integer_arguments, *abi.float_arguments), "")

    def _claim_incoming(self, tiling: Tiling, data: list[Touch], variables: list[Slot]) -> None:
        abi = self._facts.abi
        for slot in self._kept:
            if slot.base is None and slot.offset >= 0:
                tiling.claim(replace(slot, note="in a home" if slot.offset < abi.shadow_space else None))
        if self._facts.contract != "process-entry":
            for slot in convention.incoming_slots(abi, self._signature):
                tiling.claim(slot)
        data = [touch for touch in data if touch.spot.offset >= 0]
        touched = {touch.spot.offset for touch in data}
        for slot in variables:
            # Debug information is sometimes wrong up here, so it only names what the code touches.
            if slot.base is None and slot.offset in touched:
                tiling.claim(replace(slot, kind="stack-argument", size=round_up(slot.size, abi.word)))
        spans: dict[int, int] = defaultdict(int)
        for touch in data:
            if touch.action != "address":
                start = round_down(touch.spot.offset, abi.word)
                spans[start] = max(spans[start], round_up(touch.end - start, abi.word))
        for start, size in sorted(spans.items()):
            tiling.claim(Slot(start, size, "stack-argument"))
        for touch in data:
            if touch.spot in self._touches.escaped and not self._is_cfa_copy(touch):
                start = round_down(touch.spot.offset, abi.word)
                note = "the unnamed ones start here" if self.variadic.found else "address taken"
                tiling.claim(Slot(start, abi.word, "stack-argument", note=note))
        if self._signature is None:
            popped = max((each.pops or 0 for each in self._facts.events(Exit)), default=0)
            tiling.claim(Slot(0, tiling.top(popped), "stack-argument", note="not used"))

    def _is_cfa_copy(self, touch: Touch) -> bool:
        """Code that realigns before it builds its frame record keeps the CFA in a slot."""
        return (
            touch.spot == Spot(None, 0)
            and self.fp is not None
            and self.fp.offset != -2 * self._facts.abi.word
        )
