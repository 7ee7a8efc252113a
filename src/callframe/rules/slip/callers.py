"""What the callers of a function do with the registers once it has returned."""

from __future__ import annotations

from typing import NamedTuple

from callframe.arch.effects import NONE, Flow, Op
from callframe.arch.teaching import Gate
from callframe.rules.shared.case import Case
from callframe.rules.shared.register_use import takes

_MOST_PLACES = 300


class Reliance(NamedTuple):
    sure: dict[int, int]
    """The registers that some caller reads, each with the instruction that does."""
    possible: set[int]


def reliance(case: Case, gates: list[Gate]) -> Reliance:
    """Read from the instructions alone: the facts of a caller rest on those of this function."""
    code, entry, convention = case.code, case.facts.entry, case.convention
    points = code.direct_calls.get(entry, [])
    found = Reliance({}, set(convention.first_results))
    if not points or code.is_taken(entry) or entry in code.direct_jumps:
        found.possible.update(convention.results)
    for point in points:
        _follow(case, gates[0] if gates else None, point, found)
    found.possible.update(found.sure)
    return found


def _follow(case: Case, gate: Gate | None, start: int, found: Reliance) -> None:
    code, cpu = case.code, case.cpu
    everything = frozenset(range(len(cpu.names))).difference(case.convention.preserved)
    work: list[tuple[int, frozenset[int], int | None]] = [(start, everything, None)]
    seen = set(work)
    for address, held, number in work:
        instruction = code.at(address) if code.is_code(address) else None
        if instruction is None or len(work) > _MOST_PLACES:
            found.possible.update(held)
            continue
        reads, writes = code.operands(instruction)
        flow, onward = instruction.flow, [address + instruction.size]
        target = address + instruction.displacement
        if flow is Flow.SYSTEM_CALL:
            service = gate.services.get(number) if gate and number is not None else None
            if gate is None or service is None:
                found.possible.update(held)
                continue
            reads = frozenset(cpu.number(name) for name, _ in service.arguments)
            writes = frozenset([cpu.number(service.result)] if service.result else ())
            onward = [] if service.exits else onward
        elif flow is Flow.CALL:
            passed = held.intersection(case.convention.arguments)
            if instruction.via == NONE and code.is_code(target):
                passed = frozenset(each for each in passed if takes(case, target, each))
                reads |= case.analysis.summary(target).reads
            found.possible.update(passed)
            writes |= frozenset(case.convention.first_results)
        elif flow in (Flow.BRANCH, Flow.JUMP) and instruction.via == NONE:
            onward = [target, *onward * (flow is Flow.BRANCH)]
        elif flow is not Flow.NEXT:
            found.possible.update(() if flow is Flow.RETURN else held)
            onward = []
        for register in reads & held:
            found.sure.setdefault(register, address)
        if gate and (selector := cpu.number(gate.selector)) in writes:
            sets = (each for each in instruction.effects if each.target == selector and each.op is Op.ADD)
            number = None if reads else next((each.constant for each in sets), None)
        fresh = [(each, held if instruction.guard else held - writes, number) for each in onward]
        work += [each for each in fresh if each not in seen]
        seen.update(fresh)
