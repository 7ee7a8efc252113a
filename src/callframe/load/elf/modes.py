"""For a CPU with several instruction sets, which of them each range of a program's code is in."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import itemgetter

from callframe.load.elf.symbols import ElfSymbol
from callframe.load.program import Program
from callframe.load.relocations import ElfMachine


def with_modes(program: Program, machine: ElfMachine, symbols: Iterable[tuple[ElfSymbol, int]]) -> Program:
    """Also turns the pointers by which the file names its code into addresses. Symbols come with theirs."""
    marks, bits = machine.marks, machine.marks.mode_bits
    if machine.infer_modes is None:
        return program
    mapping = [(address, symbol.name[:2]) for symbol, address in symbols if marks.is_mapping(symbol)]
    modes = {address: marks.modes[name] for address, name in mapping if name in marks.modes}
    marked = {section.address for address, _ in mapping if (section := program.section_at(address))}
    pointers = [
        *(each.address | each.mode_bits for each in program.symbols if each.kind == "function"),
        *program.initializers,
        *(() if program.entry is None else (program.entry,)),
    ]
    program = replace(
        program,
        entry=None if program.entry is None else program.entry & ~bits,
        initializers=sorted({each & ~bits for each in program.initializers}),
        resolvers={address & ~bits: name for address, name in program.resolvers.items()},
    )
    bare = [each for each in program.sections if each.executable and each.data and each.address not in marked]
    data = list(program.data_in_code)
    if bare:
        starts = {each.address for each in bare}
        known = {
            each & ~bits: each & bits
            for each in sorted(pointers)
            if (section := program.section_at(each & ~bits)) and section.address in starts
        }
        inferred = machine.infer_modes(program, bare, known)
        modes.update(inferred.modes)
        data += inferred.data
    program = replace(program, modes=sorted(modes.items()), data_in_code=sorted(data))
    return replace(program, function_starts=sorted({*program.function_starts, *_stored_bare(program)}))


def _stored_bare(program: Program) -> Iterator[int]:
    """Labels whose address is stored without the bits that their code needs, and looks like no pointer."""
    for symbol in program.symbols if program.kind != "object" else ():
        index = (
            bisect_right(program.modes, symbol.address, key=itemgetter(0)) if symbol.kind == "label" else 0
        )
        if index and program.modes[index - 1][1] and (own := program.section_at(symbol.address)):
            stored = symbol.address.to_bytes(program.abi.word, "little")
            if own.executable and symbol.address and any(stored in each.data for each in program.sections):
                yield symbol.address
