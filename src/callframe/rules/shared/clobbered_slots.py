"""Stack slots that a call was free to overwrite while they were in use. Two rules report them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Block, Call
from callframe.analysis.domain.values import CLOBBERED_SLOT, Place, must_be_restored
from callframe.rules.shared.case import Case, call_at
from callframe.rules.shared.model import Mark
from callframe.rules.shared.witness import Where, branches, cell_key, origin


class Spoiled(NamedTuple):
    call: Call
    place: Place
    marks: list[Mark]

    @property
    def height(self) -> int:
        """How far above sp the slot lies at the call."""
        return self.place[1] - self.call.sp[1]


def _was_left_at_risk(case: Case, read: Access) -> bool:
    """Otherwise the slot was an argument once, and what is read now is only padding."""
    for each in (read, *case.facts.events(Access)):
        if each.place == read.place and each.action != "address" and (each is read or each.action != "read"):
            floor = each.sp[1] + (0 if each is read else case.abi.shadow_space)
            saves = (
                must_be_restored(each.value)
                and read.register in (*case.convention.preserved, case.convention.link)
                and each.register == read.register
            )
            if saves or (each.place[0] is each.sp[0] and each.place[1] < floor):
                return True
    return False


def slot_marks(store: int | None, call: int, path: Iterable[Mark], read: int) -> list[Mark]:
    marks = [] if store is None else [Mark("context", store, "stores it")]
    return [
        *marks,
        Mark("cause", call, "may overwrite it"),
        *path,
        Mark("exposure", read, "reads it afterwards"),
    ]


def spoiled_slots(case: Case) -> Iterator[Spoiled]:
    facts = case.facts
    for block, read in facts.located(Access):
        if read.value is not CLOBBERED_SLOT or not _was_left_at_risk(case, read):
            continue
        key = cell_key(read.place)
        found = origin(facts, block, Where(key=key), lambda value: value is CLOBBERED_SLOT, read.address)
        call = found and call_at(found.path[0], found.address)
        if found and call:
            stores = (
                each
                for each in facts.events(Access)
                if each.place == read.place and each.action in ("write", "push")
            )
            store = next((each.address for each in stores), None)
            yield Spoiled(
                call, read.place, slot_marks(store, call.address, branches(found.path), read.address)
            )
    for block, call in case.calls:
        if not call.tail and call.callee.summary.calls_out and not case.grants("biased-address"):
            yield from _buffers(case, block, call)


def _buffers(case: Case, block: Block, call: Call) -> Iterator[Spoiled]:
    """An address that is formed just for the call, and lies where the callee's own data goes."""
    base, floor = call.sp[0], call.sp[1] + (0 if call.callee.summary.seen else call.callee.abi.shadow_space)
    for event in block.events:
        if not isinstance(event, Access) or event.action != "address" or event.indexed:
            continue
        if event.place[0] is base and event.place[1] < floor and _is_only_passed(case, event, call):
            marks = [
                Mark("context", event.address, "takes its address"),
                Mark("cause", call.address, "may overwrite it"),
            ]
            yield Spoiled(call, event.place, marks)


def _is_only_passed(case: Case, formed: Access, call: Call) -> bool:
    register = formed.register
    if register not in case.convention.arguments or call.state.registers[register] != formed.place:
        return False
    between = case.code.sweep(formed.address, call.address)
    return not any(each.reads(register) for address, each in between if address != formed.address)
