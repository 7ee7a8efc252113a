"""Corrects the guesses at what unseen callees remove, so that the stack balances."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence

from callframe.analysis.code.authorship import Author
from callframe.analysis.domain.facts import Access, Block, Call, Exit, Facts, Move
from callframe.analysis.domain.values import HALF_SPAN, entry_register
from callframe.analysis.flow.callees import Callees
from callframe.analysis.flow.pop_guesses import possible_pops, stated_by_unwind_table
from callframe.analysis.solve.equations import Sum, solved
from callframe.arch.effects import Flow, Op


def _is_open(call: Call) -> bool:
    return not call.tail and call.returns and call.callee.summary.pops is None


def _unknown(call: Call) -> Hashable:
    return call.callee.name or call.callee.entry or call.address


def _moved(sp: Sum | None, move: Move, block: Block, facts: Facts) -> Sum | None:
    effects = block.instructions[block.addresses.index(move.address)].effects
    is_set = any(
        each.target == facts.stack_pointer != each.left and each.op in (Op.COPY, Op.ADD) for each in effects
    )
    # A routine that is run in place, and moves sp by more than a pop, takes it from the frame pointer.
    in_place = any(isinstance(event, Call) and event.inlined for event in block.events)
    is_set |= (
        in_place and move.address == block.addresses[-1] and move.after[1] - move.before[1] > facts.abi.word
    )
    if sp is not None and not is_set and move.after[0] is move.before[0]:
        return sp.plus(move.after[1] - move.before[1])
    base, offset = move.after
    return Sum(base.key + offset) if base.kind in ("cfa", "realigned") else None


def _is_pop(access: Access, block: Block) -> bool:
    if access.action != "read" or access.place != access.sp:
        return False
    instruction = block.instructions[block.addresses.index(access.address)]
    loads = any(each.op is Op.LOAD and instruction.writes(each.left) for each in instruction.effects[:1])
    return loads or instruction.flow is Flow.CALL


def _is_save(access: Access, preserved: Container[int]) -> bool:
    return access.action == "push" and entry_register(access.value) in preserved


def _conditions(facts: Facts, preserved: Container[int]) -> tuple[list[Sum], list[Sum]]:
    """Sums that are 0 if the stack balances, and sums that are at most 0 if no callee removes a save."""
    equations: list[Sum] = []
    limits: list[Sum] = []
    popped = {each.register for block, each in facts.located(Access) if _is_pop(each, block)}
    first = facts.blocks[0]
    arriving: dict[Block, Sum | None] = {first: Sum(facts.sp(first.before)[1])}
    work: list[tuple[Block, dict[int, Sum]]] = [(first, {})]
    while work:
        block, saved_at = work.pop()
        sp = arriving[block]
        leaves = any(isinstance(event, Exit) for each in (block, *block.successors) for event in each.events)
        for event in block.events:
            if isinstance(event, Move):
                sp = _moved(sp, event, block, facts)
            elif sp is None:
                continue
            elif isinstance(event, Call) and _is_open(event):
                sp = sp.plus(terms={_unknown(event): 1})
                limits += _above_saves(sp.plus(event.pops), saved_at, popped)
            elif isinstance(event, Exit):
                equations.append(sp.plus(facts.abi.word))
            elif isinstance(event, Access) and _is_save(event, preserved):
                saved_at = {entry_register(event.value): sp.plus(-event.size)} | saved_at
            elif isinstance(event, Access) and event.action == "push":
                limits += _above_saves(sp, saved_at, popped)
            elif isinstance(event, Access) and event.register in saved_at and _is_pop(event, block):
                equations += [sp.plus(*saved_at[event.register], sign=-1)] if leaves else []
                saved_at = {each: place for each, place in saved_at.items() if each != event.register}
        for successor in block.successors:
            if successor not in arriving:
                arriving[successor] = sp
                work.append((successor, saved_at))
            elif sp and successor in facts.leading_to_exits and (other := arriving[successor]):
                equations.append(sp.plus(*other, sign=-1))
    return _mendable(equations), _mendable(limits)


def _above_saves(sp: Sum, saved_at: Mapping[int, Sum], popped: Container[int]) -> list[Sum]:
    """How far sp is above the latest save, if there is one. A push that is never popped is none."""
    return [sp.plus(*place, sign=-1) for register, place in saved_at.items() if register in popped][:1]


def _mendable(sums: Iterable[Sum]) -> list[Sum]:
    """What no unknown can mend is for the rules to report. Nor do places on two bases compare."""
    distinct = {(each.constant, *each.terms.items()): each for each in sums}.values()
    kept = (each for each in distinct if each.terms and abs(each.constant) < HALF_SPAN)
    return sorted(kept, key=lambda each: len(each.terms))


def _options(group: Sequence[Call], callees: Callees, author: Author) -> Sequence[int]:
    code = callees.code
    if author != "person" and any(stated_by_unwind_table(call, code) is not None for call in group):
        return [group[0].pops]
    return min((possible_pops(call, callees, author) for call in group), key=len)


def balancing_pops(facts: Facts, callees: Callees) -> dict[int, int] | None:
    """Other pops, by call site, to try next; None if there are none."""
    calls = list(filter(_is_open, facts.events(Call)))
    groups: dict[Hashable, list[Call]] = {}
    for call in calls:
        groups.setdefault(_unknown(call), []).append(call)
    # One callee removes the same at every call: start from the least that was guessed for it.
    guessed = {name: min(call.pops for call in group) for name, group in groups.items()}
    if not calls or any(call.pops != guessed[_unknown(call)] for call in calls):
        return {call.address: guessed[_unknown(call)] for call in calls} or None
    options = {
        name: [pops - guessed[name] for pops in _options(group, callees, facts.author)]
        for name, group in groups.items()
    }
    corrections = solved(*_conditions(facts, callees.default.preserved), options)
    if corrections is None or not any(corrections.values()):
        return None
    return {call.address: call.pops + corrections[_unknown(call)] for call in calls}
