"""A simulator's program has no caller, so a return that it comes to was meant for a function."""

from __future__ import annotations

from collections.abc import Iterable

from callframe.analysis.domain.facts import Block, Call, Exit, reachable_from
from callframe.arch.effects import NONE, Flow
from callframe.rules.shared.case import Case, is_program_entry
from callframe.rules.shared.gates import gates_of


def returns_only_branched_to(case: Case, block: Block) -> set[Block]:
    """The program has its exit, and this leads to code of its own that works and then returns."""
    last = block.instructions[-1]
    target = block.addresses[-1] + last.displacement
    is_direct = last.flow in (Flow.BRANCH, Flow.JUMP) and last.via == NONE
    if not is_direct or not has_no_caller(case) or not case.code.function_name(target):
        return set()
    there = reachable_from([each for each in block.successors if each.addresses[0] == target])
    rest = [each for each in case.facts.blocks if each not in there]
    returns = {
        each for each, leaving in case.facts.located(Exit) if each in there and leaving.kind == "return"
    }
    is_fallen_into = any(each.end == target and there.intersection(each.successors) for each in rest)
    works = sum(len(each.addresses) for each in there) > len(returns)
    return returns if _has_exit(rest) and works and not is_fallen_into else set()


def may_return(case: Case, entry: int) -> bool:
    return any(each.kind == "return" for each in case.analysis.facts(entry).events(Exit))


def has_no_caller(case: Case) -> bool:
    """The simulator starts the program here, and gives it no return address."""
    code, entry = case.code, case.facts.entry
    gates = gates_of(code) if is_program_entry(case) else []
    if not (gates and gates[0].simulator and gates[0].others) or code.looks_called(entry):
        return False
    return not (gates[0].calls_main and any(each.exported for each in code.symbols.get(entry, ())))


def jumps_to_a_function(case: Case, block: Block) -> bool:
    """The program has its exit, and yet jumps to code that works and then returns."""
    last = block.instructions[-1]
    if last.flow is not Flow.JUMP or last.via != NONE or not has_no_caller(case):
        return False
    tails = (each.callee.entry for each in block.events if type(each) is Call and each.tail)
    is_tail = any(each is not None and may_return(case, each) for each in tails)
    return (is_tail and _has_exit(case.facts.blocks)) or bool(returns_only_branched_to(case, block))


def _has_exit(blocks: Iterable[Block]) -> bool:
    return any(not each.successors and each.instructions[-1].flow is Flow.SYSTEM_CALL for each in blocks)
