"""The language-specific data behind a Windows x64 exception handler.

A stripped file does not name its handlers, so each format is known by its shape: it must decode, and every
address in it must lie in code. Data of no known shape, such as a /GS cookie's offset, yields nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from struct import Struct
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.unwind.lsda import read_landing_pads
from callframe.unwind.memory import Cursor, FileMemory
from callframe.unwind.model import LandingPad
from callframe.unwind.pointers import OMIT, ULEB128

_SCOPE = Struct("<IIII")
_FUNC_INFO = Struct("<IIIIIII")
_UNWIND_MAP_ENTRY, _STATE_CHANGE = Struct("<iI"), Struct("<Ii")
_TRY_BLOCK = Struct("<iiiII")
_HANDLER_TYPE = Struct("<IIiIi")
_FUNC_INFO_MAGICS = (0x19930520, 0x19930521, 0x19930522)
_EXECUTE_HANDLER = 1
_MOST_ENTRIES = 1 << 16

_IS_SEPARATED, _HAS_BBT, _HAS_UNWIND_MAP, _HAS_TRY_MAP = 0x02, 0x04, 0x08, 0x10
_HAS_ADJECTIVES, _HAS_TYPE, _HAS_OBJECT, _CONTINUES_AT_RVA = 0x01, 0x02, 0x04, 0x08
_DESTRUCTOR_FUNCLET = 3
_Ranges = list[tuple[int, int, int]]
"""Of code, each with its state."""


class Handlers(NamedTuple):
    pads: Sequence[LandingPad] = ()
    funclets: Sequence[int] = ()


def _ranges(changes: Sequence[tuple[int, int]]) -> _Ranges:
    return [(start, end, state) for (start, state), (end, _) in pairwise(changes) if start < end]


def _compressed(cursor: Cursor) -> int:
    """An FH4 integer: the number of ones at the bottom of its first byte is the number of further bytes."""
    first = cursor.byte()
    more = (~first & (first + 1)).bit_length() - 1
    if more >= 4:
        return cursor.unsigned(4)
    return (first | cursor.unsigned(more) << 8) >> (more + 1)


class _HandlerReader:
    def __init__(self, start: int, end: int, memory: FileMemory, image_base: int) -> None:
        self.start = start
        self.end = end
        self.memory = memory
        self.image_base = image_base
        self.budget = _MOST_ENTRIES

    def require(self, condition: bool) -> None:
        if not condition:
            raise CallframeError("the handler's data has another shape")

    def count(self, entries: int) -> int:
        self.budget -= entries
        self.require(self.budget >= 0)
        return entries

    def at(self, offset: int) -> Cursor:
        return self.memory.cursor(self.image_base + offset, "an exception table")

    def code(self, offset: int) -> int:
        self.require(self.memory.is_code(self.image_base + offset))
        return self.image_base + offset

    def gcc(self, data: Cursor) -> Handlers:
        """__gxx_personality_seh0 and its kin keep an LSDA in line."""
        header = data.rest()
        self.require(header.byte() == OMIT)
        if header.byte() != OMIT:
            header.uleb()
        self.require(header.byte() == ULEB128)
        pads = read_landing_pads(data, self.start, self.end, 8)
        self.require(all(self.memory.is_code(pad.target) for pad in pads))
        return Handlers(pads)

    def scope_table(self, data: Cursor) -> Handlers:
        """__C_specific_handler: `__except` has a filter and a target, `__finally` only a funclet."""
        pads, funclets = [], []
        for begin, end, handler, target in data.records(_SCOPE, self.count(data.unsigned(4))):
            self.require(begin <= end)
            scope = self.code(begin), self.code(end - 1) + 1
            if handler > _EXECUTE_HANDLER:
                funclets.append(self.code(handler))
            if target:
                pads.append(LandingPad(*scope, self.code(target)))
        return Handlers(pads, funclets)

    def frame_handler3(self, data: Cursor) -> Handlers:
        """__CxxFrameHandler3."""
        magic, states, unwind_map, tries, try_map, changes, ip_map = self.at(data.unsigned(4)).record(
            _FUNC_INFO
        )
        self.require(magic & 0x1FFFFFFF in _FUNC_INFO_MAGICS)
        actions = self.at(unwind_map).records(_UNWIND_MAP_ENTRY, self.count(states)) if states else []
        funclets, pads = [self.code(action) for _, action in actions if action], []
        starts = self.at(ip_map).records(_STATE_CHANGE, self.count(changes)) if tries and changes else []
        ranges = _ranges([*((self.image_base + ip, state) for ip, state in starts), (self.end, -1)])
        for low, high, _, catches, handlers in (
            self.at(try_map).records(_TRY_BLOCK, self.count(tries)) if tries else []
        ):
            for entry in self.at(handlers).records(_HANDLER_TYPE, self.count(catches)):
                funclets.append(self.code(entry[3]))
                pads += self._pads(ranges, range(low, high + 1), funclets[-1], [])
        return Handlers(pads, funclets)

    def _pads(
        self, ranges: _Ranges, states: range, funclet: int, continuations: list[int]
    ) -> list[LandingPad]:
        self.count(len(ranges) // 64)
        return [
            LandingPad(start, end, target, not continuations)
            for start, end, state in ranges
            if state in states
            for target in continuations or [funclet]
        ]

    def frame_handler4(self, data: Cursor) -> Handlers:
        """__CxxFrameHandler4: the same tables compressed, with the continuations of most catch funclets."""
        info = self.at(data.unsigned(4))
        flags = info.byte()
        self.require(flags < 0x80 and not self.memory.is_code(info.address))
        if flags & _HAS_BBT:
            _compressed(info)
        funclets = self._cleanups(self.at(info.unsigned(4))) if flags & _HAS_UNWIND_MAP else []
        if not flags & _HAS_TRY_MAP:
            return Handlers((), funclets)
        tries = self.at(info.unsigned(4))
        states = self._states(self.at(info.unsigned(4)), bool(flags & _IS_SEPARATED))
        pads = []
        for _ in range(self.count(_compressed(tries))):
            low, high, _ = (_compressed(tries) for _ in range(3))
            catches = self.at(tries.unsigned(4))
            for _ in range(self.count(_compressed(catches))):
                funclet, continuations = self._catch(catches)
                funclets.append(funclet)
                pads += self._pads(states, range(low, high + 1), funclet, continuations)
        return Handlers(pads, funclets)

    def _cleanups(self, table: Cursor) -> list[int]:
        funclets = []
        for _ in range(self.count(_compressed(table))):
            kind = _compressed(table) & 3
            if kind == _DESTRUCTOR_FUNCLET:
                funclets.append(self.code(table.unsigned(4)))
            elif kind:  # an ordinary destructor, and where its object is in the frame
                table.skip(4)
                _compressed(table)
        return funclets

    def _states(self, table: Cursor, separated: bool) -> _Ranges:
        """Separated code has one table for each of its parts."""
        parts = [(self.start, table)]
        if separated:
            count = self.count(_compressed(table))
            parts = [(self.code(table.unsigned(4)), self.at(table.unsigned(4))) for _ in range(count)]
        ranges = []
        for address, part in parts:
            changes = []
            for _ in range(self.count(_compressed(part))):
                address += _compressed(part)
                changes.append((address, _compressed(part) - 1))
            changes.append((max(address, self.end) if not separated else address, -1))
            ranges += _ranges(changes)
        return ranges

    def _catch(self, table: Cursor) -> tuple[int, list[int]]:
        flags = table.byte()
        if flags & _HAS_ADJECTIVES:
            _compressed(table)
        if flags & _HAS_TYPE:
            table.skip(4)
        if flags & _HAS_OBJECT:
            _compressed(table)
        funclet = self.code(table.unsigned(4))
        continuations = [
            table.unsigned(4)
            if flags & _CONTINUES_AT_RVA
            else self.start - self.image_base + _compressed(table)
            for _ in range(flags >> 4 & 3)
        ]
        return funclet, [self.code(offset) for offset in continuations]


def read_handlers(cursor: Cursor, start: int, end: int, memory: FileMemory, image_base: int) -> Handlers:
    """`cursor` is at the handler's address, in the unwind information of the function in [start, end)."""
    cursor.position += 4
    for shape in (
        _HandlerReader.gcc,
        _HandlerReader.scope_table,
        _HandlerReader.frame_handler3,
        _HandlerReader.frame_handler4,
    ):
        with suppress(CallframeError):
            return shape(_HandlerReader(start, end, memory, image_base), cursor.rest())
    return Handlers()
