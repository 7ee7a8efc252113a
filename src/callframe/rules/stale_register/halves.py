"""For stale-register: a call may keep the low half of a register and lose the upper.

Whole registers are copied for the sake of a real in the low half, so the rest counts only by a prototype.
"""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi.signature import Placement
from callframe.analysis.domain.facts import Block, Use
from callframe.analysis.domain.values import CLOBBERED_COPY
from callframe.rules.shared.case import Case


def _upper_lanes(case: Case, placement: Placement | None) -> Iterator[int]:
    """Those that the value reaches into."""
    for piece in placement.pieces if placement else ():
        lanes = case.cpu.lanes.get(piece.register or "", ())
        yield from (lane for n, lane in enumerate(lanes) if 0 < n * case.cpu.widths[lane] < piece.size)


def is_beside_the_result(case: Case, use: Use) -> bool:
    if use.register == case.cpu.number(case.name(use.register)):
        return False
    if all(leaving.address != use.address for _, leaving in case.exits):
        return False
    own = case.facts.signature
    return use.register not in _upper_lanes(case, own.result if own else None)


def wide_arguments(case: Case) -> Iterator[tuple[Block, Use]]:
    for block, call in case.calls:
        signature, registers = call.callee.signature, call.state.registers
        if signature and not signature.presumed and CLOBBERED_COPY in registers:
            for lane in (lane for each in signature.parameters for lane in _upper_lanes(case, each)):
                if registers[lane] is CLOBBERED_COPY:
                    yield block, Use(call.address, lane, CLOBBERED_COPY)
