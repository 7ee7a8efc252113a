"""One pass over a function's effects, which leaves an expression for every register and word of its frame."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from callframe.arch.effects import EQUAL, NONE, Effect, Flow, Instruction, Op, fixed_operand, opposite
from callframe.stack_use.pointers.builder import ANY_NUMBER, Builder, signed
from callframe.stack_use.pointers.image import Image
from callframe.stack_use.pointers.outline import BlockOutline, Outline
from callframe.stack_use.pointers.values import Call, Copy, Key, Slot, Store, Value

_MOST_WORDS = 64
"""Of one access, and of the arguments of one call."""
_PAIR = 2
_LOADS, _STORES = (Op.LOAD, Op.LOAD_SIGNED), (Op.STORE, Op.PUSH)
_IGNORED = (Op.TOUCH, Op.ALIGNED, Op.MODE_ON)


class Lifted:
    def __init__(
        self,
        image: Image,
        outline: Outline,
        watched: Mapping[int, Sequence[Key]],
        variables: Sequence[range] | None,
    ) -> None:
        """`watched` has the registers and slots whose values are wanted before some instructions.
        `variables` are those in the frame; None unless debug information shows that it is compiled code."""
        self.calls: list[Call] = []
        self.stores: list[Store] = []
        self.copies: list[Copy] = []
        self.slot_stores: dict[int, list[Value]] = {}
        self.lost: list[Value] = []
        """Handed to the system, or to a register that is not followed."""
        self.tested: list[Value] = []
        self.seen: list[tuple[int, Key, Value]] = []
        self.shows_frame = False
        """It forms the address of something in its frame."""
        self.unknown = Value("unknown")
        self._image, self._outline, self._word = image, outline, image.word
        self._build = Builder(image)
        self.scrambled, self.distances = self._build.scrambled, self._build.distances
        self.leaps = self._build.leaps
        self._variables = variables
        self._made: dict[tuple[object, Key], Value] = {}
        self._states: list[dict[Key, Value]] = [{} for _ in outline.blocks]
        self._zeros: dict[int, tuple[int, Value]] = {}
        """By block, where its branch goes if a value is zero."""
        self._compared: Value | None = None
        self._joins_halves = False
        """It puts an upper half of zero on a lower one that is not constant there."""
        self._guards: dict[int, int] = {}
        """The blocks that run on a condition."""
        self._sets_flags: set[int] = set()
        """Those after which a condition may no longer hold."""
        self._branching: set[int] = set()
        self._ends: dict[int, Call] = {}
        self._predecessors: list[list[int]] = [[] for _ in outline.blocks]
        for number, block in enumerate(outline.blocks):
            for each in block.successors:
                self._predecessors[each].append(number)
        for self._block, block in enumerate(outline.blocks):
            self._state = self._states[self._block]
            self._run(block, watched)

    def is_only_immediate(self, number: int) -> bool:
        """No literal gives it, nor any arithmetic, as with the two halves of an address."""
        if self._joins_halves or number not in self._build.immediates or number in self._build.derived:
            return False
        blocks = self._outline.blocks
        return all(
            self._keeps(each, register, number)
            for block, before in zip(blocks, self._predecessors, strict=True)
            for register, value in block.numbers.items()
            if value == number
            for each in before
        )

    def _keeps(self, block: int, register: int, number: int) -> bool:
        """The analysis may know a constant where these expressions show none."""
        value = self._after(block, register)
        return value.kind == "constant" and value.number == number

    def _once(self, owner: object, key: Key, value: Value) -> Value:
        return self._made.setdefault((owner, key), value)

    def argument(self, key: Key) -> Value:
        is_passed = key.offset >= 0 if isinstance(key, Slot) else key in self._image.passing
        if is_passed:
            return self._once("argument", key, Value("argument", key=key))
        return Value("either") if isinstance(key, Slot) else self.unknown

    def _at_start(self, block: int, key: Key) -> Value:
        if type(key) is int:
            outline = self._outline.blocks[block]
            if (number := outline.numbers.get(key, self._image.constants.get(key))) is not None:
                return Value("constant", signed(number, self._word))
            if key in outline.places:
                return Value("place", outline.places[key])
        if not block and not self._predecessors[0]:
            return self.argument(key)
        return self._made.get((block, key)) or self._once(block, key, Value("incoming", block, key=key))

    def _after(self, block: int, key: Key) -> Value:
        call = self._ends.get(block)
        if call is None or type(key) is not int or key in call.transfer.kept:
            return self._states[block].get(key) or self._at_start(block, key)
        if key not in self._image.results:
            return self.unknown
        return self._once(call, key, Value("result", key=key, call=call))

    def _along(self, block: int, successor: int, key: Key) -> Value:
        """A compiler passes a register that it has just found to be zero for a null pointer."""
        value = self._given(block, key, self._holds(block, successor))
        start, zero = self._zeros.get(block, (None, None))
        is_zero = value is zero and start == self._outline.blocks[successor].addresses[0]
        return self._build.constant(0) if is_zero else value

    def _holds(self, block: int, successor: int) -> int:
        """The condition on which it goes that way, if that is to, from or past a guarded instruction."""
        blocks = self._outline.blocks
        if block in self._guards:
            return 0 if block in self._sets_flags else self._guards[block]
        if successor in self._guards:
            return 0
        others = [each for each in blocks[block].successors if each != successor]
        is_skip = len(others) == 1 and others[0] in self._guards and block not in self._branching
        return opposite(self._guards[others[0]]) if is_skip and others[0] not in self._sets_flags else 0

    def _given(self, block: int, key: Key, condition: int) -> Value:
        """Of two moves on opposite conditions, one runs."""
        before = self._predecessors[block]
        is_kept = block and block not in self._sets_flags and key not in self._states[block]
        if condition and is_kept and block not in self._guards:
            possible = [each for each in before if self._holds(each, block) != opposite(condition)]
            if len(possible) == 1 < len(before):
                return self._after(possible[0], key)
        return self._after(block, key)

    def operands(self, value: Value) -> Sequence[Value]:
        if value.kind == "incoming":
            block, key = value.number, value.key
            value.operands = [self._along(each, block, key) for each in self._predecessors[block]]
            value.operands += [self.argument(key)] * (block == 0)
            value.kind = "either"
        return value.operands

    def passed(self, call: Call, key: Key) -> Value:
        """What the callee finds in a register, or at an offset from its own CFA."""
        key = Slot(call.transfer.cfa + key.offset) if isinstance(key, Slot) else key
        if value := self._states[call.block].get(key):
            return value
        value = self._at_start(call.block, key)
        return self._with_slot(value, key.offset) if isinstance(key, Slot) else value

    def passed_keys(self, call: Call) -> Iterator[Key]:
        """All that may be arguments."""
        yield from self._image.arguments or sorted(self._image.passing)
        start, cfa = self._image.shadow_space, call.transfer.cfa
        for offset in range(start, start + _MOST_WORDS * self._word, self._word):
            if cfa + offset not in self.slot_stores and not 0 <= cfa + offset < 8 * self._word:
                return
            yield Slot(offset)

    def returned(self, register: int) -> list[Value]:
        return [self._after(n, register) for n, block in enumerate(self._outline.blocks) if block.returns]

    def _with_slot(self, value: Value, offset: int) -> Value:
        return Value("either", 0, (value, self.slot(offset)))

    def slot(self, offset: int) -> Value:
        return self._once("slot", offset, Value("slot", offset))

    def _get(self, key: Key) -> Value:
        return self._state.get(key) or self._at_start(self._block, key)

    def _run(self, block: BlockOutline, watched: Mapping[int, Sequence[Key]]) -> None:
        at, sp, moves = self._image.decoder(), self._image.stack_pointer, self._outline.moves
        self._compared, instruction = None, None
        for address in block.addresses:
            for key in watched.get(address, ()):
                self.seen.append((address, key, self._get(key)))
            if instruction := at(address):
                self._step(address, instruction)
                if instruction.guard and self._block and address == block.addresses[0]:
                    self._guards[self._block] = instruction.guard
                if instruction.sets_flags or instruction.flow is not Flow.NEXT or instruction.control:
                    self._sets_flags.add(self._block)
                if instruction.flow is not Flow.NEXT:
                    self._branching.add(self._block)
                if instruction.sets_flags or instruction.flow is Flow.BRANCH:
                    self._note_test(address, instruction)
            if address in moves:
                self._state[sp] = Value("place", moves[address])
        if transfer := block.call:
            target = None if transfer.via == NONE else self._get(transfer.via)
            self._ends[self._block] = Call(transfer, self._block, target)
            self.calls.append(self._ends[self._block])
        elif instruction and instruction.flow is Flow.JUMP and self._is_switch(block, instruction):
            case = self._get(instruction.via)
            self._state.update({key: ANY_NUMBER for key, value in self._state.items() if value is case})

    def _is_switch(self, block: BlockOutline, jump: Instruction) -> bool:
        """Its register is left with the address of a case, whatever other tables lie near the one it read."""
        return jump.via >= 0 and not jump.guard and len(block.successors) > 1 and self._outline.is_whole

    def _step(self, address: int, instruction: Instruction) -> None:
        state, image = self._state, self._image
        is_vague = instruction.clobbers or instruction.control
        inputs = self._inputs(instruction) if is_vague or any(map(_is_vague, instruction.effects)) else []
        makes_room = self._variables is not None and self._saves_registers(instruction)
        for effect in instruction.effects:
            op = effect.op
            if op in _STORES:
                to = self._address(effect, address)
                if not (makes_room and to.kind == "place"):
                    self._store_effect(effect, to, inputs)
                elif not any(to.number in each for each in self._variables or ()):
                    self._state[Slot(to.number)] = self._get(effect.target)
            elif op in _LOADS:
                loaded = self._load(self._address(effect, address), effect.size)
                inputs.append(loaded)  # A load into a part of a register goes by way of a vague effect.
                if effect.target != NONE:
                    state[effect.target] = loaded
                else:
                    self.lost += loaded.operands if loaded.kind == "words" else ()
            elif op == Op.COMPARE:
                self.tested += (self._get(each) for each in (effect.left, effect.right) if each >= 0)
            elif op == Op.FILL:
                to = self._get(effect.left)
                self.copies += (Copy(to, each) for each in inputs if each is not to)
                self.shows_frame = True
            elif op not in _IGNORED:
                value = state[effect.target] = self._computed(effect, address, inputs)
                if effect.target != image.stack_pointer and not self.shows_frame:
                    self.shows_frame = any(each.kind == "place" for each in (value, *value.operands))
        if instruction.flow is Flow.SYSTEM_CALL:
            self.lost += map(self._get, sorted(image.passing))
            state.update(dict.fromkeys(image.results, self.unknown))
        if instruction.control:
            self.lost += inputs
        if instruction.clobbers:
            state.update(dict.fromkeys(instruction.clobbers, Value("mixed", 0, (*inputs, self.unknown))))

    def _saves_registers(self, instruction: Instruction) -> bool:
        """To make room for its variables, a compiler adds registers that it does not mean to such a push."""
        effects, image = instruction.effects, self._image
        stored = [each.target for each in effects if each.op in _STORES]
        moves_sp = any(each.target == image.stack_pointer and each.op not in _STORES for each in effects)
        return moves_sp and len(stored) > _PAIR and not image.passing.issuperset(stored)

    def _note_test(self, address: int, instruction: Instruction) -> None:
        last = instruction.effects[-1] if instruction.effects else None
        if last and last.op == Op.COMPARE:
            other = self._build.immediate(last.constant) if last.right == NONE else self._get(last.right)
            is_whole = last.size >= min(self._word, 4) and last.left >= 0
            self._compared = (
                self._get(last.left) if is_whole and (other.kind, other.number) == ("constant", 0) else None
            )
        elif instruction.sets_flags:
            self._compared = self._get(last.target) if last and last.op in (Op.AND, Op.SUBTRACT) else None
        if self._compared and instruction.displacement != instruction.size:
            if instruction.condition == EQUAL:
                self._zeros[self._block] = address + instruction.displacement, self._compared
            elif instruction.condition == opposite(EQUAL):
                self._zeros[self._block] = address + instruction.size, self._compared

    def _inputs(self, instruction: Instruction) -> list[Value]:
        """What an instruction that is not spelled out may move."""
        image, registers = self._image, dict.fromkeys((*instruction.uses, *instruction.merges))
        bases = {each.left for each in instruction.effects if each.op in (*_LOADS, *_STORES)}
        lanes = (lane for each in registers if each not in bases for lane in image.lanes[image.names[each]])
        return [self._get(each) for each in lanes]

    def _operand(self, register: int, address: int) -> Value:
        return (
            self._get(register) if register >= 0 else self._build.constant(fixed_operand(register, address))
        )

    def _address(self, effect: Effect, address: int) -> Value:
        build, value = self._build, self._operand(effect.left, address)
        if effect.right != NONE:
            self.shows_frame |= value.kind == "place"
            value = build.sum(value, build.product(self._get(effect.right), effect.scale))
        return build.offset(value, effect.constant)

    def _computed(self, effect: Effect, address: int, inputs: Sequence[Value]) -> Value:
        op, build = effect.op, self._build
        if op == Op.ADD:
            if effect.left == effect.right == NONE:
                return build.immediate(effect.constant)
            value = self._address(effect, address)
            self._joins_halves |= value.kind == "piece"
            return value
        if op == Op.FORGET:
            return Value("mixed", 0, (*inputs, self.unknown))
        if op in (Op.BOUNDED, Op.VECTOR_LENGTH):
            return ANY_NUMBER
        left = self._operand(effect.left, address)
        if op in (Op.COPY, Op.EXTEND):
            return build.narrowed(left, effect.size, signed=op == Op.EXTEND)
        right = build.immediate(effect.constant) if effect.right == NONE else self._get(effect.right)
        return Value("either", 0, (left, right)) if op == Op.SELECT else build.binary(op, left, right)

    def _load(self, address: Value, size: int) -> Value:
        word = self._word
        if size > word:
            places = (self._build.offset(address, each) for each in range(0, size, word)[:_MOST_WORDS])
            return Value("words", 0, [self._load(each, word) for each in places])
        if address.kind == "place":
            offset = address.number - address.number % word
            value = self._with_slot(self._get(Slot(offset)), offset)
            return value if size >= 4 and offset == address.number else Value("piece", size, (value,))
        if literal := self._build.literal(address, size):
            return literal
        value = Value("load", 0, (address,))
        return value if size == word else Value("piece", size, (value,))

    def _store_effect(self, effect: Effect, address: Value, inputs: Sequence[Value]) -> None:
        word, size = self._word, effect.size
        if effect.target == NONE:
            value = Value("mixed", 0, (*inputs, self.unknown))
        else:
            value = self._get(effect.target)
            self.shows_frame |= value.kind == "place"
        if size <= word:
            is_whole = size == word or (size >= 4 and address.kind == "place" and not address.number % word)
            self._store(address, value if is_whole else Value("piece", size, (value,)))
            return
        for index, offset in enumerate(range(0, size, word)[:_MOST_WORDS]):
            is_known = value.kind == "words" and index < len(value.operands)
            part = value.operands[index] if is_known else Value("mixed", 0, (value,))
            self._store(self._build.offset(address, offset), value if value.kind == "constant" else part)

    def _store(self, address: Value, value: Value) -> None:
        if address.kind != "place":
            self.stores.append(Store(address, value))
            return
        slot = Slot(address.number - address.number % self._word)
        if value is not self.unknown:  # A register that is only saved.
            self.slot_stores.setdefault(slot.offset, []).append(value)
        self._state[slot] = Value("either", 0, (self._get(slot), value)) if value.kind == "piece" else value


def _is_vague(effect: Effect) -> bool:
    return effect.op in (Op.FILL, Op.FORGET) or (effect.op in _STORES and effect.target == NONE)
