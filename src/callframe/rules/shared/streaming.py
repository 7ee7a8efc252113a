"""For float-control: a function leaves in the streaming mode that it was entered in."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.domain.dataflow import forward
from callframe.analysis.domain.facts import Block
from callframe.arch.details import Streaming
from callframe.rules.shared.case import Case, exit_noun
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem

_Open = frozenset[tuple[int, Streaming] | None]
"""On each path, the switch that nothing has undone yet. Code only switches to the mode that it is not in."""


def left_switched(case: Case) -> Iterator[Outcome]:
    switches = case.facts.details(Streaming)
    if not switches or case.facts.contract != "function":
        return

    def after(block: Block, pending: _Open) -> _Open:
        for switch in switches.get(block, ()):
            pending = frozenset(None if each and each[1] != switch[1] else each or switch for each in pending)
        return pending

    initial: _Open = frozenset([None])
    before = forward(
        case.facts.blocks[0],
        initial,
        lambda block, pending: ((each, after(block, pending)) for each in block.successors),
        lambda _, old, new: old | new,
    )
    for block, leaving in case.exits:
        pending = after(block, before[block])
        if not any(pending) or not case.owes():
            continue
        address, switch = min(filter(None, pending))
        if None not in pending:
            verb = "entered" if switch.enters else "left"
            marks = [
                Mark("cause", address, "switches the mode"),
                Mark("exposure", leaving.address, "the caller goes on in it"),
            ]
            message = f"streaming mode is {verb}, and not switched back before this {exit_noun(leaving)}"
            yield Problem("streaming mode", message, "switch back on every path", marks)
        elif not case.grants("conditional-restore"):
            yield Doubt(
                address, "lost-track", "whether streaming mode is switched back on every path is not known"
            )
