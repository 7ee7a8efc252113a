"""A program as the analysis reads it: instructions, names, constant data and the bounds of functions."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from callframe.analysis.code.authorship import Author, Authors
from callframe.analysis.code.inner_labels import inner_labels
from callframe.analysis.code.ranges import Range, containing, merged
from callframe.analysis.code.scope_tables import ScopeTables, read_scope_tables
from callframe.arch import cpu_for
from callframe.arch.cpu import Decoder, ModalDecoder, Syntax
from callframe.arch.effects import NONE, PAGE, PC, Flow, Instruction, Op, fixed_operand
from callframe.errors import CallframeError
from callframe.load.program import Program, Section, Symbol
from callframe.unwind.model import LandingPad, Row, UnwindEntry

_COLD = re.compile(r"\.cold(\.\d+)?$")
_ASSEMBLER_LABEL = re.compile(
    r"\.L|L(?:BB|tmp|func_|JTI|CPI|C?\d|F[BE]\d|VL\d|EH[BE]\d|COLD|HOT)|\$|\.?\d|\.\.@"
)
_WRITTEN_AT_START = (".data.rel.ro", ".got")
"""Read-only sections that the loader and start-up code fill with more than their relocations say."""
_FOR_THE_LOADER = (".eh_frame", ".got.plt", ".dyn", ".rel")
_LONGEST_RECORD = 64
"""In words."""
_LONGEST_PADDING = 128
_DECODED_AHEAD = 256
_MOST_DECODED = 600_000
_MOST_CALLS_TRIED = 40
_STOPS = (Flow.TRAP, Flow.BREAK)


def is_assembler_label(name: str) -> bool:
    """It is named as compilers and assemblers name places inside a function."""
    return _ASSEMBLER_LABEL.match(name) is not None


class _Decoded(dict[int, Instruction]):
    """Instructions by address. One that has been forgotten is decoded again."""

    def __init__(self, decode: Callable[[int], Instruction | None]) -> None:
        self._decode = decode

    def __missing__(self, address: int) -> Instruction:
        instruction = self._decode(address)
        if instruction is None:
            raise KeyError(address)
        return instruction


class Code:
    def __init__(self, program: Program, fallback: Author = "unknown") -> None:
        """`fallback` is taken for the author where nothing tells."""
        self.program = program
        self.cpu = cpu_for(program.abi, program.features)
        self.author = Authors(program, fallback).of
        self.instructions = _Decoded(self.at)
        self.externals = {address: external.name for address, external in program.externals.items()}
        self.externals.update(program.special_slots)
        self.sections = [each for each in program.sections if each.executable and each.data]
        self._decoders = {each.address: self._decoder(each.data, each.address) for each in self.sections}
        self._current: tuple[int, int, Decoder | None] = (0, 0, None)
        self._far_branches = program.branch_targets
        self._alignment = self.cpu.instruction_alignment
        self._stubs = [(each.address, each.address + each.size) for each in self.sections if each.stubs]
        self._data = _data_in_code(program)
        self.data_starts = {start for start, _ in self._data}
        self._ends_functions: dict[int, bool] = {}
        self._operands: dict[int, tuple[Instruction, tuple[frozenset[int], frozenset[int]]]] = {}
        self._is_part: dict[int, bool] = {}
        self._leads: dict[int, bool] = {}
        self._rows: dict[int, Sequence[Row]] = {}
        self._pads: dict[int, Sequence[LandingPad] | None] = {}
        self.low = min((each.address for each in program.sections), default=0)
        self.lowest_code = min((*(each.address for each in self.sections), *self.externals), default=0)
        self.high = max((each.address + each.size for each in program.sections), default=0)
        self.symbols: dict[int, list[Symbol]] = {}
        for symbol in program.symbols:
            self.symbols.setdefault(symbol.address, []).append(symbol)
        self.inner_labels = inner_labels(program)
        self.exported = {
            each.address for each in program.symbols if each.exported or each.is_global
        } - self.inner_labels
        """What other source files can name, and so call with nothing but the convention in mind."""
        self.starts = self._known_starts()
        """Where the file says that a function, or a part of one, starts."""
        self._extent_starts = [start for start, _ in self._extents]
        self.boundaries = {*self.starts, *(end for _, end in self._extents)}
        self.boundaries.update(each.address + len(each.data) for each in self.sections)
        self._ordered_starts = sorted(self.starts)
        self.first_start = min(self.starts, default=self.high)

    def _decoder(self, data: bytes, address: int) -> Decoder:
        modes = self.program.modes
        own = modes[bisect_left(modes, (address, -1)) : bisect_left(modes, (address + len(data), -1))]
        return self.cpu.decoder(data, address, [(start - address, mode) for start, mode in own])

    def mode_at(self, address: int) -> int:
        """The low bits that a pointer to this code must have."""
        section = self.program.section_at(address)
        decoder = self._decoders.get(section.address) if section and self.cpu.mode_bits else None
        return (
            decoder.mode_at(address - section.address) if section and isinstance(decoder, ModalDecoder) else 0
        )

    def destination(self, pointer: int) -> int:
        """Where control goes by way of a pointer."""
        return pointer if pointer in self.externals else pointer & ~self.cpu.mode_bits

    def _known_starts(self) -> set[int]:
        program = self.program
        starts = {entry.start for entry in program.unwind}
        starts.update(each.address for each in program.symbols if each.kind == "function")
        starts.update(each.address for each in program.symbols if each.kind == "label" and each.exported)
        starts -= self.inner_labels
        starts.update(program.initializers)
        starts.update(() if program.entry is None else (program.entry,))
        return {start for start in starts if self.is_code(start) and not self.is_stub(start)}

    def trim(self) -> None:
        """Between functions: keep memory from growing with all the code that has been read."""
        if len(self.instructions) > _MOST_DECODED:
            for cache in (self.instructions, self._operands, self._rows, self._pads):
                cache.clear()

    def add_starts(self, starts: set[int]) -> None:
        self.starts |= starts
        self.boundaries |= starts
        self._ordered_starts = sorted(self.starts)

    def expect_starts(self, addresses: Iterable[int]) -> None:
        """Functions may well start here. That bounds the nameless code before them, and no more."""
        self._ordered_starts = sorted({*self._ordered_starts, *addresses})

    @cached_property
    def _extents(self) -> list[tuple[int, int]]:
        sized = {
            each.address: each.address + each.size for each in self.program.symbols if each.kind == "function"
        }
        ends = {start: end for start, end in sized.items() if end > start}
        start = root = -1
        for entry in self.program.unwind:
            # A chained entry that adjoins its function is more of the same range.
            if entry.parent != root or entry.start != ends.get(start):
                start, root = entry.start, entry.start if entry.parent is None else entry.parent
            ends[start] = max(entry.end, ends.get(start, 0))
        return sorted(ends.items())

    @cached_property
    def has_rust(self) -> bool:
        return b"rustc" in self.program.image

    @cached_property
    def is_from_llvm(self) -> bool:
        return self.program.format == "macho" or self.has_rust or b"clang version" in self.program.image

    def is_code(self, address: int) -> bool:
        section = self.program.section_at(address) if self.low <= address < self.high else None
        if section is None or not section.executable or address >= section.address + len(section.data):
            return False
        return not self.is_marked_data(address)

    def is_marked_data(self, address: int) -> bool:
        return containing(address, self._data) is not None

    def data_at(self, address: int) -> Range | None:
        return containing(address, self._data)

    def has_data_within(self, start: int, end: int) -> bool:
        return bisect_left(self._data, (start, 0)) != bisect_left(self._data, (end, 0))

    def is_stub(self, address: int) -> bool:
        section = self.program.section_at(address)
        return section is not None and section.stubs

    def is_foreign(self, target: int) -> bool:
        """A jump leaves for a PLT entry or an import thunk."""
        if self.program.kind == "object":
            return False
        return (self.program.format == "pe" and self._is_indirect_jump(target)) or any(
            low <= target < high for low, high in self._stubs
        )

    def _is_indirect_jump(self, address: int) -> bool:
        instruction = self.at(address)
        return instruction is not None and instruction.flow is Flow.JUMP and instruction.via != NONE

    def continues(self, address: int, boundary: int) -> bool:
        """The function around `address` goes on past a boundary, as it does into a chained unwind entry."""
        entry, own = self.program.unwind_at(boundary), self.program.unwind_at(address)
        if entry is not None and entry.start == boundary and entry.parent is not None:
            return own is None or entry.parent in (own.start, own.parent)
        extent = self.stated_extent(address)
        return extent is not None and boundary < extent[1] and not self.is_part(boundary)

    @cached_property
    def direct_calls(self) -> dict[int, list[int]]:
        """By target, the return points of what look like direct calls."""
        return self._by_target(lambda decoder: decoder.direct_calls())

    @cached_property
    def direct_jumps(self) -> dict[int, list[int]]:
        """By target, the ends of what look like long jumps."""
        return self._by_target(lambda decoder: decoder.direct_jumps())

    def _by_target(self, find: Callable[[Decoder], Iterable[tuple[int, int]]]) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for start, decoder in self._decoders.items():
            for following, target in find(decoder):
                if following != target:
                    found.setdefault(start + target, []).append(start + following)
        return found

    def looks_called(self, address: int) -> bool:
        return address in self.direct_calls

    def looks_like_start(self, address: int) -> bool:
        return address in self.direct_calls or address in self.direct_jumps or self.is_taken(address)

    def ends_functions(self, callee: int) -> bool:
        """Somewhere a call to it is the last instruction of a function, or is followed by a trap."""
        if callee not in self._ends_functions:
            sites = self.direct_calls.get(callee, ())[:_MOST_CALLS_TRIED]
            self._ends_functions[callee] = any(map(self._is_past_the_end, sites))
        return self._ends_functions[callee]

    def often_precedes_data(self, callee: int) -> bool:
        sites = self.direct_calls.get(callee, ())[:_MOST_CALLS_TRIED]
        return sum(self.is_marked_data(self.past_padding(each)) for each in sites) > 1

    def is_trap(self, address: int) -> bool:
        instruction = self.at(address)
        return instruction is not None and instruction.flow in _STOPS and not instruction.guard

    def _is_past_the_end(self, following: int) -> bool:
        end = self.past_padding(following)
        if self.is_trap(following) or self.is_marked_data(end):
            return True
        if self.stated_extent(following - 1):
            return end in self.boundaries and not self.continues(following - 1, end)
        return end in self.boundaries or self.looks_called(end)

    @cached_property
    def scope_tables(self) -> ScopeTables:
        return read_scope_tables(self.program, dict(self.stored_code_addresses))

    def is_taken(self, address: int) -> bool:
        return address in self._taken

    @cached_property
    def _taken(self) -> set[int]:
        return set(self.stored_code_addresses.values())

    def at(self, address: int, ahead: int = _DECODED_AHEAD) -> Instruction | None:
        """None where there is no code. So many bytes are decoded while at it."""
        instruction = self.instructions.get(address)
        if instruction is not None:
            return instruction
        start, end, decoder = self._current
        if decoder is None or not start <= address < end:
            section = self.program.section_at(address)
            if section is None or section.address not in self._decoders or not section.executable:
                return None
            start, end = section.address, section.address + len(section.data)
            decoder = self._decoders[start]
            self._current = (start, end, decoder)
        if address >= end or address % self._alignment:
            return None
        known, place = self.instructions, address
        for instruction in decoder.straight(address - start, min(address + ahead, end) - start):
            known[place] = instruction
            place += instruction.size
        if far_branches := self._far_branches:
            for each in far_branches.keys() & range(address, place):
                if each in known and known[each].via == NONE:
                    known[each] = replace(known[each], displacement=far_branches[each] - each)
        return known[address]

    def operands(self, instruction: Instruction) -> tuple[frozenset[int], frozenset[int]]:
        """The registers that it reads, but for those that are constant, and the registers that it writes."""
        if id(instruction) not in self._operands:
            stored = (each.target for each in instruction.effects if each.op in (Op.STORE, Op.PUSH))
            sources = (register for each in instruction.effects for register in (each.left, each.right))
            read = frozenset(
                each for each in (*instruction.uses, *instruction.merges, *stored, *sources) if each >= 0
            )
            read = read.difference(dict(self.cpu.constants))
            self._operands[id(instruction)] = instruction, (read, frozenset(instruction.written()))
        return self._operands[id(instruction)][1]

    def sweep(self, start: int, end: int) -> Iterator[tuple[int, Instruction]]:
        """One instruction after another, whatever their flow. None reaches from marked data into code."""
        known, data = self.instructions, self._data
        while start < end and (instruction := known.get(start) or self.at(start)):
            following = start + instruction.size
            if data and (around := containing(start, data)) and around[1] < following:
                following = around[1]
            else:
                yield start, instruction
            start = following

    def past_padding(self, address: int, *, also_here: bool = False) -> int:
        """The first place from here on that is a boundary, or holds an instruction that does something.

        With `also_here`, a boundary at the address itself is passed.
        """
        limit, start = address + _LONGEST_PADDING, address if also_here else None
        while address < limit and (address == start or address not in self.boundaries):
            if self._data and address != start and self.is_marked_data(address):
                break
            instruction = self.at(address)
            if instruction is None or not instruction.padding or instruction.flow is not Flow.NEXT:
                break
            address += instruction.size
        return address

    def stated_extent(self, address: int) -> tuple[int, int] | None:
        """The range around an address that a symbol or an unwind entry gives."""
        index = bisect_right(self._extent_starts, address) - 1
        return self._extents[index] if index >= 0 and address < self._extents[index][1] else None

    def extent(self, address: int) -> tuple[int, int]:
        """The stated range, or else the space between the known starts on either side."""
        if stated := self.stated_extent(address):
            return stated
        section = self.program.section_at(address)
        assert section is not None
        index = bisect_right(self._ordered_starts, address)
        start = max([section.address, *self._ordered_starts[max(index - 1, 0) : index]])
        return start, min([section.address + len(section.data), *self._ordered_starts[index : index + 1]])

    @cached_property
    def parts(self) -> frozenset[int]:
        return frozenset(filter(self.is_part, self.starts))

    def is_part(self, address: int) -> bool:
        if address not in self._is_part:
            self._is_part[address] = self._has_a_frame_already(address)
        return self._is_part[address]

    def _has_a_frame_already(self, address: int) -> bool:
        """The code here is entered with a frame already built: a cold part, or a chained entry."""
        if any(_COLD.search(symbol.name) for symbol in self.symbols.get(address, ())):
            return True
        entry = self.program.unwind_at(address)
        if entry is None or entry.start != address or self.is_exported(address):
            return False
        if entry.parent is not None:
            return True
        # GCC puts a `nop` before a landing pad that would open a cold part.
        first, abi = self.at(address, ahead=1), self.program.abi
        row = self.row_at(address + (first.size if first and first.padding else 0))
        at_entry = ("value", abi.stack_pointer, abi.return_address_size)
        return row is not None and row.cfa[:3] != at_entry and not entry.system_frame

    def is_exported(self, address: int) -> bool:
        return address in self.exported

    def is_public(self, address: int) -> bool:
        """Code of other modules can call it, or stand in for it."""
        symbols = self.symbols.get(address, ())
        return address in self.exported and not (
            symbols
            and all(each.hidden for each in symbols if each.exported)
            and any(each.hidden for each in symbols)
        )

    def precedence(self, entry: int) -> tuple[bool, int]:
        """Where to enter a cycle of calls: best at a function that is known to owe the convention."""
        return entry not in self.exported, entry

    def funclets(self, entry: UnwindEntry) -> Sequence[int]:
        try:
            return entry.funclets()
        except CallframeError:
            return ()

    def rows(self, entry: UnwindEntry) -> Sequence[Row]:
        """Empty for a corrupt entry, which `unwind-info` reports."""
        if entry.start not in self._rows:
            try:
                self._rows[entry.start] = entry.rows()
            except CallframeError:
                self._rows[entry.start] = ()
        return self._rows[entry.start]

    def row_at(self, address: int) -> Row | None:
        entry = self.program.unwind_at(address)
        rows = self.rows(entry) if entry else ()
        return rows[bisect_right(rows, address, key=lambda row: row.address) - 1] if rows else None

    def landing_pads(self, address: int) -> list[int] | None:
        """Where an exception resumes, from a call whose last byte is at this address. None if unreadable."""
        entry = self.program.exception_entry_at(address) or self.program.unwind_at(address)
        if entry is None:
            return []
        if entry.start not in self._pads:
            try:
                entry.funclets()
                self._pads[entry.start] = [
                    each for pad in entry.landing_pads() for each in self._resumed(pad, entry)
                ]
            except CallframeError:
                self._pads[entry.start] = None
        pads = self._pads[entry.start]
        return None if pads is None else [pad.target for pad in pads if pad.start <= address < pad.end]

    def _resumed(self, pad: LandingPad, entry: UnwindEntry) -> list[LandingPad]:
        """A catch block forms the address at which its function goes on."""
        if not pad.is_catch_block:
            return [pad]
        code = self.sweep(*self.stated_extent(pad.target) or (0, 0))
        formed, pages = set(), dict[int, int]()
        for place, step in code:
            for each in (effect for effect in step.effects if effect.op is Op.ADD):
                if each.left == PAGE:
                    pages[each.target] = fixed_operand(PAGE, place) + each.constant
                elif each.left == PC or each.left in pages:
                    formed.add(pages.pop(each.left, place) + each.constant)
        start, end = self.stated_extent(entry.start) or (0, 0)
        return [pad._replace(target=each) for each in sorted(formed) if start < each < end]

    def read(self, address: int, size: int, *, signed: bool = False, writable: bool = False) -> int | None:
        """A number that is the same in every run, or with `writable`, the one that a run starts with."""
        program = self.program
        if not self.low <= address < self.high:
            # An object calls the control-flow guard through pointers that it only names.
            return address if self.externals.get(address, "").endswith("icall_fptr") else None
        if size == self.cpu.word:
            if address in program.special_slots:
                return address
            if address in program.bound_slots:
                return program.bound_slots[address]
        section = program.section_at(address)
        if section is None or (not writable and (section.writable or containing(address, self._replaceable))):
            return None
        if size == self.cpu.word and address in program.pointers:
            return program.pointers[address]
        if not writable and self._written_at_start(section):
            return None
        data = section.data[address - section.address : address - section.address + size]
        return int.from_bytes(data, "little", signed=signed) if len(data) == size else None

    @cached_property
    def _replaceable(self) -> list[tuple[int, int]]:
        """Weak and preemptible data, which another file may define otherwise."""
        symbols = self.program.symbols
        ends = [*(each.address for each in symbols[1:]), self.high]
        return [
            (each.address, each.address + each.size if each.size else max(end, each.address + 1))
            for each, end in zip(symbols, ends, strict=False)
            if each.interposable and not self.is_code(each.address)
        ]

    def _written_at_start(self, section: Section) -> bool:
        program = self.program
        linked = program.kind != "object" and program.position_independent
        return linked and section.name.startswith(_WRITTEN_AT_START)

    @cached_property
    def stored_code_addresses(self) -> Mapping[int, int]:
        """Each place that holds the address of code, and that address."""
        program = self.program
        stored = {**program.pointers, **program.bound_slots, **program.taken}
        if not program.position_independent:
            for start, end in self._data:
                stored.update(self.words(start, end))
            for section in program.sections:
                if not section.executable and not section.name.startswith(_FOR_THE_LOADER):
                    stored.update(self.words(section.address, section.address + len(section.data)))
        return {
            place: self.destination(target) for place, target in stored.items() if self.points_to_code(target)
        }

    def points_to_code(self, pointer: int) -> bool:
        """Where a pointer tells how to decode, it tells rightly."""
        address = self.destination(pointer)
        return self.is_code(address) and pointer - address == self.mode_at(address)

    def leads_to_a_function(self, address: int) -> bool:
        """It is a function, or constant data that may point to one, directly or not."""
        if address not in self._leads:
            section = self.program.section_at(address) if self.low <= address < self.high else None
            self._leads[address] = (
                section is not None and address != self.program.got and self._leads_on(address, section)
            )
        return self._leads[address]

    def _leads_on(self, address: int, section: Section) -> bool:
        if self.is_switch_table(address):
            return False
        if self.destination(address) in self.starts or (
            self.is_code(address) and not self.stated_extent(address)
        ):
            return True
        word = self.cpu.word
        places = () if section.writable else range(address, address + _LONGEST_RECORD * word, word)
        pointers = (self.read(place, word) for place in places)
        return any(
            each in self.externals or (self.low <= each < self.high and not self._is_a_case(each))
            for each in pointers
            if each
        )

    def is_switch_table(self, address: int) -> bool:
        """No variable of the source can point at one, so a copy of its address is the compiler's own."""
        absolute, distance = self.read(address, self.cpu.word), self.read(address, 4, signed=True)
        if not distance or self.stated_extent(address):
            return False
        return any(
            each is not None and self._is_a_case(each) for each in (absolute, distance, address + distance)
        )

    def _is_a_case(self, address: int) -> bool:
        if self.cpu.mode_bits and self.is_code(address) and self.mode_at(address) & ~address:
            return True  # A pointer to a function would have that bit.
        return self.destination(address) not in self.starts and self.stated_extent(address) is not None

    def words(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The aligned words in a range of one section, each with its address."""
        section, word = self.program.section_at(start), self.cpu.word
        data, base = (section.data, section.address) if section else (b"", 0)
        for place in range(start + (base - start) % word, min(end, base + len(data)) - word + 1, word):
            yield place, int.from_bytes(data[place - base : place - base + word], "little")

    def name_at(self, address: int) -> str | None:
        """The best of the symbols at an address: exported, a function, and not an alias in underscores."""
        if address in self.externals:
            return self.externals[address]
        symbols = self.symbols.get(address)
        if not symbols:
            return None
        return (symbols[0] if len(symbols) == 1 else min(symbols, key=_rank)).name

    def function_name(self, address: int) -> str | None:
        name = self.name_at(address)
        return None if name is None or name.startswith(".L") else name

    def label(self, address: int) -> str:
        """What to call the function at an address."""
        return self.function_name(address) or f"sub_{self.program.printed_address(address):x}"

    @property
    def syntax(self) -> Syntax:
        """That of the source, or else the usual one."""
        source = self.program.source
        return (source.syntax if source else None) or "att"

    def text(self, address: int, syntax: Syntax | None = None) -> str:
        section = self.program.section_at(address)
        if section is None or section.address not in self._decoders or self.at(address) is None:
            return "(no code)"
        syntax = syntax or self.syntax
        return self._decoders[section.address].text(address - section.address, address, syntax, self._operand)

    def _operand(self, address: int) -> str:
        slot = self.program.bound_slots.get(address, address)
        return self.name_at(slot) or hex(self.program.printed_address(address))


def _data_in_code(program: Program) -> list[tuple[int, int]]:
    """What the file marks as data, and the objects that a linker script has put among the code."""
    objects = (
        (each.address, each.address + each.size)
        for each in program.symbols
        if each.kind == "object" and each.size and (section := program.section_at(each.address))
        if section.executable
    )
    return merged((*program.data_in_code, *objects))


def _rank(symbol: Symbol) -> tuple[bool, bool, bool, int]:
    underscores = len(symbol.name) - len(symbol.name.lstrip("_"))
    return (not symbol.exported, symbol.kind != "function", is_assembler_label(symbol.name), underscores)
