"""Follows every path of a function that its constants leave open, and into the callees that matter.

Paths meet only at branches that cannot be decided. So a loop with a known count is unrolled, and one that
holds a place of interest is kept apart round by round even if it has such branches.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Collection, Iterator

from callframe.analysis import Analysis
from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap, Move
from callframe.arch.effects import NONE, Flow, Instruction, Op
from callframe.graphs import postorder, reachable
from callframe.stack_use.constants.state import AREA, Evaluator, Known, Number, holds, in_stack

_MOST_STEPS = 300_000
_MOST_ROUNDS = 256
_MOST_TURNS = 1024
_MOST_NESTED = 12
_SMALL_CALLEE = 160
"""Bytes of code."""
_LONGEST_COPY = 1 << 14
_COPIES = re.compile(r"_*(?:aeabi_)?mem(?:cpy|move)[48]?")
_CLEARS = re.compile(r"_*(?:aeabi_memclr[48]?|bzero)")


class OutOfSteps(Exception):
    """The walk was given up, so it has not seen everything."""


class _Shape:
    """What the analysis knows of one function's control flow, by address."""

    def __init__(self, facts: Facts, marked: Collection[int]) -> None:
        self.entry = facts.entry
        self.calls = {each.address: each for each in facts.events(Call)}
        self.exits = {each.address for each in facts.events(Exit)}
        self.has_gaps = bool(facts.located(Gap))
        self.moves = {
            each.address: each.after[1] - self.calls[each.address].sp[1]
            for each in facts.events(Move)
            if each.address in self.calls
        }
        self.onward: dict[int, set[int]] = {}
        for block in facts.blocks:
            starts = (each.addresses[0] for each in block.successors)
            self.onward.setdefault(block.addresses[-1], set()).update(starts)
        self.headers = set(_loop_headers(facts, marked))


def _loop_headers(facts: Facts, marked: Collection[int]) -> Iterator[int]:
    blocks = facts.blocks
    numbers = {block: number for number, block in enumerate(blocks)}
    order = postorder([0], lambda number: (numbers[each] for each in blocks[number].successors))
    finished = {blocks[number]: position for position, number in enumerate(order)}
    for last in finished:
        for header in (each for each in last.successors if finished[each] >= finished[last]):

            def earlier(block: Block, header: Block = header) -> Collection[Block]:
                return () if block is header else facts.predecessors[block]

            if any(address in marked for block in reachable([last], earlier) for address in block.addresses):
                yield header.addresses[0]


class Walk:
    """Subclasses look on, by `visit` and `call`."""

    def __init__(
        self, analysis: Analysis, evaluator: Evaluator, followed: Collection[int], marked: Collection[int]
    ) -> None:
        """`followed` are the functions to enter, and `marked` the places of interest, or calls to them."""
        self.evaluator = evaluator
        self.code = analysis.code
        self.followed = followed
        self.is_whole = True
        """No path through the functions that matter was lost."""
        self.active: list[int] = []
        self.entered_with: list[Known] = []
        """The state at the entry of each active function."""
        self._analysis = analysis
        self._abi = analysis.program.abi
        self._sp = analysis.cpu.stack_pointer
        self._arguments = [analysis.cpu.number(each) for each in self._abi.integer_arguments]
        self._marked = marked
        self._shapes: dict[int, _Shape] = {}
        self._steps = 0

    def visit(self, state: Known, address: int, instruction: Instruction) -> None:
        """Before a marked instruction runs."""

    def execute(self, state: Known, address: int, instruction: Instruction) -> None:
        self.evaluator.step(state, address, instruction)

    def argument(self, state: Known, call: Call, index: int) -> Number:
        """Of a call whose arguments are all words."""
        if index < len(self._arguments):
            return state.registers[self._arguments[index]]
        sp, word = state.registers[self._sp], self._abi.word
        above = self._abi.shadow_space + self._abi.return_address_size * call.tail
        place = None if sp is None else sp + above + (index - len(self._arguments)) * word
        return self.evaluator.load(state, place, word)

    def register_arguments(self, state: Known) -> list[Number]:
        return [state.registers[each] for each in self._arguments]

    def run(self, entry: int, state: Known) -> Known | None:
        """The state in which it returns, if it does."""
        if entry not in self._shapes:
            self._shapes[entry] = _Shape(self._analysis.facts(entry), self._marked)
        shape = self._shapes[entry]
        self.is_whole &= not shape.has_gaps or (bool(self.active) and entry not in self.followed)
        self.active.append(entry)
        self.entered_with.append(state)
        met, result = {(entry, 0): state}, None
        rounds: dict[int, list[Known]] = {}
        pending = deque(met)
        while pending:
            key = pending.popleft()
            for address, round_, after in self._trace(shape, *key, met[key].copy(), rounds):
                if address is None:
                    result = after if result is None else self.evaluator.joined(result, after)
                    continue
                old = met.get((address, round_))
                new = met[address, round_] = after if old is None else self.evaluator.joined(old, after)
                if new != old and (address, round_) not in pending:
                    pending.append((address, round_))
        self.active.pop()
        self.entered_with.pop()
        return self.evaluator.start() if shape.has_gaps else result

    def _trace(
        self, shape: _Shape, address: int, round_: int, state: Known, rounds: dict[int, list[Known]]
    ) -> list[tuple[int | None, int, Known]]:
        """Runs on while there is one way to go. Gives the places where it stops; None for a return."""
        turns = 0
        while instruction := self.code.at(address):
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise OutOfSteps
            if address in shape.headers and round_ < _MOST_ROUNDS:
                if state in rounds.setdefault(address, []):
                    break
                rounds[address].append(state.copy())
                round_ += 1
            if address in self._marked:
                self.visit(state, address, instruction)
            if instruction.flow is Flow.NEXT and not instruction.guard:
                self.execute(state, address, instruction)
                address += instruction.size
                continue
            ways = list(self._ways(shape, address, instruction, state))
            following = ways[0][0] if len(ways) == 1 else None
            turns += following is not None and following <= address
            if following is None or turns > _MOST_TURNS:
                return [(each, round_, after) for each, after in ways]
            address, state = following, ways[0][1]
        return []

    def _ways(
        self, shape: _Shape, address: int, instruction: Instruction, state: Known
    ) -> Iterator[tuple[int | None, Known]]:
        following, flow = address + instruction.size, instruction.flow
        runs = holds(state.flags, instruction.guard) if instruction.guard else True
        if not runs:
            yield following, state.copy()
            if runs is False:
                return
        self.execute(state, address, instruction)
        if flow is Flow.BRANCH:
            tests = [self.evaluator.compare(state, e) for e in instruction.effects if e.op is Op.COMPARE]
            taken = holds(tests[0] if tests else state.flags, instruction.condition)
            if not taken:
                yield following, state.copy()
                if taken is False:
                    return
        onward, call = shape.onward.get(address, set()), shape.calls.get(address)
        if flow is Flow.NEXT:
            yield following, state
        elif call is not None and not call.inlined and not call.callee.summary.probe:
            after = self.call(state, call)
            if after is not None and call.returns:
                yield None if call.tail else following, after
        elif address in shape.exits:
            yield None, state
        elif flow in (Flow.BRANCH, Flow.JUMP) and instruction.via == NONE and call is None:
            yield address + instruction.displacement, state
        else:
            self._pass(state, instruction, shape.moves.get(address, 0))
            via = None if instruction.via == NONE else state.registers[instruction.via]
            chosen = onward & {self.code.destination(via)} if via is not None else None
            yield from ((each, state.copy()) for each in sorted(chosen or onward))

    def _pass(self, state: Known, instruction: Instruction, moved: int) -> None:
        """A system call, a table jump, or a helper that only builds a frame or picks a case."""
        registers = state.registers
        if (sp := registers[self._sp]) is not None:
            registers[self._sp] = sp + moved
        if instruction.link != NONE:
            registers[instruction.link] = None
        if instruction.flow in (Flow.SYSTEM_CALL, Flow.BREAK):
            for each in (*self._arguments[:2], *self.code.cpu.system_call_results):
                registers[each] = None
            state.flags = None

    def call(self, state: Known, call: Call) -> Known | None:
        if self.copies_memory(state, call):
            return self.returned(state, state, call)
        if call.callee.entry in self.followed or self._is_small(call):
            if self.can_enter(call):
                return self.enter(state, call)
            self.is_whole &= call.callee.entry not in self.followed
        for each in set(self.register_arguments(state)):
            if each is not None and in_stack(each):
                self.evaluator.forget(state, *self._variable_at(each))
        state.cells = {start: (c[0] if in_stack(start) else None, c[1]) for start, c in state.cells.items()}
        return self.returned(state, state, call)

    def _is_small(self, call: Call) -> bool:
        extent = None if call.callee.entry is None else self.code.stated_extent(call.callee.entry)
        return (
            extent is not None
            and extent[1] - extent[0] <= _SMALL_CALLEE
            and not call.callee.summary.calls_out
        )

    def can_enter(self, call: Call) -> bool:
        entry = call.callee.entry
        return entry is not None and entry not in self.active and len(self.active) < _MOST_NESTED

    def enter(self, state: Known, call: Call) -> Known | None:
        assert call.callee.entry is not None
        inner, sp = state.copy(), state.registers[self._sp]
        if sp is not None and not call.tail:
            inner.registers[self._sp] = sp - self._abi.return_address_size
        after = self.run(call.callee.entry, inner)
        if after is None:
            return None
        self.evaluator.forget(after, None if sp is None else sp - AREA // 2, AREA // 2)
        return self.returned(state, after, call)

    def returned(self, before: Known, after: Known, call: Call) -> Known:
        """`after` is the state at the callee's return, or else `before` itself."""
        registers: list[Number] = [None] * len(after.registers) if after is before else after.registers
        for each in (*call.callee.summary.kept, *self.evaluator.fixed):
            registers[each] = before.registers[each]
        sp = before.registers[self._sp]
        registers[self._sp] = None if sp is None else sp + call.pops
        return Known(registers, after.cells)

    def _variable_at(self, address: int) -> tuple[int, int]:
        """What a callee can reach from a pointer: without debug information, the rest of that frame."""
        debug = self.code.program.debug
        for entry, state in zip(self.active[::-1], self.entered_with[::-1], strict=True):
            cfa = (state.registers[self._sp] or 0) + self._abi.return_address_size
            if address < cfa:
                for each in debug.variables(entry) if debug else ():
                    if each.register is None and 0 <= address - cfa - each.offset < each.size:
                        return cfa + each.offset, each.size
                return address, cfa - address
        return address, AREA

    def copies_memory(self, state: Known, call: Call) -> bool:
        """Applies `memcpy` or `memset`, by which compilers fill a local struct or table."""
        name, evaluator = call.callee.name or "", self.evaluator
        copies, clears = _COPIES.fullmatch(name), _CLEARS.fullmatch(name)
        if not copies and not clears and name != "memset":
            return False
        target, source, size = (self.argument(state, call, each) for each in range(3))
        source, size = (0, source) if clears else (source, size)
        if target is None or size is None or size > _LONGEST_COPY:
            return False
        grain = evaluator.word if (target | size) % evaluator.word == 0 else 1
        for offset in range(0, size, grain):
            value = None
            if source is not None:
                filler = int.from_bytes(bytes([source & 0xFF]) * grain)
                value = evaluator.load(state, source + offset, grain) if copies else filler
            evaluator.store(state, target + offset, grain, value)
        return True
