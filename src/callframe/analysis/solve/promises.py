"""The preserved registers that a local function has promised to restore, by saving them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from callframe.analysis.code.view import Code
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Access, Call, Exit, Facts
from callframe.analysis.domain.state import State
from callframe.analysis.domain.values import entry_register, kind_of, must_be_restored
from callframe.arch.effects import NONE, Op


def broken_promises(facts: Facts, convention: RegisterRoles, code: Code) -> set[int]:
    """Those that it saves, and that are not intact at some exit.

    A helper may also spill an input that it got in such a register. That one it uses, and never restores.
    """
    entry = convention.entry
    onward = {call.address for call in facts.events(Call) if call.tail and kind_of(call.through) == "entry"}
    if facts.author != "person":
        onward.clear()  # People leave the restore to the code that a caller hands them.
    exits = (each for each in facts.events(Exit) if each.address not in onward)
    states = [each.state.registers for each in exits if each.sp == (facts.cfa, 0)]
    changed = {each for each in convention.preserved for state in states if state[each] != entry[each]}
    vectors = changed.difference(convention.cpu.general)
    if vectors and facts.author == "person" and (_spills(facts, vectors) or inputs(facts, vectors)):
        changed -= vectors  # They carry its operands, which it spills as it needs.
    if not changed:
        return changed
    stores = (each for each in facts.events(Access) if each.action in ("write", "push"))
    saved = changed.intersection(
        entry_register(each.value) for each in stores if each.place[1] < _top(facts, each)
    )
    # The upper lane of a vector register goes with the lower.
    saved |= {each for each in changed if convention.cpu.number(convention.cpu.names[each]) in saved}
    # To get a part of it back, from wherever, is to have tried.
    halved = {
        each
        for each in changed
        for state in states
        if entry_register(state[each]) == each and state[each] != entry[each]
    }
    if not saved:
        return halved
    restored = {
        each.register
        for each in facts.events(Access)
        if each.action == "read"
        and each.register in convention.preserved
        and each.value == entry[each.register]
    }
    # If it restores others, then to use the value after loading it elsewhere is only the fault showing.
    spilled = inputs(facts, saved - restored, in_place=bool(restored))
    return halved | (saved - (spilled - _saved_by_unwind_table(facts, code) if spilled else spilled))


def _spills(facts: Facts, vectors: set[int]) -> bool:
    """It computes with what it has stored of one, straight from the stack."""
    reads = (each for each in facts.events(Access) if each.action == "read" and each.register == NONE)
    stored = {each.place for each in facts.events(Access) if entry_register(each.value) in vectors}
    return any(each.place in stored for each in reads)


def _saved_by_unwind_table(facts: Facts, code: Code) -> set[int]:
    """A compiler also reads a saved register, for a variable that is not set yet."""
    entry = code.program.unwind_at(facts.entry)
    names = {name for row in (code.rows(entry) if entry else ()) for name in row.saved}
    return {lane for name in names for lane in code.cpu.lanes.get(name, ())}


def saves_above(facts: Facts, convention: RegisterRoles) -> list[Access]:
    """The stores above its own frame from which it restores a register."""
    above = [
        each
        for each in facts.events(Access)
        if each.place[1] >= facts.abi.shadow_space
        and each.place[0] is facts.cfa
        and must_be_restored(each.value)
    ]
    restores = {
        (each.place, each.value)
        for each in above
        if each.action == "read" and each.register != NONE and each.value == convention.entry[each.register]
    }
    return [
        each for each in above if each.action in ("write", "push") and (each.place, each.value) in restores
    ]


def _top(facts: Facts, store: Access) -> float:
    """Above this lies the caller's frame, where a helper may leave anything."""
    return facts.abi.shadow_space if store.place[0] is facts.cfa else float("inf")


def inputs(facts: Facts, registers: Collection[int], *, in_place: bool = False) -> set[int]:
    """Those registers whose values at entry it computes with, stores outside its frame or passes on.

    With `in_place`, only while the value is still in its own register.
    """
    found = set() if in_place else {entry_register(each) for each in facts.saved_outside_frame}
    used = [(call.state, call.callee.summary.reads) for call in facts.events(Call)]
    for block in facts.blocks if registers else ():
        for _, instruction, state in facts.replay(block):
            hides = any(each.op in (Op.XOR, Op.SUBTRACT) for each in instruction.effects)
            found.update(_sources(state, () if hides else instruction.uses, in_place))
    found.update(source for state, reads in used for source in _sources(state, reads, in_place))
    return found.intersection(registers)


def _sources(state: State, used: Iterable[int], in_place: bool) -> Iterator[int]:
    pairs = ((each, entry_register(state.registers[each])) for each in used)
    return (source for register, source in pairs if source == register or not in_place)
