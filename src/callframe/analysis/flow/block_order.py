"""One pass over the stated extent of a function, ahead of any run, to spare the run work.

Compilers move unlikely paths to the end. By address, all that follows their way back would be visited twice,
and so would all that follows a loop. A quick run that comes to a jump table or an alloca is thrown away.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from callframe.analysis.code.view import Code
from callframe.arch.effects import NONE, Flow, Instruction, Op
from callframe.graphs import components_of, postorder

_SHORTEST = 128
"""Bytes. In less, the pass costs more than it saves."""
_ANY_CASE = -1


class BlockOrder(NamedTuple):
    order: Mapping[int, tuple[int, int]] = {}
    """For the start of each block, the number of its loop and its rank there. Empty if addresses will do."""
    has_table: bool = False
    has_alloca: bool = False


def block_order(code: Code, entry: int) -> BlockOrder:
    start, end = code.stated_extent(entry) or (0, 0)
    if start != entry or end - start < _SHORTEST:
        return BlockOrder()
    edges: dict[int, list[int]] = {}
    """From the address after each transfer."""
    known, address, sp = code.instructions, start, code.cpu.stack_pointer
    goes_back = has_table = has_alloca = False
    has_data = code.has_data_within(start, end)
    passed: list[Instruction] = []
    while address < end and (instruction := known.get(address) or code.at(address)):
        following = address + instruction.size
        if has_data and (data := code.data_at(address)):
            address = data[1]
            continue
        if instruction.guard:
            edges.setdefault(address, [address])
            edges[following] = [following]
        if flow := instruction.flow:
            onward = edges[following] = []
            if flow is Flow.JUMP or flow is Flow.BRANCH:
                target = address + instruction.displacement
                if instruction.via != NONE:
                    onward.append(_ANY_CASE)
                    has_table = has_table or _adds_an_entry(passed[-2:], instruction)
                elif start <= target < end:
                    onward.append(target)
                    goes_back = goes_back or target < address
            if instruction.guard or (flow is not Flow.JUMP and flow is not Flow.RETURN):
                onward.append(following)
        elif instruction.effects and (last := instruction.effects[-1]).target == sp and last.right != NONE:
            # After a probe routine, the size is as a rule a constant.
            has_alloca = has_alloca or (last.op is Op.SUBTRACT and address not in edges)
        passed.append(instruction)
        address = following
    return BlockOrder(_order(start, address, edges) if goes_back else {}, has_table, has_alloca)


def _adds_an_entry(before: list[Instruction], jump: Instruction) -> bool:
    """It goes to the sum of two registers, one of which has just been loaded."""
    effects = [each.effects[0] for each in before if each.effects]
    if len(effects) < 2 or effects[0].op is not Op.LOAD_SIGNED or effects[1].op is not Op.ADD:
        return False
    return effects[1].right != NONE and jump.reads(effects[1].target)


def _order(start: int, end: int, edges: dict[int, list[int]]) -> dict[int, tuple[int, int]]:
    reached = {target for onward in edges.values() for target in onward}
    leaders = sorted({start, end, *edges, *reached} - {_ANY_CASE})
    successors = {first: edges.get(last, [last]) for first, last in pairwise(leaders)}
    successors[end] = []
    successors[_ANY_CASE] = [each for each in reversed(leaders) if each not in reached]
    order = postorder([start], successors.__getitem__)
    loops = components_of(order, successors.__getitem__)
    return {leader: (loops[leader], rank) for rank, leader in enumerate(reversed(order))}
