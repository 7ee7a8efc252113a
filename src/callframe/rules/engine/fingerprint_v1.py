"""The hash by which version 1 baselines, and SARIF's `callframe/v1`, know a nameless function.

It covers the effects of all that callframe 0.1 reached, so the numbers of `Op` and `Flow` are fixed. That
release ended some paths which are followed now: at the end of an unwind entry, and after calls that it took
not to return. Which calls is not recorded, so the likely choices are all hashed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from itertools import chain, combinations, islice

from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Block, Call, Facts
from callframe.arch.effects import NONE, Flow, Instruction
from callframe.findings import FormerFingerprint

_MOST_INSTRUCTIONS = 400
_MOST_CUTS = 128
_MOST_WORK = 100_000
"""In blocks visited."""

_Edge = tuple[Block, Block]


def former_fingerprints(code: Code, facts: Facts, causes: Collection[int]) -> tuple[FormerFingerprint, ...]:
    """The likeliest first. `causes` are the addresses of the function's findings and doubts."""
    from hashlib import sha256

    shape = cache(_shape)
    found: dict[str, FormerFingerprint] = {}
    for cut in islice(_cuts(code, facts), max(2, min(_MOST_CUTS, _MOST_WORK // len(facts.blocks)))):
        blocks = _remaining(facts, cut)
        instructions = (each for block in blocks for each in block.instructions if not each.padding)
        text = f"[{', '.join(map(shape, islice(instructions, _MOST_INSTRUCTIONS)))}]"
        digest = sha256(text.encode()).hexdigest()[:16]
        lost = None
        if len(blocks) < len(facts.blocks):
            reached = {address for block in blocks for address in block.addresses}
            lost = frozenset(code.program.printed_address(each) for each in causes if each not in reached)
        if digest not in found or lost is None:
            found[digest] = FormerFingerprint(digest, lost is None, lost or frozenset())
    return tuple(found.values())


def _shape(instruction: Instruction) -> str:
    effects = [(int(effect.op), effect.target) for effect in instruction.effects]
    if instruction.flow is Flow.BRANCH and effects and instruction.effects[-1].right == NONE:
        effects.pop()  # That release did not spell out a branch's own test against zero.
    return repr((int(instruction.flow), instruction.uses, instruction.clobbers, effects))


def _cuts(code: Code, facts: Facts) -> Iterator[set[_Edge]]:
    at_ends = {
        (block, successor)
        for block in facts.blocks
        for successor in block.successors
        if _leaves_its_extent(code, facts, block, successor)
    }
    yield at_ends
    yield set()
    sites: list[set[_Edge]] = []
    by_callee: dict[object, set[_Edge]] = {}
    for block, call in facts.located(Call):
        returns = {(block, each) for each in block.successors if each.addresses[0] == block.end} - at_ends
        if returns and not call.tail and _could_be_cut(code, facts, block):
            sites.append(returns)
            by_callee.setdefault((call.callee.entry, call.callee.name), set()).update(returns)
    choices = [*by_callee.values(), *(each for each in sites if each not in by_callee.values())]
    for several in chain.from_iterable(combinations(choices, count) for count in (1, 2, 3)):
        yield at_ends.union(*several)


def _could_be_cut(code: Code, facts: Facts, block: Block) -> bool:
    """Within a function's stated range, only a call that falls into shared code was ever doubted."""
    if not code.stated_extent(block.addresses[-1]):
        return True
    end = code.past_padding(block.end)
    following = (each for each in facts.blocks if block.end <= each.addresses[0] <= end)
    return any(len(facts.predecessors[each]) > 1 for each in following)


def _leaves_its_extent(code: Code, facts: Facts, block: Block, successor: Block) -> bool:
    """Control falls or jumps to just past the end of its function's range, with the frame still built."""
    extent, target = code.stated_extent(block.addresses[-1]), successor.addresses[0]
    if extent is None:
        return False
    if (entry := code.program.unwind_at(block.addresses[-1])) is not None:
        extent = entry.start, entry.end
    if block.instructions[-1].flow is Flow.CALL and target == block.end != extent[1]:
        following = code.program.unwind_at(extent[1])
        return code.past_padding(target) == extent[1] and (following is None or following.parent is None)
    return target == extent[1] and facts.sp(block.after) != facts.sp(facts.blocks[0].before)


def _remaining(facts: Facts, cut: Collection[_Edge]) -> list[Block]:
    found, work = {facts.blocks[0]}, [facts.blocks[0]]
    while work:
        block = work.pop()
        fresh = [each for each in block.successors if each not in found and (block, each) not in cut]
        found.update(fresh)
        work += fresh
    return [block for block in facts.blocks if block in found]
