"""The stack pointer where paths meet that disagree on it, and how far up and down it can be."""

from __future__ import annotations

from dataclasses import replace
from math import gcd

from callframe.analysis.domain.values import Base, Place, bounds, lineage

_ROUNDS_BEFORE_WIDENING = 8


class Merges:
    def __init__(self) -> None:
        self.met: dict[Base, list[Place]] = {}
        """For each `merged` base, the stack pointers that met there."""

    def join(self, ours: Place, theirs: Place, address: int) -> Place:
        merged = ours[0]
        step = gcd(merged.step, theirs[0].step, merged.residue + ours[1] - theirs[0].residue - theirs[1])
        residue = (merged.residue + ours[1]) % step
        if merged.kind != "merged" or merged.address != address or ours[1]:
            merged = Base("merged", merged.width, address=address, step=step, residue=residue)
            self.met[merged] = [ours]
        elif step != merged.step:
            met = self.met[merged]
            merged = replace(merged, step=step, residue=residue)
            self.met[merged] = met
        if theirs not in self.met[merged] or merged is not ours[0]:
            self.met[merged] += [] if theirs in self.met[merged] else [theirs]
            _bound(merged, self.met[merged])
        return merged, 0

    def settle(self) -> None:
        """Bounds depend on each other, and in nested loops on themselves. What keeps moving has none."""
        moving, rounds = dict(self.met), 0
        while True:
            rounds += 1
            before = {merged: (merged.parent, merged.limit) for merged in moving}
            for merged, met in moving.items():
                _bound(merged, met)
            moved = [merged for merged, old in before.items() if old != (merged.parent, merged.limit)]
            if not moved:
                return
            for merged in moved if rounds >= _ROUNDS_BEFORE_WIDENING else ():
                merged.parent = merged.parent if merged.parent == before[merged][0] else None
                merged.limit = None
                del moving[merged]


def came_around(place: Place, merged: Base) -> Base | None:
    """If `place` was derived from the stack pointer at this same meeting point, the base it had there."""
    return next(
        (each for each in lineage(place[0]) if each.kind == "merged" and each.address == merged.address), None
    )


def _bound(merged: Base, met: list[Place]) -> None:
    """Hang the merged base from the nearest base that all the stack pointers share."""
    merged.parent = merged.limit = None
    looped = [(place, root) for place in met[1:] if (root := came_around(place, merged))]
    if any((bounds(place, root)[1] or 0) > 0 for place, root in looped):
        return
    entering = [met[0], *(place for place in met[1:] if not came_around(place, merged))]
    lineages = [lineage(place[0]) for place in entering]
    root = next((base for base in lineages[0] if all(base in other for other in lineages)), None)
    if root is None:
        return
    spans = [bounds(place, root) for place in entering]
    highest = max(high for _, high in spans if high is not None)
    merged.parent = (root, highest)
    lows = [low for low, _ in spans if low is not None]
    if len(lows) == len(spans) and all(bounds(place, root)[0] == 0 for place, root in looped):
        merged.limit = highest - min(lows)
