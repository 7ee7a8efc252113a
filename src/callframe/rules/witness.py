"""Walks back from where a fault shows to the instruction that caused it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from callframe.analysis.facts import Block, Facts
from callframe.analysis.state import State
from callframe.arch.effects import Flow, Instruction
from callframe.rules.model import Mark


class Origin(NamedTuple):
    address: int
    instruction: Instruction
    before: State
    path: Sequence[Block]
    """From the block of that instruction to the block where the search began."""


def _unwound(block: Block, came_from: dict[Block, Block | None]) -> list[Block]:
    path = [block]
    while (following := came_from[path[-1]]) is not None:
        path.append(following)
    return path


def _turning_point(
    facts: Facts, block: Block, is_bad: Callable[[State], bool], until: int | None
) -> tuple[int, Instruction, State] | None:
    """The last instruction of the block, before `until`, that starts from a good state."""
    found = None
    for address, instruction, state in facts.replay(block):
        if address == until:
            break
        if not is_bad(state):
            found = (address, instruction, state.copy())
    return found


def origin(
    facts: Facts, block: Block, is_bad: Callable[[State], bool], until: int | None = None
) -> Origin | None:
    """The nearest instruction that makes a good state bad, given that it is bad at `until` or the block's end."""
    if found := _turning_point(facts, block, is_bad, until):
        return Origin(*found, [block])
    end = Block([], [], block.before, block.before)
    came_from: dict[Block, Block | None] = {end: None}
    work = deque([(block, end)])
    while work:
        current, key = work.popleft()
        for earlier in facts.predecessors[current]:
            if earlier in came_from or not is_bad(earlier.after):
                continue
            came_from[earlier] = key
            if found := _turning_point(facts, earlier, is_bad, None):
                return Origin(*found, [*_unwound(earlier, came_from)[:-1], block])
            work.append((earlier, earlier))
    return None


def path_from_entry(facts: Facts, block: Block) -> list[Block]:
    came_from: dict[Block, Block | None] = {block: None}
    work = deque([block])
    while work and facts.blocks[0] not in came_from:
        current = work.popleft()
        for earlier in facts.predecessors[current]:
            if earlier not in came_from:
                came_from[earlier] = current
                work.append(earlier)
    return _unwound(facts.blocks[0], came_from)


def branches(path: Sequence[Block]) -> Iterator[Mark]:
    """The choices that keep control on a path."""
    for block, following in pairwise(path):
        last = block.instructions[-1]
        if last.flow is Flow.BRANCH:
            taken = following.addresses[0] != block.end
            yield Mark(
                "branch", block.addresses[-1], "if this branch is taken" if taken else "if this is not taken"
            )
        elif last.flow is Flow.JUMP and len(block.successors) > 1:
            yield Mark("branch", block.addresses[-1], "through this jump")


def last_write(path: Sequence[Block], register: int) -> tuple[Block, int, Instruction] | None:
    for block in reversed(path):
        for address, instruction in zip(reversed(block.addresses), reversed(block.instructions), strict=True):
            if instruction.writes(register):
                return block, address, instruction
    return None


def reachable_from(starts: Sequence[Block]) -> set[Block]:
    found, work = set(starts), list(starts)
    while work:
        for successor in work.pop().successors:
            if successor not in found:
                found.add(successor)
                work.append(successor)
    return found
