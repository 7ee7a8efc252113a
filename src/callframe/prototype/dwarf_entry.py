"""Holds a signature against where DWARF says that a function's parameters are as it starts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from elftools.dwarf.die import DIE
from elftools.dwarf.locationlists import LocationExpr, LocationParser

from callframe.abi import Abi, abi_of
from callframe.abi.signature import Placement, Signature
from callframe.load.variables import listed_ranges
from callframe.unwind.registers import dwarf_register

# Values of DW_OP_*.
_REG0, _REGX, _FBREG, _CALL_FRAME_CFA = 0x50, 0x90, 0x91, 0x9C


class Arrival(NamedTuple):
    """A register, or else an offset from the CFA. A negative one is a copy in the function's own frame."""

    register: str | None
    offset: int = 0


def _frame_base(function: DIE, abi: Abi) -> int | None:
    """What DW_OP_fbreg counts from, as an offset from the CFA."""
    attribute = function.attributes.get("DW_AT_frame_base")
    expression = attribute.value if attribute else []
    if expression == [_CALL_FRAME_CFA]:
        return 0
    # Clang names the frame pointer. That is needed only to tell whether regparm has moved an argument.
    is_register = abi.regparm and isinstance(expression, list) and len(expression) == 1
    return (
        -2 * abi.word
        if is_register and dwarf_register(abi.cpu, expression[0] - _REG0) == abi.frame_pointer
        else None
    )


def _expression(parameter: DIE, start: int) -> list[int]:
    attribute, version = parameter.attributes.get("DW_AT_location"), parameter.cu["version"]
    parser = LocationParser(parameter.dwarfinfo.location_lists())
    if attribute is None or not parser.attribute_has_location(attribute, version):
        return []
    found = parser.parse_from_attribute(attribute, version, parameter)
    if isinstance(found, LocationExpr):
        return list(found.loc_expr)
    return next((entry.loc_expr for low, _, entry in listed_ranges(found, parameter) if low == start), [])


def arrivals(function: DIE, parameters: Sequence[DIE], start: int, abi: Abi) -> Iterator[Arrival | None]:
    base = _frame_base(function, abi)
    for parameter in parameters:
        operation, *operands = _expression(parameter, start) or [0]
        if _REG0 <= operation < _REG0 + 32 and not operands:
            yield Arrival(dwarf_register(abi.cpu, operation - _REG0))
        elif operation == _REGX and len(operands) == 1:
            yield Arrival(dwarf_register(abi.cpu, operands[0]))
        elif operation == _FBREG and base is not None and all(byte & 0x80 for byte in operands[:-1]):
            offset = parameter.cu.structs.Dwarf_sleb128("offset").parse(bytes(operands))
            yield Arrival(None, base + offset)
        else:
            yield None


def _agrees(placement: Placement, arrival: Arrival, abi: Abi) -> bool | None:
    """None where the arrival tells nothing."""
    if placement.kind == "aggregate" or placement.by_reference or placement.size > max(abi.word, 8):
        return None
    piece = placement.pieces[0]
    banks = (*abi.integer_arguments, *abi.float_arguments)
    if arrival.register and abi.float_arguments and piece.register not in (None, *banks):
        # It is a part of a register, and DWARF's name may be that of the whole.
        return arrival.register not in abi.integer_arguments
    if arrival.register:
        return arrival.register in [each.register for each in placement.pieces]
    slot = piece.stack
    if slot is None and abi.shadow_space:
        bank = abi.float_arguments if placement.kind == "float" else abi.integer_arguments
        slot = 8 * bank.index(str(piece.register))
    if arrival.offset >= 0:
        return arrival.offset == slot
    stays = abi.keeps_arguments_in_slots and placement.kind != "float" and placement.size in (4, abi.word)
    return False if slot is not None and stays else None


def agreement(signature: Signature, found: Sequence[Arrival | None]) -> bool | None:
    """False if any parameter arrives elsewhere, True if at least one is seen in its place, else None."""
    abi = abi_of(signature)
    pairs = zip(signature.parameters, found, strict=False)
    verdicts = {_agrees(placement, arrival, abi) for placement, arrival in pairs if arrival}
    return False if False in verdicts else True if True in verdicts else None
