"""What handlers store on the thread stack through a copy of its pointer, as a context switch does."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from callframe.analysis import Analysis
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Call, Facts
from callframe.arch.effects import Effect, Instruction
from callframe.arch.traps import ExceptionModel
from callframe.graphs import reachable
from callframe.stack_use.constants.state import AREA, STACK_TOP, Evaluator, Known, Number
from callframe.stack_use.constants.walk import OutOfSteps, Walk
from callframe.stack_use.exceptions.use import marks_of
from callframe.stack_use.firmware_model import Saves
from callframe.stack_use.unit import Body

_EXACT, _AT_LEAST = STACK_TOP + 4 * AREA, STACK_TOP + 8 * AREA
"""Two made-up places for the pointer. Near the second, a value is only the lowest that it can be."""
_MOST_SAVED = 1 << 12
_POINTER = STACK_TOP + AREA // 2
"""The cell that stands for the register, once it has been written."""


class _Unbounded(Exception):
    pass


def _offset(value: Number) -> int | None:
    near = (value - base for base in (_EXACT, _AT_LEAST) if value is not None and abs(value - base) < AREA)
    return next(near, None)


class _Tracker(Evaluator):
    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self.lowest = 0

    def note(self, value: Number) -> None:
        self.lowest = min(self.lowest, _offset(value) or 0)
        if self.lowest < -_MOST_SAVED:
            raise _Unbounded

    def store(self, state: Known, address: Number, size: int, value: Number) -> None:
        self.note(address)
        super().store(state, address, size, value)
        # It may be kept in a variable, and be read from there again.
        if address is not None and self.code.program.section_at(address):
            state.cells[address] = (value if _offset(value) is not None else None, size)

    def either(self, first: Number, second: Number) -> Number:
        offsets = [each for each in map(_offset, (first, second)) if each is not None]
        if first == second or not offsets:
            return super().either(first, second)
        if min(offsets) < -_MOST_SAVED:
            raise _Unbounded
        return _AT_LEAST + min(offsets)

    def compare(self, state: Known, effect: Effect) -> tuple[int, int] | None:
        values = [state.registers[each] for each in (effect.left, effect.right) if each >= 0]
        copies = [each for each in values if each is not None and _offset(each) is not None]
        is_exact = len(copies) == 2 and all(abs(each - _EXACT) < AREA for each in copies)
        return super().compare(state, effect) if is_exact or not copies else None


class _SavingWalk(Walk):
    def __init__(self, analysis: Analysis, followed: Collection[int], skipped: Collection[int]) -> None:
        self.tracker = _Tracker(analysis.code)
        super().__init__(analysis, self.tracker, followed, ())
        self._skipped = skipped

    def execute(self, state: Known, address: int, instruction: Instruction) -> None:
        control = instruction.control
        if address in self._skipped:
            return
        super().execute(state, address, instruction)
        if control is None or control.register != "thread-stack":
            return
        if control.source is None:
            for each in instruction.clobbers:
                state.registers[each] = state.cells.get(_POINTER, (_EXACT,))[0]
            return
        # Any other value is the stack of another thread, which has been saved on as much.
        value = state.registers[control.source]
        self.tracker.note(value)
        state.cells[_POINTER] = (_EXACT if _offset(value) is None else value, self.tracker.word)

    def call(self, state: Known, call: Call) -> Known | None:
        is_given = any(_offset(each) is not None for each in self.register_arguments(state))
        if self.copies_memory(state, call):
            return self.returned(state, state, call)
        # A callee that only reads the frame, such as the report of a fault, calls others at length.
        if is_given and self.can_enter(call) and (len(self.active) < 2 or not call.callee.summary.calls_out):
            return self.enter(state, call)
        return super().call(state, call)


def read_thread_saves(
    analysis: Analysis, bodies: Mapping[int, Body], model: ExceptionModel
) -> dict[int, Saves]:
    """For each function that reads the pointer, or has a callee do so."""
    readers = {entry for entry, body in bodies.items() if body.traps.exceptions.reads_thread_stack}
    callers = {
        entry
        for entry, body in bodies.items()
        if any(not readers.isdisjoint(site.targets) for site in body.usage.sites)
    }
    skipped = {
        each for entry in readers for each in _only_with_floats(analysis.facts(entry), analysis.code, model)
    }

    def saved(entry: int, skipped: Collection[int]) -> int | None:
        walk = _SavingWalk(analysis, readers, skipped)
        try:
            walk.run(entry, walk.tracker.start())
        except (OutOfSteps, _Unbounded):
            return None
        return -walk.tracker.lowest

    return {entry: Saves(saved(entry, skipped), saved(entry, ())) for entry in sorted(readers | callers)}


def _only_with_floats(facts: Facts, code: Code, model: ExceptionModel) -> set[int]:
    """The floating-point instructions that a test for such state, just before them, can pass by."""
    marks, found = marks_of(code, model), set[int]()
    for test in (block for block in facts.blocks if not marks.float_tests.isdisjoint(block.addresses)):
        sides = [set(reachable([each], lambda block: block.successors)) for each in test.successors]
        optional = [each for each in test.successors if not all(each in side for side in sides)]
        found.update(address for block in optional for address in block.addresses if address in marks.floats)
    return found
