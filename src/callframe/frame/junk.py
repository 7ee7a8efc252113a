"""Pushes and pops that are there only to move the stack pointer."""

from __future__ import annotations

from collections.abc import Collection

from callframe.analysis.domain import values
from callframe.analysis.domain.facts import Access, Block, Call, Exit, Facts, Move
from callframe.analysis.domain.values import Value
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE
from callframe.frame import convention
from callframe.frame.geometry import distance

_LONGEST_SEARCH = 200
"""Instructions, when looking for a use of a popped value."""


class Junk:
    def __init__(self, facts: Facts, cpu: Cpu) -> None:
        self._facts, self._cpu = facts, cpu
        abi = facts.abi
        self._meaningful = {*abi.integer_arguments, *abi.float_arguments, *dict(abi.preserved), *abi.reserved}
        self._meaningful.update(convention.argument_registers(facts.signature))

    def includes(self, value: Value) -> bool:
        """Whether it is what a register happened to hold, which no caller or callee put there."""
        register = values.entry_register(value)
        if register != NONE:
            return self._cpu.names[register] not in self._meaningful
        return values.kind_of(value) in ("clobbered", "clobbered-copy")

    def is_discarded(self, read: Access, move: Move, block: Block, position: int) -> bool:
        """Whether the instruction at `position` pops a value that nothing wants."""
        abi, register = self._facts.abi, read.register
        if register not in self._cpu.general or distance(move.after, move.before) != read.size:
            return False
        name = self._cpu.names[register]
        if name in dict(abi.preserved) or read.value == values.RETURN_ADDRESS:
            return False
        if values.entry_register(read.value) == register:
            # Clang aligns with a push and a pop of the result register, in a function that has no result.
            idle = self.includes(read.value) and name == abi.integer_results[0]
            return idle and self._facts.contract != "interrupt"
        return self.includes(read.value) or not self._is_live(register, block, position + 1)

    def _is_live(self, register: int, block: Block, position: int) -> bool:
        name, budget = self._cpu.names[register], _LONGEST_SEARCH
        pending, seen = [(block, position)], set[Block]()
        while pending:
            block, position = pending.pop()
            for instruction in block.instructions[position:]:
                budget -= 1
                if instruction.reads(register) or budget < 0:
                    return True
                if instruction.writes(register):
                    break
            else:
                ends = [event for event in block.events if isinstance(event, Call | Exit)]
                if any(self._takes(event, register, name) for event in ends):
                    return True
                fresh = [] if ends else [each for each in block.successors if each not in seen]
                seen.update(fresh)
                pending += [(each, 0) for each in fresh]
        return False

    def _takes(self, event: Call | Exit, register: int, name: str) -> bool:
        if isinstance(event, Exit):
            signature = self._facts.signature
            return name == self._facts.abi.integer_results[0] and not (signature and signature.result is None)
        return name in passed_registers(event) or register in event.callee.summary.reads


def passed_registers(call: Call) -> Collection[str]:
    """The registers in which a call may pass an integer or a pointer."""
    signature = convention.trusted(call.callee.signature)
    if signature is None or signature.variadic:
        return call.callee.abi.integer_arguments
    return convention.argument_registers(signature)
