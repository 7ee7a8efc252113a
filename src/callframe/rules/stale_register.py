"""stale-register: nothing relies on a caller-saved register to survive a call."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from callframe.analysis.facts import Block, Call, Callee, Use
from callframe.analysis.values import COPIED, LOST
from callframe.arch.effects import NONE, Flow, Op
from callframe.rules.case import Case
from callframe.rules.model import Mark, Outcome, Problem, Rule
from callframe.rules.witness import Where, branches, origin

_MOST_COPIES = 6
_MOST_BRANCHES = 3
_AT_ENTRY = 0
"""In place of the address of a definition."""


class _Loss(NamedTuple):
    """A call loses `register`, and the first instruction to read it afterwards is at `address`."""

    call: Call
    register: int
    path: Sequence[Block]
    address: int


class _Reaching(NamedTuple):
    """What reaches a point of a function in one register."""

    definitions: set[int]
    """The instructions that set it, with no call in between that loses it."""
    unused: set[int]
    """Those that nothing reads on the way."""


def _check(case: Case) -> Iterator[Outcome]:
    seen: set[tuple[Block, int]] = set()
    reported: set[tuple[int, str]] = set()
    at_risk = _at_risk(case)
    yield from _flags(case)
    for block, use in case.facts.located(Use):
        if (use.value is not LOST and use.value is not COPIED) or (block, use.register) in seen:
            continue
        seen.add((block, use.register))
        if use.value is LOST and use.register not in at_risk:
            continue
        loss = _loss(case, block, use)
        if loss is None or (loss.call.address, case.name(loss.register)) in reported:
            continue
        if _is_meant_to_survive(
            case, loss, passed_on=use.value is COPIED or case.call_at(block, use.address) is not None
        ):
            reported.add((loss.call.address, case.name(loss.register)))
            yield _problem(case, loss)


def _flags(case: Case) -> Iterator[Problem]:
    """A branch straight after a call, on flags that were set before it."""
    for block, call in case.calls:
        if call.tail or _is_private(case, call.callee) or not call.callee.summary.calls_out:
            continue
        for following in block.successors[:1]:
            last = following.instructions[-1]
            tests_flags = last.flow is Flow.BRANCH and not last.effects and not last.uses
            if tests_flags and not any(each.sets_flags for each in following.instructions):
                name = case.callee_name(call)
                marks = [
                    Mark("cause", call.address, f"{name} may change the flags"),
                    Mark("exposure", following.addresses[-1], "tests them"),
                ]
                message = f"the flags are used after the call to {name}, which need not preserve them"
                yield Problem(
                    "flags",
                    message,
                    "compare after the call, or keep the outcome in a preserved register",
                    marks,
                )


def _at_risk(case: Case) -> Container[int]:
    """Vector code passes its results between helpers all the time, so only real losses count there."""
    callees = [call.callee for call in case.facts.events(Call) if not call.tail]
    if not callees or not all(_is_private(case, callee) for callee in callees):
        return range(len(case.cpu.names))
    return set(case.cpu.general).union(*(callee.summary.loses for callee in callees))


def _is_private(case: Case, callee: Callee) -> bool:
    return callee.summary.seen and not case.code.is_exported(callee.entry or 0)


def _loss(case: Case, block: Block, use: Use) -> _Loss | None:
    """Follow the value back through registers and slots to the call."""
    register, key, address = use.register, None, use.address
    for _ in range(_MOST_COPIES):
        found = origin(
            case.facts, block, Where(register, key), lambda value: value in (LOST, COPIED), address
        )
        if found is None:
            return None
        call = case.call_at(found.path[0], found.address)
        if found.instruction.flow is Flow.SYSTEM_CALL:
            kernel = case.analysis.callees.unknown._replace(name="the kernel")
            call = Call(found.address, kernel, case.facts.sp(found.before), found.before)
        if call is not None:
            return _Loss(call, register, found.path, address) if key is None else None
        block, address = found.path[0], found.address
        accesses = case.accesses_at(block, address)
        if key is not None:
            register, key = next((each.register for each in accesses if each.action != "read"), NONE), None
        elif reads := [each for each in accesses if each.action == "read" and each.register == register]:
            key = reads[0].place[0].key + reads[0].place[1]
        else:
            copies = (each.left for each in found.instruction.effects if each.op in (Op.COPY, Op.EXTEND))
            register = next((each for each in copies if found.before.registers[each] in (LOST, COPIED)), NONE)
        if register == NONE:
            return None
    return None


def _reaching(case: Case, block: Block, address: int, register: int) -> _Reaching:
    found = _Reaching(set(), set())
    work = [(block, block.addresses.index(address) if address in block.addresses else 0, False)]
    seen: set[tuple[Block, bool]] = set()
    while work:
        block, end, read = work.pop()
        for index in range(end - 1, -1, -1):
            instruction = block.instructions[index]
            call = case.call_at(block, block.addresses[index]) if instruction.flow is Flow.CALL else None
            if (
                call is not None
                and block.after.registers[register] is LOST
                and register not in call.callee.summary.kept
            ):
                break
            if instruction.writes(register) or (call and register not in call.callee.summary.kept):
                found.definitions.add(block.addresses[index])
                found.unused.update([] if read else [block.addresses[index]])
                break
            read = read or instruction.reads(register) or instruction.flow is Flow.SYSTEM_CALL
            read = read or (
                call is not None and (register in call.callee.summary.reads or _is_private(case, call.callee))
            )
        else:
            if block is case.facts.blocks[0]:
                found.definitions.add(_AT_ENTRY)
            for earlier in case.facts.predecessors[block]:
                if (earlier, read) not in seen:
                    seen.add((earlier, read))
                    work.append((earlier, len(earlier.addresses), read))
    return found


def _is_meant_to_survive(case: Case, loss: _Loss, *, passed_on: bool) -> bool:
    """Tell the fault from a private result, and from a variable that is simply never set on this path."""
    callee, register, code = loss.call.callee, loss.register, case.code
    if _is_private(case, callee) and register not in callee.summary.loses:
        # What a local helper leaves in a register is its result, unless that undoes the caller's own work.
        if (
            register in callee.summary.reads
            or callee.entry is None
            or loss.call.targets
            or (code.compiled and code.program.source is None)
        ):
            return False
        before = _reaching(case, loss.path[0], loss.call.address, register)
        wasted = bool(before.unused) and before.unused == before.definitions
        return wasted and register in case.cpu.general and _only_overwrites(case, callee.entry, register)
    if not code.compiled:
        return True
    return _shows_in_compiled_code(case, loss, passed_on=passed_on)


def _shows_in_compiled_code(case: Case, loss: _Loss, *, passed_on: bool) -> bool:
    """Compilers copy and store variables that are never set, and read others on paths that cannot be taken."""
    register, has_text = loss.register, case.code.program.source is not None
    if not has_text and register in case.cpu.pair_results:
        return False
    before = _reaching(case, loss.path[0], loss.call.address, register)
    otherwise = _reaching(case, loss.path[-1], loss.address, register).definitions
    near = sum(1 for _ in branches(loss.path)) <= _MOST_BRANCHES
    if before.unused and register not in case.convention.arguments:
        return near or not otherwise
    use = case.code.instructions[loss.address]
    depends = not passed_on and (register in use.uses or has_text)
    if not otherwise:
        return depends
    is_argument = before.definitions == {_AT_ENTRY} and register in case.convention.arguments
    return (
        near
        and (depends or is_argument)
        and not passed_on
        and bool(before.definitions)
        and before.definitions <= otherwise
    )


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


def _problem(case: Case, loss: _Loss) -> Problem:
    name, callee = case.name(loss.register), case.callee_name(loss.call)
    definitions = _reaching(case, loss.path[0], loss.call.address, loss.register).definitions - {_AT_ENTRY}
    marks = [Mark("context", address, f"sets {name}") for address in sorted(definitions)[:1]]
    verb = "changes" if loss.call.callee.summary.seen else "may change"
    marks += [Mark("cause", loss.call.address, f"{callee} {verb} {name}"), *branches(loss.path)]
    marks.append(Mark("exposure", loss.address, f"uses {name}"))
    remedy = "keep the value in a preserved register, or store it in the frame before the call and load it afterwards"
    return Problem(
        name, f"{name} is used after the call to {callee}, which need not preserve it", remedy, marks
    )


RULE = Rule(
    name="stale-register",
    summary="A caller-saved value is used after a call.",
    explanation="""\
A callee may change every register that is not preserved. Code that keeps a counter or a pointer in one
works until the callee is rebuilt, or takes another path.

A call to a function in the same file is judged by what that function really changes, as compilers do.
With `--profile course` every call loses every caller-saved register. Pushing a register only to keep the
stack aligned is no use of it.""",
    abi="lp64d",
    wrong="""\
add_next:
    addi sp, sp, -16
    sd ra, 8(sp)
    mv t0, a0
    call next
    add a0, a0, t0
    ld ra, 8(sp)
    addi sp, sp, 16
    ret""",
    right="""\
add_next:
    addi sp, sp, -16
    sd ra, 8(sp)
    sd a0, 0(sp)
    call next
    ld t0, 0(sp)
    add a0, a0, t0
    ld ra, 8(sp)
    addi sp, sp, 16
    ret""",
    check=_check,
)
