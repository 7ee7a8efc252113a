"""For stale-register: finds the call that lost a value, and the instructions that had set it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from callframe.analysis.facts import Block, Call, Use
from callframe.analysis.values import COPIED, LOST
from callframe.arch.effects import NONE, Flow, Op
from callframe.rules.case import Case, accesses_at, call_at
from callframe.rules.witness import Where, cell_key, origin

AT_ENTRY = 0
"""In place of the address of a definition."""
_MOST_COPIES = 6


class Loss(NamedTuple):
    """A call loses `register`, and the first instruction to read it afterwards is at `address`."""

    call: Call
    register: int
    path: Sequence[Block]
    address: int


class Reaching(NamedTuple):
    """What reaches a point of a function in one register."""

    definitions: set[int]
    """The instructions that set it, with no call in between that loses it."""
    unused: set[int]
    """Those that nothing reads on the way."""


def trace_loss(case: Case, block: Block, use: Use) -> Loss | None:
    """Follow the value back through registers and slots to the call."""
    register, key, address = use.register, None, use.address
    for _ in range(_MOST_COPIES):
        found = origin(
            case.facts, block, Where(register, key), lambda value: value in (LOST, COPIED), address
        )
        if found is None:
            return None
        call = call_at(found.path[0], found.address)
        if found.instruction.flow is Flow.SYSTEM_CALL:
            kernel = case.analysis.callees.unknown._replace(name="the kernel")
            call = Call(found.address, kernel, case.facts.sp(found.before), found.before)
        if call is not None:
            return Loss(call, register, found.path, address) if key is None else None
        block, address = found.path[0], found.address
        accesses = accesses_at(block, address)
        if key is not None:
            register, key = next((each.register for each in accesses if each.action != "read"), NONE), None
        elif reads := [each for each in accesses if each.action == "read" and each.register == register]:
            key = cell_key(reads[0].place)
        else:
            copies = (each.left for each in found.instruction.effects if each.op in (Op.COPY, Op.EXTEND))
            register = next((each for each in copies if found.before.registers[each] in (LOST, COPIED)), NONE)
        if register == NONE:
            return None
    return None


def reaching(case: Case, block: Block, address: int, register: int) -> Reaching:
    found = Reaching(set(), set())
    work = [(block, block.addresses.index(address) if address in block.addresses else 0, False)]
    seen: set[tuple[Block, bool]] = set()
    while work:
        block, end, read = work.pop()
        for index in reversed(range(end)):
            instruction = block.instructions[index]
            call = call_at(block, block.addresses[index]) if instruction.flow is Flow.CALL else None
            changed_by_call = call is not None and register not in call.callee.summary.kept
            if changed_by_call and block.after.registers[register] is LOST:
                break
            if changed_by_call or instruction.writes(register):
                found.definitions.add(block.addresses[index])
                if not read:
                    found.unused.add(block.addresses[index])
                break
            read_by_call = call is not None and (
                register in call.callee.summary.reads or case.is_private(call.callee)
            )
            read = read or read_by_call or instruction.reads(register) or instruction.flow is Flow.SYSTEM_CALL
        else:
            if block is case.facts.blocks[0]:
                found.definitions.add(AT_ENTRY)
            for earlier in case.facts.predecessors[block]:
                if (earlier, read) not in seen:
                    seen.add((earlier, read))
                    work.append((earlier, len(earlier.addresses), read))
    return found
