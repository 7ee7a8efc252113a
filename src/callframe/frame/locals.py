"""A function's own data: variables that debug information names, then whatever else it touches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from callframe.arch.effects import Flow
from callframe.frame.geometry import Spot
from callframe.frame.model import Pointer, Slot
from callframe.frame.tiling import Tiling
from callframe.frame.touches import Touch, Touches
from callframe.load.program import Variable

_LARGEST_PADDING = 15
_MOST_NAMES = 3


def variable_slots(
    variables: Sequence[Variable], touches: Touches, pointers: Sequence[Pointer], touched: Container[Spot]
) -> Iterator[Slot]:
    """Largest first. Variables that take turns in one place share a slot."""
    sharing: dict[Spot, list[Variable]] = defaultdict(list)
    for variable in variables:
        origin = _origin(variable, touches, pointers)
        if origin and variable.size > 0:
            spot = Spot(origin.base, origin.offset + variable.offset)
            # Clang gives places from sp that are off by what it has pushed, so the code must bear them out.
            if spot in touched or variable.register is None or variable.after_prologue:
                sharing[spot].append(variable)
    slots = []
    for spot, group in sharing.items():
        group.sort(key=lambda variable: -variable.size)
        names = list(dict.fromkeys(variable.name for variable in group))
        name = " / ".join(names[:_MOST_NAMES]) + " / ..." * (len(names) > _MOST_NAMES)
        type_name = group[0].type if len({variable.type for variable in group}) == 1 else None
        slots.append(Slot(spot.offset, group[0].size, "local", name=name, base=spot.base, type=type_name))
    yield from sorted(slots, key=lambda slot: -slot.size)


def _origin(variable: Variable, touches: Touches, pointers: Sequence[Pointer]) -> Spot | None:
    facts, cpu = touches.facts, touches.cpu
    if variable.register is None:
        return Spot(None, 0)
    if variable.after_prologue or variable.start == facts.entry:
        own = [Spot(each.base, each.offset) for each in pointers if each.register == variable.register]
        return own[-1] if own else None
    for block in facts.blocks:
        if block.addresses[0] <= variable.start < block.end and variable.register in cpu.lanes:
            for address, _, state in facts.replay(block):
                if address == variable.start:
                    return touches.geometry.locate(state.registers[cpu.number(variable.register)])
    return None


def claim_touched(
    tiling: Tiling, touches: Sequence[Touch], starts: Sequence[Touch], top: int, carried: Mapping[str, str]
) -> None:
    """Give a slot to what `touches` read and write, and to what lies at the addresses in `starts`.

    `carried` has each register that may bring an argument in, with its name or an empty one.
    """
    offsets = {touch.spot.offset for touch in starts}
    loose = sorted(start for start in offsets if start < top and tiling.is_free(start, start + 1))
    indexed = {touch.spot.offset for touch in starts if touch.indexed}
    groups = list(_overlapping(touches))
    direct = Tiling()
    for slot, _ in groups:
        direct.claim(slot)
    scalars = {
        slot.offset for slot, group in groups if any(touch.action == "read" for touch in group)
    } - indexed
    reached = []
    for start, following in zip(loose, [*loose[1:], top], strict=False):
        end = next(tiling.gaps(start, following))[1]
        reached.append((start, end))
        gap = next(direct.gaps(start, end), None)
        if gap and not (start in scalars and gap[1] - gap[0] <= _LARGEST_PADDING):
            note = "indexed" if start in indexed else "address taken"
            tiling.claim(Slot(start, gap[1] - start, "local", note=note))
    for slot, group in groups:
        tiling.claim(_described(slot, group, carried))
    for start, end in reached:
        for low, high in list(tiling.gaps(start, end)):
            if high - low > _LARGEST_PADDING:
                tiling.claim(Slot(low, high - low, "local", note="within reach of a pointer"))


def _overlapping(touches: Sequence[Touch]) -> Iterator[tuple[Slot, list[Touch]]]:
    group: list[Touch] = []
    end = 0
    for touch in (*sorted(touches, key=lambda touch: touch.spot.offset), None):
        if group and (touch is None or touch.spot.offset >= end):
            yield Slot(group[0].spot.offset, end - group[0].spot.offset, "local"), group
            group = []
        if touch:
            end = max(end, touch.end) if group else touch.end
            group.append(touch)


def _described(slot: Slot, group: Sequence[Touch], carried: Mapping[str, str]) -> Slot:
    writes = [touch for touch in group if touch.action == "write"]
    held = {touch.held if touch.size == slot.size else None for touch in writes}
    if len(held) == 1 and (register := held.pop() or "") in carried:
        name = carried[register] or None
        return replace(slot, register=register, name=name, note=f"from {register}" if name else None)
    if writes and all(touch.instruction.flow is Flow.CALL for touch in writes):
        return replace(slot, note="the code's own address")
    if all(touch.in_transit for touch in group):
        return replace(slot, note="pushed and popped at once")
    if writes and all(isinstance(touch.value, tuple) and touch.value[0].stack for touch in writes):
        return replace(slot, note="holds a stack address")
    return slot
