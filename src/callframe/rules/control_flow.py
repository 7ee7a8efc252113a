"""control-flow: in an exercise, functions are called and end with a return, and labels are jumped to."""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import pairwise

from callframe.analysis.domain.facts import Block, Call, Exit, Facts, Gap
from callframe.analysis.domain.values import (
    RETURN_ADDRESS,
    entry_register,
)
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE, Flow
from callframe.rules.shared.case import Case, is_program_entry
from callframe.rules.shared.gates import gate_at, gates_of
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.no_caller import (
    has_no_caller,
    jumps_to_a_function,
    may_return,
    returns_only_branched_to,
)


def falls_into(function: str, following: str, address: int, *, is_entry: bool) -> Problem:
    lacks = "exit" if is_entry else "return"
    remedy = (
        "end the program with the exit system call before the next function"
        if is_entry
        else f"end {function} with `ret` on this path"
    )
    message = f"{function} has no {lacks} here, and falls into {following}"
    return Problem(following, message, remedy, [Mark("cause", address, f"{following} comes next")])


def jump_for_call(cpu: Cpu, target: str, address: int) -> Problem:
    call, jump = cpu.transfers
    message = f"`{jump} {target}` leaves no return address, so {target} never comes back here"
    marks = [Mark("cause", address, "what follows this is never run")]
    return Problem(target, message, f"call it with `{call} {target}`", marks)


def call_for_jump(cpu: Cpu, target: str, address: int) -> Problem:
    call, jump = cpu.transfers
    message = f"`{call} {target}` is a call, but {target} is a label of this function"
    marks = [Mark("cause", address, "sets a new return address")]
    return Problem(target, message, f"go there with `{jump} {target}`", marks)


def _check(case: Case) -> Iterator[Outcome]:
    if not case.is_exercise or case.facts.author == "compiler":
        return
    for call in _calls_for_jumps(case, case.facts):
        yield call_for_jump(case.cpu, case.callee_name(call), call.address)
    own = {address for block in case.facts.blocks for address in block.addresses}
    yield from _starts_the_program(case)
    for block in case.facts.blocks:
        yield from _falls(case, block)
        yield from _branches_to_a_function(case, block)
        yield from _leaves_without_return(case, block)
        last = block.instructions[-1]
        if jumps_to_a_function(case, block):
            address = block.addresses[-1]
            problem = jump_for_call(case.cpu, case.code.label(address + last.displacement), address)
            yield problem._replace(marks=[Mark("cause", address, "leaves no return address")])
        elif last.flow is Flow.JUMP and last.via == NONE and _is_cut_off(case, block.end, own):
            target = block.addresses[-1] + last.displacement
            if (
                case.code.function_name(target)
                and not case.facts.entry <= target < block.end
                and block in case.facts.leading_to_exits
            ):
                yield jump_for_call(case.cpu, case.code.label(target), block.addresses[-1])
        elif last.flow is Flow.JUMP and not block.successors and _is_cut_off(case, block.end, own):
            yield from _jumps_through_a_pointer(case, block)


def _jumps_through_a_pointer(case: Case, block: Block) -> Iterator[Problem]:
    """The frame is still there, so it is no tail call."""
    has_frame = case.facts.sp(block.after) != case.sp_without_frame
    sources = case.code.operands(block.instructions[-1])[0]
    given = {entry_register(block.after.registers[each]) for each in sources}
    if has_frame and not given.isdisjoint(case.convention.arguments):
        message = "this jump leaves no return address, so the function never comes back here"
        marks = [Mark("cause", block.addresses[-1], "what follows this is never run")]
        yield Problem("pointer", message, f"call it with `{case.cpu.indirect_call}`", marks)


def _starts_the_program(case: Case) -> Iterator[Problem]:
    """A simulator starts at the top, unless `main` is global."""
    code, entry, source = case.code, case.facts.entry, case.code.program.source
    if not (source and source.course and entry == code.sections[0].address and code.looks_called(entry)):
        return
    mains = [each for each in code.program.symbols if each.name == "main" and each.address != entry]
    if mains and not mains[0].exported and case.exits:
        name = code.label(entry)
        marks = [Mark("cause", entry, "this runs first, with no caller to return to")]
        message = f"the program starts in {name}, which is above main"
        is_enough = any(each.calls_main for each in gates_of(code))
        other = "declare it with `.globl main`" if is_enough else "begin the code with a jump to main"
        yield Problem("start", message, f"move main to the top, or {other}", marks)


def _branches_to_a_function(case: Case, block: Block) -> Iterator[Problem]:
    """With the frame gone and the return address in place, that would be a conditional tail call."""
    address, last = block.addresses[-1], block.instructions[-1]
    target = address + last.displacement
    if last.flow is not Flow.BRANCH or target == case.facts.entry:
        return
    if not case.code.looks_called(target):
        if returns_only_branched_to(case, block):
            yield _branch_for_call(case, target, address)
        return
    exits = case.facts.located(Exit)
    state = block.after
    has_frame = case.facts.sp(state) != case.sp_without_frame
    has_no_link = case.convention.link != NONE and state.registers[case.convention.link] != RETURN_ADDRESS
    has_no_link |= has_no_caller(case) and may_return(case, target)
    returns_there = any(each.address == address or each.address >= target > address for _, each in exits)
    if returns_there and (has_frame or has_no_link) and not _is_only_a_label(case, target):
        yield _branch_for_call(case, target, address)


def _branch_for_call(case: Case, target: int, address: int) -> Problem:
    name, call = case.code.label(target), case.cpu.transfers[0]
    message = f"a branch is not a call, so {name} does not come back here"
    remedy = f"branch on the opposite condition, over a `{call} {name}`"
    return Problem(name, message, remedy, [Mark("cause", address, "leaves no return address")])


def _leaves_without_return(case: Case, block: Block) -> Iterator[Problem]:
    facts, code, address, last = case.facts, case.code, block.addresses[-1], block.instructions[-1]
    name = code.label(facts.entry)
    if _calls_its_return_address(case, block):
        marks = [Mark("cause", address, "sets a new return address, where a return sets none")]
        yield Problem("return", f"{name} calls its return address", "return with `ret`", marks)
    yield from _returns_from_the_program(case, block)
    if not code.looks_called(facts.entry) or is_program_entry(case):
        return
    target = address + last.displacement
    is_direct = last.flow in (Flow.JUMP, Flow.BRANCH) and last.via == NONE
    is_from_elsewhere = not any(each.end == target for each in facts.blocks)
    restarts = last.flow is Flow.JUMP and code.function_name(target) == "main"
    if is_direct and restarts and _is_called_from(case, target):
        message = f"{name} jumps to main, which starts the program again and does not go back to the call"
        yield Problem("return", message, "return with `ret`", [Mark("cause", address, "is not a return")])
    if is_direct and target in code.direct_calls[facts.entry] and is_from_elsewhere and not case.exits:
        message = f"{name} goes back to one caller with a jump, and so can serve no other"
        yield Problem("return", message, "return with `ret`", [Mark("cause", address, "is not a return")])
    runs_off = any(type(each) is Gap and each.kind == "runs-off" for each in block.events)
    if runs_off and last.flow is Flow.NEXT and not code.symbols.get(block.end):
        marks = [Mark("cause", address, "nothing comes next")]
        message = f"{name} has no return here, and runs past the end of the code"
        yield Problem("return", message, f"end {name} with `ret` on this path", marks)


def _calls_its_return_address(case: Case, block: Block) -> bool:
    last = block.instructions[-1]
    if last.flow is not Flow.CALL or last.via == NONE or last.link != case.convention.link:
        return False
    before = next(state for address, _, state in case.facts.replay(block) if address == block.addresses[-1])
    return any(before.registers[each] == RETURN_ADDRESS for each in last.uses)


def _is_called_from(case: Case, entry: int) -> bool:
    """More than the jump back to the start follows the call, so the jump is not the loop of a menu."""
    following = (case.code.at(each) for each in case.code.direct_calls[case.facts.entry] if each > entry)
    has_no_return = not any(each.kind == "return" for _, each in case.exits)
    return has_no_return and any(each and each.flow is Flow.NEXT for each in following)


def _returns_from_the_program(case: Case, block: Block) -> Iterator[Problem]:
    """To save the return address would not help, where the simulator gives none."""
    for leaving in (each for each in block.events if type(each) is Exit and each.kind == "return"):
        if leaving.target != RETURN_ADDRESS and not case.is_leaf and has_no_caller(case):
            if any(block in returns_only_branched_to(case, each) for each in case.facts.blocks):
                continue
            message = f"{case.code.label(case.facts.entry)} has no caller to return to"
            marks = [Mark("cause", leaving.address, "there is nothing to return to")]
            yield Problem("entry", message, "end the program with the exit system call", marks)


def _is_cut_off(case: Case, address: int, own: Container[int]) -> bool:
    """There is code with no label, which nothing leads to, and it does more than return."""
    instruction = case.code.at(address) if case.code.is_code(address) else None
    if (
        instruction is None
        or address in own
        or case.code.is_taken(address)
        or case.code.function_name(address)
    ):
        return False
    return not instruction.padding and instruction.flow in (Flow.NEXT, Flow.BRANCH, Flow.CALL)


def _calls_for_jumps(case: Case, facts: Facts) -> Iterator[Call]:
    """The target is reached without a call too, and nothing waits for it to come back."""
    own = {address for block in facts.blocks for address in block.addresses}
    reached = own | {call.callee.entry for call in facts.events(Call) if call.tail}
    for block, call in facts.located(Call):
        target, following = call.callee.entry, block.end
        if call.tail or target not in reached or target is None:
            continue
        is_awaited = case.code.is_code(following) and not case.code.function_name(following)
        is_saved = any(value == RETURN_ADDRESS for value, _ in call.state.cells.values())
        is_recursion = target == facts.entry and (
            is_saved if case.convention.link != NONE else not _is_fallen_into(case, target)
        )
        is_function = target > call.address and has_no_caller(case) and may_return(case, target)
        if is_awaited or is_recursion or is_function:
            continue
        if target <= call.address or _is_branched_to(facts, target) or _is_an_epilogue(case, target):
            yield call


def _is_an_epilogue(case: Case, address: int) -> bool:
    exits = case.analysis.facts(address).events(Exit)
    return bool(exits) and all(each.sp[0].kind == "cfa" and each.sp[1] > 0 for each in exits)


def _is_branched_to(facts: Facts, target: int) -> bool:
    lasts = ((block.addresses[-1], block.instructions[-1]) for block in facts.blocks)
    return any(
        last.flow in (Flow.BRANCH, Flow.JUMP) and last.via == NONE and address + last.displacement == target
        for address, last in lasts
    )


def _is_fallen_into(case: Case, entry: int) -> bool:
    start = case.code.extent(entry - 1)[0] if case.code.is_code(entry - 1) else entry
    before = [each for _, each in case.code.sweep(start, entry) if not each.padding]
    return bool(before) and before[-1].flow in (Flow.NEXT, Flow.BRANCH)


def _falls(case: Case, block: Block) -> Iterator[Problem]:
    facts, code = case.facts, case.code
    goes_on = block.instructions[-1].flow in (Flow.NEXT, Flow.BRANCH, Flow.CALL, Flow.SYSTEM_CALL)
    onward = {each.addresses[0] for each in block.successors}
    onward.update(each.callee.entry or 0 for each in block.events if type(each) is Call and each.tail)
    end = code.past_padding(block.end)
    steps = [
        *pairwise(block.addresses),
        *([(block.addresses[-1], end)] if goes_on and onward & {block.end, end} else []),
    ]
    for address, following in steps:
        if following in code.starts and following != facts.entry and not _is_only_a_label(case, following):
            must_exit = is_program_entry(case) and (
                facts.contract == "process-entry" or bool(case.cpu.console_exits)
            )
            problem = falls_into(code.label(facts.entry), code.label(following), address, is_entry=must_exit)
            effects = code.instructions[address].effects
            if any((each.target, each.constant) in case.cpu.console_exits for each in effects):
                problem = problem._replace(remedy="this only chooses the exit service: add the system call")
            elif advice := _why_no_exit(case, block, address):
                problem = problem._replace(remedy=advice)
            yield problem


def _why_no_exit(case: Case, block: Block, address: int) -> str | None:
    """The code ends in a system call that would be an exit elsewhere, or has no number of its own."""
    gate = gate_at(case.code, gates_of(case.code), address)
    if gate is None or address != block.addresses[-1]:
        return None
    written = {register for each in block.instructions[:-1] for register in each.written()}
    state = next(state for at, _, state in case.facts.replay(block) if at == address)
    number = next(number for number, each in gate.services.items() if each.exits)
    advice = f"to exit with {gate.title}, put {number} in {gate.selector}"
    for other in (each for each in case.cpu.teaching.gates if each.title != gate.title):
        register = case.cpu.number(other.selector)
        value = state.registers[register]
        meant = other.services.get(value) if isinstance(value, int) and register in written else None
        is_chosen = other.selector != gate.selector and case.cpu.number(gate.selector) in written
        if (
            meant
            and meant.exits
            and not (is_chosen and case.cpu.number(other.selector) in case.convention.results)
        ):
            return f"{value} in {other.selector} is the exit of {other.title}; {advice}"
    if case.cpu.number(gate.selector) not in written:
        return f"no service is chosen for this last `{gate.instruction}`; {advice}"
    return None


def _is_only_a_label(case: Case, address: int) -> bool:
    """Students also export the labels of their loops, and call them by mistake."""
    both = (case.analysis.facts(address), case.facts)
    if address not in case.code.direct_calls:
        return any(_is_branched_to(each, address) for each in both)
    return any(call.callee.entry == address for each in both for call in _calls_for_jumps(case, each))


RULE = Rule(
    name="control-flow",
    summary="In an exercise, a function falls into the next, or a call and a jump are mixed up.",
    explanation="""\
A label does not end the code before it. A function with no `ret`, or a `main` with no exit, runs on into
whatever is written next. `j` leaves no return address, so a function that is entered with it does not come
back; `jal` overwrites ra, so a loop that is closed with it loses the way back to its caller.

This rule applies under `--profile course`, and to programs for a teaching simulator.""",
    abi="ilp32",
    wrong="""\
main:
    li a0, 5
    jal twice
    li a7, 1
    ecall
twice:
    add a0, a0, a0
    ret""",
    right="""\
main:
    li a0, 5
    jal twice
    li a7, 1
    ecall
    li a7, 10
    ecall
twice:
    add a0, a0, a0
    ret""",
    check=_check,
    explains_others=True,
    guards_return=True,
)
