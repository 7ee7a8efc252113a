"""Signs that a call was taken to return although it never does, and which calls could be to blame."""

from __future__ import annotations

from callframe.abi.helpers import SOUNDS_FATAL
from callframe.analysis import msvc
from callframe.analysis.callees import Callees
from callframe.analysis.code import Code
from callframe.analysis.conventions import Convention
from callframe.analysis.facts import Access, Block, Call, Exit, Facts, Gap, Use
from callframe.analysis.summaries import is_orderly
from callframe.analysis.values import COPIED, DEAD, LOST


def is_troubled(facts: Facts, convention: Convention) -> bool:
    """Something is amiss that a wrong guess about a callee could explain."""
    for each in facts.events(Exit):
        registers = each.state.registers
        if not is_orderly(facts, each) or any(
            registers[r] != convention.entry[r] for r in convention.preserved
        ):
            return True
    return bool(_clashes(facts)) or any(use.value is LOST or use.value is COPIED for use in facts.events(Use))


def _clashes(facts: Facts) -> int:
    """How many meeting points have two fixed depths. Where no exit follows, compilers do not care."""
    clashing = [base for base, met in facts.merges.items() if sum(each[0] is facts.cfa for each in met) > 1]
    # An alloca looks like a fixed depth until the loop that counts its size has been run again.
    places = {base.address for base in clashing} - _meetings_under_alloca(facts) if clashing else set()
    return sum(block.addresses[0] in places for block in facts.leading_to_exits) if places else 0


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


def trouble_count(facts: Facts, callees: Callees) -> int:
    """How much is amiss, to compare one guess with another."""
    convention = callees.convention(facts.abi)
    count = _clashes(facts)
    for each in facts.events(Exit):
        count += not is_orderly(facts, each)
        count += any(each.state.registers[r] != convention.entry[r] for r in convention.preserved)
    count += sum(access.value is DEAD for access in facts.events(Access))
    count += sum(gap.kind != "may-not-return" for gap in facts.events(Gap))
    return count + sum(use.value is LOST or use.value is COPIED for use in facts.events(Use))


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


def _may_run_into_the_next(call: Call, code: Code) -> bool:
    """Where nothing bounds a function, a callee that ends others may end this one too."""
    entry = call.callee.entry
    return (
        entry is not None
        and code.program.kind != "object"
        and not code.stated_extent(call.address)
        and code.ends_functions(entry)
    )


def suspect_calls(facts: Facts, callees: Callees) -> dict[int, bool]:
    """Calls that may never return although nothing says so, and whether there is good evidence of it."""
    code = callees.code
    calls = [(block, call) for block, call in facts.located(Call) if not call.tail and not call.callee.helper]
    landings = {call.address: _landing(facts, block) for block, call in calls if call.returns}
    returning = {call.callee.name for _, call in calls if call.returns and landings[call.address] is None}
    ending = {call.callee.name for _, call in calls if not call.returns}
    found = {}
    for _, call in calls:
        if not call.callee.summary.calls_out:
            continue  # All that it runs is in sight, and leads back here.
        if call.returns and _may_run_into_the_next(call, code):
            found[call.address] = True
        elif call.returns and msvc.marks_as_final(code, call.address):
            found[call.address] = False
        landing, name = landings.get(call.address), call.callee.name
        if landing is None:
            continue
        fatal = name is not None and call.callee.signature is None and SOUNDS_FATAL.search(name) is not None
        unknown = call.callee.entry is None and call.callee.signature is None
        if not code.compiled:
            if fatal and unknown and name not in returning:
                found[call.address] = False
            continue
        before, after = code.row_at(call.address), code.row_at(landing.addresses[0])
        moved = (
            before is not None
            and after is not None
            and (before.cfa != after.cfa or before.saved != after.saved)
        )
        ends = call.callee.entry is not None and code.ends_functions(call.callee.entry)
        if fatal or ends or (name is not None and name in ending):
            found[call.address] = True
        elif (
            code.program.kind != "object"
            and call.callee.summary.seen
            and before is None
            and facts.sp(landing.before)[0].kind == "merged"
        ):
            found.setdefault(call.address, False)
        elif moved or (unknown and not call.callee.abi.windows and (name is None or name not in returning)):
            found[call.address] = moved and unknown and name not in returning
    return found
