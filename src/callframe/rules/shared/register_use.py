"""What the code of a function does with one register: where it is read next, and how a callee treats it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap
from callframe.analysis.solve.promises import inputs
from callframe.arch.effects import NONE, Flow, Instruction, Op
from callframe.rules.shared.case import Case, call_at

Treatment = Literal["computed", "stepped", "by-product", "scratch"]
"""The last value that a callee gives a register is worked out and not read again, is the old value moved on,
is one of several that an instruction sets, or is a constant or something that the callee needed itself."""

_DEEPEST = 8


def _reads(instruction: Instruction, register: int) -> bool:
    """A push may be a save, or only padding."""
    return instruction.reads(register) and not any(
        each.op is Op.PUSH and each.target == register for each in instruction.effects
    )


def is_deliberate(case: Case, instruction: Instruction) -> bool:
    """It is there to set one register, and not for its flags or for another outcome."""
    written = case.code.operands(instruction)[1].difference(case.cpu.temporaries, [NONE])
    is_for_flags = instruction.sets_flags and bool(instruction.uses)
    return not is_for_flags and len(set(map(case.name, written))) == 1


def next_read(case: Case, after: Block, register: int, dead: set[Block]) -> tuple[list[Block], int] | None:
    """The nearest instruction that reads what the register holds at the end of a block, and the way there.

    `dead` holds blocks from whose start it is known not to be read, and gains more.
    """
    came_from = {each: after for each in after.successors if each not in dead}
    work, operands = list(came_from), case.code.operands
    for block in work:
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            read, written = operands(instruction)
            if register in read and _reads(instruction, register):
                return _way(after, block, came_from), address
            if register in written:
                break
        else:
            call = None if block.instructions[-1].flow is Flow.NEXT else call_at(block, block.addresses[-1])
            if call is not None and register in call.callee.summary.reads:
                return _way(after, block, came_from), call.address
            if call is None or register in call.callee.summary.kept:
                fresh = [each for each in block.successors if each not in came_from and each not in dead]
                came_from.update(dict.fromkeys(fresh, block))
                work += fresh
    dead.update(came_from)
    return None


def _way(first: Block, last: Block, came_from: dict[Block, Block]) -> list[Block]:
    way = [last, came_from[last]]
    while way[-1] is not first:
        way.append(came_from[way[-1]])
    return way[::-1]


def _entries(case: Case, call: Call) -> list[int] | None:
    entries = [*call.targets, *([] if call.callee.entry is None else [call.callee.entry])]
    return entries if entries and all(map(case.code.is_code, entries)) else None


def _bodies(case: Case, call: Call) -> list[Facts] | None:
    entries = _entries(case, call)
    return None if entries is None else list(map(case.analysis.facts, entries))


def is_read(case: Case, block: Block, definition: int, register: int) -> bool:
    """On some path, what this instruction puts in the register is read, passed on or returned."""
    key = (block, definition, register)
    if key not in case.read_definitions:
        start = block.addresses.index(definition) + 1
        case.read_definitions[key] = _is_read_from(case, block, start, register, _DEEPEST, returned=True)
    return case.read_definitions[key]


def may_take(case: Case, call: Call, register: int, depth: int = _DEEPEST) -> bool:
    """The register may carry something into the call."""
    callee = call.callee
    if register in callee.summary.reads:
        return True
    entries = _entries(case, call) if callee.summary.seen or callee.summary.doubt else None
    if entries is None:
        helper = case.abi.helper(callee.name or "") if callee.helper else None
        is_known = (callee.helper and not (helper and helper.takes_arguments)) or (
            callee.signature is not None and not callee.signature.variadic
        )
        return not is_known and register in case.analysis.callees.convention(callee.abi).arguments
    return not depth or any(takes(case, each, register, depth) for each in entries)


def takes(case: Case, entry: int, register: int, depth: int = _DEEPEST) -> bool:
    """On some path, the function reads what the register held at entry."""
    known = case.analysis.first_reads
    if (entry, register) not in known:
        facts = case.facts if entry == case.facts.entry else case.analysis.facts(entry)
        known[entry, register] = False  # A call to itself adds nothing.
        known[entry, register] = _search_first_read(case, facts, register, depth)
    return known[entry, register]


def _search_first_read(case: Case, facts: Facts, register: int, depth: int) -> bool:
    is_saved = register in case.convention.preserved and register in case.analysis.summary(facts.entry).kept
    if is_saved:
        return bool(inputs(facts, [register]))
    return _is_read_from(case, facts.blocks[0], 0, register, depth - 1, returned=False)


def _is_read_from(case: Case, first: Block, start: int, register: int, depth: int, *, returned: bool) -> bool:
    work, seen = [(first, start)], set[Block]()
    for block, position in work:
        for instruction in block.instructions[position:]:
            read, written = case.code.operands(instruction)
            if register in read or instruction.flow is Flow.SYSTEM_CALL:
                return True
            if register in written:
                break
        else:
            call = call_at(block, block.addresses[-1])
            if call is not None and may_take(case, call, register, depth):
                return True
            if call is None or register in call.callee.summary.kept:
                ends = (Gap, Exit) if returned and register in case.convention.first_results else Gap
                if any(isinstance(each, ends) for each in block.events):
                    return True
                work += [(each, 0) for each in block.successors if each not in seen]
                seen.update(block.successors)
    return False


def treatments(case: Case, call: Call, register: int) -> set[Treatment]:
    """How the callee, and the functions that it calls, come by what they return in the register."""
    found: set[Treatment] = set()
    bodies = _bodies(case, call) or []
    seen = {each.entry for each in bodies}
    for facts in bodies:
        for each in _last_writes(case, facts, register):
            if not isinstance(each, Call):
                found.add(each)
            elif (inner := _bodies(case, each)) is None:
                found.add("computed")
            else:
                bodies += [body for body in inner if body.entry not in seen]
                seen.update(body.entry for body in inner)
    return found


def _last_writes(case: Case, facts: Facts, register: int) -> Iterator[Treatment | Call]:
    work = [(block, False) for block, _ in facts.located(Exit)]
    seen = set(work)
    for block, is_read in work:
        call = call_at(block, block.addresses[-1])
        if call is not None and register not in call.callee.summary.kept:
            yield call
            continue
        for instruction in reversed(block.instructions):
            read, written = case.code.operands(instruction)
            if register in written:
                yield _treatment(
                    instruction, read, register, is_read=is_read, is_vector=register not in case.cpu.general
                )
                break
            is_read = is_read or register in read
        else:
            earlier = [(each, is_read) for each in facts.predecessors[block]]
            work += [each for each in earlier if each not in seen]
            seen.update(earlier)


def _treatment(
    write: Instruction, sources: frozenset[int], register: int, *, is_read: bool, is_vector: bool
) -> Treatment:
    if len(write.clobbers) > 1 and not is_vector:
        return "by-product"
    if sources == {register} and write.effects and all(each.op is Op.ADD for each in write.effects):
        return "stepped"
    return "computed" if sources and not is_read else "scratch"
