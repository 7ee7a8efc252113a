"""unset-register: in an exercise, a function reads only its arguments and what it has set itself."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi import Abi
from callframe.analysis.domain.facts import Access, Block, Call, Stop, Use
from callframe.analysis.domain.values import (
    Value,
    entry_register,
)
from callframe.arch.effects import NONE, Flow, Op
from callframe.rules.shared.case import Case, call_at, is_program_entry
from callframe.rules.shared.model import Mark, Outcome, Problem, Rule
from callframe.rules.shared.register_use import is_read
from callframe.rules.shared.slots import overlaps
from callframe.wording import listed

_UPDATES = (Op.ADD, Op.SUBTRACT, Op.AND, Op.OR, Op.XOR, Op.MULTIPLY, Op.SHIFT_RIGHT, Op.COMPARE)
_MOST_BLOCKS = 200
"""The search for first turns is quadratic."""


def read_unset(abi: Abi, register: str, address: int) -> Problem:
    arguments = abi.integer_arguments
    passed = f"in {arguments[0]} to {arguments[-1]}" if arguments else "on the stack"
    if arguments and not arguments[0][-1].isdigit():
        passed = f"in {listed(arguments)}"
    remedy = f"set {register} first; if it is meant as an argument, pass that {passed}"
    mark = Mark("cause", address, f"uses whatever the caller left in {register}")
    return Problem(register, f"{register} is read before it is set, and carries no argument", remedy, [mark])


def wrong_register(callee: str, wanted: str, given: str, setter: int, call: int) -> Problem:
    marks = [
        Mark("context", setter, f"sets {given}, which nothing reads"),
        Mark("cause", call, f"{callee} reads {wanted}"),
    ]
    message = f"{callee} takes an argument in {wanted}, which is not set, and does not read {given}"
    return Problem(wanted, message, f"put the argument in {wanted}", marks)


def _check(case: Case) -> Iterator[Outcome]:
    if (
        not case.is_exercise
        or case.facts.author == "compiler"
        or case.facts.contract not in ("function", "process-entry")
    ):
        return
    is_cleared = case.cpu.teaching.starts_at_zero and is_program_entry(case) and _starts_a_simulator(case)
    if case.prototype is None and not is_cleared:  # With a prototype, argument-access knows more.
        allowed = {
            *case.convention.arguments,
            *case.convention.untouched,
            *case.convention.modes,
            case.cpu.vector_count,
        }
        used = ((address, entry_register(value)) for address, value in _uses(case))
        for address, register in (*used, *_on_the_first_turn(case)):
            lane = register if register == NONE else case.cpu.number(case.name(register))
            is_updated = lane == case.cpu.vector_count and case.code.instructions[address].writes(lane)
            if lane != NONE and (is_updated or lane not in allowed) and case.name(lane) not in case.lost:
                yield read_unset(case.abi, case.name(lane), address)
    yield from _unset_slots(case)
    # Any other function may be passing its own arguments on.
    for _, call in case.calls if is_program_entry(case) else ():
        yield from _missing(case, call)


def _starts_a_simulator(case: Case) -> bool:
    source = case.code.program.source
    return source is not None and source.course and not case.code.looks_called(case.facts.entry)


def _uses(case: Case) -> Iterator[tuple[int, Value]]:
    """A copy that nothing uses is none."""
    first = case.convention.results[0]
    yield from ((use.address, use.value) for use in case.facts.events(Use))
    for block in case.facts.blocks:
        for address, instruction, state in case.facts.replay(block):
            used = [*instruction.uses]
            if instruction.flow is Flow.SYSTEM_CALL and not any(type(each) is Stop for each in block.events):
                used += case.convention.arguments[:1]
            if instruction.flow is Flow.RETURN and state.registers[first] != case.convention.entry[first]:
                used.append(first)
            if call := call_at(block, address):  # What else the callee reads is its own fault.
                used += [each for each in call.callee.summary.reads if each in case.convention.arguments]
            yield from ((address, state.registers[each]) for each in used)


def _on_the_first_turn(case: Case) -> Iterator[tuple[int, int]]:
    """A loop may set a register after it has read it, so that only the first turn has the caller's value."""
    blocks = case.facts.blocks
    for block in blocks if len(blocks) <= _MOST_BLOCKS else ():
        unset = set(case.cpu.general) - _set_on_the_way(case, block)
        for address, instruction in zip(block.addresses, block.instructions, strict=True):
            read, written = case.code.operands(instruction)
            updated = read & written if all(each.op in _UPDATES for each in instruction.effects) else ()
            yield from ((address, each) for each in sorted(unset & {*instruction.uses, *updated}))
            unset -= written


def _before(case: Case, goal: Block) -> list[Block]:
    """The blocks that control can reach without passing this one."""
    before = [] if goal is case.facts.blocks[0] else [case.facts.blocks[0]]
    seen = {goal, *before}
    for block in before:
        before += [each for each in block.successors if each not in seen]
        seen.update(block.successors)
    return before


def _set_on_the_way(case: Case, goal: Block) -> set[int]:
    """The registers that anything may write before control first comes to this block."""
    written = {case.cpu.stack_pointer}
    before = set(_before(case, goal))
    leading = [each for each in case.facts.predecessors[goal] if each in before]
    for block in leading:
        leading += [each for each in case.facts.predecessors[block] if each in before and each not in leading]
        for instruction in block.instructions:
            written |= case.code.operands(instruction)[1]
        for call in (each for each in block.events if type(each) is Call):
            written.update(set(case.cpu.general).difference(call.callee.summary.kept))
    return written


def _unset_slots(case: Case) -> Iterator[Problem]:
    """Nothing stores there, and nothing else can, as no address in the frame is handed out."""
    facts, accesses = case.facts, case.facts.events(Access)
    pointers = (facts.stack_pointer, case.convention.frame_pointer)
    if any(
        each.indexed
        or each.place[0] is not facts.cfa
        or (each.action == "address" and each.register not in pointers)
        for each in accesses
    ) or any(call.callee.summary.reach or _hands_out_the_frame(case, call) for call in facts.events(Call)):
        return
    stores = [each for each in accesses if each.action in ("write", "push")]
    for block, read in facts.located(Access):
        is_own = read.sp[1] <= read.place[1] < -case.abi.return_address_size and read.register != NONE
        if (
            read.action != "read"
            or not is_own
            or any(overlaps(each, read.place, read.size) for each in stores)
        ):
            continue
        is_restore = read.register in (*case.convention.preserved, case.convention.link)
        if not is_restore and is_read(case, block, read.address, read.register):
            slot = case.slot(read.place, read.sp)
            marks = [Mark("cause", read.address, "loads whatever was on the stack")]
            remedy = "store the value there first, before the call that changes it, and check both offsets"
            yield Problem(slot, f"the slot at {slot} is loaded, but nothing stores to it", remedy, marks)


def _hands_out_the_frame(case: Case, call: Call) -> bool:
    passed = (call.state.registers[each] for each in case.convention.arguments)
    return any(type(each) is tuple and each[0] is case.facts.cfa for each in passed)


def _missing(case: Case, call: Call) -> Iterator[Problem]:
    """A `main` has up to three arguments of its own, or two under a simulator."""
    integers = case.convention.arguments[: len(case.abi.integer_arguments)]
    unset = [
        each
        for each in integers[2 if case.cpu.console_exits else 3 :]
        if call.state.registers[each] == case.convention.entry[each]
    ]
    if not unset or call.callee.entry is None or call.callee.signature is not None:
        return
    body = Case(case.analysis, case.analysis.facts(call.callee.entry), owes=True, lenient=False)
    uses = [(use.address, entry_register(use.value)) for use in body.facts.events(Use)]
    uses += _on_the_first_turn(body)
    for register in unset:
        if any(each == register and _always_runs(body, address) for address, each in uses):
            name, callee = case.name(register), case.callee_name(call)
            marks = [Mark("cause", call.address, f"{callee} reads {name}")]
            message = f"{callee} takes an argument in {name}, which is not set"
            yield Problem(name, message, f"set {name} before the call", marks)


def _always_runs(case: Case, address: int) -> bool:
    """No path to an exit avoids it. An argument that only some paths read may be optional."""
    goal = next((each for each in case.facts.blocks if address in each.addresses), None)
    return goal is not None and {block for block, _ in case.exits}.isdisjoint(_before(case, goal))


RULE = Rule(
    name="unset-register",
    summary="In an exercise, a register is read before it is set, or an argument is never set.",
    explanation="""\
At entry, only the argument registers mean anything. A function that reads a temporary or a saved register
without setting it works only as long as its caller happens to leave the right thing there. The same goes for
a slot of its frame that it never stores to.

This rule applies under `--profile course`, and to programs for a teaching simulator. It needs no
prototype. A simulator starts with its registers at zero, so there `main` may count on that.""",
    abi="ilp32",
    wrong="""\
show:
    mv a0, t0
    li a7, 1
    ecall
    ret""",
    right="""\
show:
    li a7, 1
    ecall
    ret""",
    check=_check,
    needs_sound_return=True,
    by_register=True,
)
