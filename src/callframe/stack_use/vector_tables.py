"""How hardware reaches the code of one input: trap vectors, and tables of jumps or addresses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from callframe.analysis import Analysis
from callframe.analysis.code.view import Code, is_assembler_label
from callframe.arch.effects import GOES_ON, NONE, Flow
from callframe.arch.traps import ExceptionModel
from callframe.stack_use.constants.variables import InitialValues
from callframe.stack_use.exceptions.table import ExceptionTable, find_tables, table_at
from callframe.stack_use.trap_use import TrapUse
from callframe.stack_use.usage import Target, target_at

_MODE_BITS, _DIRECT, _VECTORED = 3, 0, 1
_MOST_SLOTS = 4096
_MOST_EMPTY_WORDS = 64
_MOST_OPENINGS = 16


class Vector(NamedTuple):
    """Where one instruction sends traps."""

    address: int
    level: str
    base: Target | None
    """None if it is not known."""
    vectored: bool = False
    """Exceptions go to the base, and each interrupt to a slot after it."""
    reason: str = ""


class TrapVectors(NamedTuple):
    vectors: Mapping[int, tuple[Vector, ...]] = {}
    """By the function that writes them."""
    jump_tables: Mapping[int, tuple[Target, ...]] = {}
    """Where the slots lead, for each place that may be a table."""
    address_tables: tuple[tuple[Target, ...], ...] = ()
    stubs: Mapping[int, Target] = {}
    """Where the code goes that opens with a jump."""
    exception_tables: tuple[ExceptionTable, ...] = ()
    """On a CPU that takes its handlers from a table of addresses, first the one that it starts with."""

    def entries(self) -> set[int]:
        """Code that has to be analysed, although no function need start there."""
        bases = (each.base for vectors in self.vectors.values() for each in vectors)
        slots = (each for table in self.jump_tables.values() for each in table)
        listed = (each for table in self.exception_tables for each in (table.reset, *table.slots.values()))
        return {each for each in (*bases, *self.jump_tables, *slots, *listed) if isinstance(each, int)}


def read_trap_vectors(code: Code, uses: Mapping[int, TrapUse]) -> TrapVectors:
    if model := code.cpu.traps.exceptions:
        return _read_exception_tables(code, model, uses)
    vectors = {entry: tuple(_vectors(code, use)) for entry, use in uses.items() if use.vectors}
    is_object = code.program.kind == "object"
    # An object may hold nothing but the table for handlers in another.
    if not is_object and not vectors and not any(use.sign for use in uses.values()):
        return TrapVectors()
    written = [each for found in vectors.values() for each in found]
    tables = {
        each.base: tuple(_slots(code, each.base))
        for each in written
        if each.vectored and isinstance(each.base, int)
    }
    if code.cpu.traps.slot:
        named = (each.address for each in code.program.symbols if not is_assembler_label(each.name))
        for start in sorted({*named, *(each.address for each in code.sections)}):
            if _looks_like_table(code, start):
                tables[start] = tuple(_slots(code, start))
    starts = (*uses, *(each.base for each in written), *(slot for each in tables.values() for slot in each))
    stubs = {each: _jump_target(code, each) for each in starts if isinstance(each, int)}
    return TrapVectors(
        vectors,
        tables,
        tuple(_address_tables(code)),
        {start: target for start, target in stubs.items() if target is not None},
    )


def _read_exception_tables(code: Code, model: ExceptionModel, uses: Mapping[int, TrapUse]) -> TrapVectors:
    """A table that the code moves to is known only if it is constant. Any other is an unknown vector."""
    tables, unknown = find_tables(code, model), dict[int, tuple[Vector, ...]]()
    for table in tables:
        if isinstance(table.reset, int) and _is_rewritten(code, model, table):
            unknown[table.reset] = (Vector(table.reset, "", None),)
    for entry, use in uses.items():
        for write in use.vectors:
            listed = filter(None, (table_at(code, model, each) for each in write.values or ()))
            moved = [each for each in listed if not _is_rewritten(code, model, each)]
            tables += [each for each in moved if each not in tables]
            if not moved or len(moved) < len(write.values or ()):
                vector = Vector(write.address, "", None, reason=write.reason)
                unknown[entry] = (*unknown.get(entry, ()), vector)
    return TrapVectors(unknown, exception_tables=tuple(tables))


def _is_rewritten(code: Code, model: ExceptionModel, table: ExceptionTable) -> bool:
    """A table in variables is there to be changed. A section for it alone may be writable by an oversight."""
    word, section = code.cpu.word, code.program.section_at(table.address)
    if section is None or not section.writable or code.program.kind == "object":
        return False
    if section.address != table.address or section.name.startswith(".data"):
        return True
    places = range(table.address, table.address + min(section.size, model.most_slots * word), word)
    return not all(map(InitialValues(code, code.starts).holds, places))


def _vectors(code: Code, use: TrapUse) -> Iterator[Vector]:
    """`csrsi mtvec, 1` gives a mode to a base that was written before."""
    modes = [
        each for each in use.vectors if each.adds_bits and each.values and max(each.values) <= _MODE_BITS
    ]
    plain = [each for each in use.vectors if each not in modes]
    for write in plain:
        added = {0, *(bits for each in modes if each.level == write.level for bits in each.values or ())}
        if write.values is None or write.adds_bits:
            yield Vector(write.address, write.level, None)
            continue
        for value in write.values:
            mode, base = (value | max(added)) & _MODE_BITS, target_at(code, value & ~_MODE_BITS)
            yield Vector(write.address, write.level, base, mode == _VECTORED)
            # The other modes are the CLIC's and vendors', which keep their tables elsewhere.
            if mode not in (_DIRECT, _VECTORED):
                yield Vector(write.address, write.level, None)
    for write in modes:
        if all(each.level != write.level for each in plain):
            yield Vector(write.address, write.level, None)


def _jump_target(code: Code, address: int) -> Target | None:
    """Where the code goes if it opens with a jump. Outside the image, that is known by its address."""
    first = code.at(address, ahead=1) if code.is_code(address) else None
    if first is None or first.flow is not Flow.JUMP or first.via != NONE:
        return None
    destination = (address + first.displacement) % (1 << 8 * code.cpu.word)
    target = target_at(code, destination)
    return f"{destination:#x}" if target is None else target


def _looks_like_table(code: Code, start: int) -> bool:
    """Two jumps with nothing but filler between them, and no end of a function."""
    size, stated = code.cpu.traps.slot, code.stated_extent(start)
    if _jump_target(code, start) is None:
        return False
    following = range(start + size, stated[1] if stated else start + _MOST_EMPTY_WORDS * size, size)
    second = next((slot for slot in following if not _is_empty(code, slot)), None)
    return second is not None and _jump_target(code, second) is not None


def _is_empty(code: Code, slot: int) -> bool:
    first = code.at(slot, ahead=1) if code.is_code(slot) else None
    return first is None or first.padding or first.flow in (Flow.TRAP, Flow.UNSUPPORTED)


def _slots(code: Code, start: int) -> Iterator[Target]:
    """A table ends with its symbol, or else with a slot in which a handler goes on at length."""
    size, stated = code.cpu.traps.slot, code.stated_extent(start)
    end = stated[1] if stated and stated[1] > start + size else start + _MOST_SLOTS * size
    section = code.program.section_at(start)
    assert section is not None
    slots = iter(range(start, min(end, section.address + len(section.data)), size))
    for slot in slots:
        if (target := _jump_target(code, slot)) is not None:
            yield target
        elif slot == start or not _is_empty(code, slot):
            if slot != start and slot in code.starts and not (stated and slot < stated[1]):
                return
            yield slot
            run = code.sweep(slot, slot + 2 * size)
            last = next((address for address, each in run if each.flow not in GOES_ON or each.padding), None)
            if last is None:
                return
            if last >= slot + size:
                next(slots, None)  # A far jump takes the next slot with it.


def _address_tables(code: Code) -> Iterator[tuple[Target, ...]]:
    """Runs of pointers to code in one variable, with nothing but zeros between them."""
    program, word = code.program, code.cpu.word
    stored = {**program.pointers, **code.stored_code_addresses}
    run: list[Target] = []
    following = 0
    for place in sorted(stored.keys() - program.bound_slots.keys()):
        if code.read(place, word, writable=True) != stored[place]:
            continue  # It is a part of an instruction.
        target = target_at(code, stored[place])
        between = range(following, place, word)
        if (
            len(between) > _MOST_EMPTY_WORDS
            or (place - following) % word
            or any(each in code.symbols for each in (*between, place))
            or any(code.read(each, word, writable=True) for each in between)
        ):
            yield from [tuple(run)] if len(run) > 1 else ()
            run = []
        run += [] if target is None else [target]
        following = place + word
    yield from [tuple(run)] if len(run) > 1 else ()


def unreached_handlers(analysis: Analysis, uses: Iterable[TrapUse]) -> list[int]:
    """Code that returns from a trap, and that nothing leads to: the CPU must know its address."""
    code = analysis.code
    pattern = code.cpu.traps.returns
    reached = {address for use in uses for address in use.returns_at}
    found = []
    for section in code.sections if pattern else ():
        for match in re.finditer(pattern or b"", section.data):
            address = section.address + match.start()
            if address not in reached and code.is_code(address):
                for start in _openings(code, address):
                    ends = {block.addresses[-1] for block in analysis.facts(start, keep=False).blocks}
                    if address in ends:
                        found.append(start)
                        reached |= ends
                        break
    return found


def _openings(code: Code, address: int) -> list[int]:
    """The last few places up to an instruction that nothing falls into, the earliest first."""
    openings, falls, last = [], False, None
    for last, instruction in code.sweep(code.extent(address)[0], address + 1):
        if not falls and not instruction.padding:
            openings.append(last)
        if falls or not instruction.padding:
            falls = instruction.flow in (*GOES_ON, Flow.SYSTEM_CALL)
    return openings[-_MOST_OPENINGS:] if last == address else []
