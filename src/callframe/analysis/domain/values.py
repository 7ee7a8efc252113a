"""What a register or a stack slot can hold: a constant, `(base, offset)`, or None for anything at all."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count
from typing import Final, Literal, TypeAlias

from callframe.arch.effects import NONE

Kind = Literal[
    # Places in a stack.
    "cfa",  # the stack pointer just before the call that entered the function
    "realigned",  # parent, rounded down to a multiple of step
    "alloca",  # parent - factor * unit, or less some other amount known only at run time
    "merged",  # the stack pointer where paths meet that disagree on it; at most parent
    "switched",  # a stack pointer that was set from something that is no place in this frame
    "somewhere",  # any place in this frame
    # Values that can be told apart from all others.
    "entry",  # what `register` held at entry
    "return-address",
    "argument",  # what the stack held at `parent` at entry
    "symbol",  # whatever the instruction at `address` came upon
    "narrowed",  # the low `width` bytes of parent, extended
    "masked",  # parent & limit
    "shifted",  # parent, a place in a stack, divided by factor
    "scaled",  # factor * unit
    "sum",  # parent - factor * unit
    "mixed",  # the exclusive or of members
    # Sets of values.
    "number",  # a multiple of step, from 0 to limit
    "table",  # one of the `width`-byte entries from `address` on, step apart, up to `address + limit`
    "choice",  # one of members
    # Marks, which win when paths meet.
    "clobbered",  # a call may have changed it
    "clobbered-copy",  # a copy of such a value
    "clobbered-slot",  # a stack slot that a call was free to overwrite
    "mode-on",  # a mode flag that may be on
]

_STACK: Final = frozenset({"cfa", "realigned", "alloca", "merged", "switched", "somewhere"})
_INEXACT: Final = frozenset(
    {"somewhere", "number", "table", "choice", "clobbered", "clobbered-copy", "clobbered-slot", "mode-on"}
)
SPAN: Final = 1 << 66
"""The distance between the cell keys of two bases: more than any offset."""
HALF_SPAN: Final = SPAN // 2
ABSOLUTE: Final = SPAN
"""The cell key of address 0."""
_serials = count(2)


@dataclass(slots=True, eq=False, repr=False)
class Base:
    """Compared by identity. Its value is `residue` more than a multiple of `step`."""

    kind: Kind
    width: int = 8
    register: int = NONE
    address: int = 0
    """The instruction at which it was born."""
    parent: Place | None = None
    step: int = 1
    residue: int = 0
    limit: int | None = None
    """Its greatest value; for a place in a stack, its greatest distance below `parent`."""
    checked: bool = False
    """The limit comes from a comparison, so the values up to it are all meant to occur."""
    signed: bool = False
    unit: Base | None = None
    factor: int = 1
    members: frozenset[Value] = frozenset()
    must_be_restored: bool = False
    """The caller may want it back."""
    watched: bool = False
    """Its uses are recorded."""
    stack: bool = field(init=False)
    exact: bool = field(init=False)
    """It stands for one value, so that two equal offsets from it are equal."""
    key: int = field(init=False)
    """Memory at `base + offset` is the cell `key + offset`. The CFA's key is 0."""

    def __post_init__(self) -> None:
        self.stack = self.kind in _STACK
        self.exact = self.kind not in _INEXACT
        self.key = 0 if self.kind == "cfa" else next(_serials) * SPAN

    def __repr__(self) -> str:
        origin = self.register if self.kind == "entry" else hex(self.address) if self.address else ""
        return f"{self.kind}:{origin}" if origin != "" else self.kind


Place: TypeAlias = tuple[Base, int]
Value: TypeAlias = int | Place | None

CLOBBERED: Final[Place] = (Base("clobbered", watched=True), 0)
CLOBBERED_COPY: Final[Place] = (Base("clobbered-copy", watched=True), 0)
CLOBBERED_SLOT: Final[Place] = (Base("clobbered-slot"), 0)
MODE_ON: Final[Place] = (Base("mode-on"), 0)
RETURN_ADDRESS: Final[Place] = (Base("return-address", must_be_restored=True), 0)


def kind_of(value: Value) -> Kind | None:
    return value[0].kind if isinstance(value, tuple) else None


def must_be_restored(value: Value) -> bool:
    return isinstance(value, tuple) and value[0].must_be_restored


def entry_register(value: Value) -> int:
    """The register whose value at entry this is, whole or narrowed; else NONE."""
    while isinstance(value, tuple) and value[1] == 0:
        if value[0].kind != "narrowed":
            return value[0].register if value[0].kind == "entry" else NONE
        value = value[0].parent
    return NONE


def bounds(place: Place, root: Base | None = None) -> tuple[int | None, int | None]:
    """The least and greatest offset of a stack place from `root` (the CFA by default); None if open."""
    base, high = place
    low: int | None = high
    while base is not root and (root is not None or base.kind != "cfa"):
        if base.parent is None or not base.stack:
            return None, None
        low = None if low is None or base.limit is None else low + base.parent[1] - base.limit
        high += base.parent[1]
        base = base.parent[0]
    return low, high


def lineage(base: Base) -> list[Base]:
    """A stack base and those it was derived from, back to the CFA or to a switch of stacks."""
    bases = [base]
    while (parent := bases[-1].parent) is not None and parent[0].stack:
        bases.append(parent[0])
    return bases


def misalignment(place: Place, alignment: int) -> int | None:
    """How far a place is above a multiple of `alignment`; None if that is not known."""
    base, offset = place
    return (base.residue + offset) % alignment if base.step % alignment == 0 else None
