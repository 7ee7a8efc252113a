"""Slips in a save or its restore, told apart so that the advice names the one that was made."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from callframe.analysis.domain.facts import Access, Block, Move
from callframe.analysis.domain.values import entry_register
from callframe.arch.effects import NONE, Op
from callframe.rules.shared.case import Case
from callframe.rules.shared.model import Mark
from callframe.rules.shared.witness import Origin, last_write, move_mark, path_from_entry

_STORES = ("write", "push")


class Slip(NamedTuple):
    detail: str
    """It starts with "it", the register."""
    remedy: str
    marks: Sequence[Mark]
    culprit: int | None = None
    """The instruction at fault, where the search for the loss cannot find it."""

    def around(self, cause: Mark) -> list[Mark]:
        """The cause stays where the value is lost, since baselines know a finding by that place."""
        cause = cause._replace(address=cause.address if self.culprit is None else self.culprit)
        labels = {each.address: each.label for each in self.marks}
        cause = cause._replace(label=labels.get(cause.address, cause.label))
        others = (each for each in self.marks if each.address != cause.address)
        return sorted([cause, *others], key=lambda each: each.address)


def save_slip(case: Case, register: int, lost: Origin) -> Slip | None:
    """`lost` is where the register, or the slot that it is saved in, stops holding the caller's value."""
    name, initial = case.name(register), case.convention.entry[register]
    path = [*path_from_entry(case.facts, lost.path[0])[:-1], *lost.path]
    accesses = [each for block in path for each in block.events if type(each) is Access and not each.indexed]
    own = [each for each in accesses if each.register == register and each.action in ("read", *_STORES)]
    save = next((each for each in own if each.action in _STORES and each.value == initial), None)
    written = last_write(path, register)
    load = next((each for each in reversed(own) if written and each.address == written.address), None)
    if save is None:
        slip = _never_saved(case, name, own, load) if load else None
        if slip is None and case.is_exercise:
            return (
                _not_stored(case, name, load, accesses) if load else _kept_in_a_register(case, register, path)
            )
        return slip
    if load is None:
        return _stored_again(name, save, own[-1]) or _loaded_elsewhere(case, name, save, accesses)
    if load.place == save.place and load.size < save.size and case.is_exercise:
        marks = [
            Mark("context", save.address, f"saves {name}"),
            Mark("context", load.address, "loads a part"),
        ]
        detail = f"it is loaded with only {load.size} of its {save.size} bytes"
        return Slip(detail, f"load all of {name}{_with(case, register, save.size, 0)}", marks, load.address)
    if load.place == save.place:
        others = (each for each in accesses if each.address == lost.address and each.action in _STORES)
        other = next((each for each in others if each.register != register), None)
        return _overlapped(case, name, save, other, load) if other else None
    return _moved_between(case, name, save, load, path) or _popped_early(case, name, save, load, accesses)


def _with(case: Case, register: int, size: int, which: int) -> str:
    """Names the load (0) or the store (1) of that size."""
    pair = case.cpu.teaching.transfers.get(size) if register in case.cpu.general else None
    return f", with `{pair[which]}`" if pair else ""


def _popped_early(case: Case, name: str, save: Access, load: Access, accesses: list[Access]) -> Slip | None:
    is_pushed_there = any(each.action == "push" and each.place == load.place for each in accesses)
    is_below = load.place == load.sp and load.place[0] is save.place[0] and load.place[1] < save.place[1]
    if not case.is_exercise or save.action != "push" or is_pushed_there or not is_below:
        return None
    marks = [Mark("context", save.address, f"saves {name}"), Mark("context", load.address, "pops a local")]
    return Slip(
        "it is popped before the locals are freed", f"free them first, and pop {name} after that", marks
    )


def _never_saved(case: Case, name: str, own: list[Access], load: Access) -> Slip | None:
    earlier = next((each for each in own if each.place == load.place and each.address != load.address), None)
    if earlier is None or load.size < case.abi.word or earlier.place[1] >= 0:
        return None
    back = Mark("context", load.address, "loads that back")
    if earlier.size < load.size:
        marks = [Mark("context", earlier.address, "saves only a part"), back]
        detail = f"it is saved with only {earlier.size} of its {load.size} bytes"
        remedy = f"save all of {name}{_with(case, load.register, load.size, 1)}"
        return Slip(detail, remedy, marks) if earlier.action in _STORES else None
    if earlier.action in _STORES:
        marks = [
            Mark("context", earlier.address, "stores the new value, not the caller's"),
            back,
        ]
        return Slip("it is saved only after it is changed", f"save {name} first, before it is changed", marks)
    if any(each.place == load.place and each.action in _STORES for each in case.facts.events(Access)):
        return None
    marks = [Mark("context", earlier.address, "this loads, where a save would store"), back]
    return Slip("it is loaded twice, and never saved", f"make the first load a store of {name}", marks)


def _not_stored(case: Case, name: str, load: Access, accesses: list[Access]) -> Slip | None:
    if load.place[0] is not case.facts.cfa or load.place[1] >= -case.abi.return_address_size:
        return None
    back = Mark("context", load.address, f"loads {name}")
    stores = [
        each for each in case.facts.events(Access) if each.action in _STORES and each.place == load.place
    ]
    if not stores:
        slot = case.slot(load.place, load.sp)
        return Slip(
            f"it is loaded from {slot}, but never stored there", f"save {name} in the prologue", [back]
        )
    other = entry_register(stores[0].value)
    is_spare = not any(each.register == other and each.action == "read" for each in accesses)
    if other in case.convention.preserved and case.name(other) != name and is_spare:
        marks = [Mark("context", stores[0].address, f"saves {case.name(other)}"), back]
        return Slip(
            f"it is loaded from where {case.name(other)} is saved", f"make that a save of {name}", marks
        )
    return None


def _kept_in_a_register(case: Case, register: int, path: Sequence[Block]) -> Slip | None:
    """It is copied to a register and back, and a call lies between."""
    copies = [
        (address, each)
        for block in path
        for address, instruction in zip(block.addresses, block.instructions, strict=True)
        for each in instruction.effects
        if each.op is Op.COPY
    ]
    for (address, away), (again, back) in combinations(copies, 2):
        is_pair = (away.left, away.target) == (back.target, back.left) and away.left == register
        if is_pair and away.target not in case.convention.preserved and not case.is_leaf:
            name, keeper = case.name(register), case.name(away.target)
            marks = [Mark("context", address, f"copies {name}"), Mark("context", again, "copies that back")]
            return Slip(
                f"it is kept in {keeper}, which a call may change", f"save {name} on the stack", marks
            )
    return None


def _loaded_elsewhere(case: Case, name: str, save: Access, accesses: list[Access]) -> Slip | None:
    loads = (each for each in accesses if each.action == "read" and each.place == save.place)
    load = next((each for each in loads if each.value == save.value and each.register != NONE), None)
    if load is None or not case.is_exercise or load.register == save.register:
        return None
    other = case.name(load.register)
    if any(each.action in _STORES and entry_register(each.value) == load.register for each in accesses):
        return None
    marks = [Mark("context", save.address, f"saves {name}"), Mark("context", load.address, f"loads {other}")]
    return Slip(f"it is saved, but that is loaded back into {other}", f"load it into {name}", marks)


def _stored_again(name: str, save: Access, last: Access) -> Slip | None:
    if last.address == save.address or last.action != "write" or last.place != save.place:
        return None
    marks = [
        Mark("context", save.address, f"saves {name}"),
        Mark("context", last.address, "this stores, where a restore would load"),
    ]
    return Slip("it is stored twice, and never loaded back", f"make the second store a load of {name}", marks)


def _overlapped(case: Case, name: str, save: Access, store: Access, load: Access) -> Slip | None:
    is_save = entry_register(store.value) == store.register
    if not (case.is_exercise or store.register in (*case.convention.preserved, case.convention.link)):
        return None
    apart = abs(store.place[1] - save.place[1])
    if store.place[0] is not save.place[0] or store.register == NONE:
        return None
    if apart and not (is_save or apart % min(store.size, save.size)):
        return None
    marks = [
        Mark("context", save.address, f"saves {name}"),
        Mark("context", store.address, f"overwrites {'part of ' if apart else ''}the saved {name}"),
        Mark("context", load.address, "reads that back"),
    ]
    if not apart:
        detail = f"it is saved in the same slot as {case.name(store.register)}"
        return Slip(detail, f"give each value a slot of its own, {save.size} bytes apart", marks)
    detail = f"its slot of {save.size} bytes overlaps another"
    return Slip(detail, f"offsets count bytes: put the slots {save.size} bytes apart", marks)


def _moved_between(case: Case, name: str, save: Access, load: Access, path: Sequence[Block]) -> Slip | None:
    """The two offsets are written alike, but from different places."""
    if save.action != "write" or len({save.place[0], save.sp[0], load.place[0], load.sp[0]}) > 1:
        return None
    if save.place[1] - save.sp[1] != load.place[1] - load.sp[1]:
        return None
    events = [each for block in path for each in block.events]
    between = events[events.index(save) : events.index(load)]
    move = next((each for each in reversed(between) if type(each) is Move), None)
    if move is None or move.before != save.sp:
        return None
    sp = case.abi.stack_pointer
    marks = [
        Mark("context", save.address, f"saves {name}"),
        move_mark(move.address, sp, load.sp[1] - save.sp[1]),
        Mark("context", load.address, "so the same offset is now another place"),
    ]
    if load.sp[1] < save.sp[1]:
        remedy = f"lower {sp} first, and save {name} after that"
        is_prologue = save.sp == case.sp_without_frame
        return Slip(f"it is saved before {sp} is lowered", remedy, marks) if is_prologue else None
    detail = f"it is loaded only after {sp} has been raised"
    return Slip(detail, f"load {name} first, and free the frame last", marks)
