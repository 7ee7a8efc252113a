"""Straight runs of instructions, summed up once so that the engine does little each time one runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from callframe.machine.guest.instruction import FP, SP, UNKNOWN, Decoded, Offset, StackAccess

_FAR = 1 << 70


class PlacedAccess(NamedTuple):
    """An access. Both sums count from the two pointers as they are when the segment starts."""

    instruction: Decoded
    access: StackAccess
    at: Offset
    sp: Offset


class BlockSegment:
    """Only the first instruction may need attention, and only the last may leave the line."""

    __slots__ = (
        "address", "attention", "branches", "count", "exit", "fp_reach", "fp_top", "guard", "handles",
        "instructions", "kept", "limit", "lowest", "operands", "reads", "skipped", "sp_reach", "sp_top",
        "stores", "through_sp", "touches", "writes",
    )  # fmt: skip

    def __init__(
        self, instructions: Sequence[Decoded], limit: int, *, attention: bool, hosted: bool, pushed: int = 0
    ) -> None:
        """`pushed` is the size of a return address on the stack, which only a pop may take sp past."""
        self.instructions = instructions
        self.address = instructions[0].address
        self.limit = limit
        """The end of the block of Unicorn's that it was cut from."""
        self.attention = attention
        self.count = 0 if hosted else len(instructions)
        last = instructions[-1]
        self.exit = last if last.flow in ("call", "return", "jump", "branch") else None
        self.branches = last.flow == "branch"
        self.guard = last.guard
        """An instruction with one is a segment by itself."""
        self.skipped = (
            BlockSegment([last.skipped()], limit, attention=attention, hosted=False) if last.guard else None
        )
        self.through_sp = any(each.through_sp for each in instructions)
        self.reads = self.writes = self.operands = 0
        self.handles = 0
        """The registers whose values at its start it uses or carries."""
        for instruction in instructions:
            self.reads |= instruction.reads & ~self.writes
            self.handles |= (instruction.uses | instruction.carries) & ~self.writes
            self.operands |= instruction.operands & ~self.writes
            self.writes |= instruction.writes
        self.kept = ~self.writes
        self.lowest = 0
        """How far sp sinks."""
        self.sp_top = 0
        """How far above sp it stores through sp, or raises sp."""
        self.touches: list[PlacedAccess] = []
        self._follow_pointers(pushed)
        self.stores = any(each.access.stores for each in self.touches)
        self.sp_reach = min((_height(t) for t in self.touches if t.at.base == t.sp.base), default=_FAR)
        """The least distance from sp up to an access through sp."""
        self.fp_reach = min((_height(t) for t in self.touches if t.at.base > t.sp.base), default=_FAR)
        """The same for accesses through fp, less the distance from sp up to fp."""
        self.sp_top = max(self.sp_top, self._top_of_stores(SP))
        self.fp_top = self._top_of_stores(FP)
        """How far above fp it stores through fp."""

    def _top_of_stores(self, base: int) -> int:
        stores = (each for each in self.touches if each.access.stores and each.at.base == base)
        return max([0, *(each.at.offset + each.access.size for each in stores)])

    def _follow_pointers(self, pushed: int) -> None:
        pointers = (Offset(SP), Offset(FP), Offset(UNKNOWN))
        for instruction in self.instructions:
            sp = _applied(instruction.sp, pointers, SP)
            for access in instruction.accesses:
                at, during = (_applied(each, pointers, UNKNOWN) for each in (access.at, access.sp))
                if UNKNOWN not in (at.base, sp.base):
                    self.touches.append(PlacedAccess(instruction, access, at, during))
            pointers = (sp, _applied(instruction.fp, pointers, FP), pointers[UNKNOWN])
            if sp.base == SP and instruction.flow != "call":
                self.lowest = min(self.lowest, sp.offset)
            if sp.base == SP and instruction.raises_sp:
                self.sp_top = max(self.sp_top, sp.offset + pushed * (instruction.access is None))

    def index_of(self, address: int) -> int | None:
        return next((index for index, each in enumerate(self.instructions) if each.address == address), None)


def _applied(change: Offset | None, pointers: Sequence[Offset], otherwise: int) -> Offset:
    if change is None:
        return pointers[otherwise]
    base, offset = pointers[change.base]
    return Offset(base, offset + change.offset)


def _height(touch: PlacedAccess) -> int:
    return touch.at.offset - touch.sp.offset
