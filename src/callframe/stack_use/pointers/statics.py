"""The variables and constants of one input, and what a number in its code or data stands for."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from operator import attrgetter

from callframe.analysis.code.view import is_assembler_label
from callframe.load.program import External, Section, Symbol
from callframe.stack_use.graph import CallGraph, Node
from callframe.stack_use.pointers.cells import (
    COMPUTED,
    FIGURE,
    LOST,
    NULL,
    OUTSIDE,
    Function,
    Item,
    Pointer,
    Region,
    Space,
    Watcher,
)
from callframe.stack_use.pointers.declarations import Declarations
from callframe.stack_use.pointers.image import Image
from callframe.stack_use.pointers.regions import pointers_to
from callframe.stack_use.unit import LinkUnit

_ORDINARY = (".text", ".rodata", ".srodata", ".rdata", ".data", ".sdata", ".bss", ".sbss", "COMMON", "__TEXT")
_ORDINARY_PARTS = ("__const", "__data", "__bss", "__common")
_SMALL = 256
"""Below this, a number is more likely an offset from a null pointer than an address in flash."""
_NEAR_EXTERNAL = 1 << 11
_LEAST_FOREIGN = 1 << 16
_LARGEST_BIAS = 1 << 12
_PADDING = 16
_TEXT = re.compile(rb"[\t\n\r\x1b -~]+\0")
_START = attrgetter("start")


class Statics(Space):
    def __init__(
        self,
        graph: CallGraph,
        unit: LinkUnit,
        image: Image,
        declarations: Declarations,
        exports: Mapping[str, Sequence[tuple[Statics, Symbol]]],
    ) -> None:
        """`exports` has the variables of all inputs."""
        self.unit, self.image, self.declarations, self.word = unit, image, declarations, image.word
        self.origins: dict[Node, dict[str, None]] = {}
        """Where each function's address has been seen."""
        self._graph, self._exports = graph, exports
        self._holder = Node(unit.path, unit)
        self._mask = (1 << 8 * image.word) - 1
        self._externals = sorted(image.externals)
        self.regions = sorted(self._regions(), key=_START)
        self._starts = [each.start for each in self.regions]
        self._labels = sorted(
            {
                each.address
                for each in image.symbols
                if each.kind == "label" and not is_assembler_label(each.name)
            }
        )
        self.is_address = cache(self._is_address)
        self._gathered = cache(self._gather)
        self.is_plain_data = cache(self._is_plain_data)
        self._candidates = cache(self._find_candidates)

    def _regions(self) -> Iterator[Region]:
        sized = [each for each in self.image.symbols if each.size]
        names: dict[int, list[str]] = {}
        for each in self.image.symbols:
            names.setdefault(each.address, []).append(each.name)
        for section in self.image.sections:
            done, end = section.address, section.address + section.size
            first, last = (bisect_left(sized, each, key=attrgetter("address")) for each in (done, end))
            for symbol in sorted(sized[first:last], key=lambda each: (each.address, -each.size)):
                if symbol.address > done:
                    yield Region(self, done, symbol.address, writable=section.writable)
                if symbol.address >= done and symbol.kind != "function":
                    name, kind = self.declarations.variable(symbol.address, names[symbol.address]) or (
                        symbol.name,
                        None,
                    )
                    # One symbol may stand for several variables that the compiler has merged.
                    kind = (
                        kind if kind and (kind.size == symbol.size or symbol.name.startswith(name)) else None
                    )
                    yield Region(
                        self, symbol.address, symbol.address + symbol.size, name, kind, section.writable
                    )
                done = max(done, symbol.address + symbol.size)
            if done < end:
                yield Region(self, done, end, writable=section.writable)

    def region_at(self, address: int) -> Region | None:
        index = bisect_right(self._starts, address) - 1
        return self.regions[index] if index >= 0 and address < self.regions[index].end else None

    def _between(self, start: int, end: int) -> list[Region]:
        return self.regions[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def neighbours(self) -> Sequence[Region]:
        # A biased address may lie in another section than its table, or in none.
        return self._candidates()

    def _find_candidates(self) -> list[Region]:
        return [
            each
            for each in self.regions
            if (each.tables if each.type else each.name and (each.writable or self._holds_addresses(each)))
        ]

    def _holds_addresses(self, region: Region) -> bool:
        return any(
            self._is_address(self.image.initial_word(each)) for each in self.filled(region.start, region.end)
        )

    def measured(self, to: int, start: int) -> Sequence[Region]:
        """What a distance may lead to. A compiler moves the offset of one end over to the other."""
        to, start = to & self._mask, start & self._mask
        # Start-up code measures its sections, and may round as it does so.
        is_section = start in self._labels and any(abs(to - each) <= self.word for each in self._labels)
        if is_section or not self.is_address(start):
            return ()
        nearby = (each for each in self._between(to - _SMALL, to + _LARGEST_BIAS) if each.writable)
        return [*filter(None, map(self.region_at, (to, start))), *nearby]

    def gathered_with(self, region: Region, stride: int) -> Sequence[Region]:
        return () if not stride or stride % self.word else self._gathered(region, stride)

    def _gather(self, region: Region, stride: int) -> Sequence[Region]:
        """A section of its own, or else what lies between two symbols of the linker script."""
        section = self.image.section_at(region.start)
        if section is None or not _is_ordinary(section):
            return self._between(section.address, section.address + section.size) if section else ()
        index = bisect_right(self._labels, region.start)
        if not 0 < index < len(self._labels) or self._labels[index - 1] < section.address:
            return ()
        members = self._between(self._labels[index - 1], self._labels[index])
        is_table = (
            sum(each.end - each.start for each in members) == self._labels[index] - self._labels[index - 1]
        )
        # Start-up code has such symbols around all the variables.
        is_table = is_table and len({each.type.element.size for each in members if each.type}) <= 1
        return members if is_table and not any((each.end - each.start) % stride for each in members) else ()

    def filled(self, start: int, end: int) -> Iterable[int]:
        section = self.image.section_at(start)
        stop = min(end, section.address + len(section.data)) if section else start
        return range(start + -start % self.word, stop, self.word)

    def feed(self, region: Region, address: int, to: Watcher) -> None:
        image, number = self.image, self.image.initial_word(address)
        is_relocated = address in image.pointers or address in image.slots
        if not number and not is_relocated:
            if not region.writable:
                to(NULL)
            return
        fields = region.fields_at(address)
        is_typed_number = any(each.type.kind != "pointer" for each in fields[:1])
        is_narrow = bool(fields) and all(0 < each.type.size < min(self.word, 4) for each in fields)
        if not is_relocated and (
            image.position_independent or is_narrow or (is_typed_number and not self.is_address(number))
        ):
            to(COMPUTED)
            return
        for each in self.meanings(number, f"in {region.name or 'constant data'}"):
            to(each)

    def _is_address(self, number: int) -> bool:
        address = number & self._mask
        if address < _SMALL:
            body = self.unit.bodies.get(address & ~self.image.mode_bits)
            return bool(address and body and body.address_taken)
        is_function = address & ~self.image.mode_bits in self.unit.bodies
        return is_function or bool(
            self.region_at(address) or self.region_at(address - 1) or self._external(address)
        )

    def _external(self, address: int) -> tuple[External, int] | None:
        if self.image.section_at(address) and address not in self.image.externals:
            return None
        index = bisect_right(self._externals, address + 8) - 1
        if index < 0 or address - self._externals[index] >= _NEAR_EXTERNAL:
            return None
        return self.image.externals[self._externals[index]], address - self._externals[index]

    def meanings(self, number: int, origin: str, stride: int = 0, *, indexed: bool = False) -> Iterator[Item]:
        """Of number + some multiple of stride."""
        address, entry = number & self._mask, number & self._mask & ~self.image.mode_bits
        if not self.is_address(number):
            is_small = min(address, self._mask - address) < _LEAST_FOREIGN
            nearby = (
                [*self.pointers(address, stride, indexed)]
                if indexed and self._is_near(address, stride)
                else []
            )
            yield from nearby
            if not nearby and not self.is_initial_data(address):
                far: Item = FIGURE if address % self.word else OUTSIDE
                yield NULL if not address and not stride else COMPUTED if is_small else far
        elif stride and address in self._empty_tables and not self._is_variable(address):
            yield NULL
        elif external := self._external(address):
            yield from self._imported(*external, origin, stride, indexed)
        elif entry in self.unit.bodies and not stride and not self._is_variable(address):
            yield from self._functions(entry, origin)
            if not any(each.kind == "function" for each in self.unit.bodies[entry].symbols):
                yield from self.pointers(address, 0, False)
        else:
            yield from self.pointers(address, stride, indexed)
            home = self.region_at(address)
            if home is None and not self.is_initial_data(address):
                # The heap starts where the variables end.
                before = self.region_at(address - 1)
                yield LOST if before else COMPUTED
                yield from [Pointer(before, address)] if before else ()

    def _is_plain_data(self, number: int) -> bool:
        """A text or a table of numbers. To follow pointers to those would only mix up the others."""
        region = self.region_at(address := number & self._mask)
        if (
            region is None
            or region.writable
            or region.start in self._weak
            or address & ~self.image.mode_bits in self.unit.bodies
        ):
            return False
        if region.type:
            return not region.type.pointer_offsets and not self._holds_addresses(region)
        section = self.image.section_at(address)
        start = address - section.address if section else 0
        is_text = bool(section and not region.name and _TEXT.match(section.data, start))
        return is_text and not self.is_address(self.image.initial_word(address))

    @cached_property
    def _empty_tables(self) -> set[int]:
        """Where the linker has gathered nothing. An empty table has the address of the next one."""
        labels = {(each.name, each.address) for each in self.image.symbols if each.kind == "label"}
        starts = [(name, at) for name, at in labels if "start" in name]
        filled = {at for name, at in starts if (name.replace("start", "end"), at) not in labels}
        return {at for _, at in starts if not self.is_address(self.image.initial_word(at))} - filled

    def _is_variable(self, address: int) -> bool:
        return bool((region := self.region_at(address)) and region.name)

    def _is_near(self, address: int, stride: int) -> bool:
        reach = _SMALL * stride
        return address >= _SMALL and bool(self._between(address - reach, address + reach))

    def is_initial_data(self, address: int) -> bool:
        """Start-up code copies initial values from just past the constants. Those count already."""
        address &= self._mask
        section = self.image.section_at(address - _PADDING) or self.image.section_at(address - 1)
        return (
            self._is_firmware
            and bool(section and not section.writable)
            and not self.image.section_at(address)
        )

    @cached_property
    def _is_firmware(self) -> bool:
        return self.image.kind == "executable" and not self.image.position_independent

    def pointers(self, address: int, stride: int, indexed: bool) -> Iterator[Item]:
        yield from pointers_to(self, address, stride, indexed=indexed)
        region = self.region_at(address)
        for name in self._weak.get(region.start, ()) if region else ():
            for other, symbol in self._exports.get(name, ()):
                if region and other is not self:
                    yield from pointers_to(
                        other, symbol.address + address - region.start, stride, indexed=False
                    )
        if region and self.image.kind == "object" and self._is_unfinished(region, stride):
            yield OUTSIDE

    def _is_unfinished(self, region: Region, stride: int) -> bool:
        """The link may yet replace it, or add to it."""
        section = self.image.section_at(region.start)
        return region.start in self._weak or bool(stride and section and not _is_ordinary(section))

    @cached_property
    def _weak(self) -> Mapping[int, Sequence[str]]:
        found: dict[int, list[str]] = {}
        for each in self.image.symbols:
            if each.interposable and each.kind != "function":
                found.setdefault(each.address, []).append(each.name)
        return found

    def _functions(self, target: int | str, origin: str) -> Iterator[Item]:
        for node in self._graph.resolve(self._holder, target):
            self.origins.setdefault(node, {})[origin] = None
            yield Function(node, origin)

    def _imported(
        self, external: External, offset: int, origin: str, stride: int, indexed: bool
    ) -> Iterator[Item]:
        definitions = self._exports.get(external.name, ())
        for other, symbol in definitions:
            yield from other.pointers(symbol.address + offset, stride, indexed)
        if external.definition in self.unit.bodies and external.definition is not None:
            yield from self._functions(external.definition, origin)
        elif not definitions and (stride or offset & ~self.image.mode_bits):
            yield OUTSIDE
        elif not definitions:
            yield from self._functions(external.name, origin)


def _is_ordinary(section: Section) -> bool:
    return (
        section.name.startswith(_ORDINARY) or section.name.endswith(_ORDINARY_PARTS)
    ) and "$" not in section.name
