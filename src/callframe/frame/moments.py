"""How much of a frame is in place before each instruction."""

from __future__ import annotations

from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Facts
from callframe.analysis.domain.values import RETURN_ADDRESS, Place, Value, entry_register
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE
from callframe.frame.geometry import Geometry
from callframe.frame.model import Frame


class FrameProgress(NamedTuple):
    saved: tuple[int, ...] = ()
    """The slots that hold the register they are for."""
    pointers: tuple[str, ...] = ()
    """The frame and base pointers that point where the figure has them."""


def moments(frame: Frame, facts: Facts, cpu: Cpu, geometry: Geometry) -> dict[int, FrameProgress]:
    """By address."""
    saves = _saves(frame, facts, geometry)
    anchors = [(each, cpu.number(each.register)) for each in frame.pointers if each.role != "stack"]
    found: dict[int, FrameProgress] = {}
    for block in facts.blocks if saves or anchors else ():
        for address, _, state in facts.replay(block):
            held = (index for index, place, value in saves if state.stored_at(place) == value)
            placed = (
                pointer.register
                for pointer, number in anchors
                if geometry.locate(state.registers[number]) == (pointer.base, pointer.offset)
            )
            found[address] = FrameProgress(tuple(dict.fromkeys(held)), tuple(placed))
    return found


def _saves(frame: Frame, facts: Facts, geometry: Geometry) -> list[tuple[int, Place, Value]]:
    """Each slot that keeps a register for the caller, where the analysis has it, and what is put there."""
    slots: dict[tuple[str | None, int] | None, int] = {
        (slot.base, slot.offset): index
        for index, slot in enumerate(frame.slots)
        if slot.register and slot.kind in ("saved-register", "return-address")
    }
    found: dict[tuple[int, Place], Value] = {}
    for access in facts.events(Access):
        spot = geometry.locate(access.place) if access.action in ("write", "push") else None
        if spot in slots and (access.value == RETURN_ADDRESS or entry_register(access.value) != NONE):
            found.setdefault((slots[spot], access.place), access.value)
    return [(*where, value) for where, value in sorted(found.items(), key=lambda item: item[0][0])]
