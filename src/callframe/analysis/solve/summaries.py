"""From the facts of a function to what its callers may count on."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from itertools import compress, count, repeat
from operator import is_, itemgetter

from callframe.analysis.code.view import Code
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Access, Call, Exit, Facts, Gap, Move, Summary, Use
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import (
    CLOBBERED,
    MODE_ON,
    RETURN_ADDRESS,
    Value,
    entry_register,
    kind_of,
)
from callframe.analysis.flow.callees import Callees
from callframe.analysis.solve.alignment import conflict, need_at_entry
from callframe.analysis.solve.float_stack import exchange_of
from callframe.analysis.solve.outlined import is_outlined
from callframe.analysis.solve.private_calls import foreign_label_call, handed_registers, private_inputs
from callframe.analysis.solve.promises import broken_promises, saves_above
from callframe.analysis.solve.routines import (
    as_probe,
    is_balanced_return,
    is_straight,
    leaves_for_good,
    loads_a_context,
    moves_sp_as_a_helper,
    returns_by_another_link,
    ways_past_its_caller,
    works_on_its_callers_frame,
)
from callframe.arch import cpu_for
from callframe.arch.details import ControlMove, FloatWork, Vectors
from callframe.arch.effects import NONE, Flow


def handed_call(facts: Facts, code: Code) -> Call | None:
    """In hand-written code, a call to an address from the caller that plainly has a private convention."""
    if facts.author != "person" and (code.stated_extent(facts.entry) or not code.program.unwind):
        return None
    handed = next(
        (call for call in facts.events(Call) if not call.tail and kind_of(call.through) == "entry"), None
    )
    relies = handed and (
        any(use.value is CLOBBERED for use in facts.events(Use)) or keeps_link_in_a_register(facts)
    )
    return handed if relies else None


def keeps_link_in_a_register(facts: Facts) -> bool:
    """At each of its calls, some register besides the link holds its return address."""
    link = cpu_for(facts.abi).lanes.get(facts.abi.link_register or "", ())
    calls = [call.state.registers for call in facts.events(Call) if not call.tail]
    return bool(link and calls) and all(
        RETURN_ADDRESS in (*each[: link[0]], *each[link[0] + 1 :]) for each in calls
    )


def summarize(facts: Facts, callees: Callees) -> Summary:
    code, entry = callees.code, facts.entry
    is_course = callees.settings.profile == "course"
    owes = facts.contract != "private" and (code.is_exported(entry) or is_course)
    if (
        not is_course
        and not code.is_public(entry)
        and (ways := ways_past_its_caller(facts, code)) is not None
    ):
        return replace(_summary(facts, callees, owes=owes), returns_for_caller=ways)
    if facts.author != "person" or is_course:
        return _summary(facts, callees, owes=owes)
    inputs = private_inputs(facts, callees) if owes else frozenset()
    summary = _summary(facts, callees, owes=owes and not inputs)
    handed = (
        () if code.is_public(entry) and not inputs and not facts.goes_on_through else handed_registers(facts)
    )
    return replace(summary, private_inputs=inputs, handed=handed) if inputs or handed else summary


def summarize_for_one_caller(facts: Facts, callees: Callees) -> Summary:
    """No rule sees these facts, so the caller answers for every register that they leave changed."""
    summary = _summary(facts, callees, owes=False, is_judged=False)
    return replace(summary, handed=handed_registers(facts))


def _summary(facts: Facts, callees: Callees, *, owes: bool, is_judged: bool = True) -> Summary:
    code, entry = callees.code, facts.entry
    convention = callees.convention(facts.abi)
    exits, gaps = facts.events(Exit), facts.events(Gap)
    promised = callees.promised(entry)
    if probe := as_probe(facts, convention):
        return probe
    if loads_a_context(facts, convention):
        return promised
    if not owes and handed_call(facts, code):
        return replace(promised, pops=0, need=None, doubt="it calls an address that its caller chooses")
    if not owes and foreign_label_call(facts):
        return replace(promised, pops=0, need=None, doubt="it calls into a routine of another file")
    if gaps:
        returns = promised.returns and (bool(exits) or any(gap.kind != "may-not-return" for gap in gaps))
        pops = next((each.pops for each in exits if is_balanced_return(facts, each)), promised.pops)
        promised = promised if owes else _less_what_it_changes(promised, facts, convention)
        promised = promised if owes else replace(promised, reads=frozenset())
        return replace(
            promised, returns=returns, pops=pops, need=need_at_entry(facts), doubt="it is undecided"
        )
    if not all(is_balanced_return(facts, each) for each in exits):
        if returns_by_another_link(facts, exits):
            body = _of_body(facts, exits, facts.events(Call), callees, owes=False)
            return replace(promised, continuation=(exits[0].target, body))
        if not owes and works_on_its_callers_frame(facts, exits):
            return replace(promised, pops=0, need=None, calls_out=False, seen=True, irregular=True)
        back = [each for each in exits if each.kind == "return"]
        if not owes and back and (pops := moves_sp_as_a_helper(facts, back, code)):
            return replace(_of_body(facts, back, [], callees, owes=False), pops=pops)
        promised = promised if owes else _less_what_it_changes(promised, facts, convention)
        return _of_unbalanced(facts, exits, promised)
    if not exits and _runs_into_the_next(facts):
        return promised
    summary = _of_body(facts, exits, facts.events(Call), callees, owes, is_judged=is_judged)
    is_internal = facts.author == "person" and not code.is_public(entry)
    return _with_continuation(summary, facts, callees) if is_internal or not owes else summary


def with_own_marks(summary: Summary) -> Summary:
    """A summary from another process. Its other values are read by their kind, but marks by identity."""
    marks = {kind_of(mark): mark for mark in (CLOBBERED, MODE_ON)}
    outputs = tuple((register, marks.get(kind_of(value), value)) for register, value in summary.outputs)
    onward = summary.continuation and (summary.continuation[0], with_own_marks(summary.continuation[1]))
    return replace(summary, outputs=outputs, continuation=onward)


def _less_what_it_changes(promised: Summary, facts: Facts, convention: RegisterRoles) -> Summary:
    """Whatever else is in doubt, a helper's callers answer for what it leaves changed at a proper return."""
    returns = [
        each for each in facts.events(Exit) if each.kind == "return" and is_balanced_return(facts, each)
    ]
    changed = {
        register
        for each in returns
        for register in convention.preserved
        if each.state.registers[register] != convention.entry[register]
    }
    changed -= {entry_register(each.value) for each in facts.events(Access)} if changed else set()
    kept = tuple(each for each in promised.kept if each not in changed)
    return replace(
        promised, kept=kept, outputs=(*promised.outputs, *((each, None) for each in sorted(changed)))
    )


def _runs_into_the_next(facts: Facts) -> bool:
    """It may have lost its return. That is reported there, and its callers' code must still be checked."""
    tails = (block for block, call in facts.located(Call) if call.tail)
    return any(block.instructions[-1].flow is Flow.NEXT for block in tails)


def _of_unbalanced(facts: Facts, exits: list[Exit], promised: Summary) -> Summary:
    """It is broken, and answers for that itself; or it switches contexts; or it is the tail of others."""
    orderly = [each for each in exits if is_balanced_return(facts, each)]
    elsewhere = all(map(leaves_for_good, exits))
    written = next((each.pops for each in exits if each.pops), None)
    meant = written if promised.pops is None else promised.pops
    return replace(
        promised,
        returns=promised.returns and (not elsewhere or _leaves_a_way_back(facts, exits)),
        pops=orderly[0].pops if orderly else meant,
        shares_frame=all(kind_of(each.target) == "argument" for each in exits),
    )


def _leaves_a_way_back(facts: Facts, exits: list[Exit]) -> bool:
    """A context switch hands over its return address, or the sp above which that lies."""
    result = cpu_for(facts.abi).number(facts.abi.integer_results[0])
    handed = (*facts.saved_outside_frame, *(each.state.registers[result] for each in exits))
    return any(kind_of(each) in ("return-address", "cfa") for each in handed)


def _with_continuation(summary: Summary, facts: Facts, callees: Callees) -> Summary:
    exits = facts.events(Exit)
    onward = [call for call in facts.events(Call) if call.tail and kind_of(call.through) == "entry"]
    if not onward or any(call.through != onward[0].through for call in onward):
        return summary
    # The same again, as if each of those jumps were a return.
    states = {call.address: _before_continuation(call) for call in onward}
    exits = [each._replace(state=states.get(each.address, each.state)) for each in exits]
    first = _of_body(
        facts, exits, [call for call in facts.events(Call) if call.address not in states], callees, owes=False
    )
    first = replace(first, need=need_at_entry(facts, without=states.keys()))
    return replace(summary, continuation=(onward[0].through, first))


def _before_continuation(call: Call) -> State:
    inner = call.callee.summary.continuation
    state = call.state.copy()
    for register in set(range(len(state.registers))).difference(inner[1].kept) if inner else ():
        state.registers[register] = None
    return state


def _of_body(
    facts: Facts,
    exits: list[Exit],
    calls: list[Call],
    callees: Callees,
    owes: bool,
    *,
    is_judged: bool = True,
) -> Summary:
    entry, convention = facts.entry, callees.convention(facts.abi)
    promised = callees.promised(entry)
    answers_for: Collection[int] = ()
    if is_judged:
        answers_for = convention.preserved if owes else broken_promises(facts, convention, callees.code)
    kept, outputs = _registers(exits, convention, answers_for, callees.code, owes=owes)
    need = need_at_entry(facts)
    if need is not None and owes and (conflict(need, convention.need) or need.alignment > facts.cfa.step):
        need = convention.need
    pops = {each.pops for each in exits if each.pops is not None}
    stated = callees.stated_pops(entry) if owes else None
    accesses = [each for each in facts.events(Access) if each.place[0] is facts.cfa and each.place[1] >= 0]
    tails = [call.callee.summary for call in calls if call.tail]
    writes = {(each.place[1], each.size) for each in accesses if each.action == "write" and not each.indexed}
    return Summary(
        kept,
        outputs,
        returns=bool(exits) and promised.returns,
        pops=stated if stated is not None else min(pops) if pops else promised.pops if exits else 0,
        need=need,
        reads=frozenset(entry_register(use.value) for use in facts.events(Use)) - {NONE},
        loses=_lost_to_others(exits, calls),
        reach=max(
            (
                *(each.place[1] + each.size for each in accesses if each.size),
                *(each.reach for each in tails),
                0,
            )
        ),
        reach_by_convention=any(not each.seen or each.reach_by_convention for each in tails if each.reach),
        uses_stack=bool(facts.abi.return_address_size or facts.located(Move) or calls),
        overwrites=tuple(sorted(writes.union(*(each.overwrites for each in tails)))),
        leaves=() if owes or not writes or facts.author != "person" else _left_for_caller(exits, writes),
        calls_out=any(call.callee.summary.calls_out for call in calls),
        seen=True,
        float_stack=exchange_of(facts, callees.code, owes=owes),
        sets_float_control=_sets_float_control(facts, calls),
        float_work=_float_work(facts, calls),
        slows_vectors=None if owes else _slows_vectors(facts, calls),
        saves_above=()
        if owes
        else tuple(sorted({(each.place[1], each.size) for each in saves_above(facts, convention)})),
        known_to_return=any(each.kind != "tail" for each in exits)
        or any(each.known_to_return for each in tails),
        irregular=not owes
        and (
            _moves_frame_pointer(outputs, convention)
            or (not calls and is_outlined(facts, convention, callees.code))
        )
        and is_straight(facts),
    )


def _left_for_caller(exits: list[Exit], writes: set[tuple[int, int]]) -> tuple[tuple[int, int, Value], ...]:
    """A helper may save registers on its caller's behalf."""
    cells = ((offset, {each.state.cells.get(offset) for each in exits}) for offset, _ in sorted(writes))
    agreed = ((offset, cell) for offset, found in cells if len(found) == 1 and (cell := found.pop()))
    saves = ((offset, size, value) for offset, (value, size) in agreed if kind_of(value) == "entry")
    return tuple(each for each in saves if exits[0].state.registers[entry_register(each[2])] != each[2])


def _sets_float_control(facts: Facts, calls: list[Call]) -> bool:
    """That is its job. One that also computes must put it back, and answers for that itself."""
    moves = (each for found in facts.details(ControlMove).values() for _, each in found)
    sets = any(each.source is not None for each in moves) or any(
        call.callee.summary.sets_float_control for call in calls
    )
    return sets and not facts.details(FloatWork)


def _float_work(facts: Facts, calls: list[Call]) -> frozenset[int]:
    own = frozenset(each.unit for found in facts.details(FloatWork).values() for _, each in found)
    return own.union(*(call.callee.summary.float_work for call in calls))


def _slows_vectors(facts: Facts, calls: list[Call]) -> bool | None:
    own = [each for found in facts.details(Vectors).values() for _, each in found]
    inner = [call.callee.summary.slows_vectors for call in calls]
    if any(each.cleans for each in own) or False in inner:
        return False
    return any(each.slows for each in own) or True in inner or None


def _registers(
    exits: list[Exit], convention: RegisterRoles, answers_for: Collection[int], code: Code, *, owes: bool
) -> tuple[tuple[int, ...], tuple[tuple[int, Value], ...]]:
    """A function is blamed itself for the registers that it answers for, so its callers are spared them."""
    if not exits:
        return (*convention.preserved, *convention.untouched), ()
    sure = {*convention.untouched, *answers_for}
    kept: list[int] = [*sure]
    outputs: list[tuple[int, Value]] = []
    initials = convention.entry
    span, untouched, lost, numbers = convention.volatile_run
    idle = [each.state.registers[span] for each in exits]
    if idle.count(untouched) == len(idle):
        kept += range(len(initials))[span]
    elif idle[0] != lost:
        numbers = range(len(initials))
    first, relevant = exits[0].state.registers, {*convention.results, *convention.preserved}
    later = [each.state.registers for each in exits[1:]]
    for register in numbers:
        value = first[register]
        if register in sure or (value is CLOBBERED and register not in relevant):
            continue
        others = list(map(itemgetter(register), later)) if later else []
        agreed = others.count(value) == len(others)
        if agreed and value == initials[register]:
            kept.append(register)
        elif register in convention.modes:
            outputs.append((register, MODE_ON if not owes and MODE_ON in (value, *others) else 0))
        elif agreed and (not owes or register in convention.results) and _matters_to_caller(value, code):
            outputs.append((register, value))
        elif register in relevant and not (
            agreed and value is CLOBBERED and register in convention.second_results
        ):
            outputs.append((register, None))
    return tuple(sorted(kept)), tuple(outputs)


def _matters_to_caller(value: Value, code: Code) -> bool:
    """The caller can make something of it: it is one of its own values, or the address of code."""
    return (
        code.is_code(value)
        if isinstance(value, int)
        else kind_of(value) in ("entry", "return-address", "cfa")
    )


def _lost_to_others(exits: list[Exit], calls: list[Call]) -> frozenset[int]:
    if not exits or not any(call.callee.summary.calls_out for call in calls):
        return frozenset()
    lost: set[int] = set()
    for each in exits:
        lost.update(compress(count(), map(is_, each.state.registers, repeat(CLOBBERED))))
    return frozenset(lost)


def of_closed_recursion(facts: Facts, summary: Summary) -> Summary | None:
    """If it calls only itself and code in sight, it keeps every register that none of that code writes."""
    others = [call.callee.summary for call in facts.events(Call) if call.callee.entry != facts.entry]
    if not summary.seen or summary.irregular or any(each.calls_out for each in others):
        return None
    instructions = {instruction for block in facts.blocks for instruction in block.instructions}
    registers = range(len(facts.blocks[0].before.registers))
    written = {register for each in instructions for register in each.written()}
    unwritten = set(registers).difference(written).intersection(*(each.kept for each in others))
    kept = unwritten.union(summary.kept)
    outputs = tuple(each for each in summary.outputs if each[0] not in kept)
    return replace(summary, kept=tuple(sorted(kept)), outputs=outputs, loses=frozenset(), calls_out=False)


def _moves_frame_pointer(outputs: tuple[tuple[int, Value], ...], convention: RegisterRoles) -> bool:
    return any(
        register == convention.frame_pointer and kind_of(value) == "cfa" for register, value in outputs
    )
