"""Advice for a student whose frame is not freed as it was taken, or is overstepped."""

from __future__ import annotations

from collections.abc import Sequence

from callframe.analysis.domain.facts import Access, Block, Call, Exit, Move, reachable_from
from callframe.analysis.domain.values import Base, must_be_restored
from callframe.rules.shared.case import Case, takes_stack
from callframe.rules.shared.model import Problem
from callframe.wording import counted


def with_sizes(case: Case, problem: Problem, path: Sequence[Block], leaving: Exit | None) -> Problem:
    """The path leads from the entry to that exit, or to where it meets another."""
    if not (case.is_exercise and leaving):
        return problem
    events = (each for block in path for each in block.events)
    moves = [each for each in events if type(each) is Move and each.address != leaving.address]
    if any(each.after[0] is not each.before[0] for each in moves):
        return problem
    changes = [each.after[1] - each.before[1] for each in moves]
    if leaving.sp[0] is not case.facts.cfa:
        changes += filter(None, [leaving.sp[1] - case.abi.return_address_size])
    taken, freed = -sum(each for each in changes if each < 0), sum(each for each in changes if each > 0)
    if taken == freed:
        return problem
    if len(changes) > 1 and changes[-1] == sum(changes[:-1]) < -case.abi.word:
        remedy = f"the last move takes {-changes[-1]} bytes more; to free them, change its sign"
    elif wrong := _wrong_sign(path, moves, taken - freed):
        line = case.code.program.line_at(wrong.address)
        where = f"line {line.line}" if line else "the epilogue"
        remedy = f"{where} takes {(taken - freed) // 2} bytes more; to free them, change its sign"
    elif foreign := _foreign_label(case, path):
        remedy = (
            f"this path goes on to {foreign}, and runs that epilogue: give each function labels of its own"
        )
    elif not taken and len(changes) > 1 and _raises_first(case, changes):
        remedy = f"the first move raises {case.abi.stack_pointer}; to take a frame, change its sign"
    elif not taken and not any(map(takes_stack, case.facts.events(Move))):
        remedy = f"it frees {counted(freed, 'byte')}, but never takes any: add that to the prologue"
        if case.abi.return_address_size and not case.abi.integer_arguments:
            remedy += "; arguments lie above the return address, so read them there and do not pop them"
    elif advice := _by_pushes(case, path, taken - freed):
        remedy = advice
    elif not freed and not any(
        each.after[1] > each.before[1] for each in case.facts.events(Move) if each.address != leaving.address
    ):
        remedy = f"it takes {counted(taken, 'byte')}, and never frees them: do that before the return"
    elif not taken:
        remedy = (
            "this path runs the epilogue, but not the prologue: "
            "take the frame before any branch, or return without freeing it"
        )
    elif not freed:
        remedy = f"this path never frees its {counted(taken, 'byte')}: run the epilogue on it too"
    else:
        remedy = f"this path takes {counted(taken, 'byte')} and frees {freed}: free exactly what was taken"
    return problem._replace(remedy=remedy)


def _wrong_sign(path: Sequence[Block], moves: list[Move], excess: int) -> Move | None:
    """The last move down would balance the frame if it went up, and nothing uses the room that it takes."""
    down = [each for each in moves if each.after[1] < each.before[1]]
    if len(down) < 2 or 2 * (down[-1].before[1] - down[-1].after[1]) != excess:
        return None
    events = [each for block in path for each in block.events]
    start = next(n for n, each in enumerate(events) if each.address == down[-1].address)
    is_used = any(
        (type(each) is Access and each.action in ("write", "push")) or (type(each) is Call and not each.tail)
        for each in events[start:]
    )
    return None if is_used else down[-1]


def _raises_first(case: Case, changes: list[int]) -> bool:
    """Where calls push, a move by one word may be a pop."""
    return changes[0] == sum(changes[1:]) > case.abi.return_address_size


def _foreign_label(case: Case, path: Sequence[Block]) -> str | None:
    """The path jumps into the text of another function."""
    code, entry = case.code, case.facts.entry
    starts = sorted({*code.direct_calls, entry})
    for address in (block.addresses[0] for block in path):
        home = max((each for each in starts if each <= address), default=entry)
        if home not in (entry, address) and code.function_name(address) and code.is_code(home):
            return f"{code.label(address)}, a label of {code.label(home)}"
    return None


def _by_pushes(case: Case, path: Sequence[Block], excess: int) -> str | None:
    """The slips of code that pushes and pops."""
    events = [each for block in path for each in block.events]
    pushes = [each for each in events if type(each) is Access and each.action == "push"]
    if not pushes and not case.abi.return_address_size:
        return None
    pointer, sp = case.convention.frame_pointer, case.abi.stack_pointer
    name = case.name(pointer)
    pops = [
        each for each in events if type(each) is Access and each.action == "read" and each.register == pointer
    ]
    is_pushed = any(each.register == pointer for each in pushes)
    copies = [
        each
        for each in events
        if type(each) is Access and each.action == "address" and each.register == pointer
    ]
    if excess > 0 and len(copies) > 1 and copies[-1].place == copies[-1].sp:
        return f"the epilogue copies {sp} to {name}: swap those operands, so that {sp} is set from {name}"
    if excess < 0 and len(pops) > 1:
        return f"{name} is popped twice: `leave` has done that already"
    if excess < 0 and pops and not is_pushed:
        return f"{name} is popped, but never pushed: push it first of all"
    for index, call in enumerate(events):
        if type(call) is not Call or call.tail or case.abi.integer_arguments:
            continue
        block = next(each for each in path if call.address in each.addresses)
        passed = sum(
            each.size for each in pushes if each in block.events and not must_be_restored(each.value)
        )
        after = next(
            (each for each in events[index:] if type(each) is Move and each.address > call.address), None
        )
        removed = max(after.after[1] - after.before[1], 0) if after else 0
        callee = case.callee_name(call)
        if excess < 0 and call.pops == -excess and removed:
            return f"{callee} removes its own arguments, and so does this caller: only one of them may"
        if passed and not call.pops and passed != removed and 0 < excess in (passed - removed, passed):
            return f"the arguments of {callee} take {passed} bytes: add {passed} to {sp} after that call"
    if (
        excess > 0
        and pops
        and is_pushed
        and pops[-1].place != next(e.place for e in pushes if e.register == pointer)
    ):
        return f"{name} is popped with {counted(excess, 'byte')} still taken: free them first, or use `leave`"
    return None


def unmatched_loop(case: Case, merged: Base, turn: int) -> str | None:
    """One loop moves sp, and another works on the top of the stack without moving it the other way."""
    facts, sp = case.facts, case.abi.stack_pointer
    for block, access in facts.located(Access):
        loop = {each for each in reachable_from(block.successors) if block in reachable_from([each])}
        if access.place != access.sp or not loop or any(merged.address in each.addresses for each in loop):
            continue
        moves = [each for one in loop for each in one.events if type(each) is Move]
        line = case.code.program.line_at(access.address)
        where = f"the loop at line {line.line}" if line else "the other loop"
        if all((each.after[1] - each.before[1]) * turn > 0 for each in moves):
            if turn < 0 and access.action == "read":
                return f"{where} loads from {sp}, but never raises it: add {-turn} to {sp} after each load"
            if turn > 0 and access.action == "write":
                return f"{where} stores at {sp}, but never lowers it: subtract {turn} before each store"
    return None


def from_frame_pointer(case: Case, problem: Problem) -> Problem:
    """Its cause is a store above the frame, perhaps by an offset that lacks its sign."""
    pointer, store = case.convention.frame_pointer, case.code.at(problem.cause)
    if (
        case.is_exercise
        and store
        and any(each.left == pointer and each.constant > 0 for each in store.effects)
    ):
        return problem._replace(
            remedy=f"locals lie below {case.name(pointer)}: give this one a negative offset"
        )
    return problem
