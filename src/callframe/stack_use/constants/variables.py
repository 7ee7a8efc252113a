"""Which variables still hold their initial values, as far as stores to known addresses show."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from callframe.analysis.code.ranges import Range, containing, merged
from callframe.analysis.code.view import Code
from callframe.arch.effects import NONE, Effect, Flow, Op
from callframe.stack_use.constants.state import Evaluator, Known

_COPY_LOOP = 24
"""Bytes of code."""


class InitialValues:
    def __init__(self, code: Code, functions: Iterable[int]) -> None:
        self._code = code
        self._functions = functions
        self._objects = sorted(
            (each.address, each.address + each.size)
            for each in code.program.symbols
            if each.kind == "object" and each.size
        )

    def holds(self, address: int) -> bool:
        return containing(address, self._written) is None

    @cached_property
    def _written(self) -> list[Range]:
        """One pass over each function, whatever its branches."""
        code, evaluator, found = self._code, Evaluator(self._code), list[Range]()
        for entry in self._functions:
            state = evaluator.start()
            for address, instruction in code.sweep(entry, code.extent(entry)[1]):
                for effect in instruction.effects:
                    written = (
                        self._target(evaluator, state, effect, address) if effect.op is Op.STORE else None
                    )
                    if written and not self._sets_up_data(written[0], address):
                        found.append(written)
                indexed = [
                    (each.target, base)
                    for each in instruction.effects
                    if each.op is Op.ADD and (base := self._base(state, each)) is not None
                ]
                evaluator.step(state, address, instruction)
                # An element of an array stands for all that lie at its offset.
                for register, base in indexed:
                    state.registers[register] = base
                    found += self._pending(base, address)
        return merged(found)

    def _pending(self, base: int, address: int) -> list[Range]:
        """The whole array, if a store through the register follows before the next transfer."""
        first = self._code.at(address)
        targets = first.written() if first else ()
        for _, instruction in self._code.sweep(address, address + 4 * _COPY_LOOP):
            if any(each.op is Op.STORE and each.left in targets for each in instruction.effects):
                return [containing(base, self._objects) or (base, base + 1)]
            if instruction.flow is not Flow.NEXT:
                break
        return []

    def _base(self, state: Known, effect: Effect) -> int | None:
        """The variable to which an unknown index is added."""
        if effect.right == NONE or effect.left < 0:
            return None
        known = [each for each in (state.registers[effect.left], state.registers[effect.right]) if each]
        return known[0] if len(known) == 1 and containing(known[0], self._objects) else None

    def _target(self, evaluator: Evaluator, state: Known, effect: Effect, address: int) -> Range | None:
        if (place := evaluator.sum(state, effect, address)) is not None:
            return place, place + effect.size
        base = self._base(state, effect)
        return None if base is None else containing(base, self._objects)

    def _sets_up_data(self, place: int, address: int) -> bool:
        """Start-up code copies the initial values in a short loop, from the start of their section."""
        section = self._code.program.section_at(place)
        return (
            section is not None
            and section.address == place
            and any(
                each.flow in (Flow.BRANCH, Flow.JUMP) and 0 <= address - at - each.displacement < _COPY_LOOP
                for at, each in self._code.sweep(address, address + _COPY_LOOP)
            )
        )
