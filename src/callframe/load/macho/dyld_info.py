"""LC_DYLD_INFO: the opcodes that rebase and bind an image's pointers, and its trie of exports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.load.macho.file import WORD, Segment
from callframe.unwind.memory import Cursor, corrupt

REBASES, BINDS, WEAK_BINDS, LAZY_BINDS, EXPORTS = range(5)
"""The tables, in the command's order."""

_DONE = 0
_R_TYPE, _R_SEGMENT, _R_ADD, _R_ADD_SCALED, _R_TIMES, _R_ULEB_TIMES, _R_THEN_ADD, _R_SKIPPING = range(1, 9)
_B_ORDINAL, _B_ULEB_ORDINAL, _B_SPECIAL_ORDINAL, _B_SYMBOL, _B_TYPE, _B_ADDEND, _B_SEGMENT = range(1, 8)
_B_ADD, _B_BIND, _B_THEN_ADD, _B_THEN_ADD_SCALED, _B_SKIPPING, _B_THREADED = range(8, 14)
_KIND, _ABSOLUTE, _WEAK, _REEXPORT, _HAS_RESOLVER = 0x3, 0x2, 0x4, 0x8, 0x10
_MOST_SHARING = 64


class Bind(NamedTuple):
    place: int
    name: str
    addend: int = 0


class Export(NamedTuple):
    name: str
    offset: int
    is_weak: bool
    resolver: int | None


class _Places:
    """The address that the opcodes move."""

    def __init__(self, table: Cursor, segments: Sequence[Segment]) -> None:
        self._table = table
        self._segments = segments
        self._address = 0
        # One opcode can repeat without end, and the file has room for only so many pointers.
        self._budget = len(table.data) // WORD

    def start(self, segment: int) -> None:
        if segment >= len(self._segments):
            raise corrupt(f"{self._table.what} names a segment that does not exist")
        self._address = self._segments[segment].address + self._table.uleb()

    def add(self, distance: int) -> None:
        """A step back is written as one that wraps around."""
        self._address = (self._address + distance) % (1 << 8 * WORD)

    def run(self, count: int, gap: int = 0) -> Iterator[int]:
        self._budget -= count
        if self._budget < 0:
            raise corrupt(f"{self._table.what} lists more pointers than the file can hold")
        for _ in range(count):
            yield self._address
            self.add(WORD + gap)


def _unknown(table: Cursor, opcode: int) -> CallframeError:
    return corrupt(f"{table.what} holds the unknown opcode {opcode << 4:#x}")


def rebases(table: Cursor, segments: Sequence[Segment]) -> Iterator[int]:
    places = _Places(table, segments)
    while table.more:
        opcode, operand = divmod(table.byte(), 16)
        if opcode == _DONE:
            return
        if opcode == _R_SEGMENT:
            places.start(operand)
        elif opcode in (_R_ADD, _R_ADD_SCALED):
            places.add(table.uleb() if opcode == _R_ADD else operand * WORD)
        elif opcode in (_R_TIMES, _R_ULEB_TIMES):
            yield from places.run(operand if opcode == _R_TIMES else table.uleb())
        elif opcode in (_R_THEN_ADD, _R_SKIPPING):
            yield from places.run(1 if opcode == _R_THEN_ADD else table.uleb(), table.uleb())
        elif opcode != _R_TYPE:
            raise _unknown(table, opcode)


def binds(table: Cursor, segments: Sequence[Segment], *, lazy: bool = False) -> Iterator[Bind]:
    """In the table of lazy binds, each entry ends as a whole table does."""
    places = _Places(table, segments)
    name, addend = "", 0
    while table.more:
        opcode, operand = divmod(table.byte(), 16)
        if opcode == _DONE:
            if not lazy:
                return
            addend = 0
        elif opcode == _B_SYMBOL:
            name = table.string()
        elif opcode == _B_ADDEND:
            addend = table.sleb()
        elif opcode == _B_ULEB_ORDINAL:
            table.uleb()
        elif opcode == _B_SEGMENT:
            places.start(operand)
        elif opcode == _B_ADD:
            places.add(table.uleb())
        elif _B_BIND <= opcode <= _B_SKIPPING:
            count = table.uleb() if opcode == _B_SKIPPING else 1
            gap = table.uleb() if opcode in (_B_THEN_ADD, _B_SKIPPING) else 0
            gap += operand * WORD if opcode == _B_THEN_ADD_SCALED else 0
            yield from (Bind(place, name, addend) for place in places.run(count, gap))
        elif opcode == _B_THREADED:
            raise CallframeError("threaded binds, the forerunner of chained fixups, are not supported")
        elif opcode not in (_B_ORDINAL, _B_SPECIAL_ORDINAL, _B_TYPE):
            raise _unknown(table, opcode)


def exports(trie: Cursor) -> Iterator[Export]:
    """What the image itself defines."""
    work = [("", 0)] if trie.more else []
    seen = {0}
    # Names share their beginnings, but a trie of nothing but long ones would take quadratic memory.
    budget = _MOST_SHARING * (trie.end - trie.position) + len(trie.data)
    while work:
        name, offset = work.pop()
        node = trie.rest()
        node.skip(offset)
        terminal = node.part(node.uleb())
        if terminal.more and not (flags := terminal.uleb()) & _REEXPORT and flags & _KIND != _ABSOLUTE:
            offset = terminal.uleb()
            resolver = terminal.uleb() if flags & _HAS_RESOLVER else None
            yield Export(name, offset, bool(flags & _WEAK), resolver)
        for _ in range(node.byte()):
            longer, child = name + node.string(), node.uleb()
            budget -= len(longer)
            if child in seen or budget < 0:
                raise corrupt(f"{trie.what} is no tree")
            seen.add(child)
            work.append((longer, child))
