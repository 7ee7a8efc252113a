"""Applies the effects of instructions to a state, and records what they do to the stack."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import gcd

from callframe.analysis.domain.arithmetic import VECTOR_PARTS, Arithmetic
from callframe.analysis.domain.branches import refined
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Access, Action, AlignedAccess, Event, Move, Use
from callframe.analysis.domain.memory import Memory
from callframe.analysis.domain.state import Comparison, State
from callframe.analysis.domain.values import (
    CLOBBERED,
    CLOBBERED_COPY,
    CLOBBERED_SLOT,
    MODE_ON,
    Place,
    Value,
    kind_of,
)
from callframe.arch.effects import NONE, PC, Effect, Flow, Instruction, Op, fixed_operand

_LARGEST_ALIGNMENT = 1 << 12
_NEARBY = 1 << 10
_LONGEST_LEAVING = 8
_ADD, _COMPARE = Op.ADD, Op.COMPARE


class Stepper:
    def __init__(
        self, arithmetic: Arithmetic, convention: RegisterRoles, join: Callable[[Value, Value], Value]
    ) -> None:
        self.arithmetic = arithmetic
        self.memory = Memory(arithmetic, convention)
        self._join = join
        self._code = arithmetic.code
        self._cpu = convention.cpu
        self._sp = convention.cpu.stack_pointer
        self._word = convention.cpu.word
        self._symbolic = arithmetic.symbolic
        self._mask = arithmetic.mask
        self._general = frozenset(convention.cpu.general)
        self.state = State([], {}, {})
        self.registers = self.state.registers
        self.events: list[Event] = []
        self.address = 0
        """Where the instruction at hand stands."""
        self.site = 0
        """Where its events are placed: at the call, if it belongs to a callee that is run in place."""
        self.taken = arithmetic.taken
        self.constants: set[int] = set()
        self.published: set[int] = set()
        self.masks_sp = 0
        self.has_indexed_stack_store = False
        self.copies_clobbered = False
        """Somewhere a value has become CLOBBERED_COPY."""
        self._last_sp: Place = CLOBBERED

    def start(self, state: State) -> None:
        """Work on a copy of `state`, with no events so far."""
        self.registers = registers = state.registers.copy()
        self.state = State(
            registers, state.cells.copy(), state.relations, state.comparison, state.compared, state.holding
        )
        self.arithmetic.relations = state.relations
        self.events = []

    def resume(self, state: State) -> None:
        self.state = state
        self.registers = state.registers
        self.arithmetic.relations = state.relations
        self.events = []

    @property
    def sp(self) -> Place:
        place = self.registers[self._sp]
        return place if isinstance(place, tuple) else self._last_sp

    def run(self, address: int, instructions: Iterable[Instruction], site: int | None = None) -> None:
        """Most of the time goes here, so the commonest cases are settled without a call."""
        registers, state, sp, quick = self.registers, self.state, self._sp, not self._symbolic
        before = registers[sp]
        self._last_sp = before = before if type(before) is tuple else self._last_sp
        for instruction in instructions:
            self.address = address
            self.site = site or address
            for register in instruction.uses:
                value = registers[register]
                if type(value) is tuple and value[0].watched:
                    self.events.append(Use(self.site, register, value))
            if instruction.sets_flags:
                state.comparison, state.holding = None, 0
            for effect in instruction.effects:
                op, left = effect.op, effect.left
                if op in _ON_OPERANDS:
                    if op != _COMPARE:
                        _ON_OPERANDS[op](self, effect)
                    elif instruction.sets_flags and not (quick and effect.right == NONE):
                        state.comparison = self.compare(effect)
                    continue
                value = registers[left] if left >= 0 else 0 if left == NONE else fixed_operand(left, address)
                if effect.right != NONE:
                    value = self._sum(effect, value)
                elif not -_NEARBY < effect.constant < _NEARBY:
                    value = self.arithmetic.add_constant(value, effect.constant)
                elif value is None:
                    if op == _ADD:
                        registers[effect.target] = None
                        continue
                elif type(value) is tuple and value[0].exact:
                    value = value[0], value[1] + effect.constant
                else:
                    value = self._sum(effect, value)
                _ON_SUM[op](self, effect, value)
            for register in instruction.clobbers:
                registers[register] = None
            if registers[sp] is not before:
                self._last_sp = before = self.moved(before)
            address += instruction.size

    def moved(self, before: Place) -> Place:
        """Record a change of sp. It always stays one exact place, if need be on a base of its own."""
        after = self.registers[self._sp]
        if not isinstance(after, tuple) or not after[0].stack or not after[0].exact:
            after = self.registers[self._sp] = self._new_stack(after, before)
        if after != before:
            self.events.append(Move(self.site, before, after))
            self.memory.stack_pointers.add(after)
            if after[0] is not before[0]:
                self.memory.release(self.state, before, after)
        return after

    def _new_stack(self, value: Value, before: Place) -> Place:
        intern = self.arithmetic.intern
        if isinstance(value, tuple) and value[0].stack and not self._is_about_to_leave():
            return intern("alloca", address=self.site, parent=before, step=value[0].step, residue=value[1]), 0
        step, _, offset, _ = self.arithmetic.numbers(value)
        step = min(step & -step, _LARGEST_ALIGNMENT)
        return intern(
            "switched", address=self.site, step=step, residue=offset % step, members=frozenset([value])
        ), 0

    def _is_about_to_leave(self) -> bool:
        """An unwinder computes the sp of some caller, and returns on that. Nobody allocates at this point."""
        ahead = self._code.sweep(self.address, self.address + _LONGEST_LEAVING)
        last = next((instruction for _, instruction in ahead if instruction.flow), None)
        return last is not None and last.flow in (Flow.RETURN, Flow.JUMP) and last.via != NONE

    def _named(self, register: int) -> Value:
        value = self.registers[register] = self.arithmetic.symbol(
            self.registers[register], self.address, register
        )
        return value

    def _set(self, target: int, value: Value) -> None:
        self.registers[target] = value
        if type(value) is tuple and value[0].stack and value[0].exact and target != self._sp:
            self.memory.note_address(value)
            self.events.append(Access(self.site, "address", value, 0, None, self.sp, target))

    def _sum(self, effect: Effect, value: Value) -> Value:
        """`value` is that of `left`."""
        left, right, constant = effect.left, effect.right, effect.constant
        if right == NONE:
            if type(value) is int:
                return (value + constant) & self._mask
            if -_NEARBY < constant < _NEARBY and type(value) is tuple and value[0].exact:
                return value[0], value[1] + constant
        arithmetic, scale = self.arithmetic, effect.scale
        if right == left != NONE and not (isinstance(value, tuple) and value[0].must_be_restored):
            value = arithmetic.multiply(value, scale + 1)
        elif right != NONE:
            index = arithmetic.multiply(self.registers[right], scale)
            if type(value) is int:
                index = arithmetic.as_index(index) if effect.size == 1 else index
                return arithmetic.add_constant(
                    arithmetic.add_constant(index, arithmetic.signed(value + constant)), 0
                )
            value = arithmetic.add(value, index)
        return arithmetic.add_constant(value, constant)

    def _add(self, effect: Effect, value: Value) -> None:
        if type(value) is int:
            if value >= self._code.low:
                self.constants.add(value)
                if self._forms_address(effect):
                    self.taken.add(value)
        elif effect.right != NONE:
            self._note_indexed(effect, value, "address", 0)
            if effect.target == effect.left == self._sp:
                value = self._risen(effect) or value
        if type(value) is tuple and effect.target != self._sp:
            self._set(effect.target, value)
        else:
            self.registers[effect.target] = value

    def _risen(self, effect: Effect) -> Place | None:
        """sp after it has been raised by an amount that is known only to lie in a range."""
        arithmetic, (base, offset) = self.arithmetic, self.sp
        step, limit, least, _ = arithmetic.numbers(
            arithmetic.multiply(self.registers[effect.right], effect.scale)
        )
        if not limit or least + effect.constant < 0 or kind_of(self.registers[effect.right]) != "number":
            return None
        top = (base, offset + least + effect.constant + limit)
        step = gcd(base.step, step)
        residue = (base.residue + top[1]) % step
        return arithmetic.intern(
            "alloca", address=self.site, parent=top, step=step, residue=residue, limit=limit
        ), 0

    def _forms_address(self, effect: Effect) -> bool:
        """A constant is an address if it is relative to pc or the GOT, or if addresses need no relocation."""
        program = self._code.program
        if effect.size or effect.target in self._cpu.temporaries:
            return False
        if effect.right != NONE:
            return effect.left == PC
        if effect.left == PC or not program.position_independent:
            return True
        return effect.left >= 0 and self.registers[effect.left] != 0

    def _note_indexed(self, effect: Effect, address: Value, action: Action, size: int) -> None:
        if not isinstance(address, tuple) or address[0].kind != "somewhere":
            return
        for register in (effect.left, effect.right):
            start = self.registers[register] if register >= 0 else None
            if isinstance(start, tuple) and start[0].stack and start[0].exact:
                place = (start[0], start[1] + effect.constant)
                self.memory.note_address(place)
                self.events.append(Access(self.site, action, place, size, None, self.sp, NONE, True))

    def _copy(self, effect: Effect) -> None:
        target, left, size = effect.target, effect.left, effect.size
        value = self._named(left) if self._symbolic and left in self._general else self.registers[left]
        if value is None and size >= 4:
            self.registers[target] = None
        elif value is CLOBBERED:
            self.registers[target], self.copies_clobbered = CLOBBERED_COPY, True
        elif size >= self._word and (size == 8 or self._cpu.widths[left] == size):
            self._set(target, value)
        else:
            self.registers[target] = self.arithmetic.narrow(value, size, effect.op is Op.EXTEND)

    def _load(self, effect: Effect, address: Value) -> None:
        target, size, signed = effect.target, effect.size, effect.op is Op.LOAD_SIGNED
        if address is None and size >= 4 and not self._symbolic:
            value = None
        elif type(address) is tuple and address[0].stack and address[0].exact:
            value = self.memory.load_slot(self.state, address, size, signed)
            self.events.append(Access(self.site, "read", address, size, value, self.sp, target))
            if value is CLOBBERED_SLOT:
                value = None
            elif self._symbolic and value is None and size <= self._word and target != NONE:
                value = self.arithmetic.symbol(None, self.address, target)
                self.memory.name_slot(self.state, address, size, value)
        else:
            start = self.registers[effect.left] if effect.left >= 0 else None
            if type(start) is int and abs(effect.constant) < _NEARBY:
                self.memory.dereferenced.add(start)
            if effect.right != NONE:
                self._note_indexed(effect, address, "read", size)
            if self._symbolic and target in self._cpu.temporaries:
                value = self._load_to_compare(effect, address)
            else:
                value = self.memory.load(self.state, address, size, signed)
        if target != NONE:
            self.registers[target] = value

    def _load_to_compare(self, effect: Effect, address: Value) -> Value:
        """A bound on a value in memory should hold when it is loaded again."""
        if effect.left >= 0 and effect.right == NONE:
            address = self._sum(effect, self._named(effect.left))
        value = self.memory.load(self.state, address, effect.size, False)
        if isinstance(address, int) or (address is not None and address[0].exact):
            value = self.arithmetic.symbol(value, self.address, effect.target)
            self.state.compared = (address, effect.size, value)
        return value

    def _store(self, effect: Effect, address: Value) -> None:
        source, size = effect.target, effect.size
        value = None if source == NONE else self.registers[source]
        if source == self._sp:
            self.memory.lets_sp_out = True
        if type(value) is int and not self._code.program.position_independent:
            self.taken.add(value)
        if type(address) is tuple and address[0].stack and address[0].exact:
            pushed = effect.op is Op.PUSH
            if value is CLOBBERED and not pushed:
                value, self.copies_clobbered = CLOBBERED_COPY, True
            elif self._symbolic and value is None and source in self._general:
                value = self._named(source)
            if value is not None and size < 8 and size != self._cpu.widths[source]:
                value = self.arithmetic.narrow(value, size)
            sp = self.sp
            self.events.append(
                Access(self.site, "push" if pushed else "write", address, size, value, sp, source)
            )
            # A small number in a slot may be changed through a pointer, unseen.
            if (
                type(value) is int
                and not pushed
                and (value, address[0].kind, address[1]) != (0, "realigned", 0)
                and not self.arithmetic.is_address(value)
            ):
                value = value if value in self._code.externals else None
            self.memory.store_slot(self.state, address, size, value, sp, keep=pushed)
            return
        if type(address) is tuple and address[0].stack:
            self.has_indexed_stack_store = True
            self._note_indexed(effect, address, "write", size)
        if type(value) is tuple and value[0].watched:
            self.events.append(Use(self.site, source, value))
        elif value is not None:
            self.publish(value)
        self.memory.store(self.state, address, size, value)

    def publish(self, value: Value) -> None:
        """The value is handed to code that is out of sight."""
        if type(value) is int:
            self.published.add(value)
        elif type(value) is tuple and value[0].kind == "choice":
            self.published.update(each for each in value[0].members if isinstance(each, int))

    def _touch(self, effect: Effect, address: Value) -> None:
        if isinstance(address, tuple) and address[0].stack and address[0].exact:
            if effect.op is Op.ALIGNED:
                self.events.append(AlignedAccess(self.site, address, effect.size))
            else:
                self.events.append(Access(self.site, "probe", address, effect.size, None, self.sp))
        elif effect.op is Op.TOUCH:
            self._note_indexed(effect, address, "probe", effect.size)

    def _fill(self, effect: Effect) -> None:
        start, count = self.registers[effect.left], self.registers[effect.right]
        upward = self.registers[self._cpu.direction_flag] is not MODE_ON
        if (
            isinstance(start, tuple)
            and start[0].stack
            and start[0].exact
            and isinstance(count, int)
            and upward
            and count
        ):
            self.events.append(Access(self.site, "write", start, count * effect.size, None, self.sp))
            self.memory.store_slot(self.state, start, count * effect.size, None, self.sp, keep=False)

    def compare(self, effect: Effect) -> Comparison | None:
        left, right, size = effect.left, effect.right, effect.size
        if self._symbolic:
            first = self.registers[left]
            if type(first) is tuple and first[0].kind == "table" and first[0].width <= 2 and right == NONE:
                # An entry that is tested is an index, and no distance.
                self.registers[left] = self.arithmetic.number(*self.arithmetic.numbers(first)[:3])
            second = effect.constant & self._mask if right == NONE else self._named(right)
            return Comparison(self._named(left), second, size)
        if self._sp in (left, right) and right != NONE:
            return Comparison(self.registers[left], self.registers[right], size)
        return None

    def _when(self, value: Value, condition: int, *, taken: bool) -> Value:
        """What is known of a value on one side of a conditional move."""
        flags = self.state.comparison
        state = refined(self.state, flags, condition, taken=taken, stack_pointer=self._sp, prune=False)
        return self.arithmetic.as_compared(value, (state or self.state).relations)

    def _forget(self, effect: Effect) -> None:
        self.registers[effect.target] = None

    def _compute(self, effect: Effect) -> None:
        op, target, constant = effect.op, effect.target, effect.constant
        left, right = effect.left, effect.right
        arithmetic = self.arithmetic
        first = None if left == NONE else self.registers[left]
        second = constant & arithmetic.mask if right == NONE else self.registers[right]
        value: Value = None
        if first is None and second is None:
            value = None
        elif op is Op.SUBTRACT:
            if right != NONE and isinstance(first, tuple) and (first[0].stack or first[0].must_be_restored):
                second = self._named(right)
            value = arithmetic.subtract(first, second)
        elif op is Op.AND:
            first = self._named(left) if self._symbolic else first
            value = arithmetic.bitwise_and(first, second)
            if (
                target == self._sp
                and isinstance(second, int)
                and isinstance(value, tuple)
                and value[0] is self.sp[0]
            ):
                self.masks_sp = max(self.masks_sp, second & -second)
            elif (
                isinstance(value, int)
                and isinstance(first, tuple)
                and first[0].stack
                and isinstance(second, int)
            ):
                self.masks_sp = max(self.masks_sp, second + 1)
        elif op is Op.OR:
            value = arithmetic.bitwise_or(first, second)
        elif op is Op.XOR:
            value = arithmetic.exclusive_or(first, second)
        elif op is Op.MULTIPLY:
            if isinstance(first, int):
                first, second = second, first
            value = arithmetic.multiply(first, arithmetic.signed(second)) if isinstance(second, int) else None
        elif op is Op.SHIFT_RIGHT:
            value = arithmetic.shift_right(first, constant)
        elif op is Op.SELECT:
            if self._symbolic and constant and first != second:
                first, second = (
                    self._when(first, constant, taken=False),
                    self._when(second, constant, taken=True),
                )
            value = None if first is CLOBBERED or second is CLOBBERED else self._join(first, second)
            arithmetic.relations = self.state.relations
        elif op is Op.BOUNDED:
            value = arithmetic.number(1, constant)
        elif op is Op.MODE_ON:
            value = MODE_ON
        elif op is Op.VECTOR_LENGTH:
            value = arithmetic.vector_lengths(VECTOR_PARTS)
        self._set(target, value)


_ON_SUM: dict[Op, Callable[[Stepper, Effect, Value], None]] = {
    Op.ADD: Stepper._add,
    Op.LOAD: Stepper._load,
    Op.LOAD_SIGNED: Stepper._load,
    Op.STORE: Stepper._store,
    Op.PUSH: Stepper._store,
    Op.TOUCH: Stepper._touch,
    Op.ALIGNED: Stepper._touch,
}
_ON_OPERANDS: dict[Op, Callable[[Stepper, Effect], object]] = {
    Op.COPY: Stepper._copy,
    Op.EXTEND: Stepper._copy,
    Op.FILL: Stepper._fill,
    Op.SUBTRACT: Stepper._compute,
    Op.AND: Stepper._compute,
    Op.OR: Stepper._compute,
    Op.XOR: Stepper._compute,
    Op.MULTIPLY: Stepper._compute,
    Op.SHIFT_RIGHT: Stepper._compute,
    Op.SELECT: Stepper._compute,
    Op.COMPARE: Stepper.compare,
    Op.BOUNDED: Stepper._compute,
    Op.MODE_ON: Stepper._compute,
    Op.FORGET: Stepper._forget,
    Op.VECTOR_LENGTH: Stepper._compute,
}
