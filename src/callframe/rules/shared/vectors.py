"""Follows the vector state that no convention preserves: wide parts of registers, and their shape."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from callframe.abi.signature import Signature
from callframe.analysis.domain.dataflow import forward
from callframe.analysis.domain.facts import Block, Call
from callframe.arch.details import SHAPE, Vectors, VectorShape
from callframe.arch.effects import Flow
from callframe.rules.shared.case import Case, call_at

_SMALLEST_VECTOR = 16
_REGISTERS = SHAPE - 1


class VectorState(NamedTuple):
    """Masks as in `Vectors`, each of what holds on some path."""

    held: int = 0
    """The function has put a value there."""
    lost: int = 0
    """It had, before a call."""
    unread: int = 0
    slowed_by: int | None = None
    last_call: Call | None = None
    """The latest call that lost something."""


def shapes_at(case: Case, block: Block, address: int) -> list[tuple[Block, int, VectorShape]] | None:
    """The instructions whose shape holds at this one; None if on some path it is the caller's."""
    details, found = case.facts.details(VectorShape), []
    work, seen = [(block, address)], set[Block]()
    for current, end in work:
        if earlier := [each for each in details.get(current, ()) if each[0] < end]:
            found.append((current, *earlier[-1]))
        elif current is case.facts.blocks[0]:
            return None
        else:
            work += [(each, each.end) for each in case.facts.predecessors[current] if each not in seen]
            seen.update(case.facts.predecessors[current])
    return found


def passes_wide(signature: Signature | None, *, result: bool) -> bool | None:
    if signature is None or signature.presumed:
        return None
    placements = [signature.result] if result else signature.parameters
    return any(
        piece.register and piece.size > _SMALLEST_VECTOR
        for each in placements
        if each
        for piece in each.pieces
    )


class VectorPass:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._details = case.facts.details(Vectors)
        self.stale: dict[tuple[int, int], Call] = {}
        """By the address and the bit of a read, a call that has lost the register."""
        self.at_ends: dict[Block, VectorState] = {}
        """Before the call or return that ends each block."""
        forward(case.facts.blocks[0], VectorState(), self._edges, _joined)

    def _edges(self, block: Block, state: VectorState) -> Iterator[tuple[Block, VectorState]]:
        held, lost, unread, slowed_by, last_call = state
        for address, detail in self._details.get(block, ()):
            reads = detail.reads | (
                self._group(block, address, detail, detail.grouped, min) if lost and detail.grouped else 0
            )
            if (stale := reads & lost) and last_call:
                self.stale.setdefault((address, stale.bit_length() - 1), last_call)
            written = (
                self._group(block, address, detail, detail.writes, max) if detail.spread else detail.writes
            )
            lost &= ~(written | detail.zeroes | stale)
            held = held & ~detail.zeroes | written
            unread = unread & ~(detail.reads | detail.zeroes) | detail.writes
            slowed_by = None if detail.cleans else slowed_by or (address if detail.slows else None)
        state = self.at_ends[block] = VectorState(held, lost, unread, slowed_by, last_call)
        call = call_at(block, block.addresses[-1]) if block.instructions[-1].flow is Flow.CALL else None
        after = self._after(call, state) if call and not call.callee.helper else state
        return ((each, after) for each in block.successors)

    def _group(
        self, block: Block, address: int, detail: Vectors, firsts: int, choose: Callable[[list[int]], int]
    ) -> int:
        """The groups that start at these, under the largest or smallest shape that may hold."""
        shapes = shapes_at(self._case, block, address)
        sizes = [
            max(
                shape.group_bytes * (detail.element or shape.element or 1) // (shape.element or 1),
                _SMALLEST_VECTOR,
            )
            for _, _, shape in shapes or ()
        ]
        count = choose(sizes or [_SMALLEST_VECTOR, 8 * _SMALLEST_VECTOR]) // _SMALLEST_VECTOR
        count *= detail.spread if choose is max else 1
        return reduce(or_, (firsts << each for each in range(count))) & _REGISTERS

    def _after(self, call: Call, state: VectorState) -> VectorState:
        case, callee = self._case, call.callee
        if case.is_private(callee) or (callee.summary.seen and not callee.summary.calls_out):
            # It may return values in any of them.
            slows = callee.summary.slows_vectors
            slowed_by = (
                (state.slowed_by or call.address) if slows else state.slowed_by if slows is None else None
            )
            return state._replace(unread=0, slowed_by=slowed_by, lost=0)
        is_variant = callee.name in case.code.program.variant_symbols
        kept = case.cpu.variant_vector_mask * is_variant
        results = (
            _REGISTERS & ~kept
            if is_variant
            else case.cpu.wide_results * (passes_wide(callee.signature, result=True) is not False)
        )
        lost = (state.lost | state.held & ~kept) & ~results
        return VectorState(state.held & kept, lost, 0, None, call if state.held & lost else state.last_call)


def _joined(_: Block, old: VectorState, new: VectorState) -> VectorState:
    return VectorState(
        old.held | new.held,
        old.lost | new.lost,
        old.unread | new.unread,
        old.slowed_by or new.slowed_by,
        old.last_call or new.last_call,
    )
