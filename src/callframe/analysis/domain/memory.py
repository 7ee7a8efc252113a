"""Loads and stores: slots of the stack, saves of the caller's values elsewhere, and constant data."""

from __future__ import annotations

from callframe.analysis.domain.arithmetic import Arithmetic
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import (
    ABSOLUTE,
    CLOBBERED,
    CLOBBERED_SLOT,
    HALF_SPAN,
    SPAN,
    Place,
    Value,
    entry_register,
    lineage,
    misalignment,
)
from callframe.arch.effects import NONE

_WIDEST_CELL = 8
_STACK_GRAIN = 16
_NUMBERS = ("number", "symbol", "masked", "narrowed")
_MANY_CELLS = 96
_MOST_CELLS = 256


class Memory:
    """Changes the cells of the states it is given, and remembers what the function lets others reach."""

    def __init__(self, arithmetic: Arithmetic, convention: RegisterRoles) -> None:
        self._arithmetic = arithmetic
        self._code = arithmetic.code
        self._shadow_space = convention.abi.shadow_space
        self._lowest_taken: dict[int, int] = {}
        """For each base, by its key over SPAN, the lowest cell whose address has been taken."""
        self._steers: set[int] = set()
        """The cells that have held a value which can decide who is called, or how much is allocated."""
        self._dropped: dict[int, bool] = {}
        """Cells for which there was no room, and whether the caller may want what they held."""
        self.lets_sp_out = False
        """It stores sp itself, which may be the address of a local."""
        self.misses_a_save = False
        self.return_points: set[int] = set()
        self.stack_pointers: set[Place] = set()
        """Every value that sp has had."""
        self.is_compiled = False
        self.saves_all = False
        """Whatever a register held at entry is a save, as in an interrupt handler."""
        self.saved_outside_frame: set[Value] = set()
        self.data: set[tuple[int, int]] = set()
        """What is read from executable sections. Of a table, only the first byte is sure."""
        self.dereferenced: set[int] = set()
        """Constants that loads count from."""

    def note_address(self, place: Place) -> None:
        serial, key = place[0].key // SPAN, place[0].key + place[1]
        if key < self._lowest_taken.get(serial, key + 1):
            self._lowest_taken[serial] = key

    def load_slot(self, state: State, place: Place, size: int, signed: bool) -> Value:
        base, offset = place
        cell = state.cells.get(base.key + offset)
        if cell is None:
            if base.key + offset in self._dropped:
                self.misses_a_save |= self._dropped[base.key + offset]
                return None
            if base.key or offset < 0 or size > _WIDEST_CELL:
                return None
            argument = self._arithmetic.intern("argument", parent=place), 0
            return self._arithmetic.narrow(argument, size, signed) if size <= self._arithmetic.word else None
        value, stored = cell
        if value is CLOBBERED_SLOT or (size == stored and (not signed or size == self._arithmetic.word)):
            return value
        return self._arithmetic.narrow(value, size, signed) if size <= stored else None

    def name_slot(self, state: State, place: Place, size: int, symbol: Value) -> None:
        """What was just loaded from a slot is what the slot holds."""
        if len(state.cells) <= _MANY_CELLS:
            state.cells[_key(place)] = (symbol, size)
            self._steers.add(_key(place))

    def store_slot(
        self, state: State, place: Place, size: int, value: Value, sp: Place, *, keep: bool
    ) -> None:
        base, offset = place
        key = base.key + offset
        _erase(state, key, size)
        # A zero at the base itself is a probe, which compilers make only where the gap is not empty.
        if base.kind == "realigned" and offset + size > 0 and (offset, value) != (0, 0):
            _erase_saves_in_reach(state, place, size)
        if value is not None and self._may_choose_a_target(value):
            self._steers.add(key)
        # Every block has a copy of the cells, so a frame with very many keeps only those that matter.
        cells = state.cells
        matters = type(value) is tuple and (value[0].must_be_restored or value[0].stack)
        if len(cells) > _MANY_CELLS and not matters:
            value, keep = None, False
        # A slot of unknown content matters only where a call may overwrite it, or it held an argument.
        at_risk = base is sp[0] and offset < sp[1] + self._shadow_space
        if value is None and not (keep or at_risk or 0 <= key < HALF_SPAN):
            return
        if len(cells) > _MOST_CELLS:
            self._dropped[key] = matters or self._dropped.get(key, False)
            return
        if 0 < size <= _WIDEST_CELL:
            cells[key] = (value, size)
        else:
            for start in range(0, min(size, 8 * _WIDEST_CELL), _WIDEST_CELL):
                cells[key + start] = (value, min(size - start, _WIDEST_CELL))

    def load(self, state: State, address: Value, size: int, signed: bool) -> Value:
        """From anywhere but a known slot of the stack."""
        arithmetic = self._arithmetic
        if address is None or size > _WIDEST_CELL:
            return arithmetic.narrow(None, size, signed)
        if state.compared is not None and state.compared[:2] == (address, size):
            return arithmetic.narrow(state.compared[2], size, signed)
        if self.saved_outside_frame and (cell := state.cells.get(_key(address))) and cell[1] == size:
            return cell[0]
        if isinstance(address, int):
            if self._code.is_code(address):
                self.data.add((address, address + size))
            number = self._code.read(address, size, signed=signed) if size <= arithmetic.word else None
            return arithmetic.narrow(None, size, signed) if number is None else number & arithmetic.mask
        base, start = address[0], address[1] & arithmetic.mask
        if base.kind == "table" and size == 1 and start in arithmetic.taken:
            # An index that has itself been read from a table.
            return arithmetic.intern("table", width=size, signed=signed, address=start), 0
        if base.kind in ("number", "symbol") and size <= arithmetic.word and arithmetic.is_address(start):
            if self._code.is_code(start):
                self.data.add((start, start + 1))
            step = base.step if base.step >= size else size
            fields = {"step": step, "limit": base.limit, "checked": base.checked and step == base.step}
            return arithmetic.intern("table", width=size, signed=signed, address=start, **fields), 0
        return arithmetic.narrow(None, size, signed)

    def store(self, state: State, address: Value, size: int, value: Value) -> None:
        state.compared = None
        if self._steers and not isinstance(address, int):
            self._forget_target_choices(state, in_frame=address is not None and address[0].stack)
        saves = isinstance(value, tuple) and (value[0].must_be_restored or value in self.stack_pointers)
        if saves:
            self.saved_outside_frame.add(value)
        if (
            self.saved_outside_frame
            and address is not None
            and (isinstance(address, int) or address[0].exact)
        ):
            _erase(state, _key(address), size)
            if saves:
                state.cells[_key(address)] = (value, size)

    def _may_choose_a_target(self, value: Value) -> bool:
        """It is a function, a constant that points to one, or a number that a comparison may limit."""
        if isinstance(value, tuple):
            base = value[0]
            is_number = base.kind in _NUMBERS and not base.must_be_restored and not _is_alignment_gap(value)
            return is_number or base.kind in ("choice", "table")
        if value is None or value < self._code.lowest_code or value in self.return_points:
            return False
        return value in self._code.externals or self._code.leads_to_a_function(value)

    def _forget_target_choices(self, state: State, *, in_frame: bool) -> None:
        """A store through a pointer can reach any local, once an address in the frame has been taken."""
        cells = state.cells
        for key in cells.keys() & self._steers if in_frame or self._lowest_taken or self.lets_sp_out else ():
            value, size = cells[key]
            if value is not None and self._may_choose_a_target(value):
                cells[key] = (self._unbounded(value), size)

    def _unbounded(self, value: Value) -> Value:
        """A size that is rounded for an alloca is the compiler's own temporary, rather than a variable."""
        is_rounded = isinstance(value, tuple) and value[0].step >= _STACK_GRAIN and value[0].kind != "table"
        return value if is_rounded else None

    def after_call(self, state: State, sp: Place, shadow_space: int, given: list[Value]) -> None:
        """The callee has used the stack under sp, and may have written where it was given an address.

        `given` is what the registers held at the call.
        """
        state.compared = None
        cells, lowest_taken = state.cells, self._lowest_taken
        top, bottom = sp[0].key + sp[1] + shadow_space, sp[0].key - HALF_SPAN
        exposed = []
        for key, cell in cells.items():
            value = cell[0]
            if bottom < key < top:
                if value is not CLOBBERED_SLOT:
                    cells[key] = (CLOBBERED_SLOT, cell[1])
            elif value is None or (type(value) is tuple and value[0].must_be_restored):
                continue
            elif key >= lowest_taken.get((key + HALF_SPAN) // SPAN, key + 1):
                exposed.append(key)
        for key in exposed:
            self._expose(state, key, given)
        # From a pointer to one field, a callee can reach those before it.
        if self._steers:
            self._forget_target_choices(state, in_frame=False)

    def _expose(self, state: State, key: int, given: list[Value]) -> None:
        cells = state.cells
        value, size = cells[key]
        if (
            value is CLOBBERED_SLOT
            or value is CLOBBERED
            or value == self._code.program.got
            or (type(value) is int and self._code.is_switch_table(value))
            or _is_alignment_gap(value)
            or (self.saves_all and entry_register(value) != NONE)
        ):
            return
        if isinstance(value, tuple) and value[0].stack:
            if value[0].exact and value not in self.stack_pointers and not self._is_frame_address(value):
                cells[key] = (self._arithmetic.somewhere(value, 1), size)
            elif value[0].exact and self.is_compiled and self._is_handed_over(key, given, state.registers):
                cells[key] = (None, size)
        elif isinstance(value, tuple) and value[0].step >= _STACK_GRAIN and value[0].kind != "table":
            # Rounded for an alloca: the compiler's own temporary rather than a variable.
            cells[key] = (self._arithmetic.number(value[0].step, None, value[1]), size)
        elif 0 <= key < HALF_SPAN:
            cells[key] = (None, size)
        elif not (isinstance(value, tuple) and value[0].kind == "argument"):
            del cells[key]

    def _is_handed_over(self, key: int, given: list[Value], left: list[Value]) -> bool:
        """A register that the call does not keep pointed at this very cell, so it holds no saved sp."""
        for register in self._code.cpu.general:
            before = given[register]
            if type(before) is tuple and before != left[register] and _key(before) == key:
                return True
        return False

    @staticmethod
    def _is_frame_address(place: Place) -> bool:
        """A function that realigns its stack keeps the CFA in a slot."""
        return place[0].kind == "cfa" and place[1] == 0

    def release(self, state: State, before: Place, after: Place) -> None:
        """Forget the slots of areas that sp has left for good."""
        for base in set(lineage(before[0])) - set(lineage(after[0])):
            is_still_above = (
                base.unit is not None and after[0].unit is base.unit and after[0].factor >= base.factor
            )
            if base.kind in ("alloca", "merged") and not is_still_above:
                for key in [key for key in state.cells if abs(key - base.key) < HALF_SPAN]:
                    del state.cells[key]


def _is_alignment_gap(value: Value) -> bool:
    """What was taken off sp to align it. Like a saved sp, it is no variable."""
    parent = value[0].parent if isinstance(value, tuple) and value[0].kind == "masked" else None
    return parent is not None and parent[0].stack


def _key(address: int | Place) -> int:
    return ABSOLUTE + address if isinstance(address, int) else address[0].key + address[1]


def _erase_saves_in_reach(state: State, place: Place, size: int) -> None:
    """The gap above a realigned base may be of any size, so a store up there can land on several slots."""
    base, offset = place
    if base.parent is not None and base.limit is not None:
        top, least = (
            base.parent[0].key + base.parent[1] + offset,
            misalignment(base.parent, base.parent[0].step) or 0,
        )
        for key, (value, _) in list(state.cells.items()):
            if (
                top - base.limit <= key < top - least + size
                and isinstance(value, tuple)
                and value[0].must_be_restored
            ):
                del state.cells[key]


def _erase(state: State, key: int, size: int) -> None:
    cells = state.cells
    low, high = key - _WIDEST_CELL, key + size
    overlapping = []
    for other in cells if len(cells) < _WIDEST_CELL + size else cells.keys() & range(low + 1, high):
        if low < other < high and other + cells[other][1] > key:
            overlapping.append(other)
    for other in overlapping:
        del cells[other]
