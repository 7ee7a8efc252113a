"""Corrects the guesses at what unseen callees remove, so that the stack balances."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from callframe.analysis.callees import Callees
from callframe.analysis.facts import Access, Block, Call, Exit, Facts, Move
from callframe.analysis.pop_guesses import possible_pops, stated_by_unwind_table
from callframe.analysis.values import entry_register
from callframe.arch.effects import Flow, Op

_PASSES = 4


class _Sum(NamedTuple):
    """A number of bytes, plus so many times the correction to each unknown."""

    constant: int
    terms: Mapping[Hashable, int] = {}

    def plus(self, constant: int = 0, terms: Mapping[Hashable, int] | None = None, sign: int = 1) -> _Sum:
        total = Counter(self.terms)
        total.update({name: sign * times for name, times in (terms or {}).items()})
        return _Sum(self.constant + sign * constant, {name: times for name, times in total.items() if times})

    def value(self, corrections: Mapping[Hashable, int]) -> int:
        return self.constant + sum(times * corrections[name] for name, times in self.terms.items())


def _is_open(call: Call) -> bool:
    return not call.tail and call.returns and call.callee.summary.pops is None


def _unknown(call: Call) -> Hashable:
    return call.callee.name or call.callee.entry or call.address


def _moved(sp: _Sum | None, move: Move, block: Block, facts: Facts) -> _Sum | None:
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
    return _Sum(move.after[1]) if move.after[0] is facts.cfa else None


def _is_pop(access: Access, block: Block) -> bool:
    if access.action != "read" or access.place != access.sp:
        return False
    instruction = block.instructions[block.addresses.index(access.address)]
    return instruction.flow is Flow.CALL or any(each.op is Op.LOAD for each in instruction.effects[:1])


def _first_pushes(facts: Facts, preserved: Sequence[int]) -> dict[int, Access]:
    pushes: dict[int, Access] = {}
    for access in facts.events(Access):
        if (
            access.action == "push"
            and access.place[0] is facts.cfa
            and entry_register(access.value) in preserved
        ):
            pushes.setdefault(entry_register(access.value), access)
    return pushes


def _room_under_saves(facts: Facts, pushes: Mapping[int, Access]) -> dict[Hashable, int]:
    """A register that is pushed just before a call, and popped later, is no argument for it to remove."""
    popped = {each.register for block, each in facts.located(Access) if _is_pop(each, block)}
    saves = [push for register, push in pushes.items() if register in popped]
    return {
        _unknown(call): min(push.place[1] for push in own) - call.sp[1]
        for block, call in facts.located(Call)
        if call.sp[0] is facts.cfa and (own := [push for push in saves if push in block.events])
    }


def _equations(facts: Facts, pushes: Mapping[int, Access]) -> Iterator[_Sum]:
    """Sums that are zero if the stack balances: at meetings of paths, at restores and at exits."""
    saved_at = {register: push.place[1] for register, push in pushes.items()}
    first = facts.blocks[0]
    arriving: dict[Block, _Sum | None] = {first: _Sum(facts.sp(first.before)[1])}
    work = [first]
    while work:
        block = work.pop()
        sp = arriving[block]
        leaves = any(isinstance(event, Exit) for each in (block, *block.successors) for event in each.events)
        for event in block.events:
            if isinstance(event, Move):
                sp = _moved(sp, event, block, facts)
            elif sp is None:
                continue
            elif isinstance(event, Call) and _is_open(event):
                sp = sp.plus(terms={_unknown(event): 1})
            elif isinstance(event, Exit):
                yield sp.plus(facts.abi.word)
            elif (
                leaves and isinstance(event, Access) and event.register in saved_at and _is_pop(event, block)
            ):
                yield sp.plus(-saved_at[event.register])
        for successor in block.successors:
            if successor not in arriving:
                arriving[successor] = sp
                work.append(successor)
            elif sp and successor in facts.leading_to_exits and (other := arriving[successor]):
                yield sp.plus(*other, sign=-1)


def _options(group: Sequence[Call], callees: Callees, room: int | None) -> Sequence[int]:
    code = callees.code
    if code.compiled and any(stated_by_unwind_table(call, code) is not None for call in group):
        return [group[0].pops]
    possible = min((possible_pops(call, callees) for call in group), key=len)
    return [pops for pops in possible if room is None or pops <= room] or possible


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
    pushes = _first_pushes(facts, callees.default.preserved)
    rooms = _room_under_saves(facts, pushes)
    options = {
        name: [pops - guessed[name] for pops in _options(group, callees, rooms.get(name))]
        for name, group in groups.items()
    }
    # What no unknown can mend is for the rules to report.
    mendable = (each for each in _equations(facts, pushes) if each.terms)
    equations = sorted(mendable, key=lambda equation: len(equation.terms))
    corrections = _solved(equations, options)
    if corrections is None or not any(corrections.values()):
        return None
    return {call.address: call.pops + corrections[_unknown(call)] for call in calls}


def _solved(
    equations: Sequence[_Sum], options: Mapping[Hashable, Sequence[int]]
) -> dict[Hashable, int] | None:
    """Each equation, the shortest first, adjusts the unknowns that no earlier one has settled."""
    corrections = dict.fromkeys(options, 0)
    for turn in range(_PASSES):
        settled: set[Hashable] = set()
        for equation in equations:
            reopened = [
                name for name in equation.terms if name in settled and turn and len(equation.terms) > 1
            ]
            for name in (*(name for name in equation.terms if name not in settled), *reopened):
                wanted = corrections[name] - equation.value(corrections) / equation.terms[name]
                corrections[name] = min((abs(option - wanted), option) for option in options[name])[1]
            settled.update(equation.terms)
        if not any(equation.value(corrections) for equation in equations):
            return corrections
    return None
