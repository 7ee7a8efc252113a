"""Vector, float and predicate operands as the lanes that they name."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from callframe.arch.aarch64.registers import PREDICATE_SIZE, SIZES, P, V

_REGISTER = re.compile(r"([bhsdqvz]|pn?)(\d+)(?:\.(\d*)([bhsdq]))?(?:/[mz])?(?:\[([^\]]*)\])?")


class View(NamedTuple):
    """The part of a register that an operand names."""

    kind: str
    """The letter before its number."""
    first: int
    """The register's low lane."""
    size: int
    """The bytes named, on the smallest machine."""
    element: int
    position: int | None = None
    """Of the one element that it names."""

    @property
    def lanes(self) -> tuple[int, ...]:
        if self.kind == "p":
            return (self.first,)
        if self.position is not None and self.size < 16:
            return (self.first + min(self.position * self.size // 8, 1),)
        return (self.first, self.first + 1) if self.size > 8 else (self.first,)

    @property
    def whole(self) -> tuple[int, ...]:
        return (self.first,) if self.kind == "p" else (self.first, self.first + 1)


@cache
def view(operand: str) -> View | None:
    found = _REGISTER.fullmatch(operand)
    if found is None:
        return None
    kind, number, count, letter, subscript = found.groups("")
    if kind[0] == "p":
        return View("p", P + int(number), PREDICATE_SIZE, SIZES.get(letter, 0))
    first, element = V + 2 * int(number), SIZES.get(letter or kind, 16)
    index = int(subscript, 0) if subscript else None
    size = 16 if kind == "z" and index is None else element * int(count or 1)
    return View(kind, first, size, element, index)


def views(operand: str) -> list[View]:
    """Of one register or of a list, such as `{ v8.s, v9.s }[1]` and `{ z0.d - z3.d }`."""
    if operand[:1] != "{":
        return [found] if (found := view(operand)) else []
    inside, _, subscript = operand[1:].partition("}")
    listed = [found for name in re.split(", | - ", inside.strip()) if (found := view(name + subscript))]
    if " - " not in inside or not listed:
        return listed
    start, end = listed
    count = (end.first - start.first) // 2 % 32 + 1
    return [start._replace(first=V + (start.first - V + 2 * n) % 64) for n in range(count)]
