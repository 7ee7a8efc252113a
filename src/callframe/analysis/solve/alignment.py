"""What a function's calls and vector accesses ask of the alignment of its stack."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from callframe.analysis.domain.facts import AlignedAccess, Block, Call, Facts, Need
from callframe.analysis.domain.values import Place, lineage


class Demand(NamedTuple):
    """`place` must be `residue` more than a multiple of `alignment`."""

    block: Block
    event: Call | AlignedAccess
    place: Place
    alignment: int
    residue: int

    @property
    def rests_on_entry(self) -> bool:
        """No realignment stands between the place and the CFA."""
        return self.place[0].kind == "cfa" or all(
            base.kind in ("cfa", "alloca", "merged") for base in lineage(self.place[0])
        )

    @property
    def on_entry(self) -> Need | None:
        """What the CFA would have to be, where that is all it takes."""
        base, offset = self.place
        if base.kind != "cfa" and (not self.rests_on_entry or base.step % self.alignment):
            return None
        return Need(
            self.alignment, (self.residue - base.residue - offset) % self.alignment, self.event.address
        )


def demands(facts: Facts) -> Iterator[Demand]:
    for block, access in facts.located(AlignedAccess):
        yield Demand(block, access, access.place, access.alignment, 0)
    for block, call in facts.located(Call):
        need = call.callee.summary.need
        if need is not None and not call.inlined:
            pushed = facts.abi.return_address_size if call.tail else 0
            yield Demand(block, call, (call.sp[0], call.sp[1] + pushed), need.alignment, need.residue)


def conflict(first: Need, second: Need) -> bool:
    return (first.residue - second.residue) % min(first.alignment, second.alignment) != 0


def need_at_entry(facts: Facts, without: Container[int] = ()) -> Need | None:
    """The strongest demand that agrees with the first. A function that masks sp looks after itself.

    If it has only calls, the first that the convention suits counts, and it answers for the others itself.
    """
    found = [
        (need, demand.event)
        for demand in demands(facts)
        if (need := demand.on_entry) and need.alignment > facts.masks_sp and need.address not in without
    ]
    needs = [need for need, _ in found]
    are_calls = all(isinstance(event, Call) for _, event in found)
    strongest = (
        next((each for each in needs if not (are_calls and each.residue)), needs[0]) if needs else None
    )
    for need in needs:
        if strongest and need.alignment > strongest.alignment and not conflict(need, strongest):
            strongest = need
    return strongest
