"""How many bytes an unseen callee removes on 32-bit x86: a guess at each call, then what balances the stack."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from callframe.abi.helpers import fastcall_pops
from callframe.analysis.callees import Callees
from callframe.analysis.facts import Access, Block, Call, Event, Exit, Facts, Move
from callframe.analysis.values import SPAN, entry_register, kind_of
from callframe.arch.effects import NONE, Flow, Op

_POPPING = re.compile("(?:std|fast|this)call")
_LOOKAHEAD = 24
_PASSES = 4
Sum = tuple[int, Counter[Hashable]]
"""A number of bytes, plus so many times the correction to each unknown."""


def _from_unwind_table(call: Call, following: int, callees: Callees) -> int | None:
    """The table tells what its author knew of the callee. The caller's own balance is still checked."""
    code = callees.code
    before, after = code.row_at(call.address), code.row_at(following)
    if (
        before is None
        or after is None
        or not before.cfa.register == after.cfa.register == call.callee.abi.stack_pointer
    ):
        return None
    # Clang leaves out the row for the one instruction that takes the bytes back.
    change = max(before.cfa.offset - after.cfa.offset, 0)
    return None if not change and _takes_back(following, callees) else change


def choices(call: Call, callees: Callees) -> range:
    """What the callee could remove."""
    abi, (base, offset) = call.callee.abi, call.sp
    if not abi.windows and not (call.callee.entry and callees.declared(call.callee.entry)):
        # Only a hidden result pointer.
        first = (call.state.stored_at(call.sp) or (None,))[0]
        is_pointer = isinstance(first, tuple) and (first[0].stack or first[0].kind == "argument")
        name = call.callee.name
        # C++ builds results in any memory; C does so in a temporary, or where its own caller asked.
        plausible = is_pointer and (name is not None or callees.code.compiled)
        plausible |= (
            callees.code.compiled and not isinstance(first, int) and (name is None or name.startswith("_Z"))
        )
        source = callees.code.program.source
        if not (
            call.callee.name is None and source and source.language == "c" and _POPPING.search(source.text)
        ):
            return range(0, abi.word + 1 if plausible else 1, abi.word)
    if stated := fastcall_pops(call.callee.name or ""):
        return stated
    floor = base.key + offset
    saves = [
        key - floor
        for key, (value, _) in call.state.cells.items()
        if 0 <= key - floor < SPAN // 2 and kind_of(value) == "return-address"
    ]
    return range(0, min(saves, default=256) + 1, abi.word)


def _takes_back(address: int, callees: Callees) -> bool:
    instruction, sp = callees.code.at(address), callees.code.cpu.stack_pointer
    return instruction is not None and any(
        (each.op, each.target) == (Op.SUBTRACT, sp) for each in instruction.effects
    )


def _is_local(target: int, callees: Callees) -> bool:
    return callees.code.is_code(target) and not callees.code.is_stub(target)


def _keeping_alignment(call: Call, following: int, possible: range, callees: Callees) -> int:
    """System V code keeps sp aligned at its next call or, with none in sight, once it has tidied up."""
    sp, alignment = callees.code.cpu.stack_pointer, call.callee.abi.call_alignment
    changes: list[int] = []
    for address, instruction in callees.code.sweep(following, following + 4 * _LOOKAHEAD):
        moves = [
            each for each in instruction.effects if each.target == sp and each.op not in (Op.STORE, Op.PUSH)
        ]
        if any(
            each.left != sp or each.right != NONE or each.op not in (Op.ADD, Op.SUBTRACT) for each in moves
        ):
            break
        changes += [each.constant if each.op is Op.ADD else -each.constant for each in moves]
        if instruction.flow is Flow.CALL:
            wanted = -sum(changes) % alignment
            if (
                changes
                and changes[0] < 0
                and -changes[0] in possible
                and -changes[0] % alignment == wanted != 0
            ):
                return -changes[0]
            # A call to code in sight may be misaligned on purpose.
            local = instruction.via == NONE and _is_local(address + instruction.displacement, callees)
            return wanted if wanted in possible and not local else 0
        if instruction.flow is not Flow.NEXT:
            break
    if changes and changes[0] < 0 and -changes[0] in possible and -changes[0] % alignment:
        return -changes[0]
    return (
        call.callee.abi.word if changes and changes[0] % alignment == alignment - call.callee.abi.word else 0
    )


def guess(call: Call, following: int, events: Sequence[Event], callees: Callees) -> int:
    code, possible = callees.code, choices(call, callees)
    stated = _from_unwind_table(call, following, callees)
    if stated is not None and (
        stated in possible or (code.compiled and (stated <= call.callee.abi.word or call.callee.name is None))
    ):
        return stated
    if not call.callee.abi.windows:
        return _keeping_alignment(call, following, possible, callees) if len(possible) > 1 else 0
    pushed = sum(
        event.size
        for event in events
        if isinstance(event, Access)
        and event.action == "push"
        and not (isinstance(event.value, tuple) and event.value[0].precious)
    )
    sp, preserved = code.cpu.stack_pointer, callees.default.preserved
    for _, instruction in code.sweep(following, following + _LOOKAHEAD):
        change = next((each for each in instruction.effects if each.target == sp == each.left), None)
        if change is not None and change.right == NONE and change.op in (Op.ADD, Op.SUBTRACT):
            amount = change.constant if change.op is Op.ADD else -change.constant
            if amount > 0 and not any(instruction.writes(register) for register in preserved):
                pushed = 0
            elif amount < 0 and not pushed and all(each.op is not Op.PUSH for each in instruction.effects):
                pushed = -amount  # The caller takes back what the callee removed.
            break
        if instruction.flow is not Flow.NEXT:
            break
    return min(possible, key=lambda choice: abs(choice - pushed))


def _unknown(call: Call) -> Hashable:
    return call.callee.name or call.callee.entry or call.address


def _equations(facts: Facts) -> Iterator[Sum]:
    """Sums that are zero if the stack balances: at meetings of paths, at restores and at exits."""
    saved_at: dict[int, int] = {}
    for access in facts.events(Access):
        if access.action == "push" and access.place[0] is facts.cfa:
            saved_at.setdefault(entry_register(access.value), access.place[1])
    first = facts.blocks[0]
    arriving: dict[Block, Sum] = {first: (facts.sp(first.before)[1], Counter())}
    work = [first]
    while work:
        block = work.pop()
        sp: Sum | None = arriving.get(block)
        instructions = dict(zip(block.addresses, block.instructions, strict=True))
        leaves = any(isinstance(event, Exit) for event in block.events)
        for event in block.events:
            if isinstance(event, Move):
                instruction = instructions[event.address]
                relative = instruction.flow is Flow.CALL or any(
                    e.target == facts.stack_pointer == e.left for e in instruction.effects
                )
                absolute = any(
                    e.target == facts.stack_pointer != e.left and e.op in (Op.COPY, Op.ADD)
                    for e in instruction.effects
                )
                if relative and not absolute and sp and event.after[0] is event.before[0]:
                    sp = (sp[0] + event.after[1] - event.before[1], sp[1])
                else:
                    sp = (event.after[1], Counter()) if event.after[0] is facts.cfa else None
            elif sp is None:
                continue
            elif (
                isinstance(event, Call)
                and not event.tail
                and event.callee.summary.pops is None
                and event.returns
            ):
                sp = (sp[0], sp[1] + Counter([_unknown(event)]))
            elif isinstance(event, Access) and leaves and event.action == "read" and event.place == event.sp:
                if (
                    event.register in saved_at
                    and event.register != NONE
                    and _is_preserved(facts, event.register)
                    and instructions[event.address].effects[0].op is Op.LOAD
                ):
                    yield sp[0] - saved_at[event.register], sp[1]
            elif isinstance(event, Exit):
                yield sp[0] + facts.abi.word, sp[1]
        for successor in block.successors:
            if successor not in arriving:
                arriving[successor] = sp  # type: ignore[assignment]
                work.append(successor)
            elif sp and successor in facts.leading_to_exits and (other := arriving[successor]):
                difference = Counter(sp[1])
                difference.subtract(other[1])
                yield sp[0] - other[0], difference


def _is_preserved(facts: Facts, register: int) -> bool:
    value = facts.blocks[0].before.registers[register]
    return isinstance(value, tuple) and value[0].precious


def balancing(facts: Facts, callees: Callees) -> dict[int, int] | None:
    """Other pops, by call site, that balance the stack; None if there are none."""
    calls = [
        call
        for call in facts.events(Call)
        if not call.tail and call.returns and call.callee.summary.pops is None
    ]
    groups: dict[Hashable, list[Call]] = {}
    for call in calls:
        groups.setdefault(_unknown(call), []).append(call)
    if not groups:
        return None
    # One callee removes the same at every call: start from the least that was guessed for it.
    current = {name: min(call.pops for call in group) for name, group in groups.items()}
    if any(call.pops != current[_unknown(call)] for call in calls):
        return {call.address: current[_unknown(call)] for call in calls}
    options = {name: _options(group, facts, callees) for name, group in groups.items()}
    equations = sorted(
        (
            (constant, {name: times for name, times in terms.items() if times})
            for constant, terms in _equations(facts)
        ),
        key=lambda equation: len(equation[1]),
    )
    chosen = dict(current)

    def residual(constant: int, terms: dict[Hashable, int]) -> int:
        return constant + sum(times * (chosen[name] - current[name]) for name, times in terms.items())

    for _ in range(_PASSES):
        settled: set[Hashable] = set()
        for constant, terms in equations:
            free = [name for name in terms if name not in settled]
            for name in free + [name for name in terms if name in settled and len(terms) > 1 and _]:
                if rest := residual(constant, terms):
                    wanted = chosen[name] - rest / terms[name]
                    chosen[name] = min(options[name], key=lambda option: abs(option - wanted))  # noqa: B023
            settled.update(terms)
        if not any(residual(*equation) for equation in equations):
            return {call.address: chosen[_unknown(call)] for call in calls} if chosen != current else None
    return None


def _options(group: Sequence[Call], facts: Facts, callees: Callees) -> Sequence[int]:
    for call in group:
        instruction = callees.code.instructions[call.address]
        if (
            callees.code.compiled
            and _from_unwind_table(call, call.address + instruction.size, callees) is not None
        ):
            return [call.pops]
    # With wrong guesses elsewhere, sp at the call says little, so the bound is a generous one.
    if facts.abi.windows and not fastcall_pops(group[0].callee.name or ""):
        return range(
            0,
            max(-min(move.after[1] for move in facts.events(Move) or [Move(0, group[0].sp, group[0].sp)]), 0)
            + 1,
            facts.abi.word,
        )[:65]
    return min((choices(call, callees) for call in group), key=len)
