"""What debug information says of the variables of a function that runs."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from math import prod

from elftools.dwarf.dwarf_expr import DWARFExprOp

from callframe.errors import CallframeError
from callframe.frame.model import Slot
from callframe.load.debug import dwarf_info
from callframe.load.program import Program
from callframe.load.value_types import ValueType
from callframe.load.variables import Declared, Length, Locations, VariableTable
from callframe.machine.guest.functions import GuestFunction
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import BadAccess
from callframe.machine.recording import SlotRow
from callframe.unwind.registers import dwarf_register

_ARITHMETIC = {"plus": operator.add, "minus": operator.sub, "mul": operator.mul, "and": operator.and_}
_ARGUMENTS = ("stack-argument", "outgoing-argument")


class SourceVariables:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._tables: dict[int, VariableTable | None] = {}
        self._declared: dict[GuestFunction, Sequence[Declared]] = {}
        self._arrays: dict[GuestFunction, Sequence[Declared]] = {}
        self._numbers: dict[ValueType, int] = {}

    @property
    def types(self) -> dict[int, ValueType]:
        """By the numbers that rows know them by."""
        return {number: ctype for ctype, number in self._numbers.items()}

    def _table(self, unit: Program) -> VariableTable | None:
        if id(unit) not in self._tables:
            try:
                info = dwarf_info(unit)
            except CallframeError:
                info = None  # The run goes on, with words in place of values.
            self._tables[id(unit)] = VariableTable(info, unit.abi) if info else None
        return self._tables[id(unit)]

    def _of(self, function: GuestFunction) -> Sequence[Declared]:
        if function not in self._declared:
            placed = self._guest.image.placed_at(function.address)
            table = placed and self._table(placed.unit)
            found = table.declared(function.address - placed.shift) if placed and table else []
            self._declared[function] = found
            self._arrays[function] = [each for each in found if each.lengths]
        return self._declared[function]

    def _typed(self, row: SlotRow, ctype: ValueType) -> SlotRow:
        return row._replace(type=self._numbers.setdefault(ctype, len(self._numbers) + 1))

    def described(self, row: SlotRow, slot: Slot, function: GuestFunction) -> SlotRow:
        """With the type of what it holds, if it holds all of that and nothing else."""
        declared, names = self._of(function), (slot.name or "").split(" / ")
        for array in self._arrays[function]:
            if any(isinstance(each, Length) and each.name == slot.name for each in array.lengths):
                return row._replace(label=f"length of {array.name}")
        if (slot.name or "").startswith("&") and slot.size == self._guest.abi.word:
            return self._typed(row, ValueType("pointer", slot.size))
        if slot.kind == "home" or (slot.note or "").startswith(("passed by address", "from byte")):
            return row
        if slot.kind == "outgoing-argument":
            table = function.unit and self._table(function.unit)
            types = table.parameter_types.get(slot.type or "", set()) if table else set()
        else:
            named = (each for each in declared if each.name in names and not each.lengths)
            types = {
                each.type for each in named if slot.kind in _ARGUMENTS or slot.type in (None, each.spelling)
            }
        # An argument's slot is a whole number of words.
        slack = self._guest.abi.word if slot.kind in _ARGUMENTS else 1
        fitting = [each for each in types if 0 <= slot.size - each.size < slack]
        is_clear = len(fitting) == 1 and (len(names) == 1 or len(types) == 1)
        return self._typed(row, fitting[0]) if is_clear else row

    def arrays(self, function: GuestFunction, pc: int, cfa: int) -> Iterator[tuple[Declared, SlotRow]]:
        """The variable-length arrays whose place and size can be worked out just now."""
        self._of(function)
        guest = self._guest
        placed = guest.image.placed_at(pc) if self._arrays[function] else None
        for array in self._arrays[function] if placed else ():
            assert placed is not None
            evaluator = _Evaluator(guest, pc - placed.shift, cfa, array.frame_base)
            try:
                address = evaluator.locate(array.location)[0]
                lengths = [
                    each if isinstance(each, int) else evaluator.length(each) for each in array.lengths
                ]
            except (LookupError, BadAccess):
                continue
            size = array.type.size * prod(lengths)
            if size > 0 and min(lengths) > 0 and guest.cpu.sp <= address <= cfa - size:
                ctype = array.type
                for length in reversed(lengths):
                    ctype = ctype.array(length)
                label = array.name + "".join(f"[{length}]" for length in lengths)
                yield array, self._typed(SlotRow(address - cfa, size, "local", label, "word", 1), ctype)


class _Evaluator:
    """Runs DWARF expressions. What it cannot work out raises LookupError."""

    def __init__(self, guest: Guest, pc: int, cfa: int, frame_base: Locations) -> None:
        self._guest, self._pc, self._cfa, self._frame_base = guest, pc, cfa, frame_base

    def length(self, length: Length) -> int:
        value, in_memory = self.locate(length.location)
        return (
            self._guest.memory.number(value, length.size) if in_memory and length.size else value
        ) + length.excess

    def locate(self, locations: Locations) -> tuple[int, bool]:
        """The result, and whether that is an address rather than the value itself."""
        operations = next((each for start, end, each in locations if start <= self._pc < end), [])
        if not operations:
            raise LookupError(self._pc)
        stack: list[int] = []
        for operation in operations:
            self._apply(operation, stack)
        last = operations[-1].op_name
        return stack[-1] % (1 << 8 * self._guest.abi.word), not last.startswith(
            ("DW_OP_reg", "DW_OP_stack_value")
        )

    def _apply(self, operation: DWARFExprOp, stack: list[int]) -> None:
        name, arguments = operation.op_name.removeprefix("DW_OP_"), operation.args
        stem = name.rstrip("0123456789")
        if stem in ("reg", "breg"):
            register = dwarf_register(self._guest.abi.cpu, int(name.removeprefix(stem)))
            if register is None or register not in self._guest.cpu.integers:
                raise LookupError(name)
            stack.append(self._guest.cpu.get(register) + sum(arguments))
        elif name == "fbreg":
            stack.append(
                _Evaluator(self._guest, self._pc, self._cfa, ()).locate(self._frame_base)[0] + arguments[0]
            )
        elif name == "call_frame_cfa":
            stack.append(self._cfa)
        elif stem == "lit" or (name.startswith("const") and len(arguments) == 1):
            stack.append(arguments[0] if arguments else int(name.removeprefix(stem)))
        elif name in ("deref", "deref_size"):
            stack.append(self._guest.memory.number(stack.pop(), *arguments))
        elif name == "plus_uconst":
            stack[-1] += arguments[0]
        elif name in _ARITHMETIC:
            stack.append(_ARITHMETIC[name](stack.pop(-2), stack.pop()))
        elif name != "stack_value":
            raise LookupError(name)
