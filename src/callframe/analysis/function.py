"""The facts of one function: a quick run, and further runs only where that leaves something unexplained."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace

from callframe.abi.helpers import SOUNDS_FATAL
from callframe.analysis.callees import Callees
from callframe.analysis.code import Code
from callframe.analysis.explorer import Explorer
from callframe.analysis.facts import Access, Block, Call, Exit, Facts, Gap, Move, Use
from callframe.analysis.graph import TooManyVariants
from callframe.analysis.options import NeedsNames, Options, Overrun, Pending
from callframe.analysis.pop_balance import balancing_pops
from callframe.analysis.summaries import clashes, is_orderly, is_troubled
from callframe.analysis.tables import Tables
from callframe.analysis.values import COPIED, DEAD, LOST

Work = Generator[int, None, tuple[Facts, Options]]
"""Yields each callee that has to be analysed before it can go on."""
_MOST_SUSPECTS = 12


def explore(entry: int, callees: Callees, tables: Tables, options: Options) -> Work:
    explorer = Explorer(entry, callees, tables, options)
    while True:
        try:
            return explorer.run(), options
        except Pending as pending:
            yield pending.entry
            continue
        except NeedsNames as needed:
            options = replace(options, naming=True, sizes=options.sizes or needed.sizes)
        except Overrun as overrun:
            options = replace(options, known_data=options.known_data | overrun.known_data)
        explorer = Explorer(entry, callees, tables, options)


def analyse(entry: int, callees: Callees, tables: Tables) -> Work:
    convention = callees.identity(entry)[0]
    facts, options = yield from explore(entry, callees, tables, Options())
    if not is_troubled(facts, convention):
        return facts, options
    for _ in range(2):
        if convention.unknown_callee.pops is None and (balanced := balancing_pops(facts, callees)):
            facts, options = yield from explore(entry, callees, tables, replace(options, pops=balanced))
    facts, options = yield from _without_false_returns(facts, options, callees, tables)
    if facts.merges and not all(is_orderly(facts, each) for each in facts.events(Exit)):
        try:
            apart = yield from explore(entry, callees, tables, paths_apart(facts, options))
        except TooManyVariants:
            return facts, options
        if all(is_orderly(apart[0], each) for each in apart[0].events(Exit)):
            return apart
    return facts, options


def paths_apart(facts: Facts, options: Options) -> Options:
    leaders = frozenset(block.addresses[0] for block in facts.blocks)
    stale = sorted({use.register for use in facts.events(Use) if use.value is LOST or use.value is COPIED})
    return replace(
        options, naming=True, sizes=True, paths_apart=True, leaders=leaders, watched=tuple(stale[:2])
    )


def _trouble(facts: Facts, callees: Callees) -> int:
    convention = callees.convention(facts.abi)
    count = clashes(facts)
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


def _runs_into_a_prologue(block: Block, call: Call, code: Code) -> bool:
    """Where nothing bounds a function, a callee that ends others may end this one too."""
    if not code.compiled or call.callee.entry is None or code.stated_extent(call.address):
        return False
    moves = (each for successor in block.successors for each in successor.events if isinstance(each, Move))
    first = next(moves, None)
    return first is not None and first.after[1] < first.before[1] and code.ends_functions(call.callee.entry)


def _suspects(facts: Facts, callees: Callees) -> dict[int, bool]:
    """Calls that may never return although nothing says so, and whether there is good evidence of it."""
    code = callees.code
    calls = [(block, call) for block, call in facts.located(Call) if not call.tail and not call.callee.helper]
    landings = {call.address: _landing(facts, block) for block, call in calls if call.returns}
    returning = {call.callee.name for _, call in calls if call.returns and landings[call.address] is None}
    ending = {call.callee.name for _, call in calls if not call.returns}
    found = {}
    for block, call in calls:
        if call.returns and _runs_into_a_prologue(block, call, code):
            found[call.address] = True
        landing, name = landings.get(call.address), call.callee.name
        if landing is None:
            continue
        fatal = name is not None and SOUNDS_FATAL.search(name) is not None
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
        elif moved or (unknown and not call.callee.abi.windows and (name is None or name not in returning)):
            found[call.address] = moved and unknown and name not in returning
    return found


def _without_false_returns(facts: Facts, options: Options, callees: Callees, tables: Tables) -> Work:
    """After a call that does not return, a compiler puts whatever block comes next. Find such calls."""
    trouble = _trouble(facts, callees)
    suspects = _suspects(facts, callees) if trouble else {}
    if not suspects:
        return facts, options
    best = yield from explore(facts.entry, callees, tables, replace(options, dead_ends=suspects))
    least = _trouble(best[0], callees)
    if least >= trouble:
        return facts, options
    for address in sorted(suspects, key=suspects.__getitem__)[:_MOST_SUSPECTS]:
        fewer = {site: sure for site, sure in best[1].dead_ends.items() if site != address}
        if fewer:
            tried = yield from explore(facts.entry, callees, tables, replace(options, dead_ends=fewer))
            best = tried if _trouble(tried[0], callees) <= least else best
    return best
