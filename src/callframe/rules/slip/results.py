"""A result that is left in the wrong register, overwritten, or looked for in the wrong one."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from callframe.analysis.domain.values import RETURN_ADDRESS
from callframe.arch.effects import NONE, Flow, Op
from callframe.findings import Severity
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.slip.chains import Chains
from callframe.rules.slip.data import datum_at
from callframe.rules.slip.library import parameters
from callframe.rules.slip.steps import FLAGS, LOADS, Step, reach, straight_before


def result_slips(chains: Chains) -> Iterator[Problem]:
    for step in (each for each in chains.steps if each.hands_over):
        if problem := _not_taken(chains, step):
            yield problem
    exits = (each for _, each in chains.case.exits)
    is_sound = all(each.sp == (chains.case.facts.cfa, 0) and each.target == RETURN_ADDRESS for each in exits)
    if is_sound and not chains.is_entry:
        yield from filter(None, (_copied_too_late(chains, each) for each in chains.steps))
        idle = [each for each in chains.steps if _is_work(chains, each)]
        found = (_not_returned(chains, each) for each in reversed(idle))
        yield from filter(None, [next(filter(None, found), None)])


def _copied_too_late(chains: Chains, copy: Step) -> Problem | None:
    case, source = chains.case, copy.copied
    if source not in case.convention.preserved or copy.before[source] != case.convention.entry[source]:
        return None
    restore, *others = chains.setters(copy, source)
    if (
        restore is None
        or others
        or not restore.restores
        or copy.writes.isdisjoint(case.convention.first_results)
    ):
        return None
    name = case.name(source)
    marks = [Mark("context", restore.address, f"restores {name}"), Mark("cause", copy.address, "copies that")]
    message = f"the result is taken from {name} after that has got its caller's value back"
    return Problem(name, message, f"copy the result first, and restore {name} after that", marks)


def _is_work(chains: Chains, step: Step) -> bool:
    """It computes something for nothing. A spare copy, constant or last step of a pointer is harmless."""
    register = chains.in_vain(step)
    if register == NONE or step.restores:
        return False
    if not step.reads - {FLAGS} or step.copied != NONE:
        return register not in chains.case.convention.first_results and _is_last(step)
    if chains.case.cpu.stack_pointer in step.reads or any(each.size for each in step.effects(Op.ADD)):
        return False
    if step.reads == {register} and not step.effects(*LOADS, Op.MULTIPLY):
        setter = chains.source(step, register)
        is_constant = isinstance(step.before[register], int)
        is_stepped = bool(step.effects(Op.ADD, Op.SUBTRACT))
        return not is_constant and (
            step in chains.setters(step, register) or not is_stepped or bool(setter and setter.call)
        )
    return True


def _is_last(step: Step) -> bool:
    """It is all that a branch does before the epilogue."""
    after = reach(step.following, lambda each: each.following)
    is_alone = all(each.instruction.flow is Flow.BRANCH for each in step.preceding) and bool(step.preceding)
    return is_alone and all(
        not each.hands_over and (each.restores or each.instruction.flow or each.moves_sp) for each in after
    )


def _not_returned(chains: Chains, work: Step) -> Problem | None:
    case, register = chains.case, chains.in_vain(work)
    general = register in case.cpu.general
    result = next(
        (each for each in case.convention.first_results if (each in case.cpu.general) == general), NONE
    )
    after = reach(work.following, lambda each: each.following)
    exits = [each for each in after if each.returns and not each.call]
    if result == NONE or not exits:
        return None
    own, name, given = case.code.label(case.facts.entry), case.name(result), case.name(register)
    reader = chains.callers.sure.get(result)
    awaited = [] if reader is None else [Mark("context", reader, f"a caller reads {name}")]
    severity: Severity | None = None if awaited else "warning"
    setters = {each for leaving in exits for each in chains.setters(leaving, result)}
    setters &= {*after, *chains.setters(work, result)}
    if register == result:
        following = work.following[0]
        if awaited and len(following.preceding) > 1 and result in following.writes - following.reads:
            message = (
                f"the result of {own} in {name} is overwritten at once, by the code after the next label"
            )
            marks = [
                Mark("cause", work.address, "computes it"),
                Mark("context", following.address, "overwrites it"),
            ]
            return Problem(name, message, "a label does not end a branch: jump over the other case", marks)
        restores = [each for each in setters if each and each.restores and each in after]
        if not restores or len(restores) < len(setters) or not _is_a_restore(chains, restores[0], result):
            return None
        marks = [
            Mark("context", work.address, "computes the result"),
            Mark("cause", restores[0].address, f"loads {name}"),
        ]
        message = f"the result of {own} in {name} is overwritten by what was saved on the stack"
        return Problem(
            name, message, f"do not restore {name}: it carries the result", [*marks, *awaited], severity
        )
    if any(each and _is_a_result(chains, each, result) for each in setters):
        return None
    if not awaited and (
        case.code.looks_called(case.facts.entry) or not work.reads - {FLAGS} or work.copied != NONE
    ):
        return None
    message = f"{own} computes a value in {given} that nothing uses, and does not put it in {name}"
    marks = [Mark("cause", work.address, f"sets {given}"), *awaited]
    return Problem(
        name,
        message,
        f"a result is returned in {name}: copy {given} there, or compute it there",
        marks,
        severity,
    )


def _is_a_restore(chains: Chains, step: Step, register: int) -> bool:
    """It does not load the return address, which is another fault."""
    return not any(each.value == RETURN_ADDRESS for each in step.accesses if each.register == register)


def _is_a_result(chains: Chains, setter: Step, register: int) -> bool:
    """Nothing reads it but to test it or to work on it in place, so it is there for the caller."""
    if register not in setter.writes | setter.gives:
        return False
    readers = chains.readers(setter, register)
    return all(
        not each.hands_over and each.writes - {FLAGS} <= {register} and not each.effects(*LOADS)
        for each in readers
    )


def _not_taken(chains: Chains, step: Step) -> Problem | None:
    case = chains.case
    dropped = [each for each in sorted(step.gives) if chains.is_dead(step, each)]
    if misread := _takes_the_count(chains, step):
        return misread
    if not dropped or not (step.service or chains.callee(step)):
        return None
    name, taker = case.name(dropped[0]), chains.taker(step)
    passed = reach(step.following, lambda each: () if chains.sets(each, dropped[0]) else each.following)
    replaced = next((each for each in passed if dropped[0] in each.writes), None)
    for each in takewhile(lambda each: len(each.preceding) == 1 and not each.hands_over, passed):
        other = each.copied
        if other != NONE and any(other in earlier.writes for earlier in straight_before(each)):
            continue
        if other != NONE and (
            _holds_no_result(chains, step, each, other) or _is_reversed(chains, each, dropped[0])
        ):
            message = f"{taker} leaves its result in {name}, but this takes {case.name(other)}"
            swap = "swap the operands" if _is_reversed(chains, each, dropped[0]) else f"take it from {name}"
            return Problem(name, message, swap, [Mark("cause", each.address, f"reads {case.name(other)}")])
    is_cleared = replaced is not None and dropped[0] == case.cpu.vector_count and not replaced.reads
    if (
        replaced
        and is_cleared
        and any(each.copied == dropped[0] for each in chains.readers(replaced, dropped[0]))
        and step.call
        and replaced.following[0].before[dropped[0]] == 0
    ):
        marks = [
            Mark("context", step.address, f"sets {name}"),
            Mark("cause", replaced.address, f"clears {name}"),
        ]
        message = f"{taker} leaves its result in {name}, which is cleared before it is copied"
        return Problem(name, message, f"copy the result first, and clear {name} after that", marks)
    if step.service and step.service.only_gives and replaced:
        marks = [
            Mark("context", step.address, f"sets {name}"),
            Mark("cause", replaced.address, f"overwrites {name}"),
        ]
        message = f"{taker} leaves its result in {name}, which is overwritten before it is used"
        return Problem(
            name, message, "copy it to another register first", marks, None if len(passed) < 4 else "warning"
        )
    return None


def _takes_the_count(chains: Chains, step: Step) -> Problem | None:
    """The result of `scanf` is passed on, and what it has stored is never looked at."""
    case, result = chains.case, chains.case.convention.results[0]
    stored = [each for each in parameters(case, step)[0] if each.kind == "address" and each.register]
    datum = datum_at(case.code, step.before[case.cpu.number(stored[0].register or "")]) if stored else None
    readers = chains.readers(step, result)
    if datum is None or not readers or any(each.copied == NONE for each in readers):
        return None
    after = reach(step.following, lambda each: each.following)
    is_loaded = any(
        each.reached(load) in (datum.address, None) and not each.restores
        for each in after
        for load in each.effects(*LOADS)
    )
    takers = [one for each in readers for register in each.writes for one in chains.readers(each, register)]
    if is_loaded or not takers or any(each.effects(Op.COMPARE) for each in takers):
        return None
    message = (
        f"{chains.taker(step)} returns how many values it has read, and stores the value in {datum.name}"
    )
    marks = [Mark("cause", readers[0].address, "takes the count")]
    return Problem(datum.name, message, f"load the value from {datum.name}", marks)


def _holds_no_result(chains: Chains, call: Step, copy: Step, register: int) -> bool:
    """The register that is copied has had no value of the function's own, or only one for that call."""
    if register in chains.case.convention.preserved or chains.in_vain(copy) != NONE:
        return False
    if call.gate:
        is_its_own = register in call.may_take or register in dict(call.wanted)
        source = chains.source(call, register)
        is_spent = is_its_own and source is not None and chains.number_set_by(source, register) is not None
        return chains.is_unset(call, register) or is_spent
    body = chains.callee(call)
    is_written = body is None or any(
        register in each.writes or (each.call and each not in body.recursions) for each in body.steps
    )
    earlier = reach(call.preceding, lambda each: each.preceding)
    return not is_written and chains.is_entry and not any(register in each.writes for each in earlier)


def _is_reversed(chains: Chains, copy: Step, result: int) -> bool:
    """It overwrites the result with a register that the call has lost, and which is read again just after."""
    other = copy.copied
    is_lost = other not in chains.case.convention.preserved and chains.is_unset(copy, other)
    return result in copy.writes and is_lost and len(chains.readers(copy.preceding[0], other)) > 1
