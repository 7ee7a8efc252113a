"""How many bytes an unseen callee removes on 32-bit x86, as the code around one call suggests."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from callframe.abi.decoration import fastcall_pops
from callframe.analysis.code.authorship import Author
from callframe.analysis.code.view import Code
from callframe.analysis.domain.facts import Access, Block, Call, Event
from callframe.analysis.domain.values import entry_register, must_be_restored
from callframe.analysis.flow.callees import Callees
from callframe.analysis.flow.guesses import Evidence, guess
from callframe.arch.effects import NONE, Flow, Instruction, Op

_POPPING = re.compile("(?:std|fast|this)call")
_LOOKAHEAD = 96
_LONGEST_DELAY = 256
_MOST_POPS = 256


def _rise(instruction: Instruction, sp: int) -> int | None:
    """The constant by which an instruction raises sp; None if it sets sp some other way."""
    total = 0
    for effect in instruction.effects:
        if effect.target == sp and effect.op not in (Op.STORE, Op.PUSH):
            if effect.left != sp or effect.right != NONE or effect.op not in (Op.ADD, Op.SUBTRACT):
                return None
            total += effect.constant if effect.op is Op.ADD else -effect.constant
    return total


def _ahead(code: Code, start: int) -> Iterator[tuple[int, Instruction, int]]:
    """The straight run from a return point, with how each instruction raises sp."""
    for address, instruction in code.sweep(start, start + _LOOKAHEAD):
        rise = _rise(instruction, code.cpu.stack_pointer)
        if rise is None:
            return
        yield address, instruction, rise
        if instruction.flow is not Flow.NEXT:
            return


def _pushes(instruction: Instruction) -> bool:
    return any(effect.op is Op.PUSH for effect in instruction.effects)


def stated_by_unwind_table(call: Call, code: Code) -> int | None:
    """The table tells what its author knew of the callee. The caller's own balance is still checked."""
    following = call.address + code.instructions[call.address].size
    before, after = code.row_at(call.address), code.row_at(following)
    if (
        not before
        or not after
        or not before.cfa.register == after.cfa.register == call.callee.abi.stack_pointer
    ):
        return None
    change = max(before.cfa.offset - after.cfa.offset, 0)
    # Clang leaves out the row for the one instruction that takes the bytes back.
    first = next(_ahead(code, following), None)
    return None if not change and first and first[2] < 0 and not _pushes(first[1]) else change


def possible_pops(call: Call, callees: Callees, author: Author) -> range:
    abi, name, code = call.callee.abi, call.callee.name, callees.code
    source = code.program.source
    by_attribute = (
        name is None and source is not None and source.language == "c" and _POPPING.search(source.text)
    )
    if abi.system == "windows" or by_attribute or (call.callee.entry and callees.declared(call.callee.entry)):
        return fastcall_pops(name or "") or range(0, _MOST_POPS + 1, abi.word)
    # Only a hidden result pointer. C points it at a temporary or hands its own on; C++ may point it anywhere.
    first = call.state.stored_at(call.sp)
    if isinstance(first, tuple) and (first[0].stack or first[0].kind == "argument"):
        plausible = name is not None or author != "person"
    else:
        plausible = (
            author != "person" and not isinstance(first, int) and (name is None or name.startswith("_Z"))
        )
    return range(0, abi.word + 1 if plausible else 1, abi.word)


def guess_pops(call: Call, following: int, events: Sequence[Event], callees: Callees, author: Author) -> int:
    """`events` are those since the last call of a function."""
    code, possible = callees.code, possible_pops(call, callees, author)
    stated = stated_by_unwind_table(call, code)
    is_credible = author != "person" and (call.callee.name is None or stated == call.callee.abi.word)
    if stated is not None and (stated in possible or is_credible):
        return stated
    if call.callee.abi.system == "windows":
        pushed = _left_to_callee(following, events, callees)
        return min(possible, key=lambda choice: abs(choice - pushed))
    return _keeping_alignment(call, following, possible, code) if len(possible) > 1 else 0


def _pushed_arguments(events: Sequence[Event]) -> int:
    """What was pushed since the last save. A prologue also pushes an unset register to make room."""
    pushed = 0
    for each in events:
        if isinstance(each, Access) and each.action == "push":
            makes_room = not pushed and entry_register(each.value) == each.register != NONE
            pushed = 0 if must_be_restored(each.value) or makes_room else pushed + each.size
        elif isinstance(each, Access) and each.action == "address" and each.place[0] is each.sp[0]:
            # Pushes that are pointed into have built a record, such as that of an exception handler.
            pushed = 0 if 0 < each.place[1] - each.sp[1] < pushed else pushed
    return pushed


def _removed_with_later_ones(code: Code, start: int) -> int:
    """MSVC may tidy up once for several calls. What that removes, beyond what is pushed from here on."""
    total = 0
    for _, instruction in code.sweep(start, start + _LONGEST_DELAY):
        rise = _rise(instruction, code.cpu.stack_pointer)
        if rise is None or instruction.flow not in (Flow.NEXT, Flow.CALL):
            break
        if rise > 0:
            return total + rise if total else 0
        total += rise
    return 0


def _left_to_callee(following: int, events: Sequence[Event], callees: Callees) -> int:
    """The bytes just pushed, unless the caller goes on to remove them itself."""
    pushed = _pushed_arguments(events)
    if pushed and _removed_with_later_ones(callees.code, following) == pushed:
        return 0
    for _, instruction, rise in _ahead(callees.code, following):
        if rise > 0:
            return pushed if any(map(instruction.writes, callees.default.preserved)) else 0
        if rise < 0:
            # With arguments stored rather than pushed, the caller takes back what the callee removed.
            return pushed if pushed or _pushes(instruction) else -rise
    return pushed


def _keeping_alignment(call: Call, following: int, possible: range, code: Code) -> int:
    """System V code keeps sp aligned at its next call or, with none in sight, once it has tidied up."""
    word, alignment = call.callee.abi.word, call.callee.abi.call_alignment
    run = list(_ahead(code, following))
    rises = [rise for _, _, rise in run if rise]
    taken_back = -rises[0] if rises and -rises[0] in possible and rises[0] % alignment else 0
    if run and run[-1][1].flow is Flow.CALL:
        address, instruction, _ = run[-1]
        wanted, target = -sum(rises) % alignment, address + instruction.displacement
        if taken_back and taken_back % alignment == wanted:
            return taken_back
        # A call to code in sight may be misaligned on purpose. Then it is not tidied up in aligned steps.
        in_sight = instruction.via == NONE and code.is_code(target) and not code.is_stub(target)
        tidied = next((rise for _, _, rise in _ahead(code, address + instruction.size) if rise), 0)
        is_aligned = not in_sight or (tidied > 0 and tidied % alignment == 0)
        return wanted if wanted in possible and is_aligned else 0
    return taken_back or (word if rises and rises[0] % alignment == alignment - word else 0)


def record_pops(blocks: Sequence[Block], code: Code, author: Author) -> None:
    """Add a guess for each unseen callee that is taken to remove bytes. They must be whole arguments."""
    calls = [
        (block, event)
        for block in blocks
        for event in block.events
        if isinstance(event, Call) and event.pops and event.callee.summary.pops is None and not event.tail
    ]
    events = (event for block in blocks for event in block.events) if calls else ()
    uses = [each for each in events if isinstance(each, Access) and each.action != "read"]
    for block, call in calls:
        evidence: Evidence = "the stack balances with that"
        if stated_by_unwind_table(call, code) == call.pops:
            evidence = "the unwind table says so"
        elif not _removes_whole_arguments(call, uses):
            evidence = "nothing but the faults that would follow"
        claim = f"{call.callee.name or 'a function pointer'} removes {call.pops} bytes of arguments"
        block.events.append(guess(call.address, "callee-pops", claim, evidence, author))


def _removes_whole_arguments(call: Call, uses: Sequence[Access]) -> bool:
    """Something was put in the bytes removed, and they do not end in the middle of a value."""
    (base, bottom), top = call.sp, call.sp[1] + call.pops
    near = [each for each in uses if each.place[0] is base]
    stores = [each for each in near if each.action != "address"]
    if not any(each.place[1] < top < each.place[1] + each.size for each in stores):
        return any(bottom <= each.place[1] < top for each in near)
    # A push after the call lies where it does only because of this guess.
    earlier = (each for each in stores if each.action != "push" or each.address < call.address)
    return any(each.place[1] + each.size == top and not each.indexed for each in earlier)
