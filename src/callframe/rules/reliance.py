"""For stale-register: whether the code really relies on a value that a call loses."""

from __future__ import annotations

from callframe.arch.effects import Flow
from callframe.rules.case import Case
from callframe.rules.losses import AT_ENTRY, Loss, reaching
from callframe.rules.witness import branches

_MOST_BRANCHES = 3


def is_meant_to_survive(case: Case, loss: Loss, *, passed_on: bool) -> bool:
    """Tell the fault from a private result, and from a variable that is simply never set on this path."""
    if case.is_private(loss.call.callee) and loss.register not in loss.call.callee.summary.loses:
        return _undoes_the_callers_work(case, loss)
    return not case.code.compiled or _shows_in_compiled_code(case, loss, passed_on=passed_on)


def _undoes_the_callers_work(case: Case, loss: Loss) -> bool:
    """Otherwise, what a local helper leaves in a register is its result."""
    callee, register = loss.call.callee, loss.register
    compiled_binary = case.code.compiled and case.code.program.source is None
    if callee.entry is None or loss.call.targets or compiled_binary or register in callee.summary.reads:
        return False
    before = reaching(case, loss.path[0], loss.call.address, register)
    wasted = bool(before.unused) and before.unused == before.definitions
    return wasted and register in case.cpu.general and _only_overwrites(case, callee.entry, register)


def _shows_in_compiled_code(case: Case, loss: Loss, *, passed_on: bool) -> bool:
    """Compilers copy and store variables that are never set, and read others on impossible paths."""
    register, has_text = loss.register, case.code.program.source is not None
    if not has_text and register in case.cpu.pair_results:
        return False
    before = reaching(case, loss.path[0], loss.call.address, register)
    otherwise = reaching(case, loss.path[-1], loss.address, register).definitions
    near = sum(1 for _ in branches(loss.path)) <= _MOST_BRANCHES
    if before.unused and register not in case.convention.arguments:
        return near or not otherwise
    use = case.code.instructions[loss.address]
    depends = not passed_on and (register in use.uses or has_text)
    if not otherwise:
        return depends
    is_argument = before.definitions == {AT_ENTRY} and register in case.convention.arguments
    survives_on_another_path = bool(before.definitions) and before.definitions <= otherwise
    return near and survives_on_another_path and not passed_on and (depends or is_argument)


def _only_overwrites(case: Case, entry: int, register: int) -> bool:
    """On every path through a function, the register is set before it is read or handed on."""
    first = case.analysis.facts(entry).blocks[0]
    seen, work = {first}, [first]
    while work:
        block = work.pop()
        for instruction in block.instructions:
            if instruction.reads(register) or instruction.flow in (Flow.CALL, Flow.RETURN, Flow.SYSTEM_CALL):
                return False
            if instruction.writes(register):
                break
        else:
            if not block.successors:
                return False
            work += [each for each in block.successors if each not in seen]
            seen.update(block.successors)
    return True
