"""Follows which registers of the x87 stack are filled.

A callee with no body or prototype may leave a result there or none, so a state is the set of masks that are
possible. Each instruction, call and join rules some out, and a fault is where none is left.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from callframe.abi.decoration import float_stack_arguments
from callframe.abi.signature import Signature
from callframe.analysis.code.view import Code
from callframe.analysis.domain.dataflow import forward
from callframe.analysis.domain.facts import Block, Call, Callee, Exit, Facts
from callframe.arch.details import FloatStack

_DEPTH = 8
_FULL = (1 << _DEPTH) - 1
_NOTHING = frozenset([0])
_MOST_ARGUMENTS = 3
Masks = frozenset[int]
Exchange = tuple[int, frozenset[int]]
"""How many values a function takes from the stack, and how many it may leave."""


class StackFault(NamedTuple):
    kind: Literal["empty", "full", "call", "paths"]
    block: Block
    address: int
    counts: tuple[int, ...]
    """The values on the stack: on each path, or as they are and as they should be."""


def results_of(signature: Signature | None) -> int | None:
    if signature is None or signature.presumed or signature.disputed_by:
        return None
    pieces = signature.result.pieces if signature.result else ()
    return sum(each.register is not None and each.register.startswith("st") for each in pieces)


def _exchange(callee: Callee) -> Exchange | None:
    summary = callee.summary
    if summary.float_stack is not None and len(summary.float_stack[1]) == 1:
        return summary.float_stack
    if callee.helper:
        return 0, _NOTHING
    if (declared := results_of(callee.signature)) is not None:
        return 0, frozenset([declared])
    intrinsic = callee.abi.symbol_prefix and callee.name and float_stack_arguments(callee.name)
    return (intrinsic[0], frozenset(intrinsic[1:])) if intrinsic else summary.float_stack


def _pushed(mask: int, count: int) -> int:
    return mask << count | (1 << count) - 1 if count > 0 else mask >> -count


def _counts(*states: Masks) -> tuple[int, ...]:
    return tuple(min(map(int.bit_count, each)) for each in states)


class FloatStackUse:
    def __init__(self, facts: Facts, code: Code, takes: int) -> None:
        self.takes = takes
        self._code = code
        self._details = facts.details(FloatStack)
        self._unknown = frozenset(range((facts.abi.float_stack_results or 0) + 1))
        self._leading_to_exits = facts.leading_to_exits
        self.faults: dict[int, StackFault] = {}
        self.exits: dict[int, tuple[Block, frozenset[int]]] = {}
        """By address, how many values may be left."""
        forward(facts.blocks[0], frozenset([_pushed(0, takes)]), self._edges, self._join)

    @property
    def leaves(self) -> frozenset[int]:
        """The numbers of results on which all exits agree."""
        counts = [each for _, each in self.exits.values()]
        return frozenset.intersection(*counts) if counts else _NOTHING

    def _join(self, block: Block, old: Masks, new: Masks) -> Masks:
        if not old & new and (block in self._leading_to_exits or block.successors):
            self._fault("paths", block, block.addresses[0], _counts(old, new))
        return old & new or old

    def _fault(
        self,
        kind: Literal["empty", "full", "call", "paths"],
        block: Block,
        address: int,
        counts: tuple[int, ...],
    ) -> None:
        self.faults.setdefault(address, StackFault(kind, block, address, counts))

    def _edges(self, block: Block, masks: Masks) -> Iterator[tuple[Block, Masks]]:
        for address, detail in self._details.get(block, ()):
            if not (masks := self._step(block, address, detail, masks)):
                return
        leaving, is_call = masks, False
        for event in block.events:
            if type(event) is Call and event.returns and not event.inlined:
                leaving = self._call(block, event, masks)
                masks, is_call = masks if event.tail else leaving, not event.tail
            elif type(event) is Exit and leaving:
                self.exits[event.address] = block, frozenset(map(int.bit_count, leaving))
        for successor in block.successors if masks else ():
            # An exception arrives with the stack empty.
            yield successor, _NOTHING if is_call and successor.addresses[0] != block.end else masks

    def _step(self, block: Block, address: int, detail: FloatStack, masks: Masks) -> Masks:
        if detail.restores:
            return frozenset(_pushed(0, count) for count in range(_DEPTH + 1))
        if detail.turns:
            turn = detail.pushes % _DEPTH
            return frozenset((each << turn | each >> _DEPTH - turn) & _FULL for each in masks)
        filled = [each & ~detail.frees for each in masks if each & detail.needs == detail.needs]
        after = frozenset(mask for each in filled if (mask := _pushed(each, detail.pushes)) <= _FULL)
        if detail.may_refuse and any(
            each.reads_status for place, each in self._details[block] if place > address
        ):
            after = after.union(filled)
        if not after:
            self._fault("full" if filled else "empty", block, address, _counts(masks))
        return after

    def _call(self, block: Block, call: Call, masks: Masks) -> Masks:
        callee = call.callee
        takes, leaves = _exchange(callee) or (0, self._unknown)
        arguments = _pushed(0, takes)
        is_private = callee.helper or not (
            callee.summary.calls_out or self._code.is_exported(callee.entry or 0)
        )
        fitting = [each for each in masks if (each & arguments if is_private else each) == arguments]
        after = (_pushed(each >> takes, count) for each in fitting for count in leaves)
        if not fitting:
            self._fault("call", block, call.address, (*_counts(masks), takes))
        return frozenset(each & _FULL for each in after)


def float_stack_use(facts: Facts, code: Code, *, owes: bool) -> FloatStackUse | None:
    """None if nothing is ever seen to be put there. A local function may be given values on the stack."""
    if facts.abi.float_stack_results is None:
        return None
    if not facts.details(FloatStack):
        exchanges = (_exchange(call.callee) for call in facts.events(Call))
        if all(each is None or (not each[0] and 0 in each[1]) for each in exchanges):
            return None
    plain = FloatStackUse(facts, code, 0)
    lacks_values = any(
        each.kind == "empty" or each.counts[0] < each.counts[-1] for each in plain.faults.values()
    )
    given = (FloatStackUse(facts, code, takes) for takes in range(1, _MOST_ARGUMENTS + 1))
    return next((each for each in given if not each.faults), plain) if lacks_values and not owes else plain


def exchange_of(facts: Facts, code: Code, *, owes: bool) -> Exchange | None:
    """For its summary. Callers are spared what a broken function does."""
    use = float_stack_use(facts, code, owes=owes)
    if use is None:
        is_known = all(_exchange(call.callee) == (0, _NOTHING) for call in facts.events(Call) if call.returns)
        return (0, _NOTHING) if is_known else None
    declared = results_of(facts.signature) if owes else None
    is_sound = use.leaves and not use.faults and declared in (None, *use.leaves)
    return (use.takes, use.leaves) if is_sound else None
