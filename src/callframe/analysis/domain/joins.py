"""What is known where paths meet."""

from __future__ import annotations

from math import gcd

from callframe.analysis.domain.arithmetic import Arithmetic
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.merges import Merges
from callframe.analysis.domain.state import Cell, State
from callframe.analysis.domain.values import (
    CLOBBERED,
    CLOBBERED_COPY,
    CLOBBERED_SLOT,
    HALF_SPAN,
    MODE_ON,
    Value,
    kind_of,
    must_be_restored,
)

_MARKS = (CLOBBERED_COPY, CLOBBERED, CLOBBERED_SLOT, MODE_ON)
_ANY_MARK = frozenset(_MARKS)
_MOST_CHOICES = 64


class Joiner:
    def __init__(self, arithmetic: Arithmetic, convention: RegisterRoles, *, sizes: bool) -> None:
        self._volatile_run = convention.volatile_run
        self._sizes = sizes
        self._arithmetic = arithmetic
        self._code = arithmetic.code
        self._sp = arithmetic.code.cpu.stack_pointer
        self.merges = Merges()
        self.follows_handed = False
        """What the caller gave in a register may stand among the places to jump to."""

    def states(self, old: State, new: State, address: int, *, widen: bool) -> State | None:
        """A state that covers both; None if `old` does. With `widen`, sets of numbers stop growing."""
        registers = first = old.registers
        second = new.registers
        span, untouched, lost, numbers = self._volatile_run
        idle, also_idle = first[span], second[span]
        if idle == untouched and also_idle == lost:
            registers = first[:]
            registers[span] = lost
        elif idle != also_idle and not (idle == lost and also_idle == untouched):
            numbers = range(len(first))
        for number in numbers:
            ours, theirs = first[number], second[number]
            if ours is theirs or ours == theirs:
                continue
            if theirs is CLOBBERED:
                value: Value = ours if ours is CLOBBERED_COPY else CLOBBERED
            elif ours is CLOBBERED and theirs is not CLOBBERED_COPY:
                continue
            elif number == self._sp:
                assert isinstance(ours, tuple) and isinstance(theirs, tuple)
                value = self.merges.join(ours, theirs, address)
            elif (ours is None or theirs is None) and ours not in _ANY_MARK and theirs not in _ANY_MARK:
                value = None
            elif self._sizes and not widen and (old.relations or new.relations):
                compared = self._arithmetic.as_compared
                value = self.values(
                    compared(ours, old.relations), compared(theirs, new.relations), widen=widen
                )
            else:
                value = self.values(ours, theirs, widen=widen)
            if value != ours:
                if registers is first:
                    registers = registers[:]
                registers[number] = value
        cells = old.cells if old.cells == new.cells else self._cells(old.cells, new.cells, widen)
        relations = old.relations
        if relations and relations != new.relations:
            relations = {
                key: mask | new.relations[key] for key, mask in relations.items() if key in new.relations
            }
        comparison = old.comparison if old.comparison == new.comparison else None
        compared_memory = old.compared if old.compared == new.compared else None
        same = (
            registers is first and (cells is old.cells or cells == old.cells) and relations == old.relations
        )
        holding = old.holding & new.holding
        if (
            same
            and comparison is old.comparison
            and compared_memory is old.compared
            and holding == old.holding
        ):
            return None
        return State(registers, cells, relations, comparison, compared_memory, holding)

    def _cells(self, old: dict[int, Cell], new: dict[int, Cell], widen: bool) -> dict[int, Cell]:
        cells, shared = old.copy(), len(old)
        for key, ours in old.items():
            theirs = new.get(key)
            if ours == theirs:
                continue
            if theirs is not None:
                same_size = ours[1] == theirs[1] or CLOBBERED_SLOT in (ours[0], theirs[0])
                value = self.values(ours[0], theirs[0], widen=widen) if same_size else None
                cells[key] = (value, max(ours[1], theirs[1]))
                continue
            shared -= 1
            del cells[key]
            _keep_lone_cell(cells, key, ours)
        for key in new.keys() - old.keys() if shared < len(new) else ():
            _keep_lone_cell(cells, key, new[key])
        return cells

    def values(self, ours: Value, theirs: Value, *, widen: bool = False) -> Value:
        if ours == theirs:
            return ours
        if ours in _ANY_MARK or theirs in _ANY_MARK:
            return next(mark for mark in _MARKS if ours is mark or theirs is mark)
        if ours is None or theirs is None:
            return None
        arithmetic = self._arithmetic
        if isinstance(ours, tuple) and isinstance(theirs, tuple) and ours[0].stack and theirs[0].stack:
            apart = ours[0].residue + ours[1] - theirs[0].residue - theirs[1]
            return arithmetic.somewhere(ours, gcd(apart, theirs[0].step))
        first, second = self._destinations(ours), self._destinations(theirs)
        if self.follows_handed and bool(first) != bool(second):
            first, second = first or _if_given(ours), second or _if_given(theirs)
        if first or second:
            members = first | second
            is_choice = first and second and len(members) <= _MOST_CHOICES
            return (arithmetic.intern("choice", members=members), 0) if is_choice else None
        if not arithmetic.symbolic or any(type(each) is tuple and each[0].stack for each in (ours, theirs)):
            return None
        arithmetic.relations = {}
        one, other = arithmetic.numbers(ours), arithmetic.numbers(theirs)
        step = gcd(one.step, other.step, one.offset - other.offset)
        if one.limit is None or other.limit is None or widen:
            same = one.offset == other.offset and not widen
            return arithmetic.number(step, None, one.offset if same else one.offset % step)
        low = min(one.offset, other.offset)
        high = max(one.offset + one.limit, other.offset + other.limit)
        checked = any(
            each.checked and (each.offset, each.offset + (each.limit or 0)) == (low, high)
            for each in (one, other)
        )
        return arithmetic.number(step, high - low, low, checked)

    def _destinations(self, value: Value) -> frozenset[Value]:
        """The value as a set of places that code may jump to; empty if it is none."""
        if isinstance(value, int):
            code = self._code
            return frozenset(
                [value]
                if value >= code.lowest_code and (value in code.externals or code.is_code(value))
                else []
            )
        if (
            value is not None
            and value[0].kind == "table"
            and (value[1] or value[0].width == self._code.cpu.word)
        ):
            return frozenset([value])
        return value[0].members if value is not None and value[0].kind == "choice" else frozenset()


def _if_given(value: Value) -> frozenset[Value]:
    return frozenset([value] if kind_of(value) == "entry" and not must_be_restored(value) else [])


def _keep_lone_cell(cells: dict[int, Cell], key: int, cell: Cell) -> None:
    """What is left of a cell that only one of two paths has."""
    if cell[0] is CLOBBERED_SLOT:
        cells[key] = cell
    elif 0 <= key < HALF_SPAN:
        # Without a cell it would read as the argument that the caller left there.
        cells[key] = (None, cell[1])
