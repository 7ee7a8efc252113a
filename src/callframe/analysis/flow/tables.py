"""Where an indirect jump or call can go."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Set
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from callframe.analysis.code.view import Code
from callframe.analysis.domain.values import Base, Value
from callframe.arch.effects import NONE, PC, Flow, Op

_MOST_ENTRIES = 1 << 14
_MOST_REMEMBERED = 32
_MOST_BORROWED = 3
_SMALLEST_PIECE = 4
_MOST_SKIPPED = 8
"""Code may index a table from a little before its start, where its first indexes never occur."""


class _Swept(NamedTuple):
    """What a pass over a range of code finds, with no regard to its flow."""

    starts: set[int]
    named: set[int]
    """The addresses that its instructions spell out."""
    openings: set[int]
    """Instructions that follow a jump, a branch, a return or padding, or that one leads to."""


class _Shape(NamedTuple):
    """As much of a table as reading it takes. A `Base` lasts for one run only."""

    address: int
    width: int
    step: int
    signed: bool
    factor: int


def as_entries(value: Value) -> Value:
    """A number that is a table's entry, scaled, as that entry."""
    if isinstance(value, tuple) and value[0].kind == "number" and value[0].unit is not None:
        return value[0].unit, value[1]
    return value


def open_tables(value: Value) -> list[Base]:
    """The tables that a value may come from whose index no comparison has limited."""
    if not isinstance(value, tuple):
        return []
    if value[0].kind == "choice":
        found = (table for member in value[0].members for table in open_tables(member))
        return sorted(found, key=lambda table: table.address)
    return [value[0]] if value[0].kind == "table" and not value[0].checked else []


def _union(first: list[int] | None, second: list[int] | None) -> list[int]:
    return sorted({*(first or ()), *(second or ())})


class Tables:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._mask = (1 << 8 * code.cpu.word) - 1
        self.guessed: list[range] = []
        """The bytes of each unbounded table that has been read, past its first entry."""
        self._answers: dict[Hashable, list[int] | None] = {}
        """Each visit to a jump asks again, and so does every other jump through the same table."""
        self._sweep_of = lru_cache(_MOST_REMEMBERED)(self._swept)
        self._entries = lru_cache(_MOST_REMEMBERED)(self._read_entries)

    def targets(self, value: Value, site: int, known_data: set[int]) -> list[int] | None:
        """All the addresses that a value can be; None if that is not known.

        `known_data` holds addresses that the function forms: an unbounded table ends at the next one.
        """
        if not isinstance(value, tuple):
            return None if value is None else [self._code.destination(value)]
        base, offset = value
        if base.kind == "choice":
            found = [self.targets(member, site, known_data) for member in base.members]
            return None if None in found else sorted({target for each in found for target in each or ()})
        if base.kind == "table":
            return (
                _union(self._column(base, offset), self._bounded(base, offset, site))
                or self._labelled(base, offset, site, known_data)
                or self._unbounded(base, offset, site, known_data)
            )
        if base.kind in ("number", "symbol") and (pieces := self._evenly_spaced(base, offset)):
            return pieces
        if base.kind in ("number", "symbol") and base.limit is not None and base.step > 1:
            places = [
                self._code.destination((offset + index) & self._mask)
                for index in range(0, base.limit + 1, base.step)[:_MOST_ENTRIES]
            ]
            inside = [place for place in places if self._belongs(place, site)]
            return inside if inside and (base.checked or len(inside) == len(places)) else None
        return None

    def callees(self, value: Value, site: int, known_data: set[int]) -> list[int] | None:
        """The same for a call. A table of pointers must be of known length: a guess might miss one."""
        if isinstance(value, tuple) and value[0].kind == "table":
            table = value[0]
            sized = any(symbol.size for symbol in self._code.symbols.get(table.address, ()))
            if self._entry(table, 0, 0) is None and not value[1]:
                return None
            return _union(self._column(table, value[1]), self._bounded(table, value[1], site)) or (
                self.targets(value, site, known_data) if sized or value[1] else None
            )
        if isinstance(value, tuple) and value[0].kind in ("number", "symbol"):
            return self._evenly_spaced(*value) or None
        if isinstance(value, tuple) and value[0].kind == "choice":
            found = [
                [self._code.destination(each)]
                if isinstance(each, int)
                else self.callees(each, site, known_data)
                for each in value[0].members
            ]
            return None if None in found else sorted({target for each in found for target in each or ()})
        return None

    def may_lead_to(self, value: Value, unreached: set[int], site: int) -> bool:
        """Some entry, beyond those that were read, could take a jump to code that nothing else reaches."""
        if not isinstance(value, tuple):
            return False
        table, offset = value
        if table.kind != "table":
            return any(self.may_lead_to(member, unreached, site) for member in table.members)
        wanted = unreached & self._sweep(site).openings
        most = _MOST_ENTRIES if table.limit is None else min(table.limit // table.step + 1, _MOST_ENTRIES)
        indexes = range(-_MOST_SKIPPED if table.limit is None else 0, most) if wanted else ()
        return any(self._entry(table, index, offset, writable=True) in wanted for index in indexes)

    def is_read_in_full(self, table: Base) -> bool:
        """A mask limits the index, and every entry up to there holds the address of a function."""
        if (
            table.limit is None
            or table.width != self._code.cpu.word
            or table.limit // table.step >= _MOST_ENTRIES
        ):
            return False
        entries = self._all_entries(table, 0)
        return all(each is not None and self._is_function(each) for each in entries)

    @cached_property
    def _objects(self) -> list[tuple[int, int]]:
        symbols = self._code.program.symbols
        return sorted((each.address, each.address + each.size) for each in symbols if each.kind == "object")

    def _column(self, table: Base, offset: int) -> list[int] | None:
        """The functions of a table that is indexed from within: at a field, or by what may be negative."""
        if offset or table.checked or table.width != self._code.cpu.word:
            return None
        position = bisect_left(self._objects, (table.address + 1, 0)) - 1
        start, end = self._objects[position] if position >= 0 else (0, 0)
        above, field = divmod(table.address - start, table.step)
        if not start < table.address < end or (end - start) // table.step > _MOST_ENTRIES:
            return None
        if table.limit is not None and table.address + table.limit < end:
            end = table.address + table.limit + 1
        elif above or (end - start) % table.step:
            return None  # It may be another table, indexed from before its start.
        places = range(start + field, end, table.step)
        pointers = {self._code.read(place, table.width) for place in places} - {0}
        found = {each and self._code.destination(each) for each in pointers}
        functions = sorted(each for each in found if each is not None and self._is_function(each))
        return functions if len(functions) == len(found) else None

    def _entry(self, table: Base | _Shape, index: int, offset: int, *, writable: bool = False) -> int | None:
        entry = self._code.read(
            table.address + index * table.step, table.width, signed=table.signed, writable=writable
        )
        return None if entry is None else self._code.destination((entry * table.factor + offset) & self._mask)

    def _all_entries(self, table: Base, offset: int) -> frozenset[int | None]:
        """Up to the limit of its index."""
        return self._entries(
            _Shape(table.address, table.width, table.step, table.signed, table.factor),
            table.limit or 0,
            offset,
        )

    def _read_entries(self, table: _Shape, limit: int, offset: int) -> frozenset[int | None]:
        return frozenset(self._entry(table, index, offset) for index in range(limit // table.step + 1))

    def _bounded(self, table: Base, offset: int, site: int) -> list[int] | None:
        if table.limit is None or table.limit // table.step >= _MOST_ENTRIES:
            return None
        own = self._code.program.unwind_at(site)
        key = (
            self._all_entries(table, offset),
            table.address,
            table.limit,
            table.checked,
            offset,
            self._code.extent(site),
            own.start if own else None,
        )
        if key not in self._answers:
            if len(self._answers) > _MOST_REMEMBERED:
                self._answers.clear()
            self._answers[key] = self._read_bounded(table, table.limit, offset, site)
        return self._answers[key]

    def _read_bounded(self, table: Base, limit: int, offset: int, site: int) -> list[int] | None:
        code, entries = self._code, self._all_entries(table, offset)
        start, end = code.extent(site)
        functions = (
            table.width == code.cpu.word
            and not offset
            and not any(start < (each or 0) < end for each in entries)
        )
        # A case that cannot happen may point just past the function, or hold nothing.
        found = {each for each in entries if each is not None and each not in (0, table.address)}
        if None in entries or not all(each in code.externals or code.is_code(each) for each in found - {end}):
            return None
        if code.stated_extent(site) and any(
            start < each < end and not self._belongs(each, site) for each in found
        ):
            return None  # The bound is looser than the table.
        last = self._entry(table, limit // table.step, offset) or 0
        other = code.stated_extent(last) if offset and code.stated_extent(site) else None
        if other and other[0] not in (start, last) and not self._belongs(last, site):
            return None  # The same: it has run on into the table of another function.
        if table.checked or (functions and all(self._is_function(each) for each in found)):
            return sorted(found)
        # A mask allows no more entries than these, and each is a case.
        has_bounds = (code.stated_extent(site) is not None or code.program.kind == "object") and len(
            entries
        ) == len(found)
        return sorted(found) if has_bounds and all(self._belongs(each, site) for each in found) else None

    def _is_label(self, address: int | None) -> bool:
        return address in self._code.symbols and self._code.is_code(address or 0)

    def _labelled(self, table: Base, offset: int, site: int, known_data: set[int]) -> list[int] | None:
        """People write tables of distances to labels, of any function. An entry that hits none ends it."""
        code = self._code
        if not offset or code.author(code.extent(site)[0]) != "person":
            return None
        count = _MOST_ENTRIES if table.limit is None else min(table.limit // table.step + 1, _MOST_ENTRIES)
        found: list[int] = []
        run: list[int] = []
        is_named = table.address in code.symbols
        for index in range(count + 1):
            place, target = table.address + index * table.step, self._entry(table, index, offset)
            is_hit = index < count and self._is_label(target)
            is_hit = is_hit and (target != offset or self._goes_on_after(table, index, offset))
            if not is_hit or (index and place in code.symbols):
                # Before a table that is indexed from outside, one stray entry may hit a label by chance.
                is_own = len(run) == 1 and code.extent(run[0]) == code.extent(site)
                if (
                    index <= _MOST_BORROWED
                    and not is_named
                    and is_hit
                    and self._is_label(self._entry(table, index + 1, offset))
                ):
                    run = []  # The end of the table before, which is indexed from the same base.
                found += run if len(run) > 1 or (is_own and run) else []
                if index >= _MOST_SKIPPED or (found and (is_named or not is_hit)):
                    break
                run, is_named = [], is_named or place in code.symbols
            run += [target or 0] if is_hit else []
        return sorted(set(found)) or None

    def _goes_on_after(self, table: Base, index: int, offset: int) -> bool:
        """An entry of zero is padding, unless a later one of the same table hits a label."""
        for later in range(index + 1, index + _MOST_SKIPPED):
            if table.address + later * table.step in self._code.symbols:
                return False
            if (target := self._entry(table, later, offset)) != offset:
                return self._is_label(target)
        return False

    def _evenly_spaced(self, index: Base, first: int) -> list[int]:
        """`base + index * size`, where each piece of code has a label or follows a return or a jump."""
        code, first = self._code, first & self._mask
        if (
            index.step < _SMALLEST_PIECE
            or not self._is_label(first)
            or code.author(code.extent(first)[0]) != "person"
        ):
            return []
        end = code.extent(first)[1] if index.limit is None else first + index.limit + 1
        places = range(first, end, index.step)[:_MOST_ENTRIES]
        fitting = list(
            takewhile(
                lambda each: self._is_label(each) or (code.is_code(each) and self._opens_a_case(each)), places
            )
        )
        is_whole = len(fitting) == len(places) or index.limit is None
        return fitting if is_whole and len(fitting) > 1 else []

    def _is_function(self, address: int) -> bool:
        return address in self._code.externals or address in self._code.starts

    def _unbounded(self, table: Base, offset: int, site: int, known_data: set[int]) -> list[int] | None:
        """Read on while the entries lead to instructions of this function, and no other object starts."""
        code = self._code
        symbol = next((each for each in code.symbols.get(table.address, ()) if each.size), None)
        size = symbol.size if symbol else _MOST_ENTRIES * table.step
        count = min(size - 1, size if table.limit is None else table.limit) // table.step + 1
        if symbol is not None:
            entries = {self._entry(table, index, offset, writable=True) or 0 for index in range(count)}
            constant = self._entry(table, 0, offset) is not None
            return (
                sorted(
                    each
                    for each in entries
                    if self._belongs(each, site)
                    or (constant and (each in code.externals or code.is_code(each)))
                )
                or None
            )
        # A sweep takes a table that lies in code for instructions, and finds addresses that are none.
        stops = known_data if code.is_code(table.address) else known_data | self._sweep(site).named
        found = self._run(table, offset, range(count), stops, site)
        if not found and table.limit is None:
            found = self._run(table, offset, range(-1, -_MOST_SKIPPED, -1), stops, site)
        if not found and offset and code.stated_extent(site) is None:
            # Hand-written code also borrows the cases of its neighbours.
            firsts = (
                self._entry(table, index, offset) or 0 for index in reversed(range(min(count, _MOST_SKIPPED)))
            )
            other = next((each for each in firsts if code.is_code(each) and self._opens_a_case(each)), None)
            found = self._run(table, offset, range(count), stops, other) if other else []
        return sorted(set(found)) or None

    def _run(self, table: Base, offset: int, indexes: range, stops: Set[int], site: int) -> list[int]:
        """The first run of entries that lead into the function around `site`."""
        code = self._code
        bounded = code.stated_extent(site) is not None or code.program.kind == "object"
        found: list[int] = []
        first, span = 0, range(0)
        for skipped, index in enumerate(indexes):
            place = table.address + index * table.step
            if found and (place in stops or place in code.symbols or place in found):
                break
            target = self._entry(table, index, offset, writable=True)
            if found and target is not None and self._is_past_the_code(target, site):
                continue
            relocated = not bounded and place in code.program.pointers and code.is_code(target or 0)
            if (
                target is not None
                and target != table.address
                and (bounded or target != offset)
                and (relocated or self._belongs(target, site))
                and (table.width > 2 or not found or target in found or self._is_meant(place, target, site))
            ):
                # With no bounds to go by, a stray entry can hit an instruction by chance.
                if bounded or relocated or self._opens_a_case(target):
                    found.append(target)
                    span = range(first or place + 1, place + 1)
                    first = span.start
            elif found or skipped >= _MOST_SKIPPED:
                break
        self.guessed += [span] if found else []
        return found

    def _is_meant(self, place: int, target: int, site: int) -> bool:
        """Any byte passes for a narrow entry. Compilers put literals after a table, and people do not."""
        code = self._code
        author = code.author(code.extent(site)[0])
        is_inline = code.is_marked_data(place) or (author == "unknown" and code.is_code(place))
        ends_at_a_label = code.program.source is not None
        return self._opens_a_case(target) or ((is_inline or ends_at_a_label) and author != "compiler")

    def _is_past_the_code(self, target: int, site: int) -> bool:
        """A case that cannot happen leads to the end of its function."""
        return target == self._code.extent(site)[1] and self._code.stated_extent(site) is not None

    def _opens_a_case(self, address: int) -> bool:
        return address in self._sweep(address).openings

    def _belongs(self, target: int, site: int) -> bool:
        """It is an instruction of the function around `site`, or of a cold part."""
        code = self._code
        start, end = code.extent(site)
        if start < target < end:
            return target in self._sweep(site).starts
        stated = code.stated_extent(target) if code.is_code(target) else None
        if stated is None or not (code.is_part(stated[0]) or (code.is_part(start) and target != stated[0])):
            return False
        return not self._is_chained_elsewhere(target, site) and target in self._sweep(target).starts

    def _is_chained_elsewhere(self, target: int, site: int) -> bool:
        theirs, own = map(self._code.program.unwind_at, (target, site))
        if theirs is None or own is None or theirs.parent is None:
            return False
        return theirs.parent not in (own.start, own.parent)

    def _sweep(self, address: int) -> _Swept:
        return self._sweep_of(self._code.extent(address))

    def _swept(self, extent: tuple[int, int]) -> _Swept:
        swept, opens = _Swept(set(), set(), set()), False
        for place, instruction in self._code.sweep(*extent):
            if instruction.flow is not Flow.UNSUPPORTED and not self._code.is_marked_data(place):
                swept.starts.add(place)
            if opens and not instruction.padding:
                swept.openings.add(place)
            if instruction.flow in (Flow.JUMP, Flow.BRANCH) and instruction.via == NONE:
                swept.openings.add(place + instruction.displacement)
            opens = instruction.padding or instruction.flow in (Flow.JUMP, Flow.RETURN, Flow.BRANCH)
            for effect in instruction.effects:
                if effect.left == PC or (effect.left == NONE and effect.op in (Op.ADD, Op.LOAD)):
                    swept.named.add((effect.constant + (place if effect.left == PC else 0)) & self._mask)
        return swept

    @cached_property
    def _stored(self) -> list[int]:
        return sorted(set(self._code.stored_code_addresses.values()))

    def labels(self, site: int, formed: set[int]) -> list[int]:
        """The places in the function around `site` whose addresses are taken, as for a computed goto."""
        extent = self._code.stated_extent(site)
        if extent is None:
            if self._code.program.kind != "object":
                return []
            extent = self._code.extent(site)
        start, end = extent
        stored = self._stored[bisect_left(self._stored, start + 1) : bisect_left(self._stored, end)]
        candidates = {*stored, *(self._code.destination(each) for each in formed if start < each < end)}
        return sorted(each for each in candidates if each in self._sweep(site).starts)
