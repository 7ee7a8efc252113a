"""The index and the tables of Arm's exception handling ABI. They describe a frame only as it is at calls."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from struct import Struct
from typing import Literal

from callframe.abi import Abi
from callframe.unwind.lsda import read_landing_pads
from callframe.unwind.memory import Cursor, FileMemory, corrupt
from callframe.unwind.model import RETURN_ADDRESS, LandingPad, Location, Row
from callframe.unwind.registers import dwarf_register

_ROW = Struct("<II")
_CANNOT_UNWIND, _COMPACT = 1, 1 << 31
_SP, _LINK, _PC, _FIRST_DOUBLE = 13, 14, 15, 256
"""As DWARF numbers them."""
_FINISH = 0xB0
_UNKNOWN = Location("opaque")


def _relative(word: int, place: int) -> int:
    return place + (word & 0x7FFFFFFF ^ 0x40000000) - 0x40000000 & 0xFFFFFFFF


class _Unwinder:
    """Runs the opcodes, with a virtual sp that counts from a register of the function."""

    def __init__(self, cpu: str) -> None:
        self._cpu = cpu
        self._sp = Location("value", dwarf_register(cpu, _SP))
        self._saved: dict[int, Location] = {}

    def _move(self, amount: int) -> None:
        sp = self._sp
        if sp.kind == "value":
            self._sp = sp._replace(offset=sp.offset + amount)
        elif sp.addend is not None:
            self._sp = sp._replace(addend=sp.addend + amount)

    def _pop(self, numbers: Iterable[int], size: int = 4, spare: int = 0) -> None:
        for number in numbers:
            self._saved[number] = self._sp._replace(kind="at") if self._sp.kind == "value" else _UNKNOWN
            self._move(size)
        self._move(spare)
        if _SP in self._saved:
            self._load_sp(self._saved.pop(_SP))

    def _load_sp(self, slot: Location) -> None:
        self._sp = slot._replace(kind="opaque", addend=0) if slot.kind == "at" else _UNKNOWN

    def _pop_doubles(self, first: int, more: int, spare: int = 0) -> None:
        self._pop(range(_FIRST_DOUBLE + first, _FIRST_DOUBLE + first + more + 1), 8, spare)

    def run(self, codes: Cursor) -> bool:
        """False if they refuse to unwind."""
        while codes.more and (code := codes.byte()) != _FINISH:
            if code < 0x80:
                self._move((4 * (code & 0x3F) + 4) * (-1 if code & 0x40 else 1))
            elif code < 0x90:
                if not (mask := (code & 0xF) << 12 | codes.byte() << 4):
                    return False
                self._pop(number for number in range(16) if mask >> number & 1)
            elif code < 0xA0 and (number := code & 0xF) not in (_SP, _PC):
                self._sp = Location("value", dwarf_register(self._cpu, number))
                if number in self._saved:
                    self._load_sp(self._saved[number])
            elif 0xA0 <= code < 0xB0:
                self._pop([*range(4, 5 + (code & 7)), *[_LINK] * (code >> 3 & 1)])
            else:
                self._rare(code, codes)
        return True

    def _rare(self, code: int, codes: Cursor) -> None:
        if code == 0xB1:
            mask = codes.byte()
            self._pop(number for number in range(4) if mask >> number & 1)
        elif code == 0xB2:
            self._move(0x204 + 4 * codes.uleb())
        elif code in (0xB3, 0xC8, 0xC9):
            first, more = divmod(codes.byte(), 16)
            self._pop_doubles(first + 16 * (code == 0xC8), more, spare=4 * (code == 0xB3))
        elif code & 0xF8 in (0xB8, 0xD0):
            self._pop_doubles(8, code & 7, spare=4 * (code < 0xD0))
        elif code == 0xB4:  # The code that authenticates the return address.
            self._move(4)
        elif code == 0xC7:  # This and the next are Wireless MMX's, whose registers are not followed.
            self._move(4 * codes.byte().bit_count())
        elif code & 0xF8 == 0xC0:
            self._move(8 + 8 * (codes.byte() & 0xF if code == 0xC6 else code & 7))
        elif code != 0xB5:
            raise corrupt(f"the unwind opcode {code:#x} has no meaning")

    @property
    def restores_pc(self) -> bool:
        return _PC in self._saved

    def row(self, address: int) -> Row:
        cfa, saved = self._sp, {}
        for number, slot in self._saved.items():
            if slot.kind == "at" and (cfa.kind, cfa.register) == ("value", slot.register):
                slot = Location("at", None, slot.offset - cfa.offset)
            saved[RETURN_ADDRESS if number == _LINK else dwarf_register(self._cpu, number)] = slot
        saved.setdefault(RETURN_ADDRESS, Location("value", dwarf_register(self._cpu, _LINK)))
        return Row(address, cfa, saved, signed=None)


@dataclass(eq=False, slots=True)
class IndexEntry:
    start: int
    end: int
    _place: int
    """Of its second word, which holds opcodes or leads to them."""
    _word: int
    _memory: FileMemory
    _cpu: str
    format: Literal["ehabi"] = "ehabi"
    holds: Literal["at-calls"] = "at-calls"
    parent: None = None
    prologue_end: None = None
    system_frame: bool = False

    @property
    def may_be_shared(self) -> bool:
        """A linker lets such an entry stand for the equal ones that follow it."""
        return bool(self._word & _COMPACT)

    def _contents(self) -> tuple[bytes, Cursor | None]:
        """The opcodes, and the data of a personality routine that has call sites."""
        place = self._place if self.may_be_shared else _relative(self._word, self._place)
        table = self._memory.cursor(place, "an exception table")
        is_compact = table.rest().unsigned(4) & _COMPACT
        table.skip(0 if is_compact else 4)
        first, *codes = table.take(4)[::-1]
        if is_compact and first > 0x82:
            raise corrupt(f"the unwind personality {first & 0x7F} has no meaning")
        count = first if not is_compact else 0 if first == 0x80 else codes.pop(0)
        more = b"".join(table.take(4)[::-1] for _ in range(count))
        return bytes(codes) + more, None if is_compact else table

    def rows(self) -> Sequence[Row]:
        """None for a frame that is not to be unwound, or that a signal or an interrupt has made."""
        unwinder = _Unwinder(self._cpu)
        unwinds = unwinder.run(Cursor(self._contents()[0], "a list of unwind opcodes"))
        return [unwinder.row(self.start)] if unwinds and not unwinder.restores_pc else []

    def landing_pads(self) -> Sequence[LandingPad]:
        data = self._contents()[1]
        return read_landing_pads(data, self.start, self.end, 4) if data else ()

    def funclets(self) -> Sequence[int]:
        return ()


def _index_rows(tables: Iterable[Cursor]) -> Iterator[tuple[int, int, int]]:
    for table in tables:
        while table.end - table.position >= _ROW.size:
            place = table.address
            start, word = table.record(_ROW)
            yield _relative(start, place) & ~1, place + 4, word


def read_index(tables: Iterable[Cursor], memory: FileMemory, abi: Abi) -> tuple[list[int], list[IndexEntry]]:
    """Where its rows start, and those that can unwind. Each reaches to the next, or to its section's end."""
    rows = sorted(row for row in _index_rows(tables) if memory.is_code(row[0]))
    entries = []
    for index, (start, place, word) in enumerate(rows):
        code = memory.cursor(start, "a function")
        end = min([code.base + code.end, *(each[0] for each in rows[index + 1 : index + 2])])
        if word != _CANNOT_UNWIND and start < end:
            entries.append(IndexEntry(start, end, place, word, memory, abi.cpu))
    return [start for start, _, _ in rows], entries
