"""Stores that may move the table of handlers by way of an argument, a result, an index or a variable.

Addresses near the register are followed through registers, frames and calls. Memory is not followed: once
the address of the register, or of a block around it, is there, any store may go through it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import cycle, takewhile

from callframe.analysis import Analysis
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Block, Call, Exit, Facts
from callframe.analysis.domain.values import bounds
from callframe.arch.effects import NONE, PC, Effect, Op, fixed_operand
from callframe.arch.traps import ExceptionModel
from callframe.stack_use.constants.state import STACK_TOP, in_stack
from callframe.stack_use.exceptions.addresses import (
    ANYTHING,
    Holdings,
    Term,
    Terms,
    combined,
    exactly,
    having,
    joined,
)
from callframe.stack_use.exceptions.use import NEAR, ExceptionUse
from callframe.stack_use.usage import Usage

_MOST_NESTED = 24
_STORED = "the address of the vector table's register is kept in memory"
_HANDED = "the address of the vector table's register is handed to code that is not followed"


def indirect_moves(
    analysis: Analysis, model: ExceptionModel, uses: Mapping[int, ExceptionUse], usages: Collection[Usage]
) -> dict[int, dict[int, str]]:
    """By function, each instruction at fault, with the reason if it is not the store itself."""
    pending = [entry for entry, use in uses.items() if use.is_near_table_register]
    follower = _Follower(analysis, model)
    while pending:
        entry = pending.pop()
        if follower.results(entry, {}) and entry not in follower.returning:
            follower.returning.add(entry)
            callers = {each.entry for each in usages if any(entry in site.targets for site in each.sites)}
            follower.forget(callers)
            pending += sorted(callers)
    direct = {(entry, address) for entry, use in uses.items() for address, _ in use.tables}
    found: dict[int, dict[int, str]] = {}
    for (entry, address), reason in sorted(follower.found.items()):
        if (entry, address) not in direct and entry in uses:
            found.setdefault(entry, {})[address] = reason
    return found


def held_in_data(code: Code, model: ExceptionModel, uses: Collection[ExceptionUse]) -> Iterator[str]:
    """A reason for each word that points at the register or its block, and that is no literal of the code."""
    word, literals = code.cpu.word, {place for use in uses for place in use.literals}
    for section in code.program.sections:
        data = bytes(section.data)
        for pointer in (model.table_register, *model.table_blocks):
            offset = -1
            while (offset := data.find(pointer.to_bytes(word, "little"), offset + 1)) >= 0:
                place = section.address + offset
                if place not in literals and not (section.executable and place % word):
                    name = code.name_at(place) or f"{code.program.printed_address(place):#x}"
                    yield f"the data at {name} holds {pointer:#x}, by which a store can move the vector table"


@dataclass
class _Visit:
    """What one function does with the addresses, on any path."""

    entry: int
    accessed: set[int] = field(default_factory=set)
    handed: dict[tuple[int, int], bool] = field(default_factory=dict)
    """Each place and pointer that may leave sight, and whether that counts even if it serves an access."""
    in_frame: dict[int, int] = field(default_factory=dict)
    """The slots that are given a pointer, each with the store."""
    shares_frame: bool = False


class _Follower:
    def __init__(self, analysis: Analysis, model: ExceptionModel) -> None:
        self.found: dict[tuple[int, int], str] = {}
        self.returning: set[int] = set()
        """The functions that may return an address near the register, whatever they are given."""
        self._analysis, self._code, self._model = analysis, analysis.code, model
        cpu, abi = analysis.cpu, analysis.program.abi
        self._word, self._mask = cpu.word, (1 << 8 * cpu.word) - 1
        self._arguments = [cpu.number(each) for each in abi.integer_arguments]
        self._result_registers = [cpu.number(each) for each in abi.integer_results]
        self._pointers = {model.table_register, *model.table_blocks}
        self._bases = frozenset(self._pointers).union(
            range(max(model.table_blocks), model.table_register + cpu.word)
        )
        """With an index, these may reach the register. Any other is taken for the start of another array."""
        self._known: dict[tuple[int, frozenset[tuple[int, Terms]]], Holdings] = {}
        self._depth = 0

    def forget(self, entries: Collection[int]) -> None:
        self._known = {key: each for key, each in self._known.items() if key[0] not in entries}

    def _is_near(self, constant: int) -> bool:
        return constant & -NEAR == self._model.table_register & -NEAR

    def _pointers_in(self, terms: Terms) -> set[int]:
        """Any store could follow. An indexed one is the address of an element, and often half worked out."""
        return {each.constant for each in terms if not each.is_indexed} & self._pointers

    def results(self, entry: int, given: Holdings) -> Holdings:
        """The result registers that may hold an address near the register."""
        key = entry, frozenset(given.items())
        if key not in self._known:
            self._known[key] = {}
            self._depth += 1
            self._known[key] = self._follow(self._analysis.facts(entry), given)
            self._depth -= 1
        return self._known[key]

    def _follow(self, facts: Facts, given: Holdings) -> Holdings:
        visit, results = _Visit(facts.entry), Holdings()
        before, pending = {facts.blocks[0]: given}, {facts.blocks[0]}
        for block in takewhile(lambda _: pending, cycle(facts.blocks)):
            if block not in pending:
                continue
            pending.remove(block)
            held = self._through(visit, facts, block, dict(before[block]))
            for event in (each for each in block.events if isinstance(each, Exit)):
                for each in self._result_registers:
                    if having(terms := held.get(each, ANYTHING), self._is_near):
                        results[each] = results.get(each, ANYTHING) | terms
                        if self._code.is_taken(facts.entry) or self._code.program.kind == "object":
                            for pointer in self._pointers_in(terms) if not given else ():
                                visit.handed.setdefault((event.address, pointer), False)
            for successor in block.successors:
                old = before.get(successor)
                if (grown := held if old is None else joined(old, held, self._bases)) is not None:
                    before[successor] = grown
                    pending.add(successor)
        for (address, pointer), counts in visit.handed.items():
            if counts or pointer not in visit.accessed:
                self.found.setdefault((facts.entry, address), _HANDED)
        for address in visit.in_frame.values() if visit.shares_frame else ():
            self.found.setdefault((facts.entry, address), _STORED)
        return results

    def _through(self, visit: _Visit, facts: Facts, block: Block, held: Holdings) -> Holdings:
        low, high = bounds(facts.sp(block.before))
        held[facts.stack_pointer] = frozenset({Term(STACK_TOP + (high or 0), low is None or low != high)})
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            for effect in instruction.effects:
                if effect.op in (Op.STORE, Op.PUSH):
                    self._store(visit, held, effect, address)
                elif effect.target != NONE:
                    held[effect.target] = self._value(visit, held, effect, address)
            for each in instruction.clobbers:
                held.pop(each, None)
        for event in block.events:
            if isinstance(event, Call):
                held = self._call(visit, held, event)
        return held

    def _sum(self, held: Holdings, effect: Effect, address: int) -> Terms:
        left = effect.left
        terms = held.get(left, ANYTHING) if left >= 0 else exactly(fixed_operand(left, address))
        if effect.right != NONE:
            index = combined(Op.MULTIPLY, held.get(effect.right, ANYTHING), exactly(effect.scale), self._mask)
            terms = combined(Op.ADD, terms, index, self._mask)
        return combined(Op.ADD, terms, exactly(effect.constant), self._mask)

    def _places(self, visit: _Visit, held: Holdings, effect: Effect, address: int) -> Terms:
        for register in (effect.left, effect.right):
            visit.accessed |= self._pointers_in(held.get(register, ANYTHING))
        return self._sum(held, effect, address)

    def _value(self, visit: _Visit, held: Holdings, effect: Effect, address: int) -> Terms:
        op, left = effect.op, held.get(effect.left, ANYTHING)
        right = exactly(effect.constant) if effect.right == NONE else held.get(effect.right, ANYTHING)
        if op is Op.ADD:
            visit.accessed |= self._pointers_in(left)
            return self._sum(held, effect, address)
        if op in (Op.LOAD, Op.LOAD_SIGNED):
            places = self._places(visit, held, effect, address)
            # One indexed place in the frame stands for all of them.
            anywhere = [each for each in places if each.is_indexed and in_stack(each.constant)]
            return frozenset().union(
                *(self._load(held, each, effect) for each in places.difference(anywhere[1:]))
            )
        if op is Op.COPY:
            return combined(Op.AND, left, exactly((1 << 8 * effect.size) - 1), self._mask)
        return left | right if op is Op.SELECT else combined(op, left, right, self._mask)

    def _load(self, held: Holdings, place: Term, effect: Effect) -> Terms:
        if effect.size != self._word:
            return ANYTHING
        if in_stack(place.constant) and place.is_indexed:
            slots = (terms for key, terms in held.items() if in_stack(key))
            return ANYTHING.union(e for terms in slots for e in terms if self._is_near(e.constant))
        if in_stack(place.constant):
            return held.get(place.constant, ANYTHING)
        value = self._code.read(place.constant, self._word, writable=effect.left == PC)
        return ANYTHING if value is None or place.is_indexed else exactly(value)

    def _store(self, visit: _Visit, held: Holdings, effect: Effect, address: int) -> None:
        value, register = held.get(effect.target, ANYTHING), self._model.table_register
        places = self._places(visit, held, effect, address)
        for place, is_indexed in places:
            if place in self._bases if is_indexed else -effect.size < place - register < self._word:
                self.found[visit.entry, address] = ""
            if in_stack(place):
                is_sure = len(places) == 1 and not is_indexed and effect.size == self._word
                held[place] = value if is_sure else value | held.get(place, ANYTHING)
                if self._pointers_in(value) and effect.op is Op.STORE:
                    visit.in_frame[place] = address
                    visit.shares_frame |= is_indexed
            elif self._pointers_in(value):
                self.found.setdefault((visit.entry, address), _STORED)
            else:
                visit.shares_frame |= bool(having(value, in_stack))

    def _call(self, visit: _Visit, held: Holdings, call: Call) -> Holdings:
        summary, entry = call.callee.summary, call.callee.entry
        carriers = self._code.cpu.general if call.inlined else self._arguments
        given = {each: held[each] for each in carriers if having(held.get(each, ANYTHING), self._is_near)}
        lends_frame = any(having(held.get(each, ANYTHING), in_stack) for each in self._arguments)
        cfa = STACK_TOP + (bounds(call.sp)[1] or 0)
        reach = summary.reach if summary.seen else self._word
        visit.shares_frame |= lends_frame or any(0 <= slot - cfa < reach for slot in visit.in_frame)
        after = {
            key: terms | ANYTHING if lends_frame and in_stack(key) else terms
            for key, terms in held.items()
            if in_stack(key) or key in summary.kept
        }
        targets = [*([] if entry is None else [entry]), *call.targets]
        if targets and all(map(self._code.is_code, targets)) and self._depth < _MOST_NESTED:
            for target in (each for each in targets if given or each in self.returning):
                for register, terms in self.results(target, given).items():
                    if register not in summary.kept:
                        after[register] = after.get(register, ANYTHING) | terms
        elif not call.callee.helper:
            # What has served an access is as a rule only left over, unless it is in the first argument.
            for register, terms in given.items():
                for key in ((call.address, each) for each in self._pointers_in(terms)):
                    visit.handed[key] = visit.handed.get(key, False) or register == self._arguments[0]
        return after
