"""Copies of start-up code that make only the calls which are on the main stack, or on the thread stack."""

from __future__ import annotations

from dataclasses import replace

from callframe.graphs import reachable
from callframe.stack_use.graph import Link, Node

Copies = dict[Node, Node]


def split_at_move(reset: Node) -> tuple[Copies, Copies]:
    """For each stack, the copies of the functions on the way to the move. Empty where nothing is certain."""
    reached = list(reachable([reset], Node.callees))
    uses = [each.traps.exceptions for each in reached]
    moves = {
        each: move for each in reached if each.body and (move := each.unit.firmware.moves.get(each.entry))
    }
    if reset not in moves or any(each.may_pick_main_stack for each in uses):
        return {}, {}
    main, thread = (
        {each: replace(each, links=[], is_entry_material=False) for each in moves} for _ in range(2)
    )
    for node, move in moves.items():
        for link in node.links:
            if link.site.address in move.early:
                main[node].links.append(_within(link, main))
            if link.site.address in move.late:
                thread[node].links.append(link)
            elif not link.callees or not moves.keys().isdisjoint(link.callees):
                thread[node].links.append(_within(link, thread))
    # A move that is reached through a pointer is not seen by the callers on that way.
    leads = (
        link.site.indirect or node not in moves
        for node in reached
        for link in node.links
        if any(each in moves or each.traps.exceptions.picks_thread_stack for each in link.callees or ())
    )
    return main, {} if any(leads) else thread


def _within(link: Link, copies: Copies) -> Link:
    return replace(link, callees=link.callees and [copies.get(each, each) for each in link.callees])
