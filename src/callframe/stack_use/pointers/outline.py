"""What is kept of a function's facts, so that its pointers can be followed later, if anyone needs them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap, Move
from callframe.analysis.domain.values import Base, Place
from callframe.arch.effects import NONE, Flow

AREA = 1 << 32
"""Places in a frame are offsets from the CFA. What is realigned or allocated lies in areas this far apart."""


class Transfer(NamedTuple):
    """The call that ends a block."""

    address: int
    via: int
    cfa: int
    """The callee's."""
    kept: Sequence[int]


class BlockOutline(NamedTuple):
    addresses: Sequence[int]
    successors: Sequence[int]
    numbers: Mapping[int, int]
    """The registers that start with a constant, and with a place in the frame."""
    places: Mapping[int, int]
    call: Transfer | None
    returns: bool


class Outline(NamedTuple):
    blocks: Sequence[BlockOutline]
    moves: Mapping[int, int]
    """Where sp is after each instruction that takes it to another area."""
    is_whole: bool
    is_obscure: bool
    """It shares its registers with a callee in a way that is not followed."""


def outline(facts: Facts, code: Code) -> Outline:
    numbers = {block: number for number, block in enumerate(facts.blocks)}
    areas = {facts.cfa: 0}
    watched = (*code.cpu.general, facts.stack_pointer)

    def offset(place: Place) -> int:
        return areas.setdefault(place[0], -AREA * len(areas)) + place[1]

    calls = {block: call for block, call in facts.located(Call) if not _is_part(call)}
    in_place = {block: _run_in_place(call, code) for block, call in facts.located(Call) if call.inlined}
    leaving = {block for block, _ in facts.located(Exit)}
    blocks, shared = [], dict[object, dict[int, int]]()
    for block in facts.blocks:
        registers, constants, places = block.before.registers, {}, {}
        for register in watched:
            value = registers[register]
            if type(value) is int:
                constants[register] = value
            elif type(value) is tuple and value[0].stack and _is_in_frame(value[0], register, facts):
                places[register] = offset(value)
        transfer = None
        if call := calls.get(block):
            cfa = offset(call.sp) + facts.abi.return_address_size * call.tail
            transfer = Transfer(call.address, _via(block, code), cfa, call.callee.summary.kept)
        blocks.append(
            BlockOutline(
                [*block.addresses, *(in_place.get(block) or ())] if block in in_place else block.addresses,
                tuple(numbers[each] for each in block.successors),
                shared.setdefault(tuple(constants.items()), constants),
                shared.setdefault(tuple(places.items()), places),
                transfer,
                block in leaving,
            )
        )
    moves = {
        each.address: offset(each.after) for each in facts.events(Move) if each.after[0] is not each.before[0]
    }
    return Outline(blocks, moves, not facts.located(Gap), None in in_place.values())


def _is_in_frame(base: Base, register: int, facts: Facts) -> bool:
    """A stack that it has switched to is any memory to all but sp."""
    return base.exact and (base.kind != "switched" or register == facts.stack_pointer)


def _is_part(call: Call) -> bool:
    return call.inlined or call.callee.summary.probe is not None


def _run_in_place(call: Call, code: Code) -> list[int] | None:
    """The instructions of a callee that works on its caller's registers, as outlined code does."""
    entry, name = call.callee.entry, call.callee.name
    if entry is None or (name and code.program.abi.helper(name)):
        return []
    addresses: list[int] = []
    for address, instruction in code.sweep(entry, code.extent(entry)[1]):
        if instruction.flow is not Flow.NEXT:
            comes_back = instruction.flow in (Flow.RETURN, Flow.JUMP) and instruction.via != NONE
            return addresses if comes_back and not code.program.abi.return_address_size else None
        addresses.append(address)
    return None


def _via(block: Block, code: Code) -> int:
    """A retpoline is called directly, with the destination in a register."""
    last = block.instructions[-1]
    if last.via != NONE:
        return last.via
    name = code.name_at(block.addresses[-1] + last.displacement)
    helper = code.program.abi.helper(name) if name else None
    return (
        code.cpu.number(helper.register) if helper and helper.kind == "indirect" and helper.register else NONE
    )
