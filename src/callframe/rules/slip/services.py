"""A service that is chosen and never called, or called and never chosen."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.arch.effects import NONE
from callframe.arch.teaching import Gate, Service
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.slip.chains import Chains
from callframe.rules.slip.steps import Step, reach, straight_before
from callframe.wording import listed

_NEAR = 4
"""How many instructions apart the number of a service and its argument may be set."""


def service_slips(chains: Chains) -> Iterator[Problem]:
    for step in chains.steps:
        if step.gate:
            found = _of_another_gate(chains, step, step.gate) or _not_chosen(chains, step, step.gate)
            yield from filter(None, [found])
        elif chains.gates and (found := _never_called(chains, step, chains.gates[0])):
            yield found


def how_to_ask(gate: Gate, service: Service) -> str:
    number = next((each for each, other in gate.services.items() if other.name == service.name), None)
    if number is None:
        return (
            f"{gate.title} takes the number of a service in {gate.selector}, and has none to {service.name}"
        )
    names = [name for name, _ in gate.services[number].arguments]
    rest = f", and the argument{'s' * (len(names) > 1)} in {listed(names)}" if names else ""
    return f"to {service.name} with {gate.title}, put {number} in {gate.selector}{rest}"


def _just_set(step: Step, register: int) -> Step | None:
    return next((each for each in straight_before(step) if register in each.writes), None)


def _of_another_gate(chains: Chains, step: Step, gate: Gate) -> Problem | None:
    """The registers are set as another simulator, or another instruction, would have them."""
    cpu = chains.case.cpu
    selector, first = cpu.number(gate.selector), cpu.number(_first_argument(gate))
    own = {gate.selector, *(name for each in gate.services.values() for name, _ in each.arguments)}
    for other in cpu.teaching.gates if gate.others or not gate.simulator else ():
        register = cpu.number(other.selector)
        number, setter = step.before[register], _just_set(step, register)
        meant = other.services.get(number) if isinstance(number, int) and setter else None
        if other.title == gate.title or meant is None or setter is None:
            continue
        given = [cpu.number(name) for name, _ in meant.arguments]
        if other.selector == gate.selector:
            needed = [each.register for each in step.wanted]
            foreign = [_just_set(step, each) for each in given if each not in needed]
            is_meant = bool(foreign) and all(foreign) and other.instruction != gate.instruction
            idle = {chains.in_vain(each) for each in straight_before(step)} - {NONE}
            if step.service:
                is_meant &= idle <= set(given)
                is_meant &= all(chains.in_vain(each) != NONE for each in foreign if each)
                is_meant &= bool(needed) and not _just_set(step, needed[0])
            else:
                is_meant &= len(given) > 1 and chains.is_unset(step, first)
            opening = _just_set(step, given[0]) if given and other.instruction != gate.instruction else None
            if opening and len(given) > 1 and chains.in_vain(opening) != NONE:
                is_meant |= step.service is not None and not _just_set(step, first)
        elif other.selector in own:
            is_meant = chains.is_unset(step, selector) and all(_just_set(step, each) for each in given)
        else:
            # A program may set both registers, so as to run under either simulator.
            is_same = step.service is not None and step.service.name == meant.name
            is_meant = not is_same and chains.readers(setter, register) == []
            is_meant &= step.service is not None or not _just_set(step, first)
        if is_meant:
            message = (
                f"{number} in {other.selector} is how to {meant.name} with {other.title}, "
                f"not with {gate.title}"
            )
            marks = [Mark("context", setter.address, f"sets {other.selector}"), _asks(step, gate)]
            return Problem("service", message, how_to_ask(gate, meant), marks)
    return None


def _first_argument(gate: Gate) -> str:
    return next(name for each in gate.services.values() for name, _ in each.arguments)


def _asks(step: Step, gate: Gate) -> Mark:
    return Mark("cause", step.address, f"takes its service from {gate.selector}")


def _not_chosen(chains: Chains, step: Step, gate: Gate) -> Problem | None:
    selector, name = chains.case.cpu.number(gate.selector), gate.selector
    setters, number = chains.setters(step, selector), chains.value(step, selector)
    remedy = f"put the number of the service in {name} before each `{gate.instruction}`"
    answered = [
        each
        for each in setters
        if each and each.gate and (each.service or not gate.simulator) and selector in each.gives
    ]
    if chains.is_unset(step, selector) or answered:
        last = (answered or setters or [None])[0]
        if last is None:
            detail = "is never set"
        elif last.call:
            detail = f"is not set after the call to {chains.taker(last)}"
        else:
            detail = f"holds the result of the one on {chains.where(last)}"
        message = f"no service is chosen for this `{gate.instruction}`: {name} {detail}"
        return Problem("service", message, remedy, [_asks(step, gate)])
    if step.service or gate.others is None or not isinstance(number, int) or number in gate.others:
        return None
    if label := chains.case.code.name_at(number):
        message = f"{name} holds the address of {label}, and not the number of a service"
        remedy = f"put the service in {name}, and its argument in {_first_argument(gate)}"
    else:
        others = (each for each in chains.case.cpu.teaching.gates if number in each.services)
        has_it = next((f"; that is {each.title}'s, to {each.services[number].name}" for each in others), "")
        message = f"{gate.title} has no service {number}{has_it}"
        remedy = f"put the number of one of its own services in {name}"
    return Problem("service", message, remedy, [_asks(step, gate)])


def _never_called(chains: Chains, step: Step, gate: Gate) -> Problem | None:
    cpu = chains.case.cpu
    selector = cpu.number(gate.selector)
    number = chains.number_set_by(step, selector)
    service = gate.services.get(number) if number is not None else None
    if service is None:
        return None
    passed = reach(step.following, lambda each: () if chains.sets(each, selector) else each.following)
    if any(each.gate or each.is_open for each in passed):
        return None
    if selector in chains.case.convention.first_results:
        if not _is_set_up(chains, step, selector, service, passed):
            return None
    elif not chains.is_dead(step, selector) or number in (
        chains.number_set_by(each, selector) for each in passed
    ):
        return None
    message = f"service {number} ({service.name}) is chosen here, but no `{gate.instruction}` follows"
    marks = [Mark("cause", step.address, f"{gate.selector} is set for nothing")]
    return Problem("service", message, f"add `{gate.instruction}` once its registers are set", marks)


def _is_set_up(chains: Chains, step: Step, selector: int, service: Service, passed: list[Step]) -> bool:
    """A selector that also carries results has many other uses, so the arguments must be set in vain too."""
    arguments = {chains.case.cpu.number(name) for name, _ in service.arguments}
    position = chains.steps.index(step)
    near = chains.steps[max(position - _NEAR, 0) : position + _NEAR + 1]
    if not arguments <= {
        chains.in_vain(each) for each in near if each.block is step.block and not each.restores
    }:
        return False
    if service.result and chains.kind_of(step, selector) == "address":
        return True
    if chains.readers(step, selector) or any(each.call for each in passed):
        return False
    if any(each.returns for each in passed):
        is_called = chains.case.code.looks_called(chains.case.facts.entry)
        return bool(arguments) and is_called and selector not in chains.callers.sure
    return bool(arguments) or any(not each.following for each in passed)
