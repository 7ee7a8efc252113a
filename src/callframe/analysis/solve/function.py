"""The facts of one function: a quick run, and further runs only where that leaves something unexplained."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace

from callframe.analysis.domain.facts import Call, Exit, Facts, Gap, Guess, Need, Summary, Use
from callframe.analysis.domain.values import CLOBBERED, CLOBBERED_COPY
from callframe.analysis.flow.block_order import BlockOrder, block_order
from callframe.analysis.flow.callees import Callees
from callframe.analysis.flow.fixpoint import Fixpoint
from callframe.analysis.flow.graph import TooManyVariants
from callframe.analysis.flow.options import (
    Arguments,
    IsInterrupt,
    NeedsSymbols,
    Overrun,
    Pending,
    Relations,
    RunOptions,
)
from callframe.analysis.flow.tables import Tables
from callframe.analysis.solve.alignment import need_at_entry
from callframe.analysis.solve.no_return import count_frame_faults, has_frame_faults, suspect_calls
from callframe.analysis.solve.pop_balance import balancing_pops
from callframe.analysis.solve.routines import is_balanced_return
from callframe.analysis.solve.summaries import summarize_for_one_caller

Work = Generator[int, None, tuple[Facts, RunOptions]]
"""Yields each callee that has to be analysed before it can go on."""
_MOST_SUSPECTS = 12
_MOST_RETRIED = 12_000
"""Instructions in all the runs that try to clear one suspect each. Those that are left stay in doubt."""


def explore(entry: int, callees: Callees, tables: Tables, options: RunOptions) -> Work:
    order = BlockOrder() if options.path_sensitive else block_order(callees.code, entry)
    if order.has_table or order.has_alloca:
        options = replace(options, symbolic=True, sizes=options.sizes or order.has_alloca)
    fixpoint = Fixpoint(entry, callees, tables, options, order)
    while True:
        try:
            return fixpoint.run(), options
        except Pending as pending:
            yield pending.entry
            continue
        except NeedsSymbols as needed:
            options = replace(options, symbolic=True, sizes=options.sizes or needed.sizes)
        except IsInterrupt:
            options = replace(options, interrupt=True)
        except Overrun as overrun:
            options = replace(options, known_data=options.known_data | overrun.known_data)
        fixpoint = Fixpoint(entry, callees, tables, options, order)


def analyse(entry: int, callees: Callees, tables: Tables) -> Work:
    convention = callees.identity(entry)[0]
    facts, options = yield from explore(entry, callees, tables, RunOptions())
    if not options.sizes and _has_doubtful_table(facts):
        # Several tests of the index may lead to one jump.
        facts, options = yield from explore(
            entry, callees, tables, replace(options, symbolic=True, sizes=True)
        )
    if not has_frame_faults(facts, convention):
        return facts, options
    facts, options = yield from _balanced(facts, options, callees, tables)
    facts, options = yield from _with_calls_that_never_return(facts, options, callees, tables)
    if options.dead_ends and has_frame_faults(facts, convention):
        facts, options = yield from _balanced(facts, options, callees, tables)
    if facts.merges and not _always_balances(facts):
        # People also move sp in a loop whose count is a constant.
        for unrolls in (False, True) if facts.author != "compiler" else (False,):
            try:
                apart = yield from explore(
                    entry, callees, tables, replace(path_sensitive(facts, options), unrolls=unrolls)
                )
            except TooManyVariants:
                continue
            if _always_balances(apart[0]):
                return apart
    return facts, options


def _has_doubtful_table(facts: Facts) -> bool:
    is_open = any(each.kind == "indirect-jump" for each in facts.events(Gap))
    return facts.author != "person" and (is_open or guessed_narrow_table(facts) is not None)


def guessed_narrow_table(facts: Facts) -> Guess | None:
    """Any byte after the end of such a table passes for one more case."""
    return next((each for each in facts.events(Guess) if each.table and each.table.width <= 2), None)


def _always_balances(facts: Facts) -> bool:
    return all(is_balanced_return(facts, each) for each in facts.events(Exit))


def may_return(entry: int, arguments: Arguments, callees: Callees, tables: Tables) -> bool:
    """Raises `Pending`, as the run that asks would."""
    options = RunOptions(symbolic=True, sizes=True, arguments=arguments)
    try:
        facts = Fixpoint(entry, callees, tables, options, block_order(callees.code, entry)).run()
    except (IsInterrupt, Overrun):
        return True
    return bool(facts.located(Exit) or facts.located(Gap))


def specialised(
    entry: int, arguments: Arguments, callees: Callees, tables: Tables
) -> tuple[Summary, tuple[int, ...]] | None:
    """The summary for one caller, and all that it calls. Raises `Pending`, as the run that asks would."""
    options = RunOptions(symbolic=True, arguments=arguments)
    try:
        facts = Fixpoint(entry, callees, tables, options, block_order(callees.code, entry)).run()
    except (IsInterrupt, Overrun, NeedsSymbols):
        return None
    called = {each for call in facts.events(Call) for each in (call.callee.entry, *call.targets) if each}
    summary = summarize_for_one_caller(facts, callees)
    return (
        (summary, tuple(sorted(called)))
        if (summary.seen or summary.continuation) and not summary.irregular
        else None
    )


def need_given(entry: int, relations: Relations, callees: Callees, tables: Tables) -> Need | None:
    """Raises `Pending`, as the run that asks would."""
    options = RunOptions(symbolic=True, path_sensitive=True, relations=relations)
    try:
        facts = Fixpoint(entry, callees, tables, options, BlockOrder()).run()
    except (IsInterrupt, Overrun, NeedsSymbols, TooManyVariants):
        return callees.at(entry).summary.need
    summary = callees.at(entry).summary
    return summary.need if facts.located(Gap) and summary.doubt is None else need_at_entry(facts)


def _balanced(facts: Facts, options: RunOptions, callees: Callees, tables: Tables) -> Work:
    """One run makes the guesses for each callee agree, and another corrects them."""
    for _ in range(2):
        if pops := balancing_pops(facts, callees):
            facts, options = yield from explore(facts.entry, callees, tables, replace(options, pops=pops))
    return facts, options


def path_sensitive(facts: Facts, options: RunOptions) -> RunOptions:
    leaders = frozenset(block.addresses[0] for block in facts.blocks)
    stale = sorted(
        {use.register for use in facts.events(Use) if use.value is CLOBBERED or use.value is CLOBBERED_COPY}
    )
    return replace(
        options, symbolic=True, sizes=True, path_sensitive=True, leaders=leaders, watched=tuple(stale[:2])
    )


def _with_calls_that_never_return(
    facts: Facts, options: RunOptions, callees: Callees, tables: Tables
) -> Work:
    """After a call that does not return, a compiler puts whatever block comes next.

    Faults that may have come about so are put in doubt. No run that this tries can be `ok`.
    """
    trouble = count_frame_faults(facts, callees)
    suspects = suspect_calls(facts, callees) if trouble else []
    if not suspects:
        return facts, options
    best = yield from explore(facts.entry, callees, tables, replace(options, dead_ends=frozenset(suspects)))
    least = count_frame_faults(best[0], callees)
    if least >= trouble:
        return facts, options
    size = sum(len(block.addresses) for block in facts.blocks)
    for address in suspects[: min(_MOST_SUSPECTS, _MOST_RETRIED // size)]:
        if fewer := best[1].dead_ends - {address}:
            tried = yield from explore(facts.entry, callees, tables, replace(options, dead_ends=fewer))
            best = tried if count_frame_faults(tried[0], callees) <= least else best
    return best
