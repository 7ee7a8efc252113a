"""Signs that a call was taken to return although it never does, and which calls could be to blame."""

from __future__ import annotations

from callframe.abi.no_return import SOUNDS_FATAL
from callframe.analysis.code import msvc
from callframe.analysis.code.view import Code
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Access, Block, Call, Exit, Facts, Gap, Use
from callframe.analysis.domain.values import CLOBBERED, CLOBBERED_COPY, CLOBBERED_SLOT, lineage
from callframe.analysis.flow.callees import Callees
from callframe.analysis.solve.routines import is_balanced_return
from callframe.arch.effects import NONE


def has_frame_faults(facts: Facts, convention: RegisterRoles) -> bool:
    """Something is amiss that a wrong guess about a callee could explain."""
    if any(
        not is_balanced_return(facts, each) or _loses_a_register(facts, each, convention)
        for each in facts.events(Exit)
    ):
        return True
    return bool(facts.merges and _clashes(facts)) or any(
        use.value is CLOBBERED or use.value is CLOBBERED_COPY for use in facts.events(Use)
    )


def _loses_a_register(facts: Facts, leaving: Exit, convention: RegisterRoles) -> bool:
    registers, owed = leaving.state.registers, () if facts.contract == "private" else convention.preserved
    return any(registers[each] != convention.entry[each] for each in owed)


def _clashes(facts: Facts) -> int:
    """How many meeting points have two fixed depths. Where no exit follows, compilers do not care."""
    clashing = [base for base, met in facts.merges.items() if sum(each[0] is facts.cfa for each in met) > 1]
    # An alloca looks like a fixed depth until the loop that counts its size has been run again.
    places = {base.address for base in clashing} - _meetings_under_alloca(facts) if clashing else set()
    if not places:
        return 0
    # It does no harm if sp is taken from the frame pointer before anything relies on it.
    used = {base.address for call in facts.events(Call) for base in lineage(call.sp[0])}
    used.update(base.address for each in facts.events(Exit) for base in lineage(each.sp[0]))
    used.update(base.address for each in facts.events(Access) for base in lineage(each.place[0]))
    places &= used
    return sum(block.addresses[0] in places for block in facts.leading_to_exits)


def _meetings_under_alloca(facts: Facts) -> set[int]:
    found: set[int] = set()
    while more := {
        base.address
        for base, met in facts.merges.items()
        if base.address not in found
        and any(each.kind == "alloca" or (each.kind == "merged" and each.address in found) for each, _ in met)
    }:
        found |= more
    return found


def count_frame_faults(facts: Facts, callees: Callees) -> int:
    """How much is amiss, to compare one guess with another."""
    convention = callees.convention(facts.abi)
    count = _clashes(facts)
    for each in facts.events(Exit):
        count += not is_balanced_return(facts, each)
        count += _loses_a_register(facts, each, convention)
    count += sum(access.value is CLOBBERED_SLOT for access in facts.events(Access))
    count += sum(gap.kind != "may-not-return" for gap in facts.events(Gap))
    return count + sum(use.value is CLOBBERED or use.value is CLOBBERED_COPY for use in facts.events(Use))


def _landing(facts: Facts, block: Block) -> Block | None:
    """The block that a call falls into, past any padding, if other code leads there too."""
    end = block.end
    while following := next((each for each in block.successors if each.addresses[0] == block.end), None):
        if len(facts.predecessors[following]) > 1:
            return following if following.addresses[0] >= end else None
        if not all(instruction.padding for instruction in following.instructions):
            return None
        block = following
    return None


def suspect_calls(facts: Facts, callees: Callees) -> list[int]:
    """Calls that show some sign of never returning. That is no evidence: it can only put a fault in doubt."""
    calls = [(block, call) for block, call in facts.located(Call) if not call.tail and not call.callee.helper]
    landings = {call.address: _landing(facts, block) for block, call in calls if call.returns}
    returning = {call.callee.name for _, call in calls if call.returns and landings[call.address] is None}
    return [
        call.address
        for block, call in calls
        # If all that it runs is in sight, that leads back here.
        if call.returns and call.callee.summary.calls_out
        if _is_suspect(facts, callees.code, block, landings[call.address], call.callee.name in returning)
    ]


def _is_suspect(facts: Facts, code: Code, block: Block, landing: Block | None, returns_nearby: bool) -> bool:
    call = next(each for each in reversed(block.events) if isinstance(each, Call))
    callee, name = call.callee, call.callee.name
    is_unknown = not callee.summary.known_to_return and callee.signature is None
    returns_nearby = returns_nearby and name is not None
    sounds_fatal = is_unknown and not returns_nearby and SOUNDS_FATAL.search(name or "") is not None
    if facts.author == "person":
        return landing is not None and sounds_fatal
    last = block.instructions[-1]
    target = call.address + last.displacement if last.via == NONE else callee.entry
    ends_others = target is not None and code.ends_functions(target)
    if not code.stated_extent(call.address) and (
        ends_others or (is_unknown and msvc.marks_as_final(code, call.address))
    ):
        return True
    if landing is None:
        return False
    if sounds_fatal or ends_others:
        return True
    before, after = code.row_at(call.address), code.row_at(landing.addresses[0])
    if before is not None and after is not None and (before.cfa, before.saved) != (after.cfa, after.saved):
        return is_unknown
    return is_unknown and facts.author == "compiler" and callee.abi.system != "windows" and not returns_nearby
