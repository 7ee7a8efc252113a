"""Names the addresses in an object's instructions, whose numbers only tell where the loader put things."""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import TYPE_CHECKING

from callframe.arch.cpu import Syntax
from callframe.load.program import Program

if TYPE_CHECKING:
    from callframe.analysis.code.view import Code


def instruction_text(program: Program, code: Code, address: int, syntax: Syntax) -> str:
    text, instruction = code.text(address, syntax), code.at(address)
    if instruction is None or not program.references:
        return text
    if code.cpu.splits_addresses:
        # The instruction holds only a part of the address.
        target = program.references.get(address)
        return text if target is None else f"{text}  # {_name(program, code, target)}"
    for place in range(address, address + instruction.size):
        if (target := program.pointers.get(place)) is not None:
            text = _replaced(text, target, _name(program, code, target), syntax)
    return text


def _replaced(text: str, number: int, name: str, syntax: Syntax) -> str:
    found = re.search(rf"\b(?:{number}|{number:#x})\b", text)
    if found is None:
        return text
    before, after = text[: found.start()], text[found.end() :]
    is_immediate = syntax == "intel" and before.count("[") == before.count("]")
    return f"{before}{'offset ' * is_immediate}{name}{after}"


def _name(program: Program, code: Code, target: int) -> str:
    """Its symbol; else the distance from the symbol that covers it, or from the start of its section."""
    section = program.section_at(target)
    name = code.name_at(target)
    if name is not None or section is None:
        return name or hex(target)
    index = bisect_right(program.symbols, target, key=lambda symbol: symbol.address)
    for symbol in program.symbols[max(index - 1, 0) : index]:
        if symbol.address >= section.address and (not symbol.size or target < symbol.address + symbol.size):
            return f"{symbol.name}+{target - symbol.address}"
    return f"{section.name}+{target - section.address}"
