"""A store through a stack pointer on which paths disagree may land on a save, on one of those paths."""

from __future__ import annotations

from callframe.analysis.domain.facts import Access, Move, reachable_from
from callframe.analysis.domain.values import bounds, lineage, must_be_restored
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Doubt


def stray_store(case: Case) -> Doubt | None:
    """Compilers leave room on every path, and an alloca is trusted to be large enough."""
    facts = case.facts
    if not facts.merges or case.grants("sized-frame"):
        return None
    if any(move.after[0].kind == "alloca" for move in facts.events(Move)):
        return None
    accesses = facts.located(Access)
    restores = [
        (block, each) for block, each in accesses if each.action == "read" and must_be_restored(each.value)
    ]
    for block, store in accesses:
        if store.action in ("write", "push") and store.place[0].kind == "merged":
            spoiled = {later for later, restore in restores if _may_overlap(store, restore)}
            if spoiled and not spoiled.isdisjoint(reachable_from([block])):
                reason = (
                    f"{case.abi.stack_pointer} differs between paths, so this may overwrite a saved value"
                )
                return Doubt(store.address, "unknown-sp", reason)
    return None


def _may_overlap(store: Access, restore: Access) -> bool:
    base, offset = restore.place
    above = lineage(store.place[0])
    if base not in above[1:]:
        return base.kind == "cfa" and above[-1].kind == "merged"
    low, high = bounds(store.place, base)
    return (high is None or offset < high + store.size) and (low is None or low < offset + restore.size)
