"""below-stack: no data lies where a signal or a call may overwrite it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callframe.abi import Abi
from callframe.analysis.domain.facts import Access, reachable_from
from callframe.analysis.domain.values import CLOBBERED_SLOT, bounds, lineage
from callframe.arch.effects import NONE
from callframe.rules.shared.case import Case
from callframe.rules.shared.clobbered_slots import spoiled_slots
from callframe.rules.shared.model import Doubt, Mark, Outcome, Problem, Rule
from callframe.wording import counted

_WIDEST_ALIGNMENT = 256


def too_low(abi: Abi, access: int, depth: int) -> Problem:
    limit = f"beyond the {abi.red_zone}-byte red zone" if abi.red_zone else f"and {abi.name} has no red zone"
    message = f"data lies {counted(depth, 'byte')} below {abi.stack_pointer}, {limit}"
    remedy = f"lower {abi.stack_pointer} before storing there, and raise it only after the last read"
    mark = Mark("cause", access, "a signal or interrupt may overwrite this slot")
    return Problem("below", message, remedy, [mark])


def across_call(slot: str, callee: str, marks: Sequence[Mark]) -> Problem:
    message = f"data at {slot} lies below the stack pointer across the call to {callee}"
    remedy = "make the frame large enough to hold it: the red zone is safe only between calls"
    return Problem("across a call", message, remedy, marks)


def _depth(access: Access) -> int:
    """How far below sp the access is, in some run for sure."""
    (base, offset), sp = access.place, access.sp
    if base is sp[0]:
        return sp[1] - offset
    if base.kind == "realigned" and sp[0] in lineage(base):
        # Each alignment of sp can occur. A larger mask finds the start of the stack, and makes no room.
        low, high = bounds(access.place, sp[0])
        place = low if base.step <= _WIDEST_ALIGNMENT else high
        return 0 if place is None else sp[1] - place
    lowest = bounds(sp, base)[0] if base in lineage(sp[0]) else None
    return 0 if lowest is None else lowest - offset


def _is_from_afar(case: Case, access: Access) -> bool:
    """It goes through a pointer of its own, rather than one to the frame."""
    instruction = case.code.instructions[access.address]
    is_direct = instruction.reads(case.cpu.stack_pointer) or instruction.reads(case.convention.frame_pointer)
    return case.cpu.splits_addresses and not is_direct and access.register != NONE


def _aligned_across_a_call(case: Case) -> Doubt | None:
    """What a call does to the red zone is followed only for slots at a fixed distance from sp."""
    reads = (
        (block, each)
        for block, each in case.facts.located(Access)
        if each.place[0].kind == "realigned" and each.place[0] is not each.sp[0]
    )
    low = {block: each for block, each in reads if each.action == "read" and _depth(each) > 0}
    after = reachable_from([each for block, _ in case.calls for each in block.successors]) if low else ()
    read = next((low[each] for each in low if each in after), None)
    reason = "it reads from the red zone, by an aligned pointer, after a call that may have overwritten it"
    return Doubt(read.address, "unknown-sp", reason) if read else None


def _check(case: Case) -> Iterator[Outcome]:
    abi, accesses = case.abi, case.facts.events(Access)
    red_zone = abi.red_zone
    below = [
        each
        for each in accesses
        if each.action in ("read", "write") and not each.indexed and _depth(each) > red_zone
    ]
    written = {each.place for each in accesses if each.action in ("write", "push")} if below else set()
    read = {each.place for each in accesses if each.action == "read"} if below else set()
    found = False
    for access in below:
        # A store of zero that nothing reads, or a read whose result is dropped or that is whole pages down,
        # only probes the stack.
        is_unread = access.action == "write" and access.place not in read
        if is_unread and (
            access.value == 0 or (_is_from_afar(case, access) and case.grants("probing-store"))
        ):
            continue
        dropped = access.register in (NONE, *case.cpu.temporaries) or _depth(access) % abi.page_size == 0
        is_unwritten = access.action == "read" and access.place not in written
        if is_unwritten and dropped:
            continue
        if access.register == case.cpu.stack_pointer and access.sp[0].kind == "switched" and is_unwritten:
            continue  # It forms the address of a variable in sp, to load a new stack from there.
        if access.value is CLOBBERED_SLOT and red_zone:
            continue
        yield too_low(abi, access.address, _depth(access))
        found = True
    if not found and red_zone and case.calls and (doubt := _aligned_across_a_call(case)):
        yield doubt
    for spoiled in () if found else spoiled_slots(case):
        if spoiled.height < 0:
            slot, callee = case.slot(spoiled.place, spoiled.call.sp), case.callee_name(spoiled.call)
            yield across_call(slot, callee, spoiled.marks)


RULE = Rule(
    name="below-stack",
    summary="Data lies under sp outside the red zone, or in it across a call.",
    explanation="""\
Memory below sp belongs to whoever runs next: a callee, a signal handler, an interrupt. Only System V x86-64
sets 128 bytes aside, the red zone, and those are safe from signals but not from calls.

The fault hides well, since the data is lost only when a signal comes at the wrong moment. A common form is
an epilogue that frees the frame first and restores registers from it afterwards.""",
    abi="lp64d",
    wrong="""\
spill:
    sd a0, -8(sp)
    ld a0, -8(sp)
    ret""",
    right="""\
spill:
    addi sp, sp, -16
    sd a0, 8(sp)
    ld a0, 8(sp)
    addi sp, sp, 16
    ret""",
    check=_check,
    harmless_read="below",
)
