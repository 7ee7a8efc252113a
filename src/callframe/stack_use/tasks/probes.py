"""Reads the arguments of a creator that was inlined or cloned, from where DWARF says that they are."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from callframe.analysis.code.ranges import merged
from callframe.load.program import Program
from callframe.stack_use.constants.state import Evaluator, Known, Number
from callframe.stack_use.tasks.creators import Creator
from callframe.unwind.registers import dwarf_register

if TYPE_CHECKING:
    from elftools.dwarf.dwarf_expr import DWARFExprOp

    from callframe.load.parameters import Copy

_OPERATION = re.compile(r"DW_OP_(\D+)(\d*).*")


class Argument(NamedTuple):
    size: int
    operations: Sequence[DWARFExprOp]


class Inlined(NamedTuple):
    """A copy of a creator: an inlined one, or the body of a clone."""

    name: str
    is_clone: bool
    entry: int
    ranges: Sequence[tuple[int, int]]
    probes: Mapping[int, Mapping[int, Argument]]
    """By address, the arguments that can be read there."""
    hides_function: bool
    """GCC gives no location to the constant address of a function, when it optimises at link time."""


def read_copies(program: Program, creators: Mapping[str, Creator]) -> Iterator[Inlined]:
    from callframe.load.debug import dwarf_info
    from callframe.load.parameters import copies_of

    with suppress(Exception):  # pyelftools raises errors of any type on corrupt DWARF.
        info = dwarf_info(program)
        for copy in copies_of(info, creators) if info else ():
            creator = creators[copy.name]
            wanted = [each.argument or 0 for each in (creator.function, creator.size) if each]
            is_hidden = not _spans(copy, wanted[0])
            runs = merged(span for each in wanted[is_hidden:][:1] for span in _spans(copy, each))
            starts = sorted({copy.entry, *(start for each in wanted for start, _ in _spans(copy, each))})
            probes = {}
            # An unrolled loop has one record for all its copies, and so a run of locations for each.
            for low, high in runs or [(copy.entry, copy.entry + 1)]:
                places = {at: _arguments_at(copy, at, wanted) for at in starts if at and low <= at < high}
                best = max(places, key=lambda at: len(places[at]), default=copy.entry)
                probes[best] = places.get(best, {})
            yield Inlined(copy.name, not copy.inlined, copy.entry, copy.ranges, probes, is_hidden)


def _spans(copy: Copy, index: int) -> list[tuple[int, int]]:
    """GCC gives an empty range to a value that holds only between two statements at one address."""
    locations = copy.parameters[index].locations if index in copy.parameters else ()
    return [(start, max(end, start + 1)) for start, end, _ in locations]


def _arguments_at(copy: Copy, address: int, wanted: Collection[int]) -> dict[int, Argument]:
    return {
        index: Argument(parameter.size, operations)
        for index, parameter in copy.parameters.items()
        for start, end, operations in (parameter.locations[::-1] if index in wanted else ())
        if start <= address < max(end, start + 1)
        if not any("parameter_ref" in each.op_name for each in operations)
    }


def evaluate(argument: Argument, evaluator: Evaluator, state: Known, at_entry: Known) -> Number:
    value = _value(argument, evaluator, state, at_entry)
    return None if value is None else value & (1 << 8 * argument.size) - 1


def _value(argument: Argument, evaluator: Evaluator, state: Known, at_entry: Known) -> Number:
    """The CFA is taken for the frame base, as GCC has it."""
    program, cpu, operations = evaluator.code.program, evaluator.code.cpu, argument.operations
    sp = at_entry.registers[cpu.stack_pointer]
    cfa = None if sp is None or b"clang version" in program.image else sp + program.abi.return_address_size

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
        elif kind.endswith("entry_value"):
            value = _value(Argument(cpu.word, operands[0]), evaluator, at_entry, at_entry)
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
    return evaluator.load(state, stack[-1], argument.size) if stack else None
