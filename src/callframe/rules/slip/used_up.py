"""An argument that one call has used up, and that the next call is given as it was left."""

from __future__ import annotations

from callframe.arch.effects import NONE, Flow, Op
from callframe.rules.shared.model import Mark, Problem
from callframe.rules.slip.chains import Chains
from callframe.rules.slip.steps import FLAGS, Step, reach, straight_before


def used_up(chains: Chains, step: Step, register: int) -> Problem | None:
    case, body = chains.case, chains.callee(step)
    if body is None or not _always_reads(body, register):
        return None
    for earlier in filter(None, chains.setters(step, register)):
        first, kind = chains.callee(earlier), dict(earlier.wanted).get(register)
        if first is None or kind is None or not any(register in each.writes for each in first.steps):
            continue
        is_result = register in earlier.gives | earlier.may_give
        is_spent = (first is body or not is_result) and _runs_out(first, register)
        is_spent |= first is body and register not in earlier.gives and _becomes_a_bound(body, register)
        # A pointer that is stepped may be a cursor, which is meant to be handed on.
        if is_spent or (not is_result and kind == "number" and _is_counted_down(first, register)):
            name, user = case.name(register), chains.taker(earlier)
            turn = "the last turn's call" if earlier is step else f"the call on {chains.where(earlier)}"
            message = f"{chains.taker(step)} takes an argument in {name}, which is not set again after {turn}"
            marks = [Mark("context", earlier.address, f"{user} uses up {name}")] * (earlier is not step)
            marks.append(Mark("cause", step.address, f"{chains.taker(step)} reads what is left in {name}"))
            return Problem(name, message, f"{user} changes {name}: set it before each call", marks)
    return None


def _always_reads(body: Chains, register: int) -> bool:
    """An argument that is read only on request need not be set."""
    readers = body.readers(None, register)
    passed = reach(body.steps[:1], lambda each: () if each in readers else each.following)
    return body.kind_of(None, register) is not None and not any(
        each.returns or each.is_open for each in passed if each not in readers
    )


def _is_counted_down(body: Chains, register: int) -> bool:
    changes = [each for step in body.steps for each in step.instruction.effects if each.target == register]
    return bool(changes) and all(
        (each.left, each.right) == (register, NONE)
        and (each.op, each.constant) in ((Op.ADD, -1), (Op.SUBTRACT, 1))
        for each in changes
    )


def _becomes_a_bound(body: Chains, register: int) -> bool:
    """Its last value is made once, from itself, for the test of a loop: a count turns into an end."""
    lasts = [each for step in body.steps if step.returns for each in body.setters(step, register) if each]
    return bool(lasts) and all(
        register in each.reads
        and not _is_in_a_loop(each)
        and any(_is_in_a_loop(one) and one.effects(Op.COMPARE) for one in body.readers(each, register))
        for each in lasts
    )


def _is_in_a_loop(step: Step) -> bool:
    return step in reach(step.following, lambda each: each.following)


def _tested(body: Chains, branch: Step) -> frozenset[int]:
    """The registers that decide it, through the flags if it names none."""
    own = branch.reads - {FLAGS}
    return own or own.union(*(each.reads for each in body.setters(branch, FLAGS) if each))


def _runs_out(body: Chains, register: int) -> bool:
    """It returns only when a loop has brought the register to its end, so no result can be there."""
    if register in body.case.convention.first_results and not _is_counted_down(body, register):
        return False
    returns = [each for each in body.steps if each.returns]
    for leaving in returns:
        tail = [leaving, *straight_before(leaving)]
        index = next((n for n, each in enumerate(tail) if each.instruction.flow is Flow.BRANCH), None)
        if index is None or _tested(body, tail[index]) != {register}:
            return False
        if not _is_in_a_loop(tail[index]) or any(register in each.writes for each in tail[:index]):
            return False
    return bool(returns)
