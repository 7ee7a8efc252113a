"""The order in which to visit the blocks of a function, so that few have to be visited again.

Compilers move unlikely paths to the end. By address, all that follows their way back would be visited twice.
"""

from __future__ import annotations

from itertools import pairwise

from callframe.analysis.code import Code
from callframe.analysis.components import postorder
from callframe.arch.effects import NONE, Flow

_SHORTEST = 128
"""Bytes. In less, finding the order costs more than it saves."""
_ANY_CASE = -1


def visit_ranks(code: Code, entry: int) -> dict[int, int]:
    """By address, for the blocks that one pass over a stated extent finds. Empty if addresses will do."""
    start, end = code.stated_extent(entry) or (0, 0)
    if start != entry or end - start < _SHORTEST:
        return {}
    edges: dict[int, list[int]] = {}
    """From the address after each transfer."""
    known, address, goes_back = code.instructions, start, False
    while address < end and (instruction := known.get(address) or code.at(address)):
        following = address + instruction.size
        if flow := instruction.flow:
            onward = edges[following] = []
            if flow is Flow.JUMP or flow is Flow.BRANCH:
                target = address + instruction.displacement
                if instruction.via != NONE:
                    onward.append(_ANY_CASE)
                elif start <= target < end:
                    onward.append(target)
                    goes_back = goes_back or target < address
            if flow is not Flow.JUMP and flow is not Flow.RETURN:
                onward.append(following)
        address = following
    if not goes_back:
        return {}
    reached = {target for onward in edges.values() for target in onward}
    leaders = sorted({start, address, *edges, *reached} - {_ANY_CASE})
    successors = {first: edges.get(last, [last]) for first, last in pairwise(leaders)}
    successors[leaders[-1]] = []
    successors[_ANY_CASE] = [each for each in reversed(leaders) if each not in reached]
    order = postorder([start], successors.__getitem__)
    return {leader: -position for position, leader in enumerate(order)}
