"""Control runs on into other code, where a return may have been lost."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from callframe.analysis.domain.facts import Block, Call, Move
from callframe.arch.effects import NONE, Flow, Op
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Doubt

_DOES_WORK = (Flow.CALL, Flow.JUMP, Flow.RETURN, Flow.SYSTEM_CALL)
_STORES = (Op.STORE, Op.PUSH, Op.FILL)


def missing_returns(case: Case, entries: Collection[int]) -> Iterator[Doubt]:
    """`entries` are the functions that start inside its code, with nothing in the file to say so."""
    facts = case.facts
    if facts.contract not in ("function", "private"):
        return
    for doubt in _runs_on(case, entries):
        # A `__finally` block of 32-bit Windows has two entries. The first only loads registers.
        if facts.entry not in case.code.scope_tables.funclets or any(
            facts.entry <= call.address <= doubt.address for call in facts.events(Call)
        ):
            yield doubt


def _runs_on(case: Case, entries: Collection[int]) -> Iterator[Doubt]:
    facts, code = case.facts, case.code
    released = case.sp_without_frame
    for block in facts.blocks:
        last, end = block.instructions[-1], block.end
        if last.flow in (Flow.NEXT, Flow.BRANCH, Flow.CALL) and facts.sp(block.after) == released:
            if (end in code.boundaries or end in entries) and _leaves_by_accident(case, block):
                yield _doubt(case, block.addresses[-1], code.past_padding(end))
            elif last.flow is Flow.NEXT and _falls_into_a_frame(case, block):
                reason = "an epilogue runs on into code that has a frame; a return may be missing"
                yield Doubt(block.addresses[-1], "runs-off", reason)
        if not code.stated_extent(end - 1):
            yield from _within(case, block, entries)


def _doubt(case: Case, address: int, target: int) -> Doubt:
    reason = f"control runs on into {case.code.label(target)}; a return may be missing"
    return Doubt(address, "runs-off", reason)


def _leaves_by_accident(case: Case, block: Block) -> bool:
    code, address = case.code, block.addresses[-1]
    target = code.past_padding(block.end)
    if code.continues(address, target) or code.is_part(target) or not code.is_code(target):
        return False
    is_handed_over = any(isinstance(each, Call) and each.tail for each in block.events)
    if not is_handed_over and all(each.addresses[0] != block.end for each in block.successors):
        return False
    if code.past_padding(case.facts.entry, also_here=True) == target and not code.stated_extent(address):
        return False  # A jump has led to the padding before a function.
    if case.facts.author == "person" and not code.stated_extent(address):
        return _has_epilogue(block)  # Bare labels may be several entries to one routine.
    return not _only_prepares(case, block)


def _has_epilogue(block: Block) -> bool:
    return any(isinstance(each, Move) for each in block.events)


def _only_prepares(case: Case, last: Block) -> bool:
    """It has only tested or set registers for what follows, as a checking variant of `memcpy` does."""
    facts, code = case.facts, case.code
    way = [each for each in facts.blocks if facts.entry <= each.addresses[0] <= last.addresses[0]]
    unread: set[int] = set()
    for instruction in (each for block in way for each in block.instructions):
        if instruction.flow in _DOES_WORK or any(each.op in _STORES for each in instruction.effects):
            return False
        read, written = code.operands(instruction)
        unread = (unread - read) | written
    branch = last.instructions[-1]
    if branch.flow is Flow.BRANCH:
        return not facts.entry <= last.addresses[-1] + branch.displacement < last.end
    return unread.isdisjoint(case.convention.first_results) and not unread.isdisjoint(case.cpu.general)


def _falls_into_a_frame(case: Case, block: Block) -> bool:
    """If that code returned, stack-balance would see it."""
    facts = case.facts
    return any(
        facts.sp(each.before)[0].kind == "merged" and each not in facts.leading_to_exits
        for each in block.successors
    ) and bool(facts.located(Move))


def _within(case: Case, block: Block, entries: Collection[int]) -> Iterator[Doubt]:
    """With no bounds, nothing ends a block where its function ends."""
    released = case.sp_without_frame
    facts, code, is_by_hand = case.facts, case.code, case.facts.author == "person"
    moves = [each for each in block.events if isinstance(each, Move) and each.after == released]
    last = block.addresses[-1]
    into_thunk = block.instructions[-1].via != NONE and code.is_foreign(last) and code.looks_called(last)
    for position, address in enumerate(block.addresses[1:]) if entries or moves or into_thunk else ():
        is_entry = address in entries or code.is_exported(address) or (into_thunk and address == last)
        follows_epilogue = any(move.address < address for move in moves)
        if is_entry and (follows_epilogue or not is_by_hand) and facts.stack_pointers()[address] == released:
            yield _doubt(case, block.addresses[position], address)
    for move in () if is_by_hand else moves:
        following = block.addresses.index(move.address) + 1 if move.address in block.addresses else 0
        if following and any(each.padding and not each.flow for each in block.instructions[following:][:1]):
            yield Doubt(move.address, "runs-off", "padding follows an epilogue; a return may be missing")
