"""One input's code, data and debug information, in a form that can pass between processes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from callframe.analysis.code.ranges import containing, merged
from callframe.analysis.code.view import Code
from callframe.arch.effects import Instruction
from callframe.errors import CallframeError
from callframe.load.program import Section
from callframe.stack_use.origins import has_dwarf
from callframe.stack_use.pointers.outline import Outline

_MOST_CODE, _MOST_CODE_WITH_TYPES = 1 << 18, 1 << 20
"""Bytes. Little is settled in a large program without types, or in a library, which is handed anything."""
_MOST_DEBUG_INFO = 16 << 20


def code_size(code: Code) -> int:
    return sum(len(section.data) for section in code.sections)


def is_followed(code: Code) -> bool:
    is_promising = code.program.kind != "shared" and has_dwarf(code.program)
    return code_size(code) <= (_MOST_CODE_WITH_TYPES if is_promising else _MOST_CODE)


class Image:
    def __init__(self, code: Code, outlines: Mapping[int, Outline]) -> None:
        program, cpu, abi = code.program, code.cpu, code.program.abi
        self.outlines = outlines
        self.size = code_size(code)
        self.kind, self.cpu, self.entry, self.prefix = program.kind, abi.cpu, program.entry, abi.symbol_prefix
        self.sections, self.symbols, self.externals = program.sections, program.symbols, program.externals
        self.slots, self.position_independent = program.bound_slots, program.position_independent
        self.pointers, self.initializers = program.pointers, program.initializers
        self.word, self.mode_bits, self.stack_pointer = cpu.word, cpu.mode_bits, cpu.stack_pointer
        self.lanes, self.names, self.constants = cpu.lanes, cpu.names, dict(cpu.constants)
        self.shadow_space, self.pushed = abi.shadow_space, abi.return_address_size
        self.joins_arguments = abi.variadic_area == "below-arguments"
        self.results = tuple(dict.fromkeys((*map(cpu.number, abi.integer_results), *cpu.pair_results)))
        self.arguments = tuple(map(cpu.number, abi.integer_arguments))
        # Where arguments go on the stack, those of a static function may go in any free register.
        others = abi.volatile if abi.regparm else filter(None, [abi.result_address])
        numbers = (cpu.number(name) for name in others if name in cpu.lanes)
        self.passing = frozenset(numbers).intersection(cpu.general).union(self.arguments)
        if abi.platform_register and program.global_pointer is not None:
            self.constants[cpu.number(abi.platform_register)] = program.global_pointer
        self._starts = [each.address for each in self.sections]
        self._variables = merged(
            (each.address, each.address + each.size) for each in self.symbols if each.kind == "object"
        )
        self._code: Code | None = code
        self._instructions: dict[int, Instruction] = {}
        self._debug: dict[str, bytes] = {}
        if program.kind == "object":
            self._let_go()

    def _let_go(self) -> None:
        """There can be thousands of objects, so none keeps its analysis alive."""
        at = self.decoder()
        places = (each for one in self.outlines.values() for block in one.blocks for each in block.addresses)
        self._instructions = {each: found for each in places if (found := at(each))}
        self._debug, self._code = self.debug_sections(), None

    def __getstate__(self) -> dict[str, Any]:
        self._let_go()
        return self.__dict__

    def decoder(self) -> Callable[[int], Instruction | None]:
        return self._code.at if self._code else self._instructions.get

    def debug_sections(self) -> dict[str, bytes]:
        if self._code is None or not has_dwarf(self._code.program):
            return self._debug
        from callframe.load.debug import dwarf_of
        from callframe.load.dwarf_entries import SECTIONS

        with suppress(CallframeError):
            dwarf = dwarf_of(self._code.program)
            if dwarf and len(dwarf.section(".debug_info")) <= _MOST_DEBUG_INFO:
                return {name: dwarf.section(name) for name in SECTIONS}
        return {}

    def section_at(self, address: int) -> Section | None:
        index = bisect_right(self._starts, address) - 1
        section = self.sections[index] if index >= 0 else None
        return section if section and address < section.address + section.size else None

    def is_literal(self, address: int) -> bool:
        """It is a word that only the code nearby reads."""
        section = self.section_at(address)
        in_code = section is not None and section.executable and not section.writable
        return address in self.slots or (in_code and containing(address, self._variables) is None)

    def initial_word(self, address: int) -> int:
        if (bound := self.slots.get(address, self.pointers.get(address))) is not None:
            return bound
        section = self.section_at(address)
        start = address - section.address if section else 0
        return int.from_bytes(section.data[start : start + self.word], "little") if section else 0
