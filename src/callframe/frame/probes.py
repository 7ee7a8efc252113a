"""The instructions that touch the stack only to commit its pages."""

from __future__ import annotations

from callframe.analysis.domain.facts import Access, Facts, Move
from callframe.arch.effects import NONE
from callframe.frame.geometry import Geometry, distance


def inline_probes(facts: Facts, geometry: Geometry) -> set[int]:
    """Their addresses. A probe keeps nothing and goes with a step of about a page, as a fence does not."""
    page = facts.abi.page_size
    probes, after_small_steps = set(), set()
    for block in facts.blocks:
        moves = {
            each.address: distance(each.before, each.after) for each in block.events if isinstance(each, Move)
        }
        longest = max(moves.values(), default=0)
        for access in block.events:
            if not isinstance(access, Access):
                continue
            keeps = access.action == "probe" or (access.action == "read" and access.register == NONE)
            # A CPU with no zero register may have none to spare in a loop, and stores whatever it has.
            in_loop = longest == page and block in block.successors and access.place == access.sp
            if not keeps and not (access.action == "write" and (access.value == 0 or in_loop)):
                continue
            position = block.addresses.index(access.address)
            step = (
                moves.get(block.addresses[position - 1], 0) if position and access.place == access.sp else 0
            )
            if (
                (keeps and distance(access.sp, access.place) >= page // 4)
                or (access.action == "probe" and longest >= page // 4)
                or (longest == page and block in block.successors)
                or (longest == page and block in geometry.probe_loops)
                or page // 4 <= step <= page
            ):
                probes.add(access.address)
            elif step:
                after_small_steps.add(access.address)
    return probes | after_small_steps if probes else probes
