"""Names the addresses in an object's instructions, whose numbers only tell where the loader put things."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping

from callframe.analysis.code.view import Code
from callframe.arch import architecture
from callframe.arch.cpu import Syntax
from callframe.arch.effects import Flow
from callframe.load.program import Program, RelocatedField

_NUMBER = re.compile(r"(-?\b(?:0x[0-9a-f]+|\d+)\b)")
_USUAL, _OTHER = 0x5555555555555555, 0x3333333333333333
"""Two fillings for a field. Neither is negative or zero, which would change how an operand is spelled."""


def instruction_text(code: Code, address: int, syntax: Syntax | None) -> str:
    """With a symbol for each number that the linker has yet to fill in."""
    program, syntax = code.program, syntax or code.syntax
    instruction, section = code.at(address), program.section_at(address)
    places = range(address, address + instruction.size) if instruction and program.fields else ()
    fields = {place: program.fields[place] for place in places if place in program.fields}
    if not (fields and instruction and section):
        return code.text(address, syntax)
    encoding = section.data[address - section.address :][: instruction.size]

    def parts(odd: int | None) -> list[str]:
        decoder = code.cpu.decoder(
            _filled(encoding, address, fields, odd), address, [(0, code.mode_at(address))]
        )
        return _NUMBER.split(decoder.text(0, address, syntax, lambda _: None))

    usual = parts(None)
    named = usual.copy()
    for place, field in fields.items():
        distance = address + instruction.size - place if field.from_end else 0
        name = field.spelling.format(_name(program, code, field, field.addend + distance))
        # The number that changes with the field's bits is the one that it holds.
        changed = [
            at for at, (one, other) in enumerate(zip(usual, parts(place), strict=False)) if one != other
        ]
        if len(changed) != 1:
            named.append(f"  # {name}")
            continue
        before = "".join(usual[: changed[0]])
        is_immediate = instruction.flow is Flow.NEXT and before.count("[") == before.count("]")
        marked = is_immediate and syntax == "intel" and bool(architecture(program.abi.cpu).syntaxes)
        named[changed[0]] = "offset " * marked + name
    return "".join(named)


def _filled(encoding: bytes, address: int, fields: Mapping[int, RelocatedField], odd: int | None) -> bytes:
    bits = int.from_bytes(encoding, "little")
    for place, field in fields.items():
        shift, filling = 8 * (place - address), _OTHER if place == odd else _USUAL
        bits = bits & ~(field.mask << shift) | (filling & field.mask) << shift
    return (bits % (1 << 8 * len(encoding))).to_bytes(len(encoding), "little")


def _name(program: Program, code: Code, field: RelocatedField, addend: int) -> str:
    """Its symbol; else the distance from the symbol that covers it, or from the start of its section."""
    target, section = field.symbol + addend, program.section_at(field.symbol)
    if field.symbol == program.got:
        return _plus("_GLOBAL_OFFSET_TABLE_", addend)
    own = code.name_at(field.symbol)
    if section is None:
        return _plus(own, addend) if own else hex(target)
    if own is None and field.name:
        return _plus(field.name, addend)
    if program.section_at(target) is not section:
        return _plus(own, addend) if own else _plus(section.name, target - section.address)
    if name := code.name_at(target):
        return name
    index = bisect_right(program.symbols, target, key=lambda each: each.address)
    for each in program.symbols[max(index - 1, 0) : index]:
        if each.address >= section.address and (not each.size or target < each.address + each.size):
            return _plus(each.name, target - each.address)
    return f"{section.name}+{target - section.address}"


def _plus(name: str, addend: int) -> str:
    return f"{name}{addend:+}" if addend else name
