"""A linked program, and the way back from its addresses to the files that it was made from."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from callframe.abi import Abi
from callframe.findings import FileReport, Step
from callframe.frame.names import undecorated
from callframe.load.demangle import demangle
from callframe.load.program import Program, SourceLine, Symbol
from callframe.machine.guest.simulator import Simulator

_PRIVATE_LABEL = re.compile(r"\.L|L[\w$]*\d|\$|\.\.@")


class LinkedSection(NamedTuple):
    """Bytes to load. `data` is shorter than `size` where the rest is zero."""

    address: int
    size: int
    data: bytes
    writable: bool
    executable: bool


class Placed(NamedTuple):
    """Where a section of one input went."""

    start: int
    end: int
    unit: Program
    shift: int
    """A linked address less this is an address of `unit`."""
    executable: bool


class Routine(NamedTuple):
    """A function of the runtime: Python code behind an address that the guest can call."""

    body: Callable[..., Any]
    """It takes the host and then the named arguments."""
    shape: str | None
    """As for `scalars.prototype_of`. None for a helper that handles the registers itself."""
    pops: int = 0
    link: str | None = None
    abi: Abi | None = None
    """What places its arguments and its result, if the program's own convention does not."""


class Named(NamedTuple):
    symbol: Symbol
    address: int
    unit: Program


@dataclass(frozen=True)
class LinkedImage:
    abi: Abi
    units: Sequence[Program]
    chunks: Sequence[LinkedSection]
    placed: Sequence[Placed]
    """Sorted by address."""
    imports: Mapping[int, str]
    """The address given to each symbol that no input defines."""
    routines: Mapping[int, Routine]
    """Those of the imports that the runtime serves."""
    words: Mapping[int, int] = field(default_factory=dict)
    """Import slots, with the address that each must hold."""
    thread_data: bytes = b""
    """What thread-local variables start as, padded to their alignment."""
    thread_alignment: int = 1
    veneers: Sequence[range] = ()
    """The code that the linker has added to take a call or a jump further, or to another instruction set."""
    runtime_mode: int = 0
    """The mode bits of the runtime's addresses."""
    notes: tuple[str, ...] = ()
    simulator: Simulator | None = None
    """The one that it is laid out for."""
    checked: dict[tuple[int, str], FileReport] = field(default_factory=dict, compare=False)
    """What `check` has said of a unit, by its index and the rule. A replay need not ask again."""

    @cached_property
    def _starts(self) -> list[int]:
        return [placed.start for placed in self.placed]

    def placed_at(self, address: int) -> Placed | None:
        index = bisect_right(self._starts, address) - 1
        return self.placed[index] if index >= 0 and address < self.placed[index].end else None

    def is_code(self, address: int) -> bool:
        placed = self.placed_at(address)
        return placed is not None and placed.executable

    def is_data_in_code(self, address: int) -> bool:
        placed = self.placed_at(address)
        return placed is not None and any(
            start <= address - placed.shift < end for start, end in placed.unit.data_in_code
        )

    def mode_at(self, address: int) -> int:
        """The low bits that a pointer to this code must have."""
        placed = self.placed_at(address)
        if placed is None or not placed.unit.modes:
            return self.runtime_mode
        modes = placed.unit.modes
        return modes[max(bisect_right(modes, address - placed.shift, key=lambda each: each[0]) - 1, 0)][1]

    def _named(self) -> Iterator[Named]:
        for placed in self.placed:
            symbols = placed.unit.symbols
            first = bisect_right(symbols, placed.start - placed.shift - 1, key=lambda symbol: symbol.address)
            last = bisect_right(symbols, placed.end - placed.shift - 1, key=lambda symbol: symbol.address)
            for symbol in symbols[first:last]:
                yield Named(symbol, symbol.address + placed.shift, placed.unit)

    @cached_property
    def symbols(self) -> dict[int, list[Named]]:
        """By address, in order; at one address, the best name for a function comes first."""
        found: dict[int, list[Named]] = {}
        for named in self._named():
            found.setdefault(named.address, []).append(named)
        for same in found.values():
            same.sort(
                key=lambda each: (is_private(each), each.symbol.kind != "function", not each.symbol.exported)
            )
        return found

    @cached_property
    def _public_starts(self) -> list[int]:
        return [address for address, same in self.symbols.items() if not is_private(same[0])]

    def plain_name(self, symbol: str) -> str:
        """As a caller in C or C++ spells it. Compiler Explorer writes labels such as `square(int)`."""
        return undecorated(demangle(symbol), self.abi).partition("(")[0]

    def find(self, name: str) -> Named | None:
        """By its symbol or its name in C. An exported symbol wins over a local one."""
        every = [named for same in self.symbols.values() for named in same]
        found = [named for named in every if named.symbol.name == name]
        found = found or [named for named in every if self.plain_name(named.symbol.name) == name]
        return max(found, key=lambda named: named.symbol.exported, default=None)

    def name_of(self, address: int) -> str:
        """`f`, `f+12`, or else the address in hex."""
        if address in self.imports:
            return self.imports[address]
        placed = self.placed_at(address)
        index = bisect_right(self._public_starts, address) - 1
        if placed is None or index < 0 or self._public_starts[index] < placed.start:
            return f"{address:#x}"
        start = self._public_starts[index]
        name = self.symbols[start][0].symbol.name
        return name if start == address else f"{name}+{address - start}"

    def printed(self, address: int) -> int:
        """As `objdump -d` prints it for the input that holds it."""
        placed = self.placed_at(address)
        return placed.unit.printed_address(address - placed.shift) if placed else address

    def line_at(self, address: int) -> SourceLine | None:
        placed = self.placed_at(address)
        return placed.unit.line_at(address - placed.shift) if placed else None

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """The lines of each source that is at hand."""
        written = (unit.source for unit in self.units if unit.source)
        return {source.path: re.split(r"\r\n|\n|\r", source.text.rstrip()) for source in written}

    def step(self, address: int, instruction: str, label: str = "") -> Step:
        place = self.line_at(address)
        if place is None:
            placed = self.placed_at(address)
            return Step(
                "cause", self.printed(address), instruction, label, placed.unit.path if placed else None
            )
        lines = self.sources.get(place.file, [])
        source = lines[place.line - 1] if 0 < place.line <= len(lines) else None
        return Step("cause", self.printed(address), instruction, label, place.file, place.line, source)


def is_private(named: Named) -> bool:
    """It is a label that an assembler would normally drop."""
    symbol = named.symbol
    return symbol.kind == "label" and not symbol.exported and bool(_PRIVATE_LABEL.match(symbol.name))
