"""What a function computes, as expressions over its arguments, its loads and the results of its calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from callframe.stack_use.pointers.outline import Transfer

Kind = Literal[
    "constant",
    "place",  # `number` bytes from the CFA
    "multiple",  # some multiple of `number`
    # Sources, which only the whole program can tell.
    "argument",  # what the register or slot `key` held at entry
    "load",  # the word at the operand
    "slot",  # what pointers have put in the frame at `number`
    "result",  # what `call` leaves in the register `key`
    "unknown",
    # Operations.
    "offset",  # the operand + `number`
    "sum",  # the first operand + `number` * the second, where `number` is 1 or -1
    "product",  # the operand * `number`
    "shifted",  # the operand, shifted right
    "mixed",  # bits of the operands
    "piece",  # the low `number` bytes of the operand
    "words",  # the operands, side by side in a register that is wider than a word
    "either",
    "incoming",  # what `key` holds where the block `number` starts; an `either` whose operands are found late
]
SOURCES = frozenset({"argument", "load", "slot", "result", "unknown"})


class Slot(NamedTuple):
    offset: int


Key = int | Slot
"""A register, or a word of the frame."""


@dataclass(slots=True, eq=False)
class Value:
    kind: Kind
    number: int = 0
    operands: Sequence[Value] = ()
    key: Key = 0
    call: Call | None = None
    terms: Sequence[Term] | None = None


@dataclass(slots=True, eq=False)
class Call:
    transfer: Transfer
    block: int
    target: Value | None


NUMBER, FRAME = Value("constant"), Value("place")
"""The bases of terms that are counted from 0, and from the CFA."""


class Term(NamedTuple):
    """base + offset + some multiple of stride."""

    base: Value
    """A source, a sum of two sources, NUMBER or FRAME."""
    offset: int = 0
    stride: int = 0
    indexed: bool = False
    """An index is added, so the offset may have a constant of that index folded in."""
    doubtful: bool = False
    """The base is more likely a number that is added to an address."""
    piece: bool = False
    """Only some of its bytes."""
    origin: tuple[int, int] | None = None
    """In a loop, the offset and stride with which it came in."""
    given: int | None = None
    """It counts only if a pointer may write to the frame at this offset, where its index is kept."""


class Store(NamedTuple):
    address: Value
    value: Value


class Copy(NamedTuple):
    """Of a length that is not known."""

    to: Value
    source: Value
