"""Labels with no type, as hand-written objects have them: which start functions, and which name data."""

from __future__ import annotations

import re
from bisect import bisect_right
from operator import attrgetter

from callframe.analysis.code.view import Code, is_assembler_label
from callframe.arch.effects import NONE, PC, Flow

_TEXT = re.compile(rb"[\t\n\r -~]{2,}[\0\n][\0\t\n\r -~]*")
_LONGEST_BY_CHANCE = 8
_STRING = re.compile(rb"[\t\n\r -~]+\0")


def mark_starts(code: Code) -> None:
    """In an object, labels need no type. One starts a function if it is called, or if nothing leads to it."""
    program = code.program
    if program.kind != "object":
        return
    labels = [each for each in program.symbols if each.kind == "label" and code.is_code(each.address)]
    named = {each.address for each in labels if not is_assembler_label(each.name)} - code.starts
    named -= code.inner_labels
    named = {address for address in named if code.stated_extent(address) is None}
    openings = {section.address for section in code.sections if code.is_code(section.address)}
    if not named:
        return
    called, branched, jumped, fallen_into = set[int](), set[int](), set[int](), set[int]()
    targets = {Flow.CALL: called, Flow.BRANCH: branched, Flow.JUMP: jumped}
    for section in code.sections:
        upper: dict[int, int] = {}
        falls = False
        for address, instruction in code.sweep(section.address, section.address + len(section.data)):
            if falls:
                fallen_into.add(address)
            if code.is_marked_data(address):
                continue  # Whatever it decodes as, it neither leads anywhere nor stops what falls into it.
            target = address + instruction.displacement
            if instruction.via != NONE:
                # Two instructions reach a far target: the first forms its upper part.
                effect = instruction.effects[0] if instruction.effects else None
                target = upper[effect.left] + effect.constant if effect and effect.left in upper else 0
            targets.get(instruction.flow, set()).add(target)
            calls_next = instruction.flow is Flow.CALL and target == address + instruction.size
            if calls_next and code.cpu.alternate_link == NONE:
                called.discard(target)
            upper = {
                each.target: address + each.constant
                for each in instruction.effects
                if each.size and each.left == PC
            }
            ends = instruction.flow in (Flow.JUMP, Flow.RETURN, Flow.TRAP, Flow.INTERRUPT_RETURN)
            falls = falls if instruction.padding else not ends or instruction.guard != 0
    # Where branch labels are spelled as a compiler would, every other label is a function.
    by_compiler = any(
        each.name.startswith((".L", "LBB")) and each.address in branched | jumped for each in labels
    )
    by_compiler &= not (named & branched) and program.source is not None and program.source.listing
    pointed_at = set(code.stored_code_addresses.values())
    unreached = named - fallen_into - branched - jumped - pointed_at
    code.add_starts((named if by_compiler else named & (called | openings)) | unreached)
    if program.source is not None and program.source.listing:
        code.exported |= code.starts


def is_bare_label(code: Code, address: int) -> bool:
    """Nothing but its name suggests that a function starts here. In a source, data is known as such."""
    kinds = {symbol.kind for symbol in code.symbols.get(address, ())}
    return kinds == {"label"} and code.program.source is None and code.stated_extent(address) is None


def holds_text(code: Code, address: int) -> bool:
    """A line or a C string, with only more text or padding up to the next symbol. No return is printable."""
    symbols, section = code.program.symbols, code.program.section_at(address)
    assert section is not None
    text = _TEXT.match(section.data, address - section.address)
    if text is None:
        return False
    index = bisect_right(symbols, address, key=attrgetter("address"))
    end = min([section.address + len(section.data), *(each.address for each in symbols[index : index + 1])])
    return code.past_padding(section.address + text.end()) >= end


def opens_with_text(code: Code, address: int) -> bool:
    section = code.program.section_at(address)
    pointer = address | code.mode_at(address)
    text = _STRING.match(section.data, pointer - section.address) if section else None
    # Where instructions are words, one often starts with a letter and a zero. Halfwords do so for longer.
    least = _LONGEST_BY_CHANCE if pointer != address else code.cpu.instruction_alignment
    return text is not None and len(text[0]) > least
