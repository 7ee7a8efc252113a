"""Reads the arguments of a creator that was inlined or cloned, from where DWARF says that they are."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from callframe.load.program import Program
from callframe.stack_use.constants.state import Evaluator, Known, Number
from callframe.stack_use.tasks.creators import Creator
from callframe.unwind.registers import dwarf_register

if TYPE_CHECKING:
    from elftools.dwarf.dwarf_expr import DWARFExprOp

    from callframe.load.parameters import Copy

_OPERATION = re.compile(r"DW_OP_(\D+)(\d*).*")


class Probe(NamedTuple):
    """A place in a copy of a creator, and what its arguments are there."""

    name: str
    address: int
    inlined: bool
    entry: int
    ranges: Sequence[tuple[int, int]]
    arguments: Mapping[int, Sequence[DWARFExprOp]]


def read_probes(program: Program, creators: Mapping[str, Creator]) -> Iterator[Probe]:
    from callframe.load.debug import dwarf_info
    from callframe.load.parameters import copies_of

    with suppress(Exception):  # pyelftools raises errors of any type on corrupt DWARF.
        info = dwarf_info(program)
        for copy in copies_of(info, creators) if info else ():
            creator = creators[copy.name]
            wanted = [each.argument or 0 for each in (creator.function, creator.size) if each]
            starts = sorted(
                {start for each in wanted for start, _, _ in copy.parameters.get(each, ()) if start}
            )
            places = {address: _arguments_at(copy, address, wanted) for address in (copy.entry, *starts)}
            best = max(places, key=lambda address: (wanted[0] in places[address], len(places[address])))
            yield Probe(copy.name, best, copy.inlined, copy.entry, copy.ranges, places[best])


def _arguments_at(copy: Copy, address: int, wanted: Collection[int]) -> dict[int, Sequence[DWARFExprOp]]:
    """GCC gives an empty range to a value that holds only between two statements at one address."""
    return {
        index: operations
        for index in wanted
        for start, end, operations in reversed(copy.parameters.get(index, ()))
        if start <= address < max(end, start + 1)
        if not any("entry_value" in each.op_name or "parameter_ref" in each.op_name for each in operations)
    }


def evaluate(operations: Sequence[DWARFExprOp], evaluator: Evaluator, state: Known, cfa: Number) -> Number:
    """The word at a location. `cfa` is taken for the frame base, as GCC has it."""
    program, cpu = evaluator.code.program, evaluator.code.cpu

    def register(number: int) -> Number:
        lanes = cpu.lanes.get(dwarf_register(program.abi.cpu, number))
        return state.registers[lanes[0]] if lanes else None

    stack: list[int] = []
    for operation in operations:
        parts = _OPERATION.fullmatch(operation.op_name)
        kind, number, operands = parts[1] if parts else "", int((parts and parts[2]) or 0), operation.args
        value: Number = None
        if kind == "reg":
            return register(number) if len(operations) == 1 else None
        if kind == "stack_value":
            return stack[-1] if stack and operation is operations[-1] else None
        if kind == "lit":
            value = number
        elif kind in ("addr", "const", "constu", "consts"):
            value = operands[0]
        elif kind in ("breg", "fbreg"):
            base = cfa if kind == "fbreg" else register(number)
            value = None if base is None else base + operands[0]
        elif kind == "plus_uconst" and stack:
            value = stack.pop() + operands[0]
        elif kind in ("deref", "deref_size") and stack:
            value = evaluator.load(state, stack.pop(), operands[0] if operands else cpu.word)
        elif len(stack) > 1:
            right, left = stack.pop(), stack.pop()
            shift = min(right, 64)
            results = {"plus": left + right, "minus": left - right, "mul": left * right, "and": left & right}
            value = (results | {"shl": left << shift, "shr": left >> shift}).get(kind)
        if value is None:
            return None
        stack.append(value & evaluator.mask)
    return evaluator.load(state, stack[-1], cpu.word) if stack else None
