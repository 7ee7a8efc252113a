"""For stale-register: finds the call that lost a value, and the instructions that had set it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from callframe.analysis.domain.facts import Block, Call, Use
from callframe.analysis.domain.values import CLOBBERED, CLOBBERED_COPY, Value
from callframe.arch.effects import NONE, Flow, Op
from callframe.rules.shared.case import Case, accesses_at, call_at
from callframe.rules.shared.register_use import is_deliberate, is_read
from callframe.rules.shared.witness import Origin, Where, cell_key, origins

AT_ENTRY = 0
"""In place of the address of a definition."""
_LOST = -1


class Loss(NamedTuple):
    """A call loses `register`, and the first instruction to read it afterwards is at `address`."""

    call: Call
    register: int
    path: Sequence[Block]
    address: int
    is_joined: bool = False
    """That instruction only copies it, to where other paths may put something else before it is used."""


def trace_losses(case: Case, uses: Iterable[tuple[Block, Use]]) -> Iterator[Loss]:
    """Follow the values back through registers and slots to each call that can have lost them."""
    work = deque((block, Where(use.register), use.address, False) for block, use in uses)
    seen = set(work)
    while work:
        block, where, address, is_joined = work.popleft()
        for found in origins(case.facts, block, where, _is_lost, address, last_writers=True):
            call = call_at(found.path[0], found.address)
            if found.instruction.flow is Flow.SYSTEM_CALL:
                kernel = case.analysis.callees.unknown._replace(name="the kernel")
                call = Call(found.address, kernel, case.facts.sp(found.before), found.before)
            if call is not None and where.key is None:
                yield Loss(call, where.register, found.path, address, is_joined)
            elif call is None and (source := _source(found, where)):
                joins = any(len(case.facts.predecessors[each]) > 1 for each in found.path[1:])
                earlier = (found.path[0], source, found.address, is_joined or joins)
                work += [] if earlier in seen else [earlier]
                seen.add(earlier)


def _is_lost(value: Value) -> bool:
    return value is CLOBBERED or value is CLOBBERED_COPY


def _source(copy: Origin, target: Where) -> Where | None:
    accesses = accesses_at(copy.path[0], copy.address)
    if target.key is not None:
        register = next((each.register for each in accesses if each.action != "read"), NONE)
    elif reads := [each for each in accesses if each.action == "read" and each.register == target.register]:
        return Where(key=cell_key(reads[0].place))
    else:
        copies = (each.left for each in copy.instruction.effects if each.op in (Op.COPY, Op.EXTEND))
        register = next((each for each in copies if _is_lost(copy.before.registers[each])), NONE)
    return None if register == NONE else Where(register)


def definitions(
    case: Case, block: Block, address: int, register: int, past: int | None = None
) -> dict[int, Block]:
    """The instructions whose values reach a point in one register, with no call between that loses it.

    Calls to the function at `past` are looked through.
    """
    key = (block, address, register, past)
    if key in case.definitions:
        return case.definitions[key]
    is_inside = address in block.addresses
    end = block.addresses.index(address) if is_inside else len(block.addresses) * (address == block.end)
    found: dict[int, Block] = {}
    known = case.last_definitions.setdefault((register, past), {})
    work, seen = (
        [(block, _last_definition(case, block, end, register, past, at_end=address == block.end))],
        set[Block](),
    )
    for each, last in work:
        if last is None:
            if each is case.facts.blocks[0]:
                found[AT_ENTRY] = each
            for earlier in [one for one in case.facts.predecessors[each] if one not in seen]:
                if earlier not in known:
                    known[earlier] = _last_definition(case, earlier, len(earlier.addresses), register, past)
                work.append((earlier, known[earlier]))
                seen.add(earlier)
        elif last != _LOST:
            found[last] = each
    case.definitions[key] = found
    return found


def _last_definition(
    case: Case, block: Block, end: int, register: int, past: int | None, *, at_end: bool = False
) -> int | None:
    """Among the first `end` instructions of a block. With `at_end`, a tail call counts as a call."""
    for index in reversed(range(end)):
        instruction = block.instructions[index]
        is_call = instruction.flow is Flow.CALL or (instruction.flow and at_end)
        call = call_at(block, block.addresses[index]) if is_call else None
        call = None if call and past is not None and call.callee.entry == past else call
        changed_by_call = call is not None and register not in call.callee.summary.kept
        is_lost_to_kernel = instruction.flow is Flow.SYSTEM_CALL and register in instruction.clobbers
        if is_lost_to_kernel or (changed_by_call and block.after.registers[register] is CLOBBERED):
            return _LOST
        if changed_by_call or register in case.code.operands(instruction)[1]:
            return block.addresses[index]
    return None


def values_held(case: Case, loss: Loss) -> dict[int, Block]:
    """What the function itself had put in the register before the call, or was given in it."""
    register = loss.register
    # A second call to the same helper does not make a result of what the first has destroyed.
    past = loss.call.callee.entry if register in case.convention.second_results else None
    return {
        address: block
        for address, block in definitions(case, loss.path[0], loss.call.address, register, past).items()
        if (register in case.convention.arguments if address == AT_ENTRY else _sets(case, address, register))
    }


def _sets(case: Case, address: int, register: int) -> bool:
    instruction = case.code.at(address)
    return instruction is not None and instruction.flow is Flow.NEXT and instruction.writes(register)


def is_set_in_vain(case: Case, loss: Loss) -> bool:
    """Some value that the call destroys was put there for nothing, unless it was meant to survive."""
    return any(
        address != AT_ENTRY
        and is_deliberate(case, case.code.instructions[address])
        and not is_read(case, block, address, loss.register)
        for address, block in values_held(case, loss).items()
    )
