"""The function tables (.pdata and .xdata) of Windows on ARM64."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from struct import Struct
from typing import Literal, NamedTuple

from callframe.arch.aarch64.unwind_codes import Code, own_instructions, packed_codes, read_codes, row_of
from callframe.errors import CallframeError
from callframe.unwind.handlers import Handlers, read_handlers
from callframe.unwind.memory import Cursor, FileMemory, corrupt
from callframe.unwind.model import LandingPad, Row

_ENTRY, _SCOPE = Struct("<II"), Struct("<I")
_LONG, _PACKED, _PACKED_FRAGMENT = range(3)
_STEP = 4
_MOST_ROWS = 1 << 16
_LONGEST_PACKED = 0x7FF
_CHAIN = Code("chain")
_FINAL_INSTRUCTIONS = ((0xFC000000, 0x14000000), (0xFE200000, 0xD6000000), (0xFFE0001F, 0xD4200000))
"""The masks and bits of `b`, of `br` and `ret`, and of `brk`."""


class _Info(NamedTuple):
    prolog: Sequence[Code] = ()
    epilogs: Sequence[tuple[int | None, Sequence[Code]]] = ()
    """Each with its offset, or None for one that ends the entry."""
    handler_data: Cursor | None = None


def _read_packed(word: int) -> _Info:
    prolog, epilog = packed_codes(word)
    if word & 3 == _PACKED_FRAGMENT:
        return _Info([_CHAIN, *prolog])
    if word & 3 != _PACKED:
        raise corrupt("a packed unwind entry is of an unknown kind")
    return _Info(prolog, [(None, epilog)])


def _read_long(cursor: Cursor) -> _Info:
    header = cursor.unsigned(4)
    version, has_handler, has_one_epilog = header >> 18 & 3, header >> 20 & 1, header >> 21 & 1
    if version:
        raise CallframeError(f"unwind information of version {version} is not supported")
    count, words = header >> 22 & 31, header >> 27
    if not (count or words):
        count, words = cursor.unsigned(2), cursor.unsigned(2) & 0xFF
    scopes: list[tuple[int | None, int]] = [(None, count)]
    if not has_one_epilog:
        scopes = [(_STEP * (word & 0x3FFFF), word >> 22) for (word,) in cursor.records(_SCOPE, count)]
    codes = cursor.part(4 * words)
    by_index = {}
    for index in {0, *(index for _, index in scopes)}:
        sequence = codes.rest()
        sequence.skip(index)
        by_index[index] = read_codes(sequence)
    epilogs = [(offset, by_index[index]) for offset, index in scopes]
    return _Info(by_index[0], epilogs, cursor if has_handler else None)


class FunctionEntry:
    """One with corrupt information still says where code is; `rows` reports the fault."""

    format: Literal["windows"] = "windows"
    holds: Literal["everywhere"] = "everywhere"

    def __init__(self, start: int, word: int, memory: FileMemory, image_base: int) -> None:
        self.start = start
        self.parent: int | None = None
        self._word = word
        self._memory = memory
        self._image_base = image_base
        length = self._record().unsigned(4) & 0x3FFFF if word & 3 == _LONG else word >> 2 & _LONGEST_PACKED
        self.end = start + _STEP * length

    def _record(self) -> Cursor:
        return self._memory.cursor(self._image_base + self._word, "unwind information")

    def _read(self) -> _Info:
        return _read_long(self._record()) if self._word & 3 == _LONG else _read_packed(self._word)

    @cached_property
    def _readable(self) -> _Info:
        with suppress(CallframeError):
            return self._read()
        return _Info()

    @property
    def steps(self) -> tuple[Code, ...]:
        """What has been done once the prolog is over, first things first."""
        return tuple(code for code in reversed(self._readable.prolog) if code.is_instruction)

    @property
    def inherited(self) -> tuple[Code, ...] | None:
        """For a fragment, those steps that were taken before it was entered."""
        prolog = self._readable.prolog
        steps = self.steps
        return steps[: len(steps) - len(own_instructions(prolog))] if _CHAIN in prolog else None

    @property
    def goes_on_without_frame(self) -> bool:
        """It ends with an epilog that frees all there is, and that stops short of a return."""
        for offset, codes in self._readable.epilogs:
            count = len(own_instructions(codes))
            is_last = _CHAIN in codes if offset is None else self.start + offset + _STEP * count == self.end
            if is_last and 0 < count == sum(code.is_instruction for code in codes):
                return self.inherited is not None
        return False

    @property
    def prologue_end(self) -> int:
        return self.start + _STEP * len(own_instructions(self._readable.prolog))

    @property
    def system_frame(self) -> bool:
        return any(code.action == "system" for code in self._readable.prolog)

    def _epilog_rows(self, offset: int | None, codes: Sequence[Code]) -> Iterator[Row]:
        """One that is not cut short by a chain ends with a return, which has no code."""
        own = own_instructions(codes)
        if _CHAIN not in codes:
            own.append(len(codes))
        start = self.end - _STEP * len(own) if offset is None else self.start + offset
        for position, index in enumerate(own):
            yield row_of(start + _STEP * position, codes[index:])

    def rows(self) -> Sequence[Row]:
        prolog, epilogs, _ = self._read()
        if sum(len(codes) ** 2 for _, codes in epilogs) > 64 * _MOST_ROWS:
            raise corrupt("an unwind entry has more epilogs than any function")
        body = row_of(self.start, prolog)
        rows = {row.address: row for each in epilogs for row in self._epilog_rows(*each)}
        own = own_instructions(prolog)
        for done, index in enumerate(reversed(own)):
            rows[self.start + _STEP * done] = row_of(self.start + _STEP * done, prolog[index + 1 :])
        for address in (self.start, *(address + _STEP for address in rows)):
            rows.setdefault(address, body._replace(address=address))
        return [rows[address] for address in sorted(rows) if self.start <= address < self.end]

    @cached_property
    def _handlers(self) -> Handlers:
        data = self._readable.handler_data
        if data is None:
            return Handlers()
        return read_handlers(data.rest(), self.parent or self.start, self.end, self._memory, self._image_base)

    def landing_pads(self) -> Sequence[LandingPad]:
        return [pad for pad in self._handlers.pads if pad.start < self.end and self.start < pad.end]

    def funclets(self) -> Sequence[int]:
        return sorted(set(self._handlers.funclets) - {self.start})


def _find_parents(entries: Sequence[FunctionEntry]) -> None:
    """A fragment does not name its function. It belongs to one that it adjoins, or whose frame it inherits.

    Code with no frame needs no entry, so a function may begin, or go on, in the gap before a fragment.
    A fragment whose function is not known is its own parent.
    """
    function, reached = 0, 0
    frames: set[tuple[Code, ...]] = set()
    for entry in entries:
        inherited = entry.inherited
        goes_on = inherited is not None and (entry.start == reached or inherited in frames)
        if not goes_on:
            function, frames = entry.start, set()
        entry.parent = None if inherited is None else function
        steps, reached = entry.steps, entry.end
        frames.update(steps[:count] for count in range(1, len(steps) + 1))


def _tail(start: int, limit: int, memory: FileMemory, image_base: int) -> FunctionEntry:
    """An entry that says what the lack of one says, for the code up to the next jump, return or trap."""
    code, count = memory.cursor(start, "code"), 0
    while count < _LONGEST_PACKED and code.address < limit and code.end - code.position >= _STEP:
        word, count = code.unsigned(_STEP), count + 1
        if any(word & mask == bits for mask, bits in _FINAL_INSTRUCTIONS):
            break
    return FunctionEntry(start, count << 2 | _PACKED_FRAGMENT, memory, image_base)


def read_function_table(table: Cursor, memory: FileMemory, image_base: int) -> list[FunctionEntry]:
    rows = table.records(_ENTRY, (table.end - table.position) // _ENTRY.size)
    entries = [
        FunctionEntry(image_base + begin, word, memory, image_base)
        for begin, word in sorted(rows)
        if memory.is_code(image_base + begin)
    ]
    limits = [*(entry.start for entry in entries[1:]), 1 << 64]
    tails = [
        _tail(entry.end, limit, memory, image_base)
        for entry, limit in zip(entries, limits, strict=False)
        if entry.goes_on_without_frame and memory.is_code(entry.end)
    ]
    entries = sorted((each for each in (*entries, *tails) if each.start < each.end), key=attrgetter("start"))
    _find_parents(entries)
    return entries
