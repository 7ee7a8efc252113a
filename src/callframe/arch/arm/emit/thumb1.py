"""Frames in Thumb-1. Most instructions reach only r0 to r7, so a saved one of those carries values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from callframe.arch.arm.emit.wide import ArmWriter, number
from callframe.emitter.plan import Plan
from callframe.emitter.steps import Cfi, Emitted

_LARGEST_STEP = 508
_MOST_BY_STEPS = 3 * _LARGEST_STEP


def _is_high(name: str) -> bool:
    return name[0] == "r" and number(name) >= 8


def _carriers(plan: Plan) -> list[str]:
    saved = (str(slot.register) for slot in reversed(plan.saves))
    return [name for name in saved if name in ("r4", "r5", "r6") or (name == "r7" and not plan.fp)]


def _returns_in_r3(plan: Plan) -> bool:
    result = plan.request.signature and plan.request.signature.result
    return bool(result and any(piece.register == "r3" for piece in result.pieces))


def lacks_carrier(plan: Plan) -> bool:
    request = plan.request
    far = plan.allocation > _MOST_BY_STEPS or plan.realignment or request.tail_call
    return bool(far or _returns_in_r3(plan) or any(map(_is_high, request.saves))) and not _carriers(plan)


class Thumb1Writer(ArmWriter):
    @cached_property
    def carriers(self) -> list[str]:
        return _carriers(self.plan)

    def _batches(self, group: Sequence[str]) -> list[Sequence[str]]:
        """In the order of pushing: as many at a time as there are carriers, the highest first."""
        step = len(self.carriers)
        return [group[max(end - step, 0) : end] for end in range(len(group), 0, -step)]

    def save(self, group: Sequence[str], through: Sequence[str] = ()) -> None:
        if not _is_high(group[0]):
            super().save(group)
            return
        for batch in self._batches(group):
            for carrier, name in zip(self.carriers, batch, strict=False):
                self.add("mov", f"{carrier}, {name}")
            super().save(batch, self.carriers[: len(batch)])

    def restore(self, group: Sequence[str]) -> None:
        if not _is_high(group[0]):
            super().restore(group)
            return
        for batch in reversed(self._batches(group)):
            # Until a register has its value back, the unwinder must still find that on the stack.
            for index, name in enumerate(batch):
                self.add("ldr", f"{self.carriers[0]}, {self.assembler.memory('sp', 4 * index)}")
                self.add("mov", f"{name}, {self.carriers[0]}")
                self.describe(Cfi("restore", name))
            self.lower(-4 * len(batch))

    def leave(self, first: Sequence[str]) -> None:
        callee, low = self.request.tail_call, [name for name in first if name != "lr"]
        if "lr" in first:
            carrier = self.carriers[0] if self.carriers else "r3"
            self.add("ldr", f"{carrier}, {self.assembler.memory('sp', 4 * len(low))}")
            self.add("mov", f"lr, {carrier}")
            self.describe(Cfi("restore", "lr"))
        if callee:
            self.add("ldr", f"{self.carriers[0]}, ={callee.symbol}", "a branch would not reach far enough")
            self.add("mov", f"r12, {self.carriers[0]}")
        if low:
            self.restore(low)
        self.lower(-self.depth)
        self.add("bx", *(("r12", "a tail call: it returns to the caller") if callee else ("lr",)))
        if callee:
            self.add(".ltorg")

    def realign(self, alignment: int) -> None:
        carrier, bits = self.carriers[0], alignment.bit_length() - 1
        self.add("mov", f"{carrier}, sp")
        self.add("lsrs", f"{carrier}, {carrier}, #{bits}")
        self.add("lsls", f"{carrier}, {carrier}, #{bits}")
        self.add("mov", f"sp, {carrier}", f"align the stack to {alignment} bytes")

    def sp_from(self, register: str, below: int) -> None:
        if below:
            self.add("movs", f"{self.carriers[0]}, {register}")
            self.add("subs", f"{self.carriers[0]}, #{below}")
        self.add("mov", f"sp, {self.carriers[0] if below else register}")

    def steps_of(self, size: int) -> list[int]:
        if size > _MOST_BY_STEPS:
            return [size]
        return [min(left, _LARGEST_STEP) for left in range(size, 0, -_LARGEST_STEP)]

    def adjustment(self, down: int) -> Iterator[Emitted]:
        if abs(down) <= _LARGEST_STEP:
            yield from super().adjustment(down)
            return
        # Built byte by byte, since the body may be too long for a literal pool after it to be in reach.
        carrier, size = self.carriers[0], abs(down)
        first, *rest = size.to_bytes((size.bit_length() + 7) // 8, "big")
        yield Emitted("movs", f"{carrier}, #{first}", f"{size} is too far for an immediate")
        for byte in rest:
            yield Emitted("lsls", f"{carrier}, {carrier}, #8")
            if byte:
                yield Emitted("adds", f"{carrier}, #{byte}")
        if down > 0:
            yield Emitted("rsbs", f"{carrier}, {carrier}, #0")
        yield Emitted("add", f"sp, {carrier}")
